"""The rules of Pig, and what its players see. `goal` is the game's only data."""

import numpy as np

from sparring.envs.core.contract import PLAYING, WIN, State
from sparring.envs.core.dice import Dice, roll
from sparring.envs.core.jit.compiling import builtin_rule

OWN, OTHER, TOTAL, MOVER = range(4)  # the state: the mover's score, the other's, the turn's total, and who the mover is
ROLL, HOLD = range(2)
BINS = 10
BAR = 20


@builtin_rule
def reset(state: State, goal: int, dice: Dice) -> None:
    """Nobody has scored."""


@builtin_rule
def to_move(state: State, goal: int) -> int:
    return state[MOVER]


@builtin_rule
def legal(state: State, goal: int, action: int) -> bool:
    """A player who would win by holding must hold, which keeps the number of states finite."""
    return action == HOLD or state[OWN] + state[TOTAL] < goal


@builtin_rule
def step(state: State, goal: int, action: int, dice: Dice) -> tuple[float, int]:
    if action == HOLD:
        state[OWN] += state[TOTAL]
    else:
        pips = 1 + roll(dice, 6)
        if pips > 1:
            state[TOTAL] += pips
            return 0.0, PLAYING
    state[TOTAL] = 0
    if state[OWN] >= goal:
        return 1.0, WIN
    state[OWN], state[OTHER], state[MOVER] = state[OTHER], state[OWN], 1 - state[MOVER]
    return 0.0, PLAYING


@builtin_rule
def heuristic(state: State, goal: int) -> float:
    """The lead after holding, or after a usual turn if that is more. It counts for more as the end nears."""
    if state[OWN] + state[TOTAL] >= goal:
        return 0.99
    lead = state[OWN] + max(state[TOTAL], 8 + 0.6 * state[TOTAL]) - state[OTHER] - 4
    return 0.9 * lead / (abs(lead) + 2.5 * np.sqrt(2.0 * goal - state[OWN] - state[OTHER]))


@builtin_rule
def hold_at_twenty(state: State, goal: int, action: int) -> float:
    """Rolls until the turn's total is 20, which scores the most in a turn."""
    return 1.0 * ((action == HOLD) == (state[TOTAL] >= 20))


@builtin_rule
def level(state: State, goal: int, number: int) -> float:
    """As shares of the goal: each score, the turn's total, and the score that holding would give."""
    return min(1.0, (state[number] if number < 3 else state[OWN] + state[TOTAL]) / goal)


@builtin_rule
def features(state: State, goal: int, out: np.ndarray) -> None:
    """How full each tenth of each level's bar is, which makes thresholds easy to learn."""
    for number in range(4):
        for tenth in range(BINS):
            out[number * BINS + tenth] = min(1.0, max(0.0, BINS * level(state, goal, number) - tenth))


@builtin_rule
def image(state: State, goal: int, out: np.ndarray) -> None:
    for number in range(4):
        for x in range(BAR):
            out[0, number, x] = min(1.0, max(0.0, BAR * level(state, goal, number) - x))
