"""Rules bound to their data and to the shape of what they read."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numba
import numpy as np

from sparring.envs.core import kernels
from sparring.envs.core.contract import State
from sparring.envs.core.dice import dice_dtype
from sparring.envs.core.jit.compiling import specialise
from sparring.envs.core.jit.naming import Naming
from sparring.errors import UserError


@dataclass(frozen=True)
class Encoder:
    """A rule `encode(state, data, out)` and the observation it fills: a vector, planes [channel, y, x] or entities."""

    encode: Callable[..., None]
    shape: tuple[int, ...]
    dtype: str = "float32"
    low: float = 0.0
    high: float = 1.0
    version: int = 1
    labels: tuple[str, ...] = ()  # names along the last axis, for showing a linear learner's weights
    entities: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "dtype", np.dtype(self.dtype).name)


@dataclass(frozen=True)
class Symmetries:
    """Ways to turn or mirror a position that leave the game the same, not counting the identity.

    The rule `transform(state, data, symmetry, out)` does so, and `actions[symmetry][a]` is what the action `a` becomes.
    """

    transform: Callable[..., None]
    actions: Sequence[Sequence[int]] | np.ndarray


class CompiledRules:
    """A position is a flat array: the game's state, or in a seat what one unit knows of it."""

    actions: tuple[str, ...]
    state_size: int
    state_dtype: str
    data: Any  # what the rules get as `data`: numbers and arrays, in a named tuple
    bindings: dict[str, Any]  # the rules, by their placeholders' names
    defined_in: str  # the module that holds them, and any named tuples in `data`
    is_checked: bool  # a user wrote some of them
    ordered_units: int  # how many units get their actions through the dice
    players: tuple[str, ...] = ()  # the names of those who take turns, in a turn-based game
    naming = Naming()  # the fields that the rules see in a position, if it has any

    def compile(self, function: Callable[..., Any], **rules: Any) -> Callable[..., Any]:
        """The template `function`, specialised to these rules and to any further `rules`."""
        return self._specialise(function, self.payoff_bindings | rules)

    def _specialise(self, function: Callable[..., Any], rules: dict[str, Any]) -> Callable[..., Any]:
        checked_size = int(self.state_size) if self.is_checked else 0
        return specialise(function, self._layout, checked_size, self.naming, **(self.bindings | rules))

    @property
    def payoff_bindings(self) -> dict[str, Any]:
        """The placeholders of `payoffs`."""
        raise NotImplementedError

    def blank_payoffs(self, *leading: int) -> np.ndarray:
        """Room for a reward for each player."""
        return np.zeros((*leading, max(1, len(self.players))))

    @cached_property
    def _layout(self) -> str:
        """What the machine code depends on besides the rules."""
        names = (self.defined_in, getattr(self.data, "_fields", ""), self.naming.salt)
        return f"{numba.typeof(self.data)}{names}{dice_dtype(self.ordered_units)['opponent_actions']}"

    def checked(self, state: State) -> State:
        """The state as the rules expect it. Ours check no bounds, so its size must be right."""
        state = self.flat_state(state)
        if np.shape(state) != (self.state_size,):
            raise UserError(f"a state of this game has {self.state_size} numbers, not {np.shape(state)}")
        return np.ascontiguousarray(state, self.state_dtype)

    def fields_of(self, state: State) -> Any:
        """The state as the rules see it, so `fields_of(state).score` reads or writes that field of the array."""
        return self.naming.view.named(state) if self.naming.view else state

    def flat_state(self, state: Any) -> State:
        """The inverse of `fields_of`."""
        return self.naming.view.flat(state) if self.naming.view else state

    def mask(self, state: State) -> np.ndarray:
        """Whether each action is legal."""
        mask = np.zeros(len(self.actions), np.bool_)
        self.compile(kernels.write_mask)(self.checked(state), self.data, mask)
        return mask

    def mover(self, state: State) -> int:
        """Which player is to move, counted from 0."""
        return self.compile(kernels.find_mover)(self.checked(state), self.data)

    def legal_actions(self, state: State) -> list[str]:
        """The names of the legal actions."""
        return [action for action, legal in zip(self.actions, self.mask(state), strict=True) if legal]
