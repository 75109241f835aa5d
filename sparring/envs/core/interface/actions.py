"""The kinds of action: one choice, several choices at once, or real numbers.

Arrays have a row for each game. Choices count from 0, and real numbers are in the environment's own units.
"""

from math import prod
from typing import Any

import numpy as np
from gymnasium import spaces

from sparring.envs.core.contract import legal_action
from sparring.envs.core.dice import choose_each, uniform_each
from sparring.envs.core.jit.compiling import cached_jit
from sparring.errors import UserError


class ActionSpace:
    """One of `size` actions, of which a mask says which are legal. Outside code numbers them from `first`."""

    kind = "discrete"
    shape: tuple[int, ...] = ()  # of one row's action
    dtype = "int64"

    def __init__(self, size: int, fallback: int = 0, first: int = 0) -> None:
        self.size = size
        self.fallback = fallback
        self.first = first

    @staticmethod
    def of(space: spaces.Space, owner: str) -> "ActionSpace":
        if isinstance(space, spaces.Discrete):
            return ActionSpace(int(space.n), first=int(space.start))
        if isinstance(space, spaces.MultiDiscrete | spaces.MultiBinary):
            return Choices(space)
        if isinstance(space, spaces.Box):
            return Continuous(space)
        raise UserError(
            f"{owner} has the actions {space}; wrap it so that they are Discrete, MultiDiscrete, MultiBinary or a Box"
        )

    @property
    def is_discrete(self) -> bool:
        return not self.shape

    @property
    def names(self) -> tuple[str, ...]:
        """One for each place in a mask."""
        return tuple(str(self.first + action) for action in range(self.size))

    def for_gymnasium(self) -> spaces.Space:
        return spaces.Discrete(self.size, start=self.first)

    def empty(self, rows: int) -> np.ndarray:
        return np.zeros((rows, *self.shape), self.dtype)

    def to_outside(self, actions: np.ndarray) -> np.ndarray:
        """As the environment takes them."""
        return actions + self.first

    def from_outside(self, actions: Any, rows: int) -> np.ndarray:
        return self._shaped(actions, rows) - self.first

    def _shaped(self, actions: Any, rows: int) -> np.ndarray:
        if np.size(actions) != rows * prod(self.shape):
            raise UserError(f"an action must fit {self.for_gymnasium()}, and {np.size(actions) / rows:g} numbers don't")
        return np.reshape(actions, (rows, *self.shape)).astype(self.dtype)

    def legalise(self, actions: np.ndarray, masks: np.ndarray) -> np.ndarray:
        """Each action if it is legal, else the fallback if that is, else the first that is."""
        return _legalise(self._shaped(actions, len(masks)), np.ascontiguousarray(masks), self.fallback)

    def allows_any(self, mask: np.ndarray) -> bool:
        return bool(mask.any())

    def random(self, masks: np.ndarray, dice: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """A legal action for each mask, drawn with the dice of those rows."""
        return choose_each(dice, rows, masks.astype(np.float64))


@cached_jit
def _legalise(actions: np.ndarray, masks: np.ndarray, fallback: int) -> np.ndarray:
    return np.array([legal_action(masks[row], actions[row], fallback) for row in range(len(actions))], np.int64)


class Choices(ActionSpace):
    """Several choices at once. A mask lists the options of each in turn, as in sb3-contrib; a switch has two."""

    def __init__(self, space: spaces.MultiDiscrete | spaces.MultiBinary) -> None:
        is_binary = isinstance(space, spaces.MultiBinary)
        self.space = space
        self.kind = "multi-binary" if is_binary else "multi-discrete"
        self.counts: list[int] = np.ravel(getattr(space, "nvec", np.full(space.shape, 2))).tolist()
        self.firsts = np.ravel(getattr(space, "start", np.zeros(space.shape, np.int64)))
        self.shape = (len(self.counts),)
        self._starts = np.cumsum([0, *self.counts[:-1]])
        super().__init__(sum(self.counts))

    @property
    def names(self) -> tuple[str, ...]:
        parts = enumerate(zip(self.firsts.tolist(), self.counts, strict=True))
        return tuple(f"{part}={first + option}" for part, (first, count) in parts for option in range(count))

    def for_gymnasium(self) -> spaces.Space:
        return self.space

    def to_outside(self, actions: np.ndarray) -> np.ndarray:
        return (actions + self.firsts).astype(self.space.dtype).reshape(-1, *self.space.shape)

    def from_outside(self, actions: Any, rows: int) -> np.ndarray:
        return self._shaped(actions, rows) - self.firsts

    def _parts(self, masks: np.ndarray) -> list[np.ndarray]:
        return np.split(masks, self._starts[1:], axis=1)

    def legalise(self, actions: np.ndarray, masks: np.ndarray) -> np.ndarray:
        parts = zip(self._shaped(actions, len(masks)).T, self._parts(masks), strict=True)
        return np.column_stack([_legalise(chosen.copy(), mask.copy(), 0) for chosen, mask in parts])

    def allows_any(self, mask: np.ndarray) -> bool:
        return bool(np.logical_or.reduceat(mask, self._starts).all())

    def random(self, masks: np.ndarray, dice: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return np.column_stack([choose_each(dice, rows, mask.astype(np.float64)) for mask in self._parts(masks)])


class Continuous(ActionSpace):
    """A Box, whose masks are always true. A dimension that lacks a bound is scaled as if it spanned 2 units."""

    kind = "continuous"

    def __init__(self, space: spaces.Box) -> None:
        self.space = space
        self.dtype = "float64" if space.dtype == np.float64 else "float32"
        self.low, self.high = (np.ravel(bound).astype(np.float64) for bound in (space.low, space.high))
        is_bounded = np.maximum(-self.low, self.high) < 1e30  # the largest float32 often stands for infinity
        low, high = np.where(is_bounded, self.low, -1), np.where(is_bounded, self.high, 1)
        self.centre = np.where(is_bounded, (low + high) / 2, np.clip(0, self.low + 1, self.high - 1))
        self.half_range = np.where(high > low, (high - low) / 2, 1)
        self.shape = self.low.shape
        super().__init__(len(self.low))

    def for_gymnasium(self) -> spaces.Space:
        return self.space

    def to_outside(self, actions: np.ndarray) -> np.ndarray:
        values = actions if np.dtype(self.space.dtype).kind == "f" else np.rint(actions)
        return values.astype(self.space.dtype).reshape(-1, *self.space.shape)

    def legalise(self, actions: np.ndarray, masks: np.ndarray) -> np.ndarray:
        if not np.isfinite(actions := self._shaped(actions, len(masks))).all():
            raise UserError("an action is NaN or infinite; if a network chose it, try a lower learning rate")
        return actions.clip(self.low, self.high).astype(self.dtype)

    def random(self, masks: np.ndarray, dice: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return self.legalise(self.centre + self.half_range * (2 * uniform_each(dice, rows, self.size) - 1), masks)
