"""What `guards` tests as a user's rule runs."""

from collections.abc import Callable
from typing import Any, TypeVar

import numba
import numpy as np
from numba import literal_unroll

F = TypeVar("F", bound=Callable[..., Any])

RESULTS = 4  # PLAYING, WIN, LOSS and DRAW

condition = numba.njit(_nrt=False, forceinline=True, error_model="numpy", no_cfunc_wrapper=True)


def requires(holds: Callable[..., bool], mistake: str) -> Callable[[F], F]:
    """Has users' rules test `holds` on the arguments before each call of the decorated function."""

    def attach(function: F) -> F:
        vars(function).setdefault("preconditions", []).append((condition(holds), mistake))
        return function

    return attach


@condition
def within(value: float, low: float, high: float) -> bool:
    return low <= value <= high


@condition
def is_whole(value: float) -> bool:
    return value == np.floor(value)


@condition
def all_fit(values: np.ndarray, low: float, high: float) -> bool:
    fit = True
    for value in values.flat:
        fit &= within(value, low, high) & is_whole(value)
    return fit


@condition
def is_finite(value: float) -> bool:
    return abs(value) < np.inf


@condition
def all_finite(values: np.ndarray) -> bool:
    finite = True
    for value in values.flat:
        finite &= is_finite(value)
    return finite


@condition
def is_number(value: float) -> bool:
    return value == value


@condition
def is_not_zero(value: int) -> bool:
    return value != 0


@condition
def is_player(value: int, players: int) -> bool:
    return (value >= 0) & (value < players) & (value == int(value))


@condition
def has_reward(returned: tuple[float, int]) -> bool:
    return is_finite(returned[0])


@condition
def has_rewards(returned: tuple[Any, int]) -> bool:
    finite = True
    rewards = returned[0]
    if isinstance(rewards, tuple):
        for reward in literal_unroll(rewards):
            finite &= is_finite(reward)
    else:
        for index in range(len(rewards)):
            finite &= is_finite(rewards[index])
    return finite


@condition
def pays_all(returned: tuple[Any, int], players: int) -> bool:
    return len(returned[0]) == players


@condition
def has_result(returned: tuple[float, int]) -> bool:
    return 0 <= returned[1] < RESULTS


@condition
def is_inside(cells: Any, index: int) -> bool:
    return 0 <= index < len(cells)


@condition
def is_view_of(part: np.ndarray, whole: np.ndarray) -> bool:
    return whole.ctypes.data <= part.ctypes.data <= whole.ctypes.data + whole.nbytes
