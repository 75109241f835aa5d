"""The functions that make a game.

Those below are placeholders: templates call them, and `specialise` puts a game's own rules in their place.
`state` is a flat array of fixed size, and `data` is whatever stays constant, such as a maze.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from sparring.envs.compiling import lean_rule
from sparring.envs.dice import Dice

State: TypeAlias = np.ndarray

# How a step leaves the game. DRAW is any end that is neither won nor lost. Rules never return TIMEOUT:
# the step counter is outside the state.
PLAYING, WIN, LOSS, DRAW, TIMEOUT = range(5)
RESULT_NAMES = (None, "win", "loss", "draw", "timeout")


def reset(state: State, data: Any, dice: Dice) -> None:
    """Turns a state of zeros into the start of an episode."""
    raise NotImplementedError


def step(state: State, data: Any, action: int, dice: Dice) -> tuple[float, int]:
    """Plays a legal action in place. Returns the change in score, and PLAYING, WIN, LOSS or DRAW."""
    raise NotImplementedError


def legal(state: State, data: Any, action: int) -> bool:
    """Whether the action may be played. A game that goes on has at least one."""
    raise NotImplementedError


def heuristic(state: State, data: Any) -> float:
    """A guess at the score still to come, for the leaves of a search."""
    raise NotImplementedError


def encode(state: State, data: Any, out: np.ndarray) -> None:
    """Writes an observation of the state into `out`, which holds zeros."""
    raise NotImplementedError


def rate(state: State, data: Any, action: int) -> float:
    """How much a scripted player likes a legal action. `state` is a copy, which it may change."""
    raise NotImplementedError


@lean_rule
def always_legal(state: State, data: Any, action: int) -> bool:
    return True


@lean_rule
def no_heuristic(state: State, data: Any) -> float:
    return 0.0


@lean_rule
def copy_state(source: State, target: State) -> None:
    for index in range(len(source)):
        target[index] = source[index]


class Rules(NamedTuple):
    """A game's own versions of the functions above."""

    reset: Callable[..., None]
    step: Callable[..., tuple[float, int]]
    legal: Callable[..., bool] = always_legal
    heuristic: Callable[..., float] = no_heuristic
