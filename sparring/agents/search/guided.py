"""Searches guided by a learnt model, which judges the leaves of many games in one batch."""

import time
from typing import Any, NamedTuple, Protocol

import numpy as np

from sparring.agents.agent import Turn
from sparring.agents.search.expectimax import Expectimax, ExpectimaxOptions, Path, expected_value, search
from sparring.agents.search.mcts import (
    EXTENSIONS,
    MAX_NODES,
    MCTS,
    NONE,
    MCTSOptions,
    Tree,
    back_up,
    child_for,
    empty_tree,
    is_decided,
    new_node,
)
from sparring.envs.core.contract import LOSS, PLAYING, WIN, State, copy_state, step
from sparring.envs.core.dice import roll, seed_dice
from sparring.envs.core.env import Env
from sparring.envs.core.jit.compiling import builtin_rule, template
from sparring.envs.core.kernels import write_mask
from sparring.envs.rewards import Reward
from sparring.errors import UserError

LEAF_BYTES = 2**21  # leaves are judged in batches of about this size, which stay in the cache
MAX_LEAF_BYTES = 2**30
NODES_AT_ONCE = 2**18
SIMULATIONS_PER_MS = 200  # more than a network can judge, so a tree of this size outlasts a budget of time


class Guide(Protocol):
    reward: Reward

    def judge(self, states: np.ndarray, masks: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        """Each state's value, in points as `reward` shapes them, and with masks its policy's log-probabilities."""


@builtin_rule
def recall_leaf(path: Path, state: State, data: Any) -> float:
    """Notes the leaf, and gives the value stored for it. A search meets its leaves in the same order each time."""
    number = path.leaf_count[0]
    path.leaf_count[0] += 1
    if number >= len(path.leaves):
        return 0.0
    copy_state(state, path.leaves[number])
    return path.leaf_values[number]


class GuidedExpectimax(Expectimax):
    """Searches twice: once to collect the leaves, and once with their values."""

    def __init__(self, game: Env, options: ExpectimaxOptions, threads: int, guide: Guide) -> None:
        super().__init__(game, options, threads)
        self.guide, self.prior, self.reward = guide, options.prior, guide.reward
        self._search = self.side.compile(search, action_value=expected_value, leaf_value=recall_leaf)
        self._state_bytes = self.side.initial_state().nbytes

    def values(self, turn: Turn) -> np.ndarray:
        states, values = turn.positions["states"], np.zeros(turn.masks.shape)
        path, first, count = self.new_path(1 + LEAF_BYTES // self._state_bytes), 0, 1
        while first < len(states):
            rows = slice(first, first + count)
            arguments = (states[rows], turn.masks[rows], path, self.side.data, values[rows])
            path.leaf_count[0] = 0
            self._search(*arguments)
            self.require_complete(path)
            leaves = int(path.leaf_count[0])
            if leaves <= len(path.leaves):
                path.leaf_values[:leaves], path.leaf_count[0] = self.guide.judge(path.leaves[:leaves], None)[0], 0
                self._search(*arguments)
                first += count
            elif count == 1:
                if leaves * self._state_bytes > MAX_LEAF_BYTES:
                    raise UserError(f"a search to depth {self.depth} has {leaves:,} leaves here; lower the depth")
                path = self.new_path(leaves)
            count = max(1, min(8 * count, count * len(path.leaves) // (2 * leaves + 1)))
        return values

    def pick(self, turn: Turn, values: np.ndarray) -> np.ndarray:
        policy = self.guide.judge(turn.positions["states"], turn.masks)[1]
        merits = values + self.prior / self.reward.scale * policy
        return np.where(turn.masks, merits, -np.inf).argmax(axis=1)


class Forest(NamedTuple):
    """One pool of nodes, whose first are the roots of several games, and a simulation under way in each."""

    tree: Tree
    priors: np.ndarray  # [node, action]: 0 for an illegal action
    node_values: np.ndarray
    trails: np.ndarray  # [game, step, 2]
    rewards: np.ndarray  # [game, step]
    lengths: np.ndarray
    leaves: np.ndarray  # the state where each simulation stopped
    masks: np.ndarray
    nodes: np.ndarray  # that state's node, or NONE if the game was over


@builtin_rule
def most_inviting(forest: Forest, node: int, c: float) -> int:
    """The PUCT rule (Silver et al., 2018). An untried action counts as the node's own value."""
    visits, total = forest.tree.visits[node], 0
    for action in range(len(visits)):
        total += visits[action]
    choice, best = 0, -np.inf
    for action in range(len(visits)):
        if forest.priors[node, action] > 0:
            mean = forest.tree.totals[node, action] / visits[action] if visits[action] else forest.node_values[node]
            bound = mean + c * forest.priors[node, action] * np.sqrt(total + 1) / (1 + visits[action])
            if bound > best:
                choice, best = action, bound
    return choice


@template
def plant(forest: Forest, dice: np.ndarray, rows: np.ndarray) -> None:
    for row in rows:
        new_node(forest.tree, np.uint64(roll(dice[row], 2**52)))


@template
def descend(forest: Forest, roots: np.ndarray, data: Any, c: float, win: float, loss: float) -> None:
    """Walks each game's tree down to a new node, the horizon or the end."""
    tree = forest.tree
    for game in range(len(roots)):
        state, node, steps, continues = forest.leaves[game], game, 0, True
        copy_state(roots[game], state)
        while continues and steps < forest.rewards.shape[1]:
            action = most_inviting(forest, node, c)
            if steps == 0:
                seed_dice(tree.luck[0], tree.digests[game], tree.visits[game, action])
            reward, result = step(state, data, action, tree.luck[0])
            forest.rewards[game, steps] = reward + win * (result == WIN) + loss * (result == LOSS)
            forest.trails[game, steps, 0], forest.trails[game, steps, 1] = node, action
            steps += 1
            if result != PLAYING:
                node, continues = NONE, False
            else:
                node, is_new = child_for(tree, node, action, state)
                node, continues = (tree.size[0] - 1, False) if is_new else (node, True)
        forest.lengths[game], forest.nodes[game] = steps, node
        write_mask(state, data, forest.masks[game])


@template
def ascend(forest: Forest, discount: float) -> None:
    for game in range(len(forest.nodes)):
        earned = 0.0 if forest.nodes[game] == NONE else forest.node_values[forest.nodes[game]]
        steps = forest.lengths[game]
        back_up(forest.tree, forest.trails[game], forest.rewards[game], steps, steps, earned, discount)


class GuidedMCTS(MCTS):
    """The guide's policy is the prior, and its value takes the place of a rollout."""

    def __init__(self, game: Env, options: MCTSOptions, threads: int, guide: Guide) -> None:
        super().__init__(game, options, threads)
        self.guide, self.horizon = guide, options.horizon or 50
        if (options.simulations or 0) > MAX_NODES:
            raise UserError(f"mcts: with a guide each simulation adds a node, so the limit is {MAX_NODES:,}")
        in_time = max(4000, int(SIMULATIONS_PER_MS * options.ms)) if options.ms else MAX_NODES
        self.simulations = min(self.simulations, (options.nodes or 10**12) - 1, in_time, MAX_NODES)

    def statistics(self, turn: Turn) -> np.ndarray:
        figures, together = np.full((3, *turn.masks.shape), -np.inf), max(1, NODES_AT_ONCE // self.simulations)
        for first in range(0, len(turn.rows), together):
            rows = slice(first, first + together)
            self._grow_together(
                turn.positions["states"][rows], turn.masks[rows], turn.dice, turn.rows[rows], figures[:, rows]
            )
        return figures

    def _grow_together(
        self, roots: np.ndarray, masks: np.ndarray, dice: np.ndarray, rows: np.ndarray, figures: np.ndarray
    ) -> None:
        game, reward, count, began = self.side, self.guide.reward, len(roots), time.perf_counter()
        extensions = EXTENSIONS if self.final == "max-robust" else 0
        nodes = count * (1 + self.simulations + extensions * max(1, self.simulations // EXTENSIONS))
        forest = Forest(
            empty_tree(game, nodes, 0),
            np.empty((nodes, game.action_space.size)),
            np.empty(nodes),
            np.empty((count, self.horizon, 2), np.int64),
            np.empty((count, self.horizon)),
            np.empty(count, np.int64),
            roots.copy(),
            masks.copy(),
            np.arange(count),
        )

        def judge(judged: np.ndarray | slice) -> None:
            values, policies = self.guide.judge(forest.leaves[judged], forest.masks[judged])
            forest.node_values[forest.nodes[judged]] = values
            # The floor lets search overrule a policy that is sure of itself.
            forest.priors[forest.nodes[judged]] = (np.exp(policies) + 0.05) * forest.masks[judged]

        def simulate() -> None:
            down(forest, roots, game.data, self.c / reward.scale, reward.win, reward.loss)
            judge(forest.nodes != NONE)
            up(forest, reward.discount)

        game.compile(plant)(forest, dice, rows)
        judge(slice(None))
        down, up, done = game.compile(descend), game.compile(ascend), 0
        while done < self.simulations:
            simulate()
            done += 1
            if self.options.ms and 1000 * (time.perf_counter() - began) > self.options.ms * count:
                break
        # A game's figures are kept from when it was decided, so they don't depend on the games beside it.
        undecided = list(range(count))
        for extensions_left in range(extensions, -1, -1):
            for root in undecided:
                self.summarise(forest.tree, root, figures[:, root])
            if not (
                extensions_left and (undecided := [root for root in undecided if not is_decided(forest.tree, root)])
            ):
                break
            for _ in range(max(1, done // EXTENSIONS)):
                simulate()
