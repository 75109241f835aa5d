"""Searches guided by a learnt model, which evaluates the leaves of many games in one batch."""

from typing import Any, Protocol

import numpy as np

from sparring.agents.agent import Turn
from sparring.agents.search.expectimax import Expectimax, ExpectimaxOptions, Findings
from sparring.agents.search.mcts import EXTENSIONS, MAX_NODES, MCTS, UNLIMITED, MCTSOptions
from sparring.agents.search.negamax import Plan, SearchStack, search
from sparring.agents.search.tree import UNPROVEN, Forest, Tree, add_edges, backup, descend, edges_of, init_roots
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
    number = stack.counters[0].leaves
    stack.counters[0].leaves += 1
    if number >= len(stack.leaves):
        return 0.0
    copy_state(state, stack.leaves[number])
    return stack.leaf_values[number]


class GuidedExpectimax(Expectimax):
    """Searches twice: once to collect the leaves, and once with their values."""

    def __init__(self, game: Env, options: ExpectimaxOptions, threads: int, evaluator: Evaluator) -> None:
        super().__init__(game, options)  # the threads are the evaluator's
        self.evaluator, self.prior, self.reward = evaluator, options.prior, evaluator.reward
        self._search = self.side.compile(search, leaf_value=recall_leaf)
        self.plan, self._state_bytes = self.plan._replace(first_depth=options.depth), self.side.initial_state().nbytes

    def search_rows(self, states: np.ndarray, plan: Plan, findings: Findings) -> int:
        stack, first, count, nodes = self.new_stack(1 + LEAF_BYTES // self._state_bytes), 0, 1, 0
        while first < len(states):
            rows = slice(first, first + count)
            self.run(states[rows], stack, plan, findings.part(rows))
            leaves = int(stack.counters["leaves"][0])
            if leaves <= len(stack.leaves):
                stack.leaf_values[:leaves] = self.evaluator.evaluate(stack.leaves[:leaves], None)[0]
                nodes += self.run(states[rows], stack, plan, findings.part(rows))
                first += count
            elif count == 1:
                if leaves * self._state_bytes > MAX_LEAF_BYTES:
                    raise UserError(f"a search to depth {plan.last_depth} has {leaves:,} leaves here; lower the depth")
                stack = self.new_stack(leaves)
            count = max(1, min(8 * count, count * len(stack.leaves) // (2 * leaves + 1)))
        return nodes

    def pick(self, turn: Turn, values: np.ndarray) -> np.ndarray:
        policy = self.evaluator.evaluate(turn.positions["states"], turn.masks)[1]
        merits = values + self.prior / self.reward.scale * policy
        return np.where(turn.masks, merits, -np.inf).argmax(axis=1)


@builtin_rule
def select_puct(tree: Tree, number: int, state: State, data: Any, dice: Dice) -> int:
    """The PUCT rule (Silver et al., 2018). An untried action counts as the node's own value."""
    node, choice, best = tree.nodes[number], 0, -np.inf
    for index, edge in enumerate(tree.edges[edges_of(node)]):
        mean = edge.q if edge.visits else node.value
        bound = mean + tree.c * edge.prior * np.sqrt(node.visits + 1) / (1 + edge.visits)
        if bound > best and edge.proof == UNPROVEN:
            choice, best = index, bound
    return choice


@template
def descend_each(tree: Tree, roots: np.ndarray, data: Any, dice: np.ndarray, rows: np.ndarray, masks: Any) -> None:
    for game in range(len(roots)):
        descend(tree, game, roots[game], data, dice[rows[game]])
        if tree.leaves[game].needs_value:
            write_mask(tree.states[game], data, masks[game])


@template
def backup_each(tree: Tree, games: int, data: Any, values: np.ndarray, log_policies: np.ndarray) -> None:
    """Takes the evaluations of those leaves that needed one, in order."""
    row = 0
    for game in range(games):
        leaf = tree.leaves[game]
        if leaf.needs_value:
            leaf.value = tree.nodes[leaf.node].value = values[row]
            if tree.nodes[leaf.node].edges == 0:
                add_edges(tree, leaf.node, tree.states[game], data)
            for edge in tree.edges[edges_of(tree.nodes[leaf.node])]:
                edge.prior = np.exp(log_policies[row, edge.action]) + PRIOR_FLOOR
            row += 1
        backup(tree, game)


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

    def simulate(self, forest: Forest, turn: Turn, count: int, nodes: int) -> int:
        """Each simulation adds at most one node, so `self.simulations` already keeps within `nodes`."""
        roots, masks, tree = turn.positions["states"], turn.masks.copy(), forest.tree
        if tree.sizes[0] == 0:
            self.side.compile(init_roots)(tree, turn.dice, turn.rows)
            leaves, tree.states[: len(roots)] = tree.leaves[: len(roots)], roots
            leaves["node"], leaves["depth"], leaves["needs_value"] = np.arange(len(roots)), 0, True
            self._evaluate(forest, masks)
        for _ in range(count):
            self._descend(forest.tree, roots, self.side.data, turn.dice, turn.rows, masks)
            self._evaluate(forest, masks)
        return count

    def _evaluate(self, forest: Forest, masks: np.ndarray) -> None:
        (games,) = forest.tree.leaves["needs_value"][: len(masks)].nonzero()
        values, log_policies = self.evaluator.evaluate(forest.tree.states[games], needed := masks[games])
        tree = forest.with_room(int(np.count_nonzero(needed)))
        self._backup(tree, len(masks), self.side.data, values, np.ascontiguousarray(log_policies))
