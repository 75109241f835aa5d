"""The search of Gumbel AlphaZero (Danihelka et al., 2022), which improves on its policy even with few simulations."""

from typing import Any, NamedTuple

import numpy as np

from sparring.agents.agent import Decision
from sparring.agents.search.mcts import UNLIMITED
from sparring.agents.search.puct import GuidedMCTS
from sparring.agents.search.tree import UNPROVEN, Tree, TreePool, edges_of, is_candidate
from sparring.envs.core.contract import State
from sparring.envs.core.dice import Dice, uniform
from sparring.envs.core.jit.compiling import builtin_rule, cached_jit

CONSIDERED = 16  # moves at the root
VISIT_OFFSET = 50
LEAST_RANGE = 0.1  # in the network's units. Before the first rewards, any range is only the network's noise
VISIT_PRIORITY = 1e6  # more than any difference of scores


class PolicyOutput(NamedTuple):
    """A row for each position."""

    actions: np.ndarray
    policies: np.ndarray
    values: np.ndarray  # of playing by that policy: the mover's, or with general payoffs each player's


@builtin_rule
def completion(tree: Tree, node: Any) -> tuple[float, float, float]:
    """The value that stands in for untried moves, the greatest value, and how far that is above the least."""
    visits, weighted, mass, least, greatest = 0, 0.0, 0.0, np.inf, -np.inf
    for edge in tree.edges[edges_of(node)]:
        if edge.visits:
            visits, weighted, mass = visits + edge.visits, weighted + edge.prior * edge.q, mass + edge.prior
    mixed = (node.value + visits * weighted / mass) / (1 + visits) if visits else node.value
    for edge in tree.edges[edges_of(node)]:
        value = edge.q if edge.visits else mixed
        least, greatest = min(least, value), max(greatest, value)
    return mixed, greatest, greatest - least


@builtin_rule
def scaling(tree: Tree, node: Any, shared_range: float) -> tuple[float, float, float]:
    """What `sigma` needs. Values are rescaled by the node's own range, unless a shared one is given."""
    (mixed, greatest, own_range), most = completion(tree, node), 0
    for edge in tree.edges[edges_of(node)]:
        most = max(most, edge.visits)
    return mixed, greatest, (VISIT_OFFSET + most) * tree.c / max(shared_range or own_range, 1e-8)


@builtin_rule
def sigma(edge: Any, completed: tuple[float, float, float]) -> float:
    """What a move's value adds to its logit. It is 0 for the best, so that no exponential overflows."""
    mixed, greatest, gain = completed
    return gain * ((edge.q if edge.visits else mixed) - greatest)


@builtin_rule
def visits_due(considered: int, budget: int, done: int) -> int:
    """Sequential halving: how many visits the move has had that the next simulation goes to."""
    phases, visits = max(1, int(np.ceil(np.log2(considered)))), 0
    while True:
        rounds = max(1, budget // (phases * considered))
        if done < rounds * considered:
            return visits + done // considered
        done, visits, considered = done - rounds * considered, visits + rounds, min(considered, max(2, considered // 2))


@builtin_rule
def select_gumbel(tree: Tree, number: int, state: State, data: Any, dice: Dice) -> int:
    node, edges, choice, best = tree.nodes[number], tree.edges[edges_of(tree.nodes[number])], 0, -np.inf
    completed, is_root, total, due = scaling(tree, node, 0.0), number < len(tree.leaves), 0.0, 0
    if is_root:
        due = visits_due(min(CONSIDERED, len(edges)), tree.budget, node.visits)
    for edge in edges:
        if not is_root:
            total += edge.prior * np.exp(sigma(edge, completed))
        elif node.visits == 0:
            edge.noise = -np.log(-np.log(max(uniform(dice), 1e-300)))
    for index, edge in enumerate(edges):
        if is_root:  # a proven move gives up its turn, so the nearest count has to do
            score = edge.noise + np.log(edge.prior) + sigma(edge, completed) - VISIT_PRIORITY * abs(edge.visits - due)
        else:
            score = edge.prior * np.exp(sigma(edge, completed)) / total - edge.visits / (1 + node.visits)
        if score > best and edge.proof == UNPROVEN:
            choice, best = index, score
    return choice


@cached_jit
def write_improved_policy(tree: Tree, found: PolicyOutput, has_chance: bool, scale: float) -> None:
    """With dice, all roots share one range. Each one's own would keep only the order of its few noisy samples, and
    so favour the move that is usually better over the one that is better on average.
    """
    ranges = np.array([completion(tree, tree.nodes[root])[2] for root in range(len(found.actions))])
    shared_range, apart = (
        (max(np.sqrt(np.mean(ranges**2)), LEAST_RANGE / scale), 0.0) if has_chance else (0.0, VISIT_PRIORITY)
    )
    for root in range(len(found.actions)):
        node, total, value, best = tree.nodes[root], 0.0, 0.0, -np.inf
        completed = scaling(tree, node, shared_range)
        for edge in tree.edges[edges_of(node)]:
            if is_candidate(node, edge):
                weight = edge.prior * np.exp(max(sigma(edge, completed), -100.0))
                found.policies[root, edge.action] = weight
                total, value = total + weight, value + weight * (edge.q if edge.visits else completed[0])
                score = edge.noise + np.log(weight) + apart * edge.visits
                if score > best:
                    found.actions[root], best = edge.action, score
        found.policies[root] /= total
        found.values[root] = value / total if node.proof == UNPROVEN else node.value


class GumbelSearch(GuidedMCTS):
    """`c` is how much a value counts beside a logit."""

    select = staticmethod(select_gumbel)

    def improve(self, turn: Decision) -> PolicyOutput:
        games = len(turn.rows)
        values = np.zeros((games, *self.game.value_shape))
        found = PolicyOutput(np.zeros(games, np.int64), np.zeros(turn.masks.shape), values)
        self.split(self._improve_rows, self.imagined(turn), found)
        return found

    def _improve_rows(self, start: int, stop: int, turn: Decision, found: PolicyOutput) -> None:
        reward = self.evaluator.reward.scaled(1)  # the values are rescaled anyway
        for first in range(start, stop, self.games_per_tree):
            rows = slice(first, min(first + self.games_per_tree, stop))
            games = rows.stop - rows.start
            tree_pool = TreePool(
                self.side, games, games * self.capacity, self.horizon, self.c, reward, self.simulations
            )
            self.simulate(tree_pool, turn.part(rows), self.simulations, UNLIMITED)
            part = PolicyOutput(found.actions[rows], found.policies[rows], np.zeros(games))
            write_improved_policy(tree_pool.tree, part, self.side.has_chance, self.evaluator.reward.scale)
            if self.game.has_general_payoffs:
                found.values[rows] = np.einsum("ga,gap->gp", part.policies, tree_pool.tree.root_returns)
            else:
                found.values[rows] = part.values
