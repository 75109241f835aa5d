"""What each player gets in a turn-based game.

In a duel, one player's gain is the other's loss, so the mover's reward says it all. Any other game of several players
has general payoffs: a reward for each.
"""

from typing import Any

import numpy as np
from numba import literal_unroll

from sparring.envs.core.contract import LOSS, PLAYING, REVERSED, TIMEOUT, WIN, State, step, to_move
from sparring.envs.core.dice import Dice
from sparring.envs.core.jit.compiling import builtin_rule, counting_references, template

MOST_PLAYERS = 100
BAD_PLAYERS = f'`players` must be from 2 to {MOST_PLAYERS} different names, as in ("first", "second")'
LEVEL = 1e-9  # totals that differ by less are equal

# Placeholders: whether the payoffs are general, and whether `step` itself gives a reward for each player.
GENERAL = PAYS_EACH = False


@template
def share_out(reward: float, mover: int, payoffs: np.ndarray) -> None:
    """The mover gets the reward, and the others share its negative."""
    for player in range(len(payoffs)):
        payoffs[player] = reward if player == mover else 0.0 - reward / (len(payoffs) - 1)


@builtin_rule
def add_scaled(totals: np.ndarray, weight: float, payoffs: np.ndarray) -> None:
    for player in range(len(totals)):
        totals[player] += weight * payoffs[player]


@builtin_rule
def by_place(from_mover: np.ndarray, mover: int, values: np.ndarray) -> None:
    """Writes values that are in turn order from the mover into the order of `players`."""
    for later in range(len(values)):
        values[(mover + later) % len(values)] = from_mover[later]


@template
@counting_references
def _step_paying_each(state: State, data: Any, action: int, dice: Dice, payoffs: np.ndarray) -> int:
    rewards: Any
    rewards, result = step(state, data, action, dice)
    if isinstance(rewards, tuple):  # which may mix whole and real numbers
        place = 0
        for reward in literal_unroll(rewards):
            payoffs[place] = reward
            place += 1  # noqa: SIM113
    else:
        for player in range(len(payoffs)):
            payoffs[player] = rewards[player]
    return result


@template
def step_each(state: State, data: Any, action: int, dice: Dice, payoffs: np.ndarray) -> int:
    """`step` for any game. Writes each player's reward, and returns the result."""
    if PAYS_EACH:
        return _step_paying_each(state, data, action, dice, payoffs)
    mover = to_move(state, data)
    reward, result = step(state, data, action, dice)
    share_out(reward, mover, payoffs)
    return result


def results_by_player(results: np.ndarray, movers: np.ndarray, totals: np.ndarray, pays_each: bool) -> np.ndarray:
    """Shaped [game, player] like `totals`, from the result that `step` gave the last mover.

    Where it pays each player, the highest totals win. If all are level, as in a co-operative game, all get its result.
    """
    results = results[:, None]
    if not pays_each:
        return np.where(movers[:, None] == np.arange(totals.shape[1]), results, REVERSED[results])
    leads = totals >= totals.max(axis=1, keepdims=True) - LEVEL
    is_decided = (results != PLAYING) & (results != TIMEOUT) & ~leads.all(axis=1, keepdims=True)
    return np.where(is_decided, np.where(leads, WIN, LOSS), results).astype(np.int8)
