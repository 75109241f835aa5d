"""Kalah, a turn-based game with extra turns and options: sparring solve kalah.py:Kalah,pits=3,seeds=2"""

from collections import namedtuple

from sparring import DRAW, LOSS, PLAYING, WIN, Encoder, Game, GameOptions, Rules, rule

# The state is the mover's pits and store, the other player's pits and store, and then who is to move.
# The two halves swap when the turn passes, so every rule sees the board from the mover's side.
Size = namedtuple("Size", "pits seeds total")
MOVER = -1


@rule
def reset(state, size, dice):
    state[: size.pits] = size.seeds
    state[size.pits + 1 : 2 * size.pits + 1] = size.seeds


@rule
def to_move(state, size):
    return state[MOVER]


@rule
def legal(state, size, pit):
    return state[pit] > 0


@rule
def step(state, size, pit, dice):
    store, their_store = size.pits, 2 * size.pits + 1
    seeds, state[pit] = state[pit], 0
    for _ in range(seeds):
        pit = (pit + 1) % their_store  # sowing skips their store
        state[pit] += 1
    opposite = 2 * size.pits - pit
    if pit < store and state[pit] == 1 and state[opposite] > 0:  # ending in an empty pit of one's own captures
        state[store] += 1 + state[opposite]
        state[pit] = state[opposite] = 0
    if state[:store].sum() == 0 or state[store + 1 : their_store].sum() == 0:  # each keeps the seeds on their side
        lead = 2 * state[: store + 1].sum() - size.total
        return (1.0, WIN) if lead > 0 else (-1.0, LOSS) if lead < 0 else (0.0, DRAW)
    if pit != store:  # ending in one's own store gives another turn
        for mine in range(store + 1):
            theirs = mine + store + 1
            state[mine], state[theirs] = state[theirs], state[mine]
        state[MOVER] = 1 - state[MOVER]
    return 0.0, PLAYING


@rule
def heuristic(state, size):
    """The mover's lead in the stores, between -1 and 1."""
    return (state[size.pits] - state[2 * size.pits + 1]) / size.total


@rule
def features(state, size, out):
    """Each pit's and store's share of the seeds, then which pits would end their sowing in their own store."""
    holes = 2 * size.pits + 2
    for hole in range(holes):
        out[hole] = state[hole] / size.total
    for pit in range(size.pits):
        out[holes + pit] = state[pit] == size.pits - pit
        out[holes + size.pits + pit] = state[size.pits + 1 + pit] == size.pits - pit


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
        self.state_size = 2 * pits + 3
        self.encoders = {"features": Encoder(features, (4 * pits + 2,))}

    def text(self, state):
        halves = state[:MOVER].reshape(2, -1)
        south, north = halves[::-1] if state[MOVER] else halves
        rows = (self.actions[::-1], north[-2::-1], south[:-1], self.actions)
        top, upper, lower, bottom = ("".join(f"{cell:>3}" for cell in row) for row in rows)
        return f"north{top}\n [{north[-1]:>2}]{upper}\n     {lower} [{south[-1]:>2}]\nsouth{bottom}"
