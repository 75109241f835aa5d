"""Monte Carlo tree search with chance nodes. It only samples, so it suits any game whose rules are known."""

import time
from typing import Any, Literal, NamedTuple

import numpy as np
from pydantic import Field

from sparring.agents.agent import TIE, Turn, ValueAgent
from sparring.configs.options import Options
from sparring.envs.core.contract import PLAYING, State, copy_state, heuristic, legal, no_heuristic, rate, step
from sparring.envs.core.dice import Dice, make_dice, roll, seed_dice
from sparring.envs.core.env import Env
from sparring.envs.core.jit.compiling import builtin_rule, template
from sparring.envs.core.side import Side, require_searchable
from sparring.errors import unknown
from sparring.models.index import digest
from sparring.system.threads import run_split

MAX_NODES = 1_000_000
DEFAULT_SIMULATIONS = 200
EXTENSIONS = 10  # max-robust searches on in this many parts, at most as much again
ROOT = NONE = 0  # the root is nobody's child


class MCTSOptions(Options):
    simulations: int | None = Field(None, ge=1, le=100 * MAX_NODES)
    """A budget of simulations a move. With no budget of any kind, 200."""
    nodes: int | None = Field(None, ge=2, le=MAX_NODES)
    """A budget of tree nodes."""
    ms: float | None = Field(None, gt=0, le=600_000)
    """A budget of milliseconds. Unlike the others, it makes results depend on the machine."""
    c: float | None = Field(None, ge=0)
    """The weight of exploration, as a share of the range of the returns seen from a node.
    By default 1, or 0.3 with a heuristic or a guide."""
    rollout: str | None = None
    """The default policy: random, or one of the game's scripted players. By default its first, if it has one."""
    horizon: int | None = Field(None, ge=1, le=10_000)
    """A simulation stops this many steps after the root. By default 6 with a heuristic, and 50 without."""
    evaluation: Literal["heuristic", "score"] = "heuristic"
    """Whether the game's heuristic is added there."""
    guide: str | None = None
    """A checkpoint or run whose policy is the prior and whose value replaces rollouts. `c` is then in its units."""
    final: Literal["max", "robust", "max-robust", "secure"] | None = None
    """The move played: max (value), robust (visits), max-robust (both) or secure (best lower bound).
    By default max, or with a guide robust, since its prior leaves some moves too little tried to trust."""


class Tree(NamedTuple):
    """Each action of a node has a chain of children: the distinct states that it has led to."""

    visits: np.ndarray  # [node, action]
    totals: np.ndarray  # [node, action]: the sum of the returns
    bounds: np.ndarray  # [node, 2]: the least and the greatest return
    first_child: np.ndarray  # [node, action]
    sibling: np.ndarray
    digests: np.ndarray  # of each node's state; the root's is a random key for `luck`
    luck: np.ndarray  # [1]: the dice of the imagined games
    size: np.ndarray  # [1]
    trail: np.ndarray  # [step, 2]: the nodes and actions of this simulation
    rewards: np.ndarray  # [step]
    states: np.ndarray  # [2]: the one being played, and one for the default policy to try moves on


@builtin_rule
def no_preference(state: State, data: Any, action: int) -> float:
    return 0.0


@builtin_rule
def new_node(tree: Tree, key: np.uint64) -> int:
    node = tree.size[0]
    tree.size[0] += 1
    tree.digests[node] = key
    tree.bounds[node, 0], tree.bounds[node, 1] = np.inf, -np.inf
    for action in range(tree.visits.shape[1]):
        tree.visits[node, action] = tree.totals[node, action] = tree.first_child[node, action] = 0
    return node


@builtin_rule
def child_for(tree: Tree, node: int, action: int, state: State) -> tuple[int, bool]:
    """The node for this outcome, and whether the walk down the tree ends here."""
    key, child = digest(state), tree.first_child[node, action]
    while child != NONE and tree.digests[child] != key:
        child = tree.sibling[child]
    if child == NONE and tree.size[0] < len(tree.digests):
        added = new_node(tree, key)
        tree.sibling[added], tree.first_child[node, action] = tree.first_child[node, action], added
    return child, child == NONE


@template
def default_action(tree: Tree, node: int, data: Any, dice: Dice) -> int:
    """The default policy's choice; in a `node` other than -1, among those untried, or -1 if all are tried."""
    state, scratch = tree.states[0], tree.states[1]
    choice, best, ties = -1, -np.inf, 0
    for action in range(tree.visits.shape[1]):
        if (node < 0 or tree.visits[node, action] == 0) and legal(state, data, action):
            copy_state(state, scratch)
            rating = rate(scratch, data, action)
            if rating > best:
                best, ties = rating, 0
            if rating == best:
                ties += 1
                if ties == 1 or roll(dice, ties) == 0:
                    choice = action
    return choice


@builtin_rule
def most_promising(tree: Tree, node: int, c: float) -> int:
    visits, total = tree.visits[node], 0
    for action in range(len(visits)):
        total += visits[action]
    spread = max(tree.bounds[node, 1] - tree.bounds[node, 0], 1e-9)
    bonus, choice, best = c * spread * np.sqrt(2 * np.log(total)), 0, -np.inf
    for action in range(len(visits)):
        if visits[action]:
            bound = tree.totals[node, action] / visits[action] + bonus / np.sqrt(visits[action])
            if bound > best:
                choice, best = action, bound
    return choice


@template
def simulate(tree: Tree, data: Any, dice: Dice, c: float, discount: float) -> None:
    state, horizon = tree.states[0], len(tree.rewards)
    node, steps, in_tree, result, has_left = ROOT, 0, 0, PLAYING, False
    while result == PLAYING and steps < horizon:
        action = default_action(tree, -1 if has_left else node, data, dice)
        if action < 0:
            action = most_promising(tree, node, c)
        if steps == 0:  # the nth try of every move meets the same luck, so that few tries tell them apart
            seed_dice(tree.luck[0], tree.digests[ROOT], tree.visits[ROOT, action])
        tree.rewards[steps], result = step(state, data, action, tree.luck[0])
        steps += 1
        if not has_left:
            tree.trail[in_tree, 0], tree.trail[in_tree, 1] = node, action
            in_tree += 1
            if result == PLAYING:
                node, has_left = child_for(tree, node, action, state)

    earned = heuristic(state, data) if result == PLAYING else 0.0
    back_up(tree, tree.trail, tree.rewards, in_tree, steps, earned, discount)


@builtin_rule
def back_up(
    tree: Tree, trail: np.ndarray, rewards: np.ndarray, in_tree: int, steps: int, earned: float, discount: float
) -> None:
    """Adds to each of the first `in_tree` of a simulation's steps the return from there on."""
    for moment in range(steps - 1, -1, -1):
        earned = rewards[moment] + discount * earned
        if moment < in_tree:
            node, action = trail[moment, 0], trail[moment, 1]
            tree.visits[node, action] += 1
            tree.totals[node, action] += earned
            tree.bounds[node, 0], tree.bounds[node, 1] = (
                min(tree.bounds[node, 0], earned),
                max(tree.bounds[node, 1], earned),
            )


@template
def grow(
    tree: Tree, root: State, data: Any, dice: Dice, simulations: int, nodes: int, c: float, discount: float
) -> int:
    """Simulates until either budget is spent, and returns how often."""
    if tree.size[0] == 0:
        new_node(tree, np.uint64(roll(dice, 2**52)))
    for done in range(simulations):
        if tree.size[0] >= nodes:
            return done
        copy_state(root, tree.states[0])
        simulate(tree, data, dice, c, discount)
    return simulations


def empty_tree(game: Side, nodes: int, horizon: int) -> Tree:
    edges = (nodes, game.action_space.size)
    return Tree(
        visits=np.empty(edges, np.int64),
        totals=np.empty(edges),
        bounds=np.empty((nodes, 2)),
        first_child=np.empty(edges, np.int64),
        sibling=np.empty(nodes, np.int64),
        digests=np.empty(nodes, np.uint64),
        luck=make_dice(1),
        size=np.zeros(1, np.int64),
        trail=np.empty((horizon, 2), np.int64),
        rewards=np.empty(horizon),
        states=np.empty((2, game.state_size), game.state_dtype),
    )


def is_decided(tree: Tree, root: int) -> bool:
    """Whether the move with the best mean return has the most visits too."""
    visits = tree.visits[root]
    means = np.where(visits, tree.totals[root] / np.maximum(visits, 1), -np.inf)
    return visits[means.argmax()] == visits.max()


class MCTS(ValueAgent):
    """Monte Carlo tree search."""

    name = "mcts"
    value_scale = 1.0
    Options = MCTSOptions

    def __init__(self, game: Env, options: MCTSOptions, threads: int = 1) -> None:
        super().__init__(game, options, threads)
        self.side, self.options = require_searchable(game, self.name), options
        policies = {**self.side.scripts, "random": no_preference}
        policy = (options.rollout or next(iter(policies))).lower()
        if policy not in policies:
            raise unknown("rollout", policy, policies)
        leaves = self.side.rules.heuristic if options.evaluation == "heuristic" else no_heuristic
        self._grow = self.side.compile(grow, rate=policies[policy], heuristic=leaves)
        self.horizon = options.horizon or (50 if leaves is no_heuristic else 6)
        self.c = options.c if options.c is not None else 1.0 if leaves is no_heuristic and not options.guide else 0.3
        self.final = options.final or ("robust" if options.guide else "max")
        # A small game's tree may never reach a budget of nodes.
        implied = 10**12 if options.ms else 10 * options.nodes if options.nodes else DEFAULT_SIMULATIONS
        self.simulations = options.simulations or implied

    def statistics(self, turn: Turn) -> np.ndarray:
        """Shaped [visits, mean return or lower bound; game; action]. Untried actions get minus infinity."""
        figures = np.full((3, *turn.masks.shape), -np.inf)
        run_split(self._search_rows, len(turn.rows), self.threads, turn, figures)
        return figures

    def values(self, turn: Turn) -> np.ndarray:
        self._figures = self.statistics(turn)
        return self._figures[1]

    def pick(self, turn: Turn, values: np.ndarray) -> np.ndarray:
        visits, means, lower_bounds = self._figures
        best = np.isfinite(means)
        for figure in {"max": [means], "secure": [lower_bounds]}.get(self.final, [visits, means]):
            figure = np.where(best, figure, -np.inf)
            best &= figure >= figure.max(axis=1, keepdims=True) - TIE
        return turn.choose(best)

    def _search_rows(self, start: int, stop: int, turn: Turn, figures: np.ndarray) -> None:
        nodes = min(self.options.nodes or MAX_NODES, 2 * self.simulations + 11)
        tree = empty_tree(self.side, nodes, self.horizon)
        for row in range(start, stop):
            tree.size[0] = 0
            self._search(tree, turn.positions["states"][row], turn.dice[turn.rows[row]])
            self.summarise(tree, ROOT, figures[:, row])

    def summarise(self, tree: Tree, root: int, figures: np.ndarray) -> None:
        tried = np.flatnonzero(tree.visits[root])
        visits = tree.visits[root, tried]
        means = tree.totals[root, tried] / visits
        doubt = self.c * np.ptp(tree.bounds[root]) * np.sqrt(2 * np.log(visits.sum()) / visits)
        figures[:, tried] = visits, means, means - doubt

    def _search(self, tree: Tree, root: State, dice: Dice) -> None:
        options, game, began = self.options, self.side, time.perf_counter()

        def more(simulations: int, nodes: int = options.nodes or 10**12) -> int:
            return self._grow(tree, root, game.data, dice, simulations, nodes, self.c, float(game.discount))

        done, burst = 0, min(self.simulations, 8) if options.ms else self.simulations
        while burst > 0 and (added := more(burst)):
            done += added
            spent = 1000 * (time.perf_counter() - began)
            # Compiled code has no clock, so it gets a safe share of what the time left should allow.
            affordable = int(0.7 * done * (options.ms - spent) / spent) if options.ms else 0
            burst = min(self.simulations - done, affordable if affordable > done // 20 else 0)
        if options.final == "max-robust":
            for _ in range(EXTENSIONS):
                if is_decided(tree, ROOT):
                    break
                more(max(1, done // EXTENSIONS), 10**12)
