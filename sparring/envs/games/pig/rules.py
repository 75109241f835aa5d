"""The rules of Pig, and what its players see. `goal` is the game's only data."""

import numpy as np

from sparring.envs.core.contract import PLAYING, WIN, State
from sparring.envs.core.dice import Dice, roll
from sparring.envs.core.jit.compiling import builtin_rule

# The state: the mover's score, the next player's, the turn's total, who the mover is, and any later players' scores.
OWN, OTHER, TOTAL, MOVER, LATER = range(5)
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
def legal_among_many(state: State, goal: int, action: int) -> bool:
    """A turn starts with a roll, or else players who would rather see another lead could pass for ever."""
    return legal(state, goal, action) and (action == ROLL or state[TOTAL] > 0)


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
    state[OWN], state[OTHER] = state[OTHER], state[OWN]
    state[MOVER] = 1 - state[MOVER]
    return 0.0, PLAYING


@builtin_rule
def step_among_many(state: State, goal: int, action: int, dice: Dice) -> tuple[float, int]:
    """`step` hands the turn on as if two played, and then the last mover's score goes to the back of the queue."""
    mover = state[MOVER]
    reward, result = step(state, goal, action, dice)
    if result == PLAYING and state[TOTAL] == 0:
        state[MOVER] = (mover + 1) % (len(state) - 2)
        for place in range(len(state) - 1, LATER - 1, -1):
            state[OTHER], state[place] = state[place], state[OTHER]
    return reward, result


@builtin_rule
def advantage(state: State, goal: int, rival: int) -> float:
    """The lead after holding, or after a usual turn if that is more. It counts for more as the end nears."""
    lead = state[OWN] + max(state[TOTAL], 8 + 0.6 * state[TOTAL]) - state[rival] - 4
    return 0.9 * lead / (abs(lead) + 2.5 * np.sqrt(2.0 * goal - state[OWN] - state[rival]))


@builtin_rule
def heuristic(state: State, goal: int) -> float:
    return 0.99 if state[OWN] + state[TOTAL] >= goal else advantage(state, goal, OTHER)


@builtin_rule
def heuristic_among_many(state: State, goal: int) -> float:
    """The odds against the mover are the sum of those in a duel with each rival."""
    if state[OWN] + state[TOTAL] >= goal:
        return 0.99
    odds = 0.0
    for rival in range(len(state)):
        if rival == OTHER or rival >= LATER:
            ahead = advantage(state, goal, rival)
            odds += (1 - ahead) / (1 + ahead)
    players = len(state) - 2
    return (players / (1 + odds) - 1) / (players - 1)


@builtin_rule
def hold_at_twenty(state: State, goal: int, action: int) -> float:
    """Rolls until the turn's total is 20, which scores the most in a turn."""
    return 1.0 * ((action == HOLD) == (state[TOTAL] >= 20))


@builtin_rule
def level(state: State, goal: int, number: int) -> float:
    """As shares of the goal: the state's numbers, but in place of the mover the score that holding would give."""
    return min(1.0, (state[number] if number != MOVER else state[OWN] + state[TOTAL]) / goal)


@builtin_rule
def features(state: State, goal: int, out: np.ndarray) -> None:
    """How full each tenth of each level's bar is, which makes thresholds easy to learn."""
    for number in range(len(state)):
        for tenth in range(BINS):
            out[number * BINS + tenth] = min(1.0, max(0.0, BINS * level(state, goal, number) - tenth))


@builtin_rule
def image(state: State, goal: int, out: np.ndarray) -> None:
    for number in range(len(state)):
        for x in range(BAR):
            out[0, number, x] = min(1.0, max(0.0, BAR * level(state, goal, number) - x))
