"""Monte Carlo tree search with chance nodes. It only samples, so it suits any game whose rules are known."""

import time
from typing import Any, Literal

import numpy as np
from pydantic import Field

from sparring.agents.agent import TIE, Turn, ValueAgent
from sparring.agents.search.tree import Tree, backup, descend, empty_tree, init_roots, visit_count
from sparring.configs.options import Options
from sparring.envs.core.contract import (
    NO_BEST,
    PLAYING,
    State,
    best_actions,
    copy_state,
    heuristic,
    keep_best,
    legal,
    no_heuristic,
    rate,
    step,
)
from sparring.envs.core.dice import Dice
from sparring.envs.core.env import Env
from sparring.envs.core.jit.compiling import builtin_rule, template
from sparring.envs.core.side import require_searchable
from sparring.envs.rewards import Reward
from sparring.errors import unknown
from sparring.system.threads import run_split

MAX_NODES = 1_000_000
DEFAULT_SIMULATIONS = 200
EXTENSIONS = 10  # max-robust searches on in this many parts, at most as much again
UNLIMITED = 10**12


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


@builtin_rule
def no_preference(state: State, data: Any, action: int) -> float:
    return 0.0


@template
def default_action(tree: Tree, node: int, state: State, data: Any, dice: Dice) -> int:
    """The default policy's choice; in a `node` other than -1, among those untried, or -1 if all are tried."""
    best, scratch = NO_BEST, tree.states[-1]
    for action in range(tree.visits.shape[1]):
        if (node < 0 or tree.visits[node, action] == 0) and legal(state, data, action):
            copy_state(state, scratch)
            best = keep_best(best, action, 1.0 * rate(scratch, data, action), dice)
    return best[0]


@template
def select_ucb(tree: Tree, node: int, state: State, data: Any, dice: Dice) -> int:
    """Each action once, in the default policy's order, and then UCB1 (Auer et al., 2002)."""
    choice = default_action(tree, node, state, data, dice)
    if choice >= 0:
        return choice
    visits, spread = tree.visits[node], max(tree.bounds[node, 1] - tree.bounds[node, 0], 1e-9)
    bonus, choice, best = tree.c * spread * np.sqrt(2 * np.log(visit_count(tree, node))), 0, -np.inf
    for action in range(len(visits)):
        if visits[action]:
            bound = tree.totals[node, action] / visits[action] + bonus / np.sqrt(visits[action])
            if bound > best:
                choice, best = action, bound
    return choice


@template
def rollout(tree: Tree, data: Any, dice: Dice) -> float:
    """The value of a lone game's leaf: the default policy's return up to the horizon, and the heuristic there."""
    state, rewards, depth, continues = tree.states[0], tree.rewards[0], tree.depths[0], tree.continues[0]
    while continues and depth < len(rewards):
        rewards[depth], result = step(state, data, default_action(tree, -1, state, data, dice), tree.rng[0])
        depth, continues = depth + 1, result == PLAYING
    value = heuristic(state, data) if continues else 0.0
    for earlier in range(depth - 1, tree.depths[0] - 1, -1):
        value = rewards[earlier] + tree.discount * value
    return value


@template
def simulate(tree: Tree, root: State, data: Any, dice: np.ndarray, rows: np.ndarray, count: int, nodes: int) -> int:
    """`MCTS.simulate` for one game, wholly in compiled code."""
    if tree.size[0] == 0:
        init_roots(tree, dice, rows)
    for done in range(count):
        if tree.size[0] >= nodes:
            return done
        descend(tree, 0, root, data, dice[rows[0]])
        backup(tree, 0, rollout(tree, data, dice[rows[0]]))
    return count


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
    together = 1  # games that share a tree
    first_burst = 8  # simulations before a budget of time first looks at the clock

    def __init__(self, game: Env, options: MCTSOptions, threads: int = 1) -> None:
        super().__init__(game, options, threads)
        self.side, self.options = require_searchable(game, self.name), options
        policies = {**self.side.rate_rules, "random": no_preference}
        policy = (options.rollout or next(iter(policies))).lower()
        if policy not in policies:
            raise unknown("rollout", policy, policies)
        leaves = self.side.rules.heuristic if options.evaluation == "heuristic" else no_heuristic
        self._simulate = self.side.compile(simulate, select=select_ucb, rate=policies[policy], heuristic=leaves)
        self.horizon = options.horizon or (50 if leaves is no_heuristic else 6)
        self.c = options.c if options.c is not None else 1.0 if leaves is no_heuristic and not options.guide else 0.3
        self.final = options.final or ("robust" if options.guide else "max")
        # A small game's tree may never reach a budget of nodes.
        implied = UNLIMITED if options.ms else 10 * options.nodes if options.nodes else DEFAULT_SIMULATIONS
        self.simulations = options.simulations or implied
        self.capacity = min(options.nodes or MAX_NODES, 2 * self.simulations + EXTENSIONS + 1)  # in nodes, for a game
        self.reward = Reward(discount=game.discount)

    def simulate(self, tree: Tree, turn: Turn, count: int, nodes: int) -> int:
        """Simulates `count` times in each game, or until the tree has `nodes` nodes. Returns how often."""
        return self._simulate(tree, turn.positions["states"][0], self.side.data, turn.dice, turn.rows, count, nodes)

    def statistics(self, turn: Turn) -> np.ndarray:
        """Shaped [visits, mean return or lower bound; game; action]. Untried actions get minus infinity."""
        statistics = np.full((3, *turn.masks.shape), -np.inf)
        run_split(self._search_rows, len(turn.rows), self.threads, turn, statistics)
        return statistics

    def values(self, turn: Turn) -> np.ndarray:
        self._statistics = self.statistics(turn)
        return self._statistics[1]

    def pick(self, turn: Turn, values: np.ndarray) -> np.ndarray:
        visits, means, lower_bounds = self._statistics
        best = np.isfinite(means)
        for criterion in {"max": [means], "secure": [lower_bounds]}.get(self.final, [visits, means]):
            best = best_actions(criterion, best, TIE)
        return turn.choose(best)

    def _search_rows(self, start: int, stop: int, turn: Turn, statistics: np.ndarray) -> None:
        games = min(self.together, stop - start)
        tree = empty_tree(self.side, games, games * self.capacity, self.horizon, self.c, self.reward)
        for first in range(start, stop, self.together):
            tree.size[0], rows = 0, slice(first, min(first + games, stop))
            self._search(tree, turn.part(rows), statistics[:, rows])

    def _search(self, tree: Tree, turn: Turn, statistics: np.ndarray) -> None:
        done, undecided = self._spend_budget(tree, turn), list(range(len(turn.rows)))
        # A game's statistics are kept from when it was decided, so they don't depend on the games beside it.
        for extensions_left in range(EXTENSIONS * (self.final == "max-robust"), -1, -1):
            for root in undecided:
                self._summarise(tree, root, statistics[:, root])
            if not (undecided := [root for root in undecided if extensions_left and not is_decided(tree, root)]):
                break
            self.simulate(tree, turn, max(1, done // EXTENSIONS), UNLIMITED)

    def _spend_budget(self, tree: Tree, turn: Turn) -> int:
        ms, began = (self.options.ms or 0) * len(turn.rows), time.perf_counter()
        done, burst = 0, min(self.simulations, self.first_burst) if ms else self.simulations
        while burst > 0 and (added := self.simulate(tree, turn, burst, self.options.nodes or UNLIMITED)):
            done += added
            spent = 1000 * (time.perf_counter() - began)
            # Compiled code has no clock, so it gets a safe share of what the time left should allow.
            affordable = int(0.7 * done * (ms - spent) / spent) if ms else 0
            burst = min(self.simulations - done, affordable if affordable > done // 20 else 0)
        return done

    def _summarise(self, tree: Tree, root: int, statistics: np.ndarray) -> None:
        (tried,) = tree.visits[root].nonzero()
        visits, (least, greatest) = tree.visits[root, tried], tree.bounds[root]
        means = tree.totals[root, tried] / visits
        doubt = self.c * (greatest - least) * np.sqrt(2 * np.log(visits.sum()) / visits)
        statistics[:, tried] = visits, means, means - doubt
