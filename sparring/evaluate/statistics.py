"""Estimates with 95% intervals."""

from math import sqrt
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, stdtrit

Z = float(ndtri(0.975))


class Estimate(NamedTuple):
    value: float
    interval: tuple[float, float] | None  # None where one sample says nothing of the spread


def rate(hits: np.ndarray) -> Estimate:
    """The share of true values, with Wilson's interval, which stays honest at 0 and at 1."""
    count, share = len(hits), float(np.mean(hits))
    centre = (share + Z**2 / (2 * count)) / (1 + Z**2 / count)
    margin = Z * sqrt(share * (1 - share) / count + Z**2 / (4 * count**2)) / (1 + Z**2 / count)
    return Estimate(share, (float(np.clip(centre - margin, 0, share)), float(np.clip(centre + margin, share, 1))))


def mean(values: np.ndarray) -> Estimate:
    """The mean, with Student's interval."""
    count, centre = len(values), float(np.mean(values))
    if count < 2:
        return Estimate(centre, None)
    margin = float(stdtrit(count - 1, 0.975) * np.std(values, ddof=1)) / sqrt(count)
    return Estimate(centre, (centre - margin, centre + margin))


def rate_difference(hits: np.ndarray, others: np.ndarray) -> Estimate:
    """How much more often `hits` is true than `others` in the same episodes (Agresti and Min, 2005)."""
    count = len(hits) + 2
    gained, lost = float(np.sum(hits & ~others)) + 0.5, float(np.sum(others & ~hits)) + 0.5
    centre = (gained - lost) / count
    margin = Z * sqrt(gained + lost - (gained - lost) ** 2 / count) / count
    return Estimate((gained - lost) / len(hits), (max(-1.0, centre - margin), min(1.0, centre + margin)))
