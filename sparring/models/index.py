"""Numbers distinct keys in the order in which they are met: a hash table that compiled code can use."""

from typing import NamedTuple

import numpy as np

from sparring.envs.core.contract import copy_state
from sparring.envs.core.jit.compiling import builtin_rule, cached_jit

ABSENT = -1
SLOT_BYTES = 16  # for each key, at most


class Index(NamedTuple):
    keys: np.ndarray  # [capacity, key size]
    slots: np.ndarray  # 1 + a key's number, or 0 where free
    size: np.ndarray  # [1]

    @classmethod
    def empty(cls, capacity: int, key_size: int, dtype: np.dtype | str) -> "Index":
        """Memory is only really taken as it fills."""
        slots = np.zeros(1 << (2 * capacity).bit_length(), np.int32)
        return cls(np.zeros((capacity, key_size), dtype), slots, np.zeros(1, np.int64))

    @classmethod
    def of(cls, keys: np.ndarray) -> "Index":
        """A full index of distinct keys, which it holds without copying them."""
        index = cls.empty(len(keys), 0, keys.dtype)._replace(keys=keys)
        _number_own_keys(index)
        return index

    @property
    def known(self) -> np.ndarray:
        return self.keys[: self.size[0]]

    def clear(self) -> None:
        self.slots[:] = 0
        self.size[0] = 0


@builtin_rule
def digest(key: np.ndarray) -> np.uint64:
    bits = np.uint64(0)
    for position in range(len(key)):
        whole = np.int64(key[position])
        number = whole + np.int64((key[position] - whole) * 2**52)  # the fraction of a real number counts too
        bits = (bits ^ (bits >> np.uint64(29))) * np.uint64(0x9E3779B97F4A7C15) + np.uint64(number)
    return (bits ^ (bits >> np.uint64(29))) * np.uint64(0x9E3779B97F4A7C15)


@builtin_rule
def _slot(index: Index, key: np.ndarray) -> int:
    """Where the key is, or would go."""
    last = len(index.slots) - 1
    slot = np.int64(digest(key) >> np.uint64(32)) & last
    while index.slots[slot] and _differ(index.keys[index.slots[slot] - 1], key):
        slot = (slot + 1) & last
    return int(slot)


@builtin_rule
def _differ(key: np.ndarray, other: np.ndarray) -> bool:
    differ = False
    for position in range(len(key)):
        differ |= key[position] != other[position]
    return differ


@builtin_rule
def find(index: Index, key: np.ndarray) -> int:
    """The key's number, or ABSENT."""
    return index.slots[_slot(index, key)] - 1


@builtin_rule
def add(index: Index, key: np.ndarray) -> int:
    """The key's number, which a new key is given. ABSENT if it is new and the index is full."""
    slot = _slot(index, key)
    if index.slots[slot] == 0 and index.size[0] < len(index.keys):
        copy_state(key, index.keys[index.size[0]])
        index.size[0] += 1
        index.slots[slot] = index.size[0]
    return index.slots[slot] - 1


@cached_jit
def _number_own_keys(index: Index) -> None:
    for key in index.keys:
        index.size[0] += 1
        index.slots[_slot(index, key)] = index.size[0]


@cached_jit
def find_each(index: Index, keys: np.ndarray) -> np.ndarray:
    return np.array([find(index, key) for key in keys], np.int64)


@cached_jit
def add_each(index: Index, keys: np.ndarray) -> np.ndarray:
    return np.array([add(index, key) for key in keys], np.int64)
