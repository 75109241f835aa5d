"""Estimates with 95% intervals."""

from collections.abc import Callable
from math import sqrt
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtri, stdtrit

Z = float(ndtri(0.975))
RESAMPLES = 2000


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


def interquartile_mean(values: np.ndarray) -> Estimate:
    """The mean without the lowest and the highest quarter, with a bootstrap interval."""

    def middle(samples: np.ndarray) -> np.ndarray:
        return np.sort(samples)[..., len(values) // 4 : len(values) - len(values) // 4].mean(-1)

    return _bootstrapped(middle, values)


def improvement(values: np.ndarray, others: np.ndarray) -> Estimate:
    """The chance that one of `values` exceeds one of `others`, with a tie as half, and a bootstrap interval."""
    return _bootstrapped(lambda a, b: (np.sign(a[..., None] - b[..., None, :]).mean((-2, -1)) + 1) / 2, values, others)


def _bootstrapped(statistic: Callable[..., np.ndarray], *samples: np.ndarray) -> Estimate:
    random = np.random.default_rng(0)
    redrawn = statistic(*(random.choice(sample, (RESAMPLES, len(sample))) for sample in samples))
    low, high = np.quantile(redrawn, (0.025, 0.975)).tolist()
    return Estimate(float(statistic(*samples)), (low, high))


def as_figures(**estimates: Estimate | None) -> dict[str, Any]:
    """Each estimate as plain data: its value under its name, and its interval under `NAME_ci`."""
    figures: dict[str, Any] = {}
    for name, estimate in estimates.items():
        value, interval = estimate or (None, None)
        figures |= {name: value, f"{name}_ci": interval and list(interval)}
    return figures
