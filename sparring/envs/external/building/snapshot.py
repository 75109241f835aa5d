"""Copies an environment as it stands, with all that was changed since it was built.

`deepcopy` doesn't do that. It builds an `EzPickle` environment anew from its constructor's arguments, leaves a
wrapper's lambda reading the original, and parts an array from its views.
"""

import copyreg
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

from sparring.envs.external.objects.keys import attributes_of

COPYING_METHODS = ("__getstate__", "__setstate__", "__reduce__", "__reduce_ex__", "__deepcopy__")


class Snapshot:
    """Each call gives a new copy, in this process or in another.

    A handle, such as an emulator or a lock, can't be copied. It comes from the copy that its owner's class makes.
    """

    def __init__(self, env: Any) -> None:
        pickler = EnvPickler()
        pickler.dump(env)
        self.data = pickler.file.getvalue()
        self.shared = pickler.shared
        self.handles = pickler.handles

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"handles": []}  # they name the user's own objects

    def __call__(self) -> Any:
        return unpickled(self.data, self.shared)


def unpickled(data: bytes, shared: list[Any]) -> Any:
    return _Unpickler(data, shared).load()


class _Unpickler(pickle.Unpickler):
    def __init__(self, data: bytes, shared: list[Any]) -> None:
        self.persistent_load = shared.__getitem__  # type: ignore[method-assign]
        super().__init__(io.BytesIO(data))


class EnvPickler(cloudpickle.Pickler):
    def __init__(self) -> None:
        self.file = io.BytesIO()
        super().__init__(self.file)
        self.shared: list[Any] = []  # what all copies refer to
        self.handles: list[tuple[Any, list[str]]] = []  # each environment that has some, and their names

    def is_shared(self, value: Any) -> bool:
        if isinstance(value, FunctionType):
            return value is _set_attributes or not _reads_environment(value, set())
        return isinstance(value, type | ModuleType | _Rebuilder)

    def persistent_id(self, value: Any) -> int | None:
        return self.share(value) if self.is_shared(value) else None

    def share(self, value: Any) -> int:
        self.shared.append(value)
        return len(self.shared) - 1

    def reducer_override(self, value: Any) -> Any:
        if _is_environment(value):
            return self.reduce_environment(value)
        if type(value) is np.ndarray and _is_view(value):
            base: Any = value.base
            offset = value.ctypes.data - base.ctypes.data
            return np.ndarray, (value.shape, value.dtype, base, offset, value.strides)
        return super().reducer_override(value)

    def reduce_environment(self, env: Any) -> tuple[Any, ...]:
        handles = _handles_of(env)
        state = {name: value for name, value in attributes_of(env).items() if name not in handles}
        if not handles:
            return reduced(env, state)
        self.handles.append((env, handles))
        return _Rebuilder(env), (), state, None, None, _set_attributes


def reduced(env: Any, attributes: dict[str, Any]) -> tuple[Any, ...]:
    """How to pickle an environment as these attributes, whatever its class would do."""
    return copyreg.__newobj__, (type(env),), attributes, None, None, _set_attributes  # type: ignore[attr-defined]


class _AttributePickler(EnvPickler):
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


def _set_attributes(env: Any, attributes: dict[str, Any]) -> None:
    slots = _slots(env) & attributes.keys() if hasattr(type(env), "__slots__") else ()
    for name in slots:
        object.__setattr__(env, name, attributes.pop(name))
    if attributes:
        vars(env).update(attributes)


def _slots(env: Any) -> set[str]:
    return {name for kind in type(env).__mro__ for name in vars(kind).get("__slots__", ())}


def _handles_of(env: Any) -> list[str]:
    attributes = attributes_of(env)
    handles = [name for name, value in attributes.items() if not _can_copy(value)]
    if any(getattr(type(env), name, None) is not getattr(object, name, None) for name in COPYING_METHODS):
        # Where the class gives each copy another number or name, that may be a port, a folder or a simulator's ID.
        one, other = attributes_of(deepcopy(env)), attributes_of(deepcopy(env))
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
