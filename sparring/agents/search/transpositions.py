"""A transposition table: what a search has found out about positions that it may meet again."""

from typing import Any, TypeAlias

import numpy as np

from sparring.envs.core.jit.compiling import builtin_rule
from sparring.models.index import digest

ENTRY = np.dtype(
    [
        ("key", np.uint64),
        ("value", np.float64),
        ("action", np.int32),  # the best found
        ("depth", np.int16),
        ("bound", np.int8),  # 1 if the true value may be higher, -1 if lower, and 0 if it is exact
        ("is_proven", np.bool_),  # it rests on finished games alone, so it holds for any deeper search
    ]
)
Entry: TypeAlias = Any


def empty_table(positions: float) -> np.ndarray:
    """With room for about that many, up to 100 MB. A new entry takes the place of any other in its slot."""
    return np.zeros(1 << int(min(positions, 2**22 - 1)).bit_length(), (np.record, ENTRY))


@builtin_rule
def state_digest(state: np.ndarray, data: Any) -> np.uint64:
    """A placeholder too: a game in Python binds its own."""
    return digest(state)


@builtin_rule
def slot_of(table: np.ndarray, key: np.uint64) -> int:
    return int(np.int64(key >> np.uint64(32)) & (len(table) - 1))


@builtin_rule
def settles(entry: Entry, depth: int, alpha: float, beta: float) -> bool:
    """Whether the entry answers this search. A deeper one's guess does not, so the values stay those of minimax."""
    applies = entry.depth == depth or (entry.is_proven and entry.depth < depth)
    return applies and (entry.bound == 0 or (entry.value >= beta if entry.bound > 0 else entry.value <= alpha))
