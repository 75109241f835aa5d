"""Evaluates each position once. In a board game, searches meet many by another order of moves or on the next move."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from sparring.agents.search.guided import Evaluator
from sparring.envs.core.side import Side
from sparring.models.index import SLOT_BYTES, Index, add_each

MAX_BYTES = 2**26


class CachedEvaluator:
    """It serves for as long as the evaluator's answers stay the same. When it is full, it starts afresh."""

    def __init__(self, evaluator: Evaluator, side: Side, positions: int) -> None:
        self.evaluator = evaluator
        self.reward = evaluator.reward
        self.is_shared = False
        actions = side.action_space.size
        entry_bytes = side.state_size * np.dtype(side.state_dtype).itemsize + SLOT_BYTES + 4 * actions
        capacity = min(positions, MAX_BYTES // entry_bytes)
        self.index = Index.empty(capacity, side.state_size, side.state_dtype)
        self.values = np.empty((capacity, *side.value_shape), np.float32)
        self.policies = np.empty((capacity, actions), np.float32)

    def evaluate(self, states: np.ndarray, masks: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        if self.is_shared or masks is None or len(states) > len(self.values):
            return self.evaluator.evaluate(states, masks)
        if self.index.size[0] + len(states) > len(self.values):
            self.index.clear()
        known = self.index.size[0]
        numbers = add_each(self.index, states)
        new = slice(known, self.index.size[0])
        if new.stop > known:
            rows = np.flatnonzero(numbers >= known)
            row_of_each = np.empty(new.stop - known, np.int64)
            row_of_each[numbers[rows] - known] = rows
            self.values[new], self.policies[new] = self.evaluator.evaluate(self.index.keys[new], masks[row_of_each])
        return self.values.take(numbers, axis=0), self.policies.take(numbers, axis=0)

    @contextmanager
    def shared(self) -> Iterator[None]:
        """Threads go past the cache. Their timing would decide what is evaluated together, and so its rounding."""
        self.is_shared = True
        try:
            with self.evaluator.shared():
                yield
        finally:
            self.is_shared = False
