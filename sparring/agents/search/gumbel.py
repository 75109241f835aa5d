"""The search of Gumbel AlphaZero (Danihelka et al., 2022), which improves on its policy even with few simulations."""

from typing import Any, NamedTuple

import numpy as np

from sparring.agents.agent import Turn
from sparring.agents.search.mcts import UNLIMITED
from sparring.agents.search.puct import GuidedMCTS
from sparring.agents.search.tree import UNPROVEN, Forest, Tree, edges_of, is_candidate
from sparring.envs.core.contract import State
from sparring.envs.core.dice import Dice, uniform
from sparring.envs.core.jit.compiling import builtin_rule, cached_jit

CONSIDERED = 16  # moves at the root
VISIT_OFFSET = 50
APART = 1e6  # more than any difference of scores


class Improvement(NamedTuple):
    """A row for each position."""

    actions: np.ndarray
    policies: np.ndarray
    values: np.ndarray  # of playing by that policy


@builtin_rule
def completion(tree: Tree, node: Any) -> tuple[float, float, float]:
    """The value that stands in for untried moves; and the greatest value and the gain, which make `sigma`."""
    visits, most, weighted, mass, least, greatest = 0, 0, 0.0, 0.0, np.inf, -np.inf
    for edge in tree.edges[edges_of(node)]:
        if edge.visits:
            visits, most = visits + edge.visits, max(most, edge.visits)
            weighted, mass = weighted + edge.prior * edge.q, mass + edge.prior
    mixed = (node.value + visits * weighted / mass) / (1 + visits) if visits else node.value
    for edge in tree.edges[edges_of(node)]:
        value = edge.q if edge.visits else mixed
        least, greatest = min(least, value), max(greatest, value)
    return mixed, greatest, (VISIT_OFFSET + most) * tree.c / max(greatest - least, 1e-8)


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
    completed, is_root, total, due = completion(tree, node), number < len(tree.leaves), 0.0, 0
    if is_root:
        due = visits_due(min(CONSIDERED, len(edges)), tree.budget, node.visits)
    for edge in edges:
        if not is_root:
            total += edge.prior * np.exp(sigma(edge, completed))
        elif node.visits == 0:
            edge.noise = -np.log(-np.log(max(uniform(dice), 1e-300)))
    for index, edge in enumerate(edges):
        if is_root:  # a proven move gives up its turn, so the nearest count has to do
            score = edge.noise + np.log(edge.prior) + sigma(edge, completed) - APART * abs(edge.visits - due)
        else:
            score = edge.prior * np.exp(sigma(edge, completed)) / total - edge.visits / (1 + node.visits)
        if score > best and edge.proof == UNPROVEN:
            choice, best = index, score
    return choice


@cached_jit
def conclude(tree: Tree, found: Improvement) -> None:
    for root in range(len(found.actions)):
        node, total, value, best = tree.nodes[root], 0.0, 0.0, -np.inf
        completed = completion(tree, node)
        for edge in tree.edges[edges_of(node)]:
            if is_candidate(node, edge):
                weight = edge.prior * np.exp(sigma(edge, completed))
                found.policies[root, edge.action] = weight
                total, value = total + weight, value + weight * (edge.q if edge.visits else completed[0])
                if edge.noise + np.log(weight) + APART * edge.visits > best:
                    found.actions[root], best = edge.action, edge.noise + np.log(weight) + APART * edge.visits
        found.policies[root] /= total
        found.values[root] = value / total if node.proof == UNPROVEN else node.value


class GumbelSearch(GuidedMCTS):
    """`c` is how much a value counts beside a logit."""

    select = staticmethod(select_gumbel)

    def improve(self, turn: Turn) -> Improvement:
        games = len(turn.rows)
        found = Improvement(np.zeros(games, np.int64), np.zeros(turn.masks.shape), np.zeros(games))
        self.split(self._improve_rows, turn, found)
        return found

    def _improve_rows(self, start: int, stop: int, turn: Turn, found: Improvement) -> None:
        reward = self.evaluator.reward.scaled(1)  # the values are rescaled anyway
        for first in range(start, stop, self.together):
            rows = slice(first, min(first + self.together, stop))
            games = rows.stop - rows.start
            forest = Forest(self.side, games, games * self.capacity, self.horizon, self.c, reward, self.simulations)
            self.simulate(forest, turn.part(rows), self.simulations, UNLIMITED)
            conclude(forest.tree, Improvement(*(column[rows] for column in found)))
