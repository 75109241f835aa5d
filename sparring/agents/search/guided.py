"""What guides a search, and expectimax with a guide, which evaluates the leaves of many games in one batch."""

from contextlib import AbstractContextManager
from typing import Any, Protocol

import numpy as np

from sparring.agents.agent import Decision, only_first
from sparring.agents.search.depth_limited import SearchResult
from sparring.agents.search.expectimax import Expectimax, ExpectimaxOptions
from sparring.agents.search.negamax import BEST, SearchLimits, SearchStack, search
from sparring.envs.core.contract import State, keep_state, to_move
from sparring.envs.core.interface.env import Env
from sparring.envs.core.jit.compiling import template
from sparring.envs.core.payoffs import GENERAL, by_place
from sparring.envs.rewards import Reward
from sparring.system.memory import require_memory

LEAF_BYTES = 2**21  # leaves are evaluated in batches of about this size, which stay in the cache
MAX_LEAF_BYTES = 2**30
LOGITS_AT_ONCE = 2**25  # a network gives one for each leaf and action


class Evaluator(Protocol):
    reward: Reward

    def evaluate(self, states: np.ndarray, masks: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        """Each state's value, in points as `reward` shapes them, and with masks its policy's log-probabilities.

        With general payoffs a state has a value for each player, in turn order from the mover.
        """

    def shared(self) -> AbstractContextManager[None]:
        """While this lasts, several threads may call `evaluate` at once, and each call keeps to its thread."""


@template
def recall_leaf(stack: SearchStack, state: State, data: Any) -> float:
    """Notes the leaf, and gives the value stored for it. A search meets its leaves in the same order each time."""
    number = stack.counters[0].leaves
    stack.counters[0].leaves += 1
    if number >= len(stack.leaves):
        return 0.0
    keep_state(state, stack.leaves[number], data)
    if GENERAL:
        by_place(stack.leaf_values[number], to_move(state, data), stack.vectors[0, BEST])
        return 0.0
    return stack.leaf_values[number]


class GuidedExpectimax(Expectimax):
    """Searches twice: once to collect the leaves, and once with their values."""

    def __init__(self, game: Env, options: ExpectimaxOptions, threads: int, evaluator: Evaluator) -> None:
        super().__init__(game, options)  # the threads are the evaluator's
        self.evaluator = evaluator
        self.prior = options.prior
        self.reward = evaluator.reward
        self.limits = self.limits._replace(first_depth=options.depth)
        self._search = self.side.compile(search, leaf_value=recall_leaf)
        self._state_bytes = self.side.state_size * np.dtype(self.side.state_dtype).itemsize

    def search_rows(self, states: np.ndarray, limits: SearchLimits, found: SearchResult) -> int:
        stack, first, count, nodes = self.new_stack(1 + LEAF_BYTES // self._state_bytes), 0, 1, 0
        while first < len(states):
            rows = slice(first, first + count)
            self.run(states[rows], stack, limits, found.part(rows))
            leaves = int(stack.counters["leaves"][0])
            if leaves <= len(stack.leaves):
                self._evaluate(stack.leaves[:leaves], stack.leaf_values[:leaves])
                nodes += self.run(states[rows], stack, limits, found.part(rows))
                first += count
            elif count == 1:
                if leaves * self._state_bytes > MAX_LEAF_BYTES:
                    raise self.too_large(f"a move has {leaves:,} leaves", stack, limits)
                require_memory(leaves * (self._state_bytes + 16), f"a search with {leaves:,} leaves")
                stack = self.new_stack(leaves)
            count = max(1, min(8 * count, count * len(stack.leaves) // (2 * leaves + 1)))
        return nodes

    def _evaluate(self, leaves: np.ndarray, values: np.ndarray) -> None:
        size = 1 + min(LEAF_BYTES // self._state_bytes, LOGITS_AT_ONCE // len(self.game.actions))
        for first in range(0, len(leaves), size):
            rows = slice(first, first + size)
            values[rows] = self.evaluator.evaluate(leaves[rows], None)[0]

    def favourites(self, turn: Decision, values: np.ndarray) -> np.ndarray:
        policy = self.evaluator.evaluate(self.imagined(turn).positions["states"], turn.masks)[1]
        move_scores = values + self.prior / self.reward.scale * policy
        return only_first(np.where(turn.masks, move_scores, -np.inf))
