"""Kalah, a turn-based game with extra turns and options: sparring solve kalah.py:Kalah,pits=3,seeds=2"""

from collections import namedtuple

from sparring import DRAW, LOSS, PLAYING, WIN, Encoder, Game, GameOptions, Rules, rule

# The fields `mine` and `theirs` each hold a player's pits and then their store.
# They swap when the turn passes, so every rule sees the board from the mover's side.
Size = namedtuple("Size", "pits seeds total")
STORE = -1


@rule
def reset(state, size, dice):
    state.mine[:STORE] = size.seeds
    state.theirs[:STORE] = size.seeds


@rule
def to_move(state, size):
    return state.mover


@rule
def legal(state, size, pit):
    return state.mine[pit] > 0


@rule
def step(state, size, pit, dice):
    mine, theirs = state.mine, state.theirs
    seeds, mine[pit] = mine[pit], 0
    for _ in range(seeds):
        pit = (pit + 1) % (2 * size.pits + 1)  # sowing skips their store
        if pit <= size.pits:
            mine[pit] += 1
        else:
            theirs[pit - size.pits - 1] += 1
    opposite = size.pits - 1 - pit
    if pit < size.pits and mine[pit] == 1 and theirs[opposite] > 0:  # ending in an empty pit of one's own captures
        mine[STORE] += 1 + theirs[opposite]
        mine[pit] = theirs[opposite] = 0
    if mine[:STORE].sum() == 0 or theirs[:STORE].sum() == 0:  # each keeps the seeds on their side
        lead = mine.sum() - theirs.sum()
        return (1.0, WIN) if lead > 0 else (-1.0, LOSS) if lead < 0 else (0.0, DRAW)
    if pit != size.pits:  # ending in one's own store gives another turn
        for hole in range(len(mine)):
            mine[hole], theirs[hole] = theirs[hole], mine[hole]
        state.mover = 1 - state.mover
    return 0.0, PLAYING


@rule
def heuristic(state, size):
    """The mover's lead in the stores, between -1 and 1."""
    return (state.mine[STORE] - state.theirs[STORE]) / size.total


@rule
def features(state, size, out):
    """Each pit's and store's share of the seeds, then which pits would end their sowing in their own store."""
    holes = size.pits + 1
    for hole in range(holes):
        out[hole] = state.mine[hole] / size.total
        out[holes + hole] = state.theirs[hole] / size.total
    for pit in range(size.pits):
        out[2 * holes + pit] = state.mine[pit] == size.pits - pit
        out[2 * holes + size.pits + pit] = state.theirs[pit] == size.pits - pit


class Kalah(Game):
    """Sow seeds round the board, and gather more than half of them."""

    players = ("south", "north")
    rules = Rules(reset, step, legal, heuristic, to_move=to_move)

    class Options(GameOptions):
        pits: int = 6
        seeds: int = 4

    def setup(self):
        pits, seeds = self.options.pits, self.options.seeds
        if pits < 1 or seeds < 1:
            raise ValueError("pits and seeds must be at least 1")
        self.data = Size(pits, seeds, 2 * pits * seeds)
        self.actions = tuple(str(pit + 1) for pit in range(pits))
        self.state_fields = {"mine": ("int32", pits + 1), "theirs": ("int32", pits + 1), "mover": "int32"}
        self.encoders = {"features": Encoder(features, (4 * pits + 2,))}

    def text(self, state):
        south, north = (state.theirs, state.mine) if state.mover else (state.mine, state.theirs)
        rows = (self.actions[::-1], north[-2::-1], south[:STORE], self.actions)
        top, upper, lower, bottom = ("".join(f"{cell:>3}" for cell in row) for row in rows)
        return f"north{top}\n [{north[STORE]:>2}]{upper}\n     {lower} [{south[STORE]:>2}]\nsouth{bottom}"
