"""Ranks agents by score where stakes vary, since there an agent can win most games and still lose.

The mean over all opponents won't do: it rewards taking much from the weak, and so can put an agent above one that
beats it, and above an equilibrium. An agent's worst score is the nearest that a tournament comes to its exploitability.
"""

from collections.abc import Sequence

import numpy as np

from sparring.agents.scripted import Random
from sparring.envs.core.dice import Purpose
from sparring.envs.core.interface.env import Env
from sparring.evaluate import statistics
from sparring.evaluate.matches.episodes import Episodes, play
from sparring.evaluate.matches.repeats import TRIALS
from sparring.evaluate.statistics import Bounds, Estimate
from sparring.evaluate.tournaments.pairs import Pair

DIGITS = 9  # scores that agree in these are equal


def stakes_vary(pairs: Sequence[Pair]) -> bool:
    """Whether the scores say more than who won."""
    if pairs[0].episodes.has_general_payoffs:
        return _prizes_vary(pairs)
    scores = np.concatenate([pair.episodes.scores for pair in pairs])
    signs = np.concatenate([pair.signs for pair in pairs])
    stake = np.abs(scores).max()
    return not np.allclose(scores, stake * signs, atol=stake * statistics.ROUNDING)


def _prizes_vary(pairs: Sequence[Pair]) -> bool:
    """They don't if every decided game pays the same for each place, and all draws pay the same too."""
    prizes = np.sort(np.concatenate([pair.episodes.seats[1] for pair in pairs]), axis=1).round(DIGITS)
    is_decided = np.concatenate([pair.leads.any(axis=1) for pair in pairs])
    if not is_decided.any():
        return True
    draws = prizes[~is_decided]
    return bool(np.ptp(prizes[is_decided], axis=0).any() or (draws.size and np.ptp(draws)))


def is_shared(episodes: Episodes) -> bool:
    """Whether all the players of each game have had the same score and result, as they do in a co-operative game."""
    results, scores = episodes.seats
    return not np.ptp(results, axis=1).any() and not np.ptp(scores, axis=1).round(DIGITS).any()


def shares_at_random(game: Env) -> bool:
    """Whether random players do."""
    return game.pays_each and is_shared(play(game, Random(game), TRIALS, 0, Purpose.SELECT))


def score_in(pair: Pair, agent: int) -> Estimate:
    """That agent's mean score in the pair's games."""
    episodes = pair.episodes
    return statistics.mean_over_deals(pair.scores_of(agent), episodes.counted, episodes.rotation, episodes.score_bounds)


def lead(pairs: Sequence[Pair], agent: int, rival: int) -> Estimate:
    """Half of what the agent scores against the rival, less the reverse. In a duel, that is its score."""
    met = {side: pair for pair in pairs for side in pair.sides}
    own, other = met[agent, rival], met[rival, agent]
    leads = (own.scores_of(agent) - other.scores_of(rival)) / 2
    return statistics.mean_over_deals(leads, max(own.episodes.counted, other.episodes.counted), own.episodes.rotation)


def worst_score(pairs: Sequence[Pair], agent: int) -> Estimate:
    return statistics.least([score_in(pair, agent) for pair in _pairs_of(pairs, agent)])


def mean_score(pairs: Sequence[Pair], agent: int) -> Estimate:
    """Over all its opponents. The pairs share their deals and openings, so a sample is one episode against them all."""
    own = _pairs_of(pairs, agent)
    scores = np.mean([pair.scores_of(agent) for pair in own], axis=0)
    counted = max(pair.episodes.counted for pair in own)
    bounds = Bounds.around(pair.episodes.score_bounds for pair in own)
    return statistics.mean_over_deals(scores, counted, own[0].episodes.rotation, bounds)


def ranking(pairs: Sequence[Pair], agents: int) -> list[int]:
    """Each rank goes to the agent with the best worst score against those that are left, or if equal the best total.

    So an agent that outscores each of the rest always comes next.
    """
    scores = np.zeros((agents, agents))
    for pair in pairs:
        for own, other in pair.sides:
            scores[own, other] = pair.scores_of(own).mean().round(DIGITS)
    left = list(range(agents))
    ranked = []

    def merit(agent: int) -> tuple[float, float]:
        return min(scores[agent, other] for other in left if other != agent), scores[agent].sum()

    while len(left) > 1:
        ranked.append(max(left, key=merit))
        left.remove(ranked[-1])
    return ranked + left


def _pairs_of(pairs: Sequence[Pair], agent: int) -> list[Pair]:
    return [pair for pair in pairs if agent in dict(pair.sides)]
