"""Searches guided by a learnt model, which evaluates the leaves of many games in one batch."""

from typing import Any, Protocol

import numpy as np

from sparring.agents.agent import Turn
from sparring.agents.search.expectimax import Expectimax, ExpectimaxOptions, SearchStack, expected_value, search
from sparring.agents.search.mcts import EXTENSIONS, MAX_NODES, MCTS, UNLIMITED, MCTSOptions
from sparring.agents.search.tree import Tree, backup, descend, init_roots, visit_count
from sparring.envs.core.contract import State, copy_state
from sparring.envs.core.dice import Dice
from sparring.envs.core.env import Env
from sparring.envs.core.jit.compiling import builtin_rule, template
from sparring.envs.core.kernels import write_mask
from sparring.envs.rewards import Reward
from sparring.errors import UserError

LEAF_BYTES = 2**21  # leaves are evaluated in batches of about this size, which stay in the cache
MAX_LEAF_BYTES = 2**30
NODES_AT_ONCE = 2**18
PRIOR_FLOOR = 0.05  # lets search overrule a policy that is sure of itself
SIMULATIONS_PER_MS = 200  # more than a network can evaluate, so a tree of this size outlasts a budget of time


class Evaluator(Protocol):
    reward: Reward

    def evaluate(self, states: np.ndarray, masks: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        """Each state's value, in points as `reward` shapes them, and with masks its policy's log-probabilities."""


@builtin_rule
def recall_leaf(stack: SearchStack, state: State, data: Any) -> float:
    """Notes the leaf, and gives the value stored for it. A search meets its leaves in the same order each time."""
    number = stack.leaf_count[0]
    stack.leaf_count[0] += 1
    if number >= len(stack.leaves):
        return 0.0
    copy_state(state, stack.leaves[number])
    return stack.leaf_values[number]


class GuidedExpectimax(Expectimax):
    """Searches twice: once to collect the leaves, and once with their values."""

    def __init__(self, game: Env, options: ExpectimaxOptions, threads: int, evaluator: Evaluator) -> None:
        super().__init__(game, options, threads)
        self.evaluator, self.prior, self.reward = evaluator, options.prior, evaluator.reward
        self._search = self.side.compile(search, action_value=expected_value, leaf_value=recall_leaf)
        self._state_bytes = self.side.initial_state().nbytes

    def values(self, turn: Turn) -> np.ndarray:
        states, values = turn.positions["states"], np.zeros(turn.masks.shape)
        stack, first, count = self.new_stack(1 + LEAF_BYTES // self._state_bytes), 0, 1
        while first < len(states):
            rows = slice(first, first + count)
            arguments = (states[rows], turn.masks[rows], stack, self.side.data, values[rows])
            stack.leaf_count[0] = 0
            self._search(*arguments)
            self.require_complete(stack)
            leaves = int(stack.leaf_count[0])
            if leaves <= len(stack.leaves):
                stack.leaf_values[:leaves] = self.evaluator.evaluate(stack.leaves[:leaves], None)[0]
                stack.leaf_count[0] = 0
                self._search(*arguments)
                first += count
            elif count == 1:
                if leaves * self._state_bytes > MAX_LEAF_BYTES:
                    raise UserError(f"a search to depth {self.depth} has {leaves:,} leaves here; lower the depth")
                stack = self.new_stack(leaves)
            count = max(1, min(8 * count, count * len(stack.leaves) // (2 * leaves + 1)))
        return values

    def pick(self, turn: Turn, values: np.ndarray) -> np.ndarray:
        policy = self.evaluator.evaluate(turn.positions["states"], turn.masks)[1]
        merits = values + self.prior / self.reward.scale * policy
        return np.where(turn.masks, merits, -np.inf).argmax(axis=1)


@builtin_rule
def select_puct(tree: Tree, node: int, state: State, data: Any, dice: Dice) -> int:
    """The PUCT rule (Silver et al., 2018). An untried action counts as the node's own value."""
    visits, total, choice, best = tree.visits[node], visit_count(tree, node), 0, -np.inf
    for action in range(len(visits)):
        if tree.priors[node, action] > 0:
            mean = tree.totals[node, action] / visits[action] if visits[action] else tree.values[node]
            bound = mean + tree.c * tree.priors[node, action] * np.sqrt(total + 1) / (1 + visits[action])
            if bound > best:
                choice, best = action, bound
    return choice


@template
def descend_each(tree: Tree, roots: np.ndarray, data: Any, dice: np.ndarray, rows: np.ndarray, masks: Any) -> None:
    for game in range(len(roots)):
        descend(tree, game, roots[game], data, dice[rows[game]])
        write_mask(tree.states[game], data, masks[game])


@template
def backup_each(tree: Tree, games: int) -> None:
    for game in range(games):
        backup(tree, game, tree.values[tree.leaves[game]] if tree.continues[game] else 0.0)


class GuidedMCTS(MCTS):
    """The evaluator's policy is the prior, and its value takes the place of a rollout."""

    first_burst = 1

    def __init__(self, game: Env, options: MCTSOptions, threads: int, evaluator: Evaluator) -> None:
        super().__init__(game, options)  # the threads are the evaluator's
        self.evaluator, self.reward, self.horizon = evaluator, evaluator.reward, options.horizon or 50
        if (options.simulations or 0) > MAX_NODES:
            raise UserError(f"mcts: with a guide each simulation adds a node, so the limit is {MAX_NODES:,}")
        in_time = max(4000, int(SIMULATIONS_PER_MS * options.ms)) if options.ms else MAX_NODES
        self.simulations = min(self.simulations, (options.nodes or UNLIMITED) - 1, in_time, MAX_NODES)
        self.capacity = 1 + self.simulations + max(EXTENSIONS, self.simulations) * (self.final == "max-robust")
        self.together = max(1, NODES_AT_ONCE // self.simulations)
        self._descend = self.side.compile(descend_each, select=select_puct)
        self._backup = self.side.compile(backup_each)

    def simulate(self, tree: Tree, turn: Turn, count: int, nodes: int) -> int:
        """Each simulation adds at most one node, so `self.simulations` already keeps within `nodes`."""
        roots, masks = turn.positions["states"], turn.masks.copy()
        if tree.size[0] == 0:
            self.side.compile(init_roots)(tree, turn.dice, turn.rows)
            self._evaluate(tree, np.arange(len(roots)), roots, masks)
        for _ in range(count):
            self._descend(tree, roots, self.side.data, turn.dice, turn.rows, masks)
            (games,) = tree.continues[: len(roots)].nonzero()
            self._evaluate(tree, tree.leaves[games], tree.states[games], masks[games])
            self._backup(tree, len(roots))
        return count

    def _evaluate(self, tree: Tree, nodes: np.ndarray, states: np.ndarray, masks: np.ndarray) -> None:
        tree.values[nodes], log_policies = self.evaluator.evaluate(states, masks)
        tree.priors[nodes] = (np.exp(log_policies) + PRIOR_FLOOR) * masks
