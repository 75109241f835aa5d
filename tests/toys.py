"""Tiny games whose right answers are known."""

from sparring.envs.core.contract import DRAW, LOSS, PLAYING, WIN, Rules
from sparring.envs.core.dice import choose, decide, roll, uniform
from sparring.envs.core.game import Game
from sparring.envs.core.jit.compiling import rule
from sparring.envs.core.rules import Encoder
from sparring.envs.core.styles import Statistic


@rule
def blank(state, data, dice):
    pass


@rule
def constant(state, data, out):
    out[0] = 1


@rule
def whole_state(state, data, out):
    for index in range(len(state)):
        out[index] = state[index]


class Toy(Game):
    actions = ("left", "right")
    state_size = 2
    encoders = {"features": Encoder(constant, (1,))}


@rule
def earn(state, data, action, dice):
    state[0] += data > 0
    return 1.0, WIN if 0 < data == state[0] else PLAYING


class Treadmill(Toy):
    """Pays 1 a step for ever, and shows no clock."""

    rules = Rules(blank, earn)
    data = 0
    max_steps = 8


class LastStepWin(Treadmill):
    data = 8


@rule
def guess(state, data, action, dice):
    return (1.0, WIN) if roll(dice, 2) == action else (0.0, LOSS)


class Coin(Toy):
    rules = Rules(blank, guess)


@rule
def draw_length(state, data, dice):
    state[0] = 1 if roll(dice, 2) else 100


@rule
def count_down(state, data, action, dice):
    state[0] -= 1
    return 1.0, PLAYING if state[0] else DRAW


class ShortOrLong(Toy):
    rules = Rules(draw_length, count_down)


@rule
def draw_name(state, data, dice):
    state[0] = roll(dice, 1_000_000)


@rule
def tick(state, data, action, dice):
    state[1] += 1
    return 1.0, LOSS if roll(dice, 4) == 0 else PLAYING


class Stamped(Toy):
    """Shows a name for its episode, and the step."""

    rules = Rules(draw_name, tick)
    max_steps = 6
    encoders = {"features": Encoder(whole_state, (2,), high=1e6)}


@rule
def mixed_choices(state, data, action, dice):
    state[0] = choose(dice, (1.0, 0.0, 3.0))
    state[1] = decide(dice, 0, (1.0, 1.0)) if state[0] else roll(dice, 3)
    return 10.0 * state[0] + state[1], DRAW


class Mixed(Toy):
    """Weighted chance, then either a die or the opponent's choice."""

    rules = Rules(blank, mixed_choices)


@rule
def spin(state, data, action, dice):
    return uniform(dice), DRAW


class Spinner(Toy):
    rules = Rules(blank, spin)


@rule
def bet(state, data, action, dice):
    if state[0] == 0:
        state[0] = 1 + action
        return (0.0, PLAYING) if action else (0.6 * data, DRAW)
    return (data if action else -data) * (0.0 + (roll(dice, 10) < 9)), DRAW


class Detour(Toy):
    """Left pays 0.6 at once. Right leads on to a choice of 0.9 or -0.9 on average. All are times `data`."""

    rules = Rules(blank, bet)
    data = 1.0
    encoders = {"features": Encoder(whole_state, (2,), high=2)}


@rule
def run_errand(state, data, action, dice):
    state[0] += 1
    state[1] = action
    return 0.0, WIN if state[0] == 3 else PLAYING


@rule
def note_errand(before, after, data, out):
    out[after[1]] = 1
    out[3] = after[1] == 1


@rule
def ascending(state, data, action):
    return 1.0 * (action == state[0])


@rule
def descending(state, data, action):
    return 1.0 * (action == 2 - state[0])


class Errands(Toy):
    """Three trips, each to a, b or c, for no points."""

    actions = ("a", "b", "c")
    rules = Rules(blank, run_errand)
    scripts = {"ascending": ascending, "descending": descending}
    statistic = Statistic(note_errand, actions, ("trips_to_b",))


@rule
def draw_cue(state, data, dice):
    state[0], state[1] = roll(dice, 2), 2 + roll(dice, 4)


@rule
def await_question(state, data, action, dice):
    state[1] -= 1
    state[2] = 1
    if state[1]:
        return 0.0, PLAYING
    return (1.0, WIN) if action == state[0] else (0.0, LOSS)


@rule
def cue_at_first(state, data, out):
    out[state[0]] = not state[2]
    out[2] = state[1] == 1


@rule
def answer(state, data, action):
    return 1.0 * (action == state[0] * (state[1] == 1))


class Recall(Toy):
    """Shows a cue on its first step only, and asks for it one to four steps later."""

    state_size = 3
    rules = Rules(draw_cue, await_question)
    encoders = {"features": Encoder(cue_at_first, (3,))}
    scripts = {"answer": answer}
