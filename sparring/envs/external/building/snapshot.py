"""Copies an environment as it stands, with all that was changed since it was built.

`deepcopy` doesn't do that. It builds an `EzPickle` environment anew from its constructor's arguments, leaves a
wrapper's lambda reading the original, and parts an array from its views.
"""

import io
import pickle
from copy import deepcopy
from inspect import getclosurevars
from os import PathLike
from types import FunctionType, ModuleType
from typing import Any

import cloudpickle
import numpy as np
from gymnasium.utils import EzPickle

COPYING_METHODS = ("__getstate__", "__setstate__", "__reduce__", "__reduce_ex__", "__deepcopy__")


class Snapshot:
    """Each call gives a new copy, in this process or in another.

    A handle, such as an emulator or a lock, can't be copied. It comes from the copy that its owner's class makes.
    """

    def __init__(self, env: Any) -> None:
        pickler = _Pickler()
        pickler.dump(env)
        self.data = pickler.file.getvalue()
        self.shared = pickler.shared
        self.handles = pickler.handles

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"handles": []}  # they name the user's own objects

    def __call__(self) -> Any:
        return _Unpickler(self.data, self.shared).load()


class _Unpickler(pickle.Unpickler):
    def __init__(self, data: bytes, shared: list[Any]) -> None:
        super().__init__(io.BytesIO(data))
        self.shared = shared

    def persistent_load(self, index: int) -> Any:
        return self.shared[index]


class _Pickler(cloudpickle.Pickler):
    def __init__(self) -> None:
        self.file = io.BytesIO()
        super().__init__(self.file)
        self.shared: list[Any] = []  # what all copies refer to
        self.handles: list[tuple[Any, list[str]]] = []  # each environment that has some, and their names

    def is_shared(self, value: Any) -> bool:
        if isinstance(value, FunctionType):
            return not _reads_environment(value, set())
        return isinstance(value, type | ModuleType | _Rebuilder)

    def persistent_id(self, value: Any) -> int | None:
        if not self.is_shared(value):
            return None
        self.shared.append(value)
        return len(self.shared) - 1

    def reducer_override(self, value: Any) -> Any:
        if _is_environment(value):
            return self._reduce_environment(value)
        if type(value) is np.ndarray and _is_view(value):
            base: Any = value.base
            offset = value.ctypes.data - base.ctypes.data
            return np.ndarray, (value.shape, value.dtype, base, offset, value.strides)
        return super().reducer_override(value)

    def _reduce_environment(self, env: Any) -> tuple[Any, ...]:
        handles = _handles_of(env)
        state = {name: value for name, value in _attributes(env).items() if name not in handles}
        if not handles:
            return object.__new__, (type(env),), state, None, None, _set_attributes
        self.handles.append((env, handles))
        return _Rebuilder(env), (), state, None, None, _set_attributes


class _AttributePickler(_Pickler):
    """Tries one attribute, without going into the environments that it refers to."""

    def is_shared(self, value: Any) -> bool:
        return _is_environment(value) or super().is_shared(value)


class _Rebuilder:
    """Copies an environment in its class's own way."""

    def __init__(self, env: Any) -> None:
        self.env = deepcopy(env)

    def __call__(self) -> Any:
        return deepcopy(self.env)


def _is_environment(value: Any) -> bool:
    kind = type(value)
    plays = hasattr(kind, "step") and hasattr(kind, "reset")
    return (plays or issubclass(kind, EzPickle)) and kind.__new__ is object.__new__


def _is_view(array: np.ndarray) -> bool:
    return type(array.base) is np.ndarray and array.base.flags.c_contiguous and not array.dtype.hasobject


def _reads_environment(function: FunctionType, seen: set[FunctionType]) -> bool:
    seen.add(function)
    try:
        names = getclosurevars(function)
    except ValueError:  # one of its variables has no value yet
        return False
    for value in (*names.nonlocals.values(), *names.globals.values(), *(function.__defaults__ or ())):
        if _is_environment(value) or _is_environment(getattr(value, "__self__", None)):
            return True
        if isinstance(value, FunctionType) and value not in seen and _reads_environment(value, seen):
            return True
    return False


def _attributes(env: Any) -> dict[str, Any]:
    state: Any = object.__getstate__(env)
    if isinstance(state, tuple):  # it has slots too
        return (state[0] or {}) | state[1]
    return state or {}


def _set_attributes(env: Any, attributes: dict[str, Any]) -> None:
    for name, value in attributes.items():
        if hasattr(type(env), "__slots__") and name in _slots(env):
            object.__setattr__(env, name, value)
        else:
            vars(env)[name] = value


def _slots(env: Any) -> set[str]:
    return {name for kind in type(env).__mro__ for name in vars(kind).get("__slots__", ())}


def _handles_of(env: Any) -> list[str]:
    attributes = _attributes(env)
    handles = [name for name, value in attributes.items() if not _can_copy(value)]
    if any(getattr(type(env), name, None) is not getattr(object, name, None) for name in COPYING_METHODS):
        # Where the class gives each copy another number or name, that may be a port, a folder or a simulator's ID.
        one, other = _attributes(deepcopy(env)), _attributes(deepcopy(env))
        names = [name for name, value in one.items() if isinstance(value, int | str | PathLike)]
        handles += [name for name in names if one[name] != other.get(name)]
    return handles


def _can_copy(value: Any) -> bool:
    if isinstance(value, np.ndarray) and not isinstance(value.base, np.ndarray | bytes | None):
        return False  # it shows a simulator's own memory
    try:
        _AttributePickler().dump(value)
    except Exception:  # each library refuses in its own way
        return False
    return True
