"""The functions that make a game.

Those below are placeholders: templates call them, and `specialise` puts a game's own rules in their place.
`state` is a flat array of fixed size, and `data` is whatever stays constant, such as a maze.

In a turn-based game everything is from the mover's side. `payoffs` says what the other players get.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from sparring.envs.core.dice import Dice, roll
from sparring.envs.core.jit.compiling import builtin_rule, template

State: TypeAlias = np.ndarray

# How a step leaves the game. DRAW is any end that is neither won nor lost. Rules never return TIMEOUT:
# the step counter is outside the state.
PLAYING, WIN, LOSS, DRAW, TIMEOUT = range(5)
RESULT_NAMES = (None, "win", "loss", "draw", "timeout")
REVERSED = np.array((PLAYING, LOSS, WIN, DRAW, TIMEOUT), np.int8)  # each result as the other side sees it
NO_BEST = (-1, 0.0, 0)


def reset(state: State, data: Any, dice: Dice) -> None:
    """Turns a state of zeros into the start of an episode."""
    raise NotImplementedError


def step(state: State, data: Any, action: int, dice: Dice) -> tuple[float, int]:
    """Plays a legal action in place. Returns the change in score, and PLAYING, WIN, LOSS or DRAW.

    In a turn-based game, it may instead return the change in each player's score.
    """
    raise NotImplementedError


def legal(state: State, data: Any, action: int) -> bool:
    """Whether the action may be played. A game that goes on has at least one."""
    raise NotImplementedError


def to_move(state: State, data: Any) -> int:
    """Which of the players is to move, counted from 0."""
    raise NotImplementedError


def transform(state: State, data: Any, symmetry: int, out: State) -> None:
    """Turns `out`, a copy of the state, into the state's image under that symmetry."""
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


def perceive(state: State, data: Any, unit: int, view: State) -> bool:
    """Whether a seat's unit is in play. If so, fills `view` with all that the unit knows."""
    raise NotImplementedError


def command(state: State, data: Any, dice: Dice, unit: int, action: int, order: np.ndarray) -> None:
    """Tells a unit what to do in the next step: the order, or if that is all NaN the action."""
    raise NotImplementedError


def earned(state: State, data: Any, unit: int, points: float) -> float:
    """A unit's reward for the last step, in which its side scored `points`."""
    raise NotImplementedError


def think(view: State, data: Any, weights: np.ndarray, dice: Dice, order: np.ndarray, scores: np.ndarray) -> int:
    """Writes a scripted unit's order and how it scored its options. Returns the nearest legal action."""
    raise NotImplementedError


def note(before: State, after: State, data: Any, out: np.ndarray) -> None:
    """Writes how often each of the game's events happened in a step into `out`, which holds zeros."""
    raise NotImplementedError


@builtin_rule
def through_dice(state: State, data: Any, dice: Dice, unit: int, action: int, order: np.ndarray) -> None:
    """The `command` of a seat whose choices the game makes with `decide`."""
    dice.opponent_actions[unit] = action


@builtin_rule
def shared_points(state: State, data: Any, unit: int, points: float) -> float:
    return points


@builtin_rule
def always_legal(state: State, data: Any, action: int) -> bool:
    return True


@builtin_rule
def no_mask(state: State, data: Any, out: np.ndarray) -> None:
    """A game's own `mask` sets the legal actions in `out`, which holds False. It takes the place of `legal`."""


@builtin_rule
def no_redeal(state: State, data: Any, dice: Dice) -> None:
    """A game's own `redeal` draws anew all that the player to move can't see, and keeps all that it can."""


@builtin_rule
def one_player(state: State, data: Any) -> int:
    return 0


@template
def turn_sign(mover: Any, other: Any) -> Any:
    """What a value of `other`'s counts for with `mover`: 1 or -1. For numbers, arrays and tensors."""
    return 1.0 - 2.0 * (mover != other)


@builtin_rule
def no_heuristic(state: State, data: Any) -> float:
    return 0.0


@builtin_rule
def copy_state(source: State, target: State) -> None:
    for index in range(len(source)):
        target[index] = source[index]


@builtin_rule
def keep_state(source: State, target: State, data: Any) -> None:
    """A copy that must outlast the source's next step. A game in Python binds its own."""
    copy_state(source, target)


@builtin_rule
def legal_action(mask: np.ndarray, action: int, fallback: int) -> int:
    """The action if it is legal, else the fallback if that is, else the first that is."""
    if 0 <= action < len(mask) and mask[action]:
        return action
    if not mask[fallback]:
        for other in range(len(mask)):
            if mask[other]:
                return other
    return fallback


def best_actions(values: np.ndarray, masks: np.ndarray, tolerance: float = 0.0) -> np.ndarray:
    """Marks, among each row's actions in `masks`, those that tie for the greatest value."""
    values = np.where(masks, values, -np.inf)
    return masks & (values >= values.max(axis=1, keepdims=True) - tolerance)


@builtin_rule
def keep_best(best: tuple[int, float, int], action: int, value: float, dice: Dice) -> tuple[int, float, int]:
    """A step of an argmax with random ties. `best` is an action, its value and how many tie; at first, NO_BEST."""
    choice, greatest, ties = best
    if value > greatest or ties == 0:
        choice = action
        greatest = value
        ties = 1
    elif value == greatest:
        ties += 1
        if roll(dice, ties) == 0:
            choice = action
    return choice, greatest, ties


def has_future(results: Any) -> Any:
    """Whether a position is worth its value: the step limit cuts an episode short, but does not end it."""
    return (results == PLAYING) | (results == TIMEOUT)


class Rules(NamedTuple):
    """A game's rules. Only `reset` and `step` are required."""

    reset: Callable[..., None]
    step: Callable[..., tuple[Any, int]]
    legal: Callable[..., bool] = always_legal
    heuristic: Callable[..., float] = no_heuristic
    to_move: Callable[..., int] = one_player
    mask: Callable[..., None] = no_mask
    redeal: Callable[..., None] = no_redeal
