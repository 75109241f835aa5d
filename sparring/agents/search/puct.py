"""MCTS with a guide. Each thread advances many games by one simulation, and evaluates their leaves in one batch."""

from collections.abc import Callable
from typing import Any

import numpy as np

from sparring.agents.agent import Decision
from sparring.agents.search.guided import Evaluator
from sparring.agents.search.mcts import EXTENSIONS, MAX_NODES, MCTS, UNLIMITED, MCTSOptions
from sparring.agents.search.tree import (
    EDGE,
    UNPROVEN,
    Tree,
    TreePool,
    add_edges,
    backup,
    descend,
    edges_of,
    init_roots,
    prove,
)
from sparring.envs.core.contract import PLAYING, State, copy_state, step, to_move
from sparring.envs.core.dice import Dice
from sparring.envs.core.interface.env import Env
from sparring.envs.core.interface.random_play import started_batch
from sparring.envs.core.jit.compiling import builtin_rule, specialise, template
from sparring.envs.core.payoffs import GENERAL, by_place
from sparring.envs.rewards import with_bonus
from sparring.errors import UserError
from sparring.system.threads import run_split

NODES_AT_ONCE, EDGES_AT_ONCE = 2**18, 2**23
GAMES_PER_THREAD = 32  # with fewer, threads mostly wait for each other's Python
SIMULATIONS_PER_MS = 200  # more than a network can evaluate, so a tree of this size outlasts a budget of time
# Added to the prior of each move, and at most to all of them, so that search can overrule a policy that is sure.
PRIOR_FLOOR, ALL_FLOORS = 0.05, 0.25
CHEAP_STEPS = True  # a placeholder: whether a step costs far less than an evaluation


@builtin_rule
def select_puct(tree: Tree, number: int, state: State, data: Any, dice: Dice) -> int:
    """The PUCT rule (Silver et al., 2018). An untried action counts as the node's own value."""
    node, choice, best = tree.nodes[number], 0, -np.inf
    floor, weight = min(PRIOR_FLOOR, ALL_FLOORS / node.edges), tree.c * np.sqrt(node.visits + 1)
    for index, edge in enumerate(tree.edges[edges_of(node)]):
        bound = (edge.q if edge.visits else node.value) + weight * (edge.prior + floor) / (1 + edge.visits)
        if bound > best and edge.proof == UNPROVEN:
            choice, best = index, bound
    return choice


@template
def prove_last_moves(tree: Tree, game: int, data: Any) -> None:
    """Tries each move of a new leaf, in case it ends the game."""
    if GENERAL:
        return
    if not (tree.proves and CHEAP_STEPS):
        return
    leaf, after, rng = tree.leaves[game], tree.states[-1], tree.rng[0]
    for edge in tree.edges[edges_of(tree.nodes[leaf.node])]:
        copy_state(tree.states[game], after)
        stream = rng.stream
        reward, result = step(after, data, edge.action, rng)
        if result != PLAYING and rng.stream == stream:
            edge.proof, edge.q, edge.visits = result, with_bonus(reward, result, tree.win, tree.loss), 1
    leaf.proof = prove(tree, leaf.node)
    if leaf.proof != UNPROVEN:
        leaf.value, leaf.needs_value = tree.nodes[leaf.node].value, False


@template
def find_leaves(tree: Tree, roots: Any, data: Any, dice: np.ndarray, rows: np.ndarray, states: Any, masks: Any) -> int:
    """Descends in each game; the first time, its root is the leaf. Lists the leaves to evaluate, and counts them."""
    are_new, count = tree.sizes[0] == 0, 0
    if are_new:
        init_roots(tree, dice, rows)
    for game in range(len(roots)):
        leaf = tree.leaves[game]
        if are_new:
            copy_state(roots[game], tree.states[game])
            leaf.node, leaf.depth, leaf.needs_value = game, 0, True
        else:
            descend(tree, game, roots[game], data, dice[rows[game]])
        if leaf.needs_value and tree.nodes[leaf.node].edges == 0:
            add_edges(tree, leaf.node, tree.states[game], data)
            prove_last_moves(tree, game, data)
        if leaf.needs_value:
            leaf.mover = to_move(tree.states[game], data)
            copy_state(tree.states[game], states[count])
            masks[count] = False
            for edge in tree.edges[edges_of(tree.nodes[leaf.node])]:
                masks[count, edge.action] = True
            count += 1
    return count


@builtin_rule
def add_root_returns(tree: Tree, game: int) -> None:
    """After a backup. A move that has not been tried has the root's own evaluation."""
    leaf, returns, means = tree.leaves[game], tree.returns[game], tree.root_returns[game]
    if leaf.depth:
        edge = tree.edges[tree.paths[game, 0].edge]
        for player in range(len(returns)):
            means[edge.action, player] += (returns[player] - means[edge.action, player]) / edge.visits
    elif leaf.needs_value:
        for mean in means:
            copy_state(returns, mean)


@template
def backup_leaves(tree: Tree, games: int, values: np.ndarray, log_policies: np.ndarray) -> None:
    """Takes the evaluations of the leaves that were listed."""
    row = 0
    for game in range(games):
        leaf = tree.leaves[game]
        if leaf.needs_value:
            if GENERAL:
                tree.nodes[leaf.node].value = values[row, 0]
                by_place(values[row], leaf.mover, tree.returns[game])
            else:
                leaf.value = tree.nodes[leaf.node].value = values[row]
            for edge in tree.edges[edges_of(tree.nodes[leaf.node])]:
                edge.prior = np.exp(max(log_policies[row, edge.action], -50.0))
            row += 1
        backup(tree, game)
        if GENERAL:
            add_root_returns(tree, game)


class GuidedMCTS(MCTS):
    """The evaluator's policy is the prior, and its value takes the place of a rollout."""

    first_burst = 1
    select: Callable[..., int] = staticmethod(select_puct)

    def __init__(self, game: Env, options: MCTSOptions, threads: int, evaluator: Evaluator) -> None:
        super().__init__(game, options, threads)
        self.evaluator = evaluator
        self.reward = evaluator.reward
        self._no_evaluations = np.zeros((0, *game.value_shape), np.float32), np.zeros((0, 0), np.float32)
        if (options.simulations or 0) > MAX_NODES:
            raise UserError(f"mcts: with a guide each simulation adds a node, so the limit is {MAX_NODES:,}")
        in_time = max(4000, int(SIMULATIONS_PER_MS * options.ms)) if options.ms else MAX_NODES
        self.simulations = min(self.simulations, (options.nodes or UNLIMITED) - 1, in_time, MAX_NODES)
        self.capacity = 1 + self.simulations + max(EXTENSIONS, self.simulations) * (self.final == "max-robust")
        self.games_per_tree = max(1, min(NODES_AT_ONCE, EDGES_AT_ONCE // len(game.actions)) // self.simulations)

    def _prepare_leaves(self) -> str:
        self._find_leaves = self.side.compile(find_leaves, select=self.select)
        self._backup_leaves = specialise(backup_leaves, GENERAL=self.side.has_general_payoffs)
        return "guide"

    def tree_bytes(self, games: int) -> int:
        """What a search of that many games takes, if its positions have as many moves as the first."""
        threads = max(1, min(self.threads, games // GAMES_PER_THREAD))
        nodes = min(games, threads * self.games_per_tree) * self.capacity
        moves = int(started_batch(self.game, 1).masks.sum())
        return 3 * nodes * moves * EDGE.itemsize  # a pool that grows is there beside one of twice its size

    def split(self, search_rows: Callable[..., None], turn: Decision, *arguments: Any) -> None:
        games = len(turn.rows)
        if (threads := min(self.threads, games // GAMES_PER_THREAD)) <= 1:
            return search_rows(0, games, turn, *arguments)
        with self.evaluator.shared():
            return run_split(search_rows, games, threads, turn, *arguments)

    def simulate(self, tree_pool: TreePool, turn: Decision, count: int, nodes: int) -> int:
        """Each simulation adds at most one node, so `self.simulations` already keeps within `nodes`."""
        roots = turn.positions["states"]
        states, masks = np.empty_like(roots), np.empty_like(turn.masks)
        for _ in range(count + int(tree_pool.tree.sizes[0] == 0)):
            tree = tree_pool.with_room(masks.size)
            leaves = self._find_leaves(tree, roots, self.side.data, turn.dice, turn.rows, states, masks)
            if leaves:
                self._backup_leaves(tree, len(roots), *self.evaluator.evaluate(states[:leaves], masks[:leaves]))
            else:  # every simulation has ended its game
                self._backup_leaves(tree, len(roots), *self._no_evaluations)
        return count
