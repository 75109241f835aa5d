"""Ranks agents by score where stakes vary, since there an agent can win most games and still lose.

The mean over all opponents won't do: it rewards taking much from the weak, and so can put an agent above one that
beats it, and above an equilibrium. An agent's worst score is the nearest that a tournament comes to its exploitability.
"""

from collections.abc import Sequence

import numpy as np

from sparring.evaluate import statistics
from sparring.evaluate.statistics import Estimate
from sparring.evaluate.tournaments.pairs import Pair

DIGITS = 9  # scores that agree in these are equal


def stakes_vary(pairs: Sequence[Pair]) -> bool:
    """Whether the scores say more than who won."""
    scores = np.concatenate([pair.episodes.scores for pair in pairs])
    signs = np.concatenate([pair.signs for pair in pairs])
    stake = np.abs(scores).max()
    return not np.allclose(scores, stake * signs, atol=stake * statistics.ROUNDING)


def score_in(pair: Pair, agent: int) -> Estimate:
    """That agent's mean score in the pair's games."""
    scores = pair.scores_of(agent)
    return statistics.mean(scores, pair.episodes.samples(scores))


def worst_score(pairs: Sequence[Pair], agent: int) -> Estimate:
    return statistics.least([score_in(pair, agent) for pair in _pairs_of(pairs, agent)])


def mean_score(pairs: Sequence[Pair], agent: int) -> Estimate:
    """Over all its opponents. The pairs share their deals and openings, so a sample is one episode against them all."""
    own = _pairs_of(pairs, agent)
    scores = np.mean([pair.scores_of(agent) for pair in own], axis=0)
    return statistics.mean(scores, max(pair.episodes.samples(scores) for pair in own))


def ranking(pairs: Sequence[Pair], agents: int) -> list[int]:
    """Each rank goes to the agent with the best worst score against those that are left, or if equal the best total.

    So an agent that outscores each of the rest always comes next.
    """
    scores = np.zeros((agents, agents))
    for pair in pairs:
        scores[pair.first, pair.second] = pair.episodes.scores.mean()
    scores = (scores - scores.T).round(DIGITS)
    left = list(range(agents))
    ranked = []

    def merit(agent: int) -> tuple[float, float]:
        return min(scores[agent, other] for other in left if other != agent), scores[agent].sum()

    while len(left) > 1:
        ranked.append(max(left, key=merit))
        left.remove(ranked[-1])
    return ranked + left


def _pairs_of(pairs: Sequence[Pair], agent: int) -> list[Pair]:
    return [pair for pair in pairs if agent in (pair.first, pair.second)]
