"""Lays named, typed fields out in a flat array.

Nothing writes the bytes between fields, so they stay zero, and equal positions are still equal arrays.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numba
import numpy as np
from numba import types
from numba.extending import lower_cast

from sparring.errors import UserError, unknown

Fields: TypeAlias = Mapping[str, Any]  # by name: a dtype, or a dtype and a shape

NUMBERS = {np.dtype(code) for code in "?bhiqBHIQfd"}  # those that Numba has

_record_types: set[Any] = set()


def has_fields(kind: Any) -> bool:
    """Whether this type of Numba's is that of a state or a view, as against dice or a record in `data`."""
    return kind in _record_types


@lower_cast(types.NestedArray, types.Array)
def _forget_shape(context: Any, builder: Any, field_type: Any, array_type: Any, array: Any) -> Any:
    """Numba lacks this cast, which a variable needs that holds one field or another."""
    return array


class NamedState(np.void):  # type: ignore[misc]
    """A state as Python sees it. Unlike in `np.record`, a field such as `round` or `flags` hides NumPy's attribute."""

    def __getattribute__(self, name: str) -> Any:
        return self[name] if name in super().__getattribute__("dtype").names else super().__getattribute__(name)

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(str(unknown("field", name, self.dtype.names or ())))

    def __setattr__(self, name: str, value: Any) -> None:
        getattr(self, name)  # refuses a misspelt name
        self[name] = value


@dataclass(frozen=True)
class Layout:
    """Where each field lies in a flat array of `size` numbers of `dtype`."""

    record: np.dtype

    @classmethod
    def of(cls, fields: Fields) -> "Layout | None":
        """None for a flat array with no fields."""
        if not isinstance(fields, Mapping):
            raise UserError(f'fields are a dictionary, as in {{"board": ("int8", (3, 3))}}, not {fields!r:.60}')
        if not fields:
            return None
        record = np.dtype([(name, _dtype_of(name, kind)) for name, kind in fields.items()], align=True)
        _record_types.add(numba.from_dtype(record))
        return cls(np.dtype((NamedState, record)))

    @cached_property
    def names(self) -> tuple[str, ...]:
        return self.record.names or ()

    @cached_property
    def dtype(self) -> str:
        """That of all the fields, or else integers as wide as the widest, so that each row of a batch is aligned."""
        kinds = {self.record[name].base for name in self.names}
        widest = max(kinds, key=lambda kind: kind.itemsize)
        return widest.name if len(kinds) == 1 and widest != np.bool_ else f"int{8 * widest.itemsize}"

    @cached_property
    def size(self) -> int:
        return self.record.itemsize // np.dtype(self.dtype).itemsize

    def flat(self, states: Any) -> np.ndarray:
        """A state or a batch of them, with or without names, as the engine holds it."""
        states = np.asarray(states)
        if not states.dtype.names:
            return np.ascontiguousarray(states, self.dtype)
        flat = np.zeros((*states.shape, self.size), self.dtype)
        for name in self.names:  # one by one, since NumPy's own copies may have anything between their fields
            flat.view(self.record)[..., 0][name] = states[name]
        return flat

    def named(self, states: Any) -> Any:
        """A state's fields, or an array of them for a batch. They share its memory."""
        if isinstance(states, NamedState):
            return states
        flat = self.flat(states)
        if flat.shape[-1] != self.size:
            raise UserError(f"a state of this game has {self.size} numbers, not {flat.shape}")
        return flat.view(self.record)[..., 0][()]

    def to_dict(self, state: Any) -> dict[str, Any]:
        named = self.named(state)
        return {name: named[name].tolist() for name in self.names}

    def from_dict(self, position: Mapping[str, Any]) -> np.ndarray:
        if strangers := [name for name in position if name not in self.names]:
            raise unknown("field", strangers[0], self.names)
        if missing := [name for name in self.names if name not in position]:
            raise UserError(f"the position lacks {', '.join(missing)}")
        state = np.zeros(self.size, self.dtype)
        for name in self.names:
            self.named(state)[name] = _fitted(name, position[name], self.record[name])
        return state


def _dtype_of(name: str, kind: Any) -> np.dtype:
    if not (isinstance(name, str) and name.isidentifier()) or name.startswith("_") or name == "dtype":
        raise UserError(f"a field can't be called {name!r}")
    mistake = f'the field {name!r} must be a type of number, as in "int32", or one with a shape, as in ("int8", (3, 3))'
    try:
        dtype = np.dtype(kind)
    except (TypeError, ValueError):
        raise UserError(f"{mistake}, not {kind!r:.60}") from None
    if kind is None or dtype.base not in NUMBERS:
        raise UserError(f"{mistake}, not {kind!r:.60}")
    if dtype.shape and dtype.base == np.bool_:
        raise UserError(f'Numba has no fields that are arrays of bool; make {name!r} an array of "uint8"')
    return dtype


def _fitted(name: str, value: Any, dtype: np.dtype) -> np.ndarray:
    """The value as that field holds it, unless more than a real number's last digits would be lost."""
    mistake = UserError(f"the field {name!r} holds {dtype.base} in the shape {dtype.shape}, not {value!r:.60}")
    try:
        stored = np.array(value, dtype.base)
    except (TypeError, ValueError, OverflowError):
        raise mistake from None
    is_exact = dtype.base.kind == "f" or stored.tolist() == np.array(value, object).tolist()
    if stored.shape != dtype.shape or not is_exact:
        raise mistake
    return stored
