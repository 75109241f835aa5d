"""Elo ratings, by a Bradley-Terry fit.

`points[i, j]` is what player i took from player j: one for a win, and a half for a draw. Pairs need not all have met,
but games must link every player to the rest. Inside, a strength is a rating in units of log-odds.
"""

import numpy as np
from scipy.linalg import null_space
from scipy.optimize import brentq
from scipy.special import expit, log_expit

from sparring.evaluate.statistics import Estimate, Z

ELO = 400 / np.log(10)
PRIOR_DRAWS = 1.0  # for each player, shared among its opponents; it keeps an unbeaten player finite
TOLERANCE = 1e-4


def elo_ratings(points: np.ndarray) -> np.ndarray:
    """The ratings that fit best, with a mean of 0."""
    return ELO * _fit(_with_prior(points))


def elo_estimates(points: np.ndarray, design_effects: np.ndarray | float = 1.0) -> list[Estimate]:
    """The same ratings, with profile likelihood intervals, which are lopsided where the evidence is.

    A player's design effect says how many of its games are worth one independent game.
    """
    points = _with_prior(points)
    best = _fit(points)
    limits = Z * np.sqrt(np.broadcast_to(design_effects, len(points)))
    return [
        Estimate(float(ELO * best[player]), (_end(points, best, player, -limit), _end(points, best, player, limit)))
        for player, limit in enumerate(limits)
    ]


def _with_prior(points: np.ndarray) -> np.ndarray:
    have_met = points + points.T > 0
    shares = have_met / have_met.sum(axis=1)
    return points + PRIOR_DRAWS * (shares + shares.T) / 4


def _log_likelihood(points: np.ndarray, strengths: np.ndarray) -> float:
    return float((points * log_expit(strengths[:, None] - strengths)).sum())


def _slope_and_information(points: np.ndarray, strengths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    chances = expit(strengths[:, None] - strengths)
    games = points + points.T
    variances = games * chances * chances.T
    return (points - games * chances).sum(axis=1), np.diag(variances.sum(axis=1)) - variances


def _fit(points: np.ndarray) -> np.ndarray:
    return _climb(points, np.zeros(len(points)), null_space(np.ones((1, len(points)))))


def _climb(points: np.ndarray, strengths: np.ndarray, directions: np.ndarray) -> np.ndarray:
    """The likeliest strengths that those directions reach, by Newton's method."""
    while True:
        slope, information = _slope_and_information(points, strengths)
        step = directions @ np.linalg.solve(directions.T @ information @ directions, directions.T @ slope)
        if (reach := np.ptp(step)) < TOLERANCE:
            return strengths + step
        strengths = strengths + step * np.log1p(reach) / reach  # so damped, a step never overshoots (Bach, 2010)


def _end(points: np.ndarray, best: np.ndarray, player: int, limit: float) -> float:
    """The player's rating where the signed root of the deviance is `limit`, with the others fitted afresh."""
    covariance = np.linalg.pinv(_slope_and_information(points, best)[1], 1e-10, hermitian=True)[player]
    stride = limit * covariance / np.sqrt(covariance[player])  # to where the normal approximation has the end
    others = null_space(np.array([np.ones(len(best)), np.arange(len(best)) == player]))
    peak = _log_likelihood(points, best)

    def excess(strides: float) -> float:
        fall = peak - _log_likelihood(points, _climb(points, best + strides * stride, others))
        return np.sqrt(2 * max(0.0, fall)) - abs(limit)

    near, far = 0.0, 1.5
    while excess(far) < 0:
        near, far = far, 1.5 * far
    return float(ELO * (best[player] + brentq(excess, near, far, xtol=TOLERANCE) * stride[player]))
