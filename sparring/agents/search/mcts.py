"""Monte Carlo tree search with chance nodes. It only samples, so it suits any game whose rules are known."""

import time
from collections.abc import Callable
from itertools import pairwise
from typing import Any, Literal, NamedTuple

import numpy as np
from pydantic import Field

from sparring.agents.agent import TIE, Decision, Temperature
from sparring.agents.search.lookahead import Lookahead
from sparring.agents.search.tree import UNPROVEN, Tree, TreePool, backup, descend, edges_of, init_roots, is_candidate
from sparring.configs.options import Options
from sparring.envs.core.contract import (
    NO_BEST,
    PLAYING,
    State,
    best_actions,
    copy_state,
    heuristic,
    keep_best,
    no_heuristic,
    rate,
    step,
    to_move,
    turn_sign,
)
from sparring.envs.core.dice import Dice, roll
from sparring.envs.core.interface.env import Env
from sparring.envs.core.interface.needs import forward_model
from sparring.envs.core.jit.compiling import builtin_rule, cached_jit, template
from sparring.envs.core.kernels import list_legal
from sparring.envs.core.payoffs import GENERAL, add_scaled, share_out, step_each
from sparring.envs.rewards import Reward
from sparring.errors import unknown
from sparring.system.threads import run_split

MAX_NODES = 1_000_000
DEFAULT_SIMULATIONS = 200
EXTENSIONS = 10  # max-robust searches on in this many parts, at most as much again
UNLIMITED = 10**12
LADDER = (10, 30, 100, 300, 1000, 3000, 10_000, 30_000, 100_000)  # of simulations
HALF_RUNG_SHARES = (1, 0.7, 0.5)  # of a rung's simulations, on the way down from one that is too slow


class MCTSOptions(Options):
    simulations: int | None = Field(None, ge=1, le=100 * MAX_NODES)
    """A budget of simulations a move. With no budget of any kind, 200."""
    nodes: int | None = Field(None, ge=2, le=MAX_NODES)
    """A budget of tree nodes."""
    ms: float | None = Field(None, gt=0, le=600_000)
    """A budget of milliseconds. Unlike the others, it makes results depend on the machine."""
    c: float | None = Field(None, ge=0)
    """The weight of exploration, as a share of the range of the returns seen from a node.
    By default 1, 0.5 in a turn-based game, or 0.3 with a heuristic at the horizon."""
    rollout: str | None = None
    """The default policy: random, or one of the game's scripted players. By default its first, if it has one."""
    horizon: int | None = Field(None, ge=1, le=10_000)
    """A simulation stops this many steps after the root.
    By default 6 with a heuristic and 50 without, but a turn-based game is played to its end unless it has both
    dice and a heuristic."""
    evaluation: Literal["heuristic", "score"] = "heuristic"
    """Whether the game's heuristic is added there."""
    guide: str | None = None
    """A checkpoint or run whose policy is the prior and whose value replaces rollouts. `c` is then in its units,
    and by default 0.3, or 1.25 in a turn-based game."""
    final: Literal["max", "robust", "max-robust", "secure"] | None = None
    """The move played: max (value), robust (visits), max-robust (both) or secure (best lower bound).
    By default max, or robust in a turn-based game or with a guide, where some moves are too little tried to trust."""
    replays: int | None = Field(None, ge=1, le=10**9)
    """In a hidden game without `redeal`: how many deals it may try for a move, to find one that agrees with all that
    it has seen. By default 200,000 with compiled rules, 10,000 in a game in Python, and 1,000 in an environment."""
    temperature: Temperature = 0.0
    """Draw in proportion to the visits to the power of 1 over this. Higher is weaker; 0 plays the `final` move."""


class Defaults(NamedTuple):
    c: float
    horizon: int | None  # None is the end of the game
    final: str


# By what values a leaf, and by whether players take turns.
DEFAULTS = {
    ("rollout", False): Defaults(1.0, 50, "max"),
    ("rollout", True): Defaults(0.5, None, "robust"),
    ("heuristic", False): Defaults(0.3, 6, "max"),
    ("heuristic", True): Defaults(0.3, 6, "robust"),
    ("guide", False): Defaults(0.3, 50, "robust"),
    ("guide", True): Defaults(1.25, 50, "robust"),
}


@builtin_rule
def any_action(tree: Tree, count: int, state: State, data: Any, dice: Dice) -> int:
    return roll(dice, count)


@template
def default_action(tree: Tree, count: int, state: State, data: Any, dice: Dice) -> int:
    """Which of the first `count` of `tree.actions` a script plays. Random rollouts bind `any_action` in its place."""
    best = NO_BEST
    scratch = tree.states[-1]
    for index in range(count):
        copy_state(state, scratch)
        best = keep_best(best, index, 1.0 * rate(scratch, data, tree.actions[index]), dice)
    return best[0]


@template
def select_ucb(tree: Tree, number: int, state: State, data: Any, dice: Dice) -> int:
    """Each action once, in the default policy's order, and then UCB1 (Auer et al., 2002)."""
    node = tree.nodes[number]
    edges = tree.edges[edges_of(tree.nodes[number])]
    tried = int(node.visits)
    if tried < len(edges):  # the untried edges are the last, and differ only in their actions
        for index in range(tried, len(edges)):
            tree.actions[index - tried] = edges[index].action
        chosen = edges[tried + default_action(tree, len(edges) - tried, state, data, dice)]
        edges[tried].action, chosen.action = chosen.action, edges[tried].action
        return tried
    bonus = tree.c * max(node.greatest - node.least, 1e-9) * np.sqrt(2 * np.log(node.visits))
    choice = 0
    best = -np.inf
    for index in range(len(edges)):
        bound = edges[index].q + bonus / np.sqrt(edges[index].visits)
        if bound > best and edges[index].proof == UNPROVEN:
            choice = index
            best = bound
    return choice


@template
def rollout(tree: Tree, data: Any, dice: Dice) -> float:
    """The value of a lone game's leaf: the default policy's return up to the horizon, and the heuristic there."""
    state = tree.states[0]
    value = 0.0
    weight = 1.0
    for _ in range(tree.leaves[0].depth, tree.paths.shape[1]):
        mover = to_move(state, data)
        count = list_legal(state, data, tree.mask, tree.actions)
        reward, result = step(state, data, tree.actions[default_action(tree, count, state, data, dice)], tree.rng[0])
        value += weight * reward
        if result != PLAYING:
            return value
        weight *= tree.discount * turn_sign(mover, to_move(state, data))
    return value + weight * heuristic(state, data)


@template
def rollout_each(tree: Tree, data: Any, dice: Dice) -> None:
    """`rollout` for general payoffs. It adds to `tree.returns`."""
    state = tree.states[0]
    payoffs = tree.payoffs[0, -1]
    weight = 1.0
    for _ in range(tree.leaves[0].depth, tree.paths.shape[1]):
        count = list_legal(state, data, tree.mask, tree.actions)
        action = tree.actions[default_action(tree, count, state, data, dice)]
        result = step_each(state, data, action, tree.rng[0], payoffs)
        add_scaled(tree.returns[0], weight, payoffs)
        if result != PLAYING:
            return
        weight *= tree.discount
    share_out(heuristic(state, data), to_move(state, data), payoffs)
    add_scaled(tree.returns[0], weight, payoffs)


@template
def simulate(tree: Tree, root: State, data: Any, dice: np.ndarray, rows: np.ndarray, count: int, nodes: int) -> int:
    """`MCTS.simulate` for one game, wholly in compiled code. It also stops when the pool of edges may be too small."""
    if tree.sizes[0] == 0:
        init_roots(tree, dice, rows)
    for done in range(count):
        if tree.sizes[0] >= nodes or tree.sizes[1] + len(tree.mask) > len(tree.edges) or tree.nodes[0].proof:
            return done
        descend(tree, 0, root, data, dice[rows[0]])
        if tree.leaves[0].needs_value:
            if GENERAL:
                rollout_each(tree, data, dice[rows[0]])
            else:
                tree.leaves[0].value = rollout(tree, data, dice[rows[0]])
        backup(tree, 0)
    return count


@cached_jit
def summarise(tree: Tree, roots: np.ndarray, c: float, statistics: np.ndarray) -> np.ndarray:
    """Writes those roots' `MCTS.statistics`. Returns those whose move of the best mean lacks the most visits."""
    is_undecided = np.zeros(len(roots), np.bool_)
    visits = statistics[0]
    means = statistics[1]
    lower_bounds = statistics[2]
    candidates = statistics[3]
    for index, root in enumerate(roots):
        node = tree.nodes[root]
        for edge in tree.edges[edges_of(node)]:
            candidates[root, edge.action] = is_candidate(node, edge)
            if edge.visits:
                spread = 0.0 if edge.proof else node.greatest - node.least
                confidence_radius = c * spread * np.sqrt(2 * np.log(max(1, node.visits)) / edge.visits)
                visits[root, edge.action] = edge.visits
                means[root, edge.action] = edge.q
                lower_bounds[root, edge.action] = edge.q - confidence_radius
        is_undecided[index] = node.proof == UNPROVEN and visits[root, means[root].argmax()] < visits[root].max()
    return roots[is_undecided]


def _implied_simulations(options: MCTSOptions) -> int:
    if options.ms:
        return UNLIMITED
    if options.nodes:
        return 10 * options.nodes  # a small game's tree may never reach a budget of nodes
    return DEFAULT_SIMULATIONS


class MCTS(Lookahead):
    """Monte Carlo tree search."""

    name = "mcts"
    Options = MCTSOptions
    needs = (forward_model,)  # in a hidden game, `InformationSetMCTS` takes its place
    policy_samples = 20_000
    games_per_tree = 1  # games that share a tree
    first_burst = 8  # simulations before a budget of time first looks at the clock

    def __init__(self, game: Env, options: MCTSOptions, threads: int = 1) -> None:
        super().__init__(game, options, threads)
        defaults = DEFAULTS[self._prepare_leaves(), bool(game.players)]
        self.c = defaults.c if options.c is None else options.c
        self.horizon = options.horizon or defaults.horizon or min(game.max_steps, 10_000)
        self.final = options.final or defaults.final
        self.simulations = options.simulations or _implied_simulations(options)
        self.capacity = min(options.nodes or MAX_NODES, 2 * self.simulations + EXTENSIONS + 1)  # in nodes, for a game
        self.reward = Reward(discount=game.discount)

    @classmethod
    def _ladder(cls, game: Env) -> list[str]:
        if game.hidden and not (game.simulator or game.is_python_game):
            return []  # it could only guess at the environment's seed
        return [f"{cls.name}:simulations={count}" for count in LADDER]

    @classmethod
    def half_rungs(cls) -> dict[str, str]:
        half_rungs: dict[str, str] = {}
        for count in LADDER[1:]:
            specs = [f"{cls.name}:simulations={round(share * count)}" for share in HALF_RUNG_SHARES]
            half_rungs.update(pairwise(specs))
        return half_rungs

    def _prepare_leaves(self) -> str:
        """Binds the compiled part of the search. Returns what values its leaves, as `DEFAULTS` names it."""
        side = self.side
        options = self.options
        policies = {name: {"rate": rule} for name, rule in side.rate_rules.items()}
        policies["random"] = {"default_action": any_action}
        policy = (options.rollout or next(iter(policies))).lower()
        if policy not in policies:
            raise unknown("rollout", policy, policies)
        leaves = self.heuristic
        bound = policies[policy] | self._descent()
        self._simulate = side.compile(simulate, select=select_ucb, heuristic=leaves, **bound)
        if leaves is no_heuristic:
            return "rollout"
        plays_out = side.players and not options.horizon and not side.has_chance
        return "rollout" if plays_out else "heuristic"

    def _descent(self) -> dict[str, Any]:
        """Any placeholders that change the way down the tree."""
        return {}

    def _root(self, turn: Decision) -> Any:
        """What that way starts from."""
        return turn.positions["states"][0]

    def simulate(self, tree_pool: TreePool, turn: Decision, count: int, nodes: int) -> int:
        """Simulates `count` times in each game, or until the tree has `nodes` nodes or is proven. Returns how often."""
        done = 0
        arguments = (self._root(turn), self.side.data, turn.dice, turn.rows)
        while done < count:
            if not (added := self._simulate(tree_pool.with_room(len(turn.masks[0])), *arguments, count - done, nodes)):
                break
            done += added
        return done

    def statistics(self, turn: Decision) -> np.ndarray:
        """Shaped [4, game, action]: visits, mean return, lower confidence bound, and 1 if the move is a candidate.

        The first three are minus infinity for a move that has no visits.
        """
        statistics = np.full((4, *turn.masks.shape), -np.inf)
        self.split(self._search_rows, self.imagined(turn), statistics)
        return statistics

    def split(self, search_rows: Callable[..., None], turn: Decision, *arguments: Any) -> None:
        """Shares the games out among the threads."""
        run_split(search_rows, len(turn.rows), self.threads, turn, *arguments)

    def values(self, turn: Decision) -> np.ndarray:
        self._statistics = self.statistics(turn)
        return self._statistics[1]

    def logits(self, values: np.ndarray) -> np.ndarray:
        visits = self._statistics[0]
        # A proven move is tried no more, however good it is.
        visits = np.where(self.favourites(None, values), np.maximum(1, visits.max(axis=1, keepdims=True)), visits)
        return np.where(visits > 0, np.log(np.maximum(visits, 1)), -np.inf)

    def favourites(self, turn: Decision | None, values: np.ndarray) -> np.ndarray:
        visits, means, lower_bounds, candidates = self._statistics
        best = candidates > 0
        for criterion in {"max": [means], "secure": [lower_bounds]}.get(self.final, [visits, means]):
            best = best_actions(criterion, best, TIE)
        return best

    def _search_rows(self, start: int, stop: int, turn: Decision, statistics: np.ndarray) -> None:
        games = min(self.games_per_tree, stop - start)
        tree_pool = TreePool(self.side, games, games * self.capacity, self.horizon, self.c, self.reward)
        for first in range(start, stop, self.games_per_tree):
            tree_pool.tree.sizes[:] = 0
            rows = slice(first, min(first + games, stop))
            statistics[:, rows] = self._search(tree_pool, turn.part(rows))

    def _search(self, tree_pool: TreePool, turn: Decision) -> np.ndarray:
        done = self._spend_budget(tree_pool, turn)
        statistics = np.full((4, *turn.masks.shape), -np.inf)
        undecided = summarise(tree_pool.tree, np.arange(len(turn.rows)), self.c, statistics)
        # A game's statistics are kept from when it was decided, so they don't depend on the games beside it.
        for _ in range(EXTENSIONS):
            if self.final != "max-robust" or not len(undecided):
                break
            self.simulate(tree_pool, turn, max(1, done // EXTENSIONS), UNLIMITED)
            undecided = summarise(tree_pool.tree, undecided, self.c, statistics)
        return statistics

    def _spend_budget(self, tree_pool: TreePool, turn: Decision) -> int:
        ms = (self.options.ms or 0) * len(turn.rows)
        began = time.perf_counter()
        done = 0
        burst = min(self.simulations, self.first_burst) if ms else self.simulations
        while burst > 0 and (added := self.simulate(tree_pool, turn, burst, self.options.nodes or UNLIMITED)):
            done += added
            spent = 1000 * (time.perf_counter() - began)
            # Compiled code has no clock, so it gets a safe share of what the time left should allow.
            affordable = int(0.7 * done * (ms - spent) / spent) if ms else 0
            burst = min(self.simulations - done, affordable if affordable > done // 20 else 0)
        return done
