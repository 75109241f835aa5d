"""Turns a state of lists, dicts, sets, arrays and objects into a value that can be hashed and compared."""

import pickle
import random
from collections import deque
from collections.abc import Hashable
from enum import Enum
from types import BuiltinFunctionType, FunctionType, MethodType, ModuleType, NoneType
from typing import Any

import numpy as np

ATOMS = frozenset({int, float, bool, str, bytes, NoneType})
CONSTANTS = (Enum, type, FunctionType, BuiltinFunctionType, ModuleType, np.generic)
GENERATORS = (random.Random, np.random.Generator, np.random.RandomState)


def attributes_of(value: Any) -> dict[str, Any]:
    state: Any = object.__getstate__(value)
    if isinstance(state, tuple):  # it has slots too
        return (state[0] or {}) | state[1]
    return state or {}


def frozen(value: Any, enclosing: tuple[int, ...] = ()) -> Hashable:
    """Luck is no part of a state, so generators don't count. Neither does the order of a dict or a set."""
    if type(value) in ATOMS or isinstance(value, CONSTANTS):
        return value
    if id(value) in enclosing:  # it refers back to something that holds it
        return enclosing.index(id(value)), Ellipsis
    enclosing = (*enclosing, id(value))
    if isinstance(value, list | tuple | deque):
        return tuple([item if type(item) in ATOMS else frozen(item, enclosing) for item in value])
    if isinstance(value, dict):
        return frozenset([(frozen(key, enclosing), frozen(item, enclosing)) for key, item in value.items()])
    if isinstance(value, set | frozenset):
        return frozenset([frozen(item, enclosing) for item in value])
    if isinstance(value, np.ndarray):
        return value.shape, frozen(value.tolist(), enclosing) if value.dtype.hasobject else value.tobytes()
    if isinstance(value, GENERATORS):
        return None
    if isinstance(value, MethodType):
        return value.__func__, frozen(value.__self__, enclosing)
    if attributes := attributes_of(value):
        return value.__class__, frozen(attributes, enclosing)
    return pickle.dumps(value)  # a compiled class keeps its state out of sight
