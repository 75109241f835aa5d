"""Returns of stored games, in arrays. A learner's tensors have theirs in train/updates/returns.py.

In self-play, each value is the mover's, and a discount is negative where the mover changes.
"""

from typing import Any

import numpy as np

from sparring.envs.core.contract import PLAYING, TIMEOUT
from sparring.envs.core.jit.compiling import cached_jit


@cached_jit
def back_up(
    times: Any, rewards: np.ndarray, discounts: np.ndarray, out: np.ndarray, values: Any = None, lambdas: Any = None
) -> None:
    """out[t] = rewards[t] + discounts[t] * out[t + 1], for arrays shaped [time, game]. `times` go back from the newest.

    With `values`, these are lambda-returns: `lambdas` is the weight of that sum, and the step's own value has the rest.
    """
    later = np.zeros_like(out[0])
    for age, time in enumerate(times):
        for game in range(len(later)):
            target = rewards[time, game]
            goes_on = discounts[time, game] != 0
            if goes_on:  # a NaN must not reach into the episode before
                target += discounts[time, game] * later[game]
            if values is not None:
                value = values[time, game]
                is_open = goes_on and age == 0  # what follows is not stored yet
                target = value if is_open else value + lambdas[time, game] * (target - value)
            out[time, game] = target
            later[game] = target


@cached_jit
def discounted_returns(rewards: np.ndarray, results: np.ndarray, signs: np.ndarray, discount: float) -> np.ndarray:
    """The mover's return from each row of a shard on. It is NaN in an episode that the step limit cut short."""
    rows = len(results)
    returns = np.zeros((rows, 1))
    discounts = np.zeros((rows, 1))
    for row in range(rows):
        if results[row] == PLAYING:
            returns[row, 0] = rewards[row + 1]
            discounts[row, 0] = discount * signs[row] * signs[row + 1]
        elif results[row] == TIMEOUT:
            returns[row, 0] = np.nan
    back_up(range(rows - 1, -1, -1), returns, discounts, returns)
    return returns.ravel()


def returns_by_player(payoffs: np.ndarray, results: np.ndarray, discount: float) -> np.ndarray:
    """The same for every player, from rewards shaped [row, player]."""
    signs = np.ones(len(results))
    columns = np.ascontiguousarray(payoffs.T, np.float64)
    return np.column_stack([discounted_returns(rewards, results, signs, discount) for rewards in columns])
