"""A game whose fields have mixed types, with bytes between them, and a shape that depends on an option."""

from sparring import LOSS, PLAYING, WIN, Encoder, Game, GameOptions, Rules, Statistic, Symmetries, choose, roll, rule
from sparring.envs.custom.admission import CheckResult

NONE, INDEX, FRACTION, OVERFLOW, CELL_OVERFLOW, COPY = range(6)


@rule
def reset(state, mistake, dice):
    state.fuel = 1.0
    state.gold[1, roll(dice, state.gold.shape[1])] = 1


@rule
def legal(state, mistake, column):
    return not state.flags[column]


@rule
def step(state, mistake, column, dice):
    """There is fuel to dig twice, and a dig at the gold finds it three times in four."""
    state.gold[0, column + 3 * (mistake == INDEX)] = 0  # INDEX
    state.round += 0.5 * (mistake == FRACTION)  # FRACTION
    state.round += 1 + 2**15 * (mistake == OVERFLOW)  # OVERFLOW
    state.gold[0, 0] = 128 * (mistake == CELL_OVERFLOW)  # CELL_OVERFLOW
    state.flags[column] = True
    state.fuel -= 0.5
    state.is_dry = state.fuel == 0
    if state.gold[1, column] and choose(dice, (1.0, 3.0)):
        return 1.0, WIN
    return 0.0, LOSS if state.is_dry else PLAYING


@rule
def heuristic(state, mistake):
    return state.fuel / 4


@rule
def features(state, mistake, out):
    for column in range(len(state.flags)):
        out[column] = state.gold[1, column]
    out[-1] = state.fuel


@rule
def mirror(state, mistake, symmetry, out):
    out.gold[:] = state.gold[:, ::-1]
    out.flags[:] = state.flags[::-1]
    if mistake == COPY:
        out = state  # COPY
    out.round += 0


@rule
def greedy(state, mistake, column):
    return state.gold[1, column]


@rule
def note(before, after, mistake, out):
    out[0] = 4 * (before.fuel - after.fuel)


class Miner(Game):
    rules = Rules(reset, step, legal, heuristic)
    scripts = {"greedy": greedy}
    statistic = Statistic(note, (), ("burnt",))
    verdict = CheckResult()  # a test of its own runs the contract test

    class Options(GameOptions):
        width: int = 3
        mistake: int = NONE

    def setup(self):
        width, self.data = self.options.width, self.options.mistake
        self.actions = tuple("abcdefgh"[:width])
        # NumPy's own records have attributes called `flags` and `round`.
        self.state_fields = {
            "flags": ("uint8", width),
            "fuel": "float32",
            "gold": ("int8", (2, width)),
            "round": "int16",
            "is_dry": bool,
        }
        self.encoders = {"features": Encoder(features, (width + 1,))}
        self.symmetries = Symmetries(mirror, [range(width)[::-1]])

    def text(self, state):
        return f"round {state.round}, dug {state.flags.sum()}"
