"""Estimates with 95% intervals. Where they take a `count`, it says how many of the samples are not mere copies."""

from collections.abc import Iterable, Sequence
from math import hypot, inf, sqrt
from typing import Any, NamedTuple

import numpy as np
from scipy.special import gammaincinv, ndtri, stdtrit

Z = float(ndtri(0.975))
FEW = 3  # hits or misses, up to which the normal approximation fails
SEED_CAUTION = 1.2  # a few seeds have also helped to choose a champion, which Student's interval doesn't allow for
ROUNDING = 1e-9


class Bounds(NamedTuple):
    """The least and the most that a figure can be."""

    lowest: float = -inf
    highest: float = inf

    @classmethod
    def around(cls, every: Iterable["Bounds"]) -> "Bounds":
        lowest, highest = zip(*every, strict=True)
        return cls(min(lowest), max(highest))

    @property
    def of_difference(self) -> "Bounds":
        """Those of one such figure less another."""
        return Bounds(self.lowest - self.highest, self.highest - self.lowest)


UNBOUNDED = Bounds()
UNIT = Bounds(0.0, 1.0)


class Estimate(NamedTuple):
    value: float
    interval: tuple[float, float] | None  # None where the sample says nothing of the spread

    def within(self, lowest: float, highest: float) -> "Estimate":
        return Estimate(self.value, self.interval and (max(lowest, self.interval[0]), min(highest, self.interval[1])))

    @property
    def negated(self) -> "Estimate":
        return Estimate(-self.value, self.interval and (-self.interval[1], -self.interval[0]))

    @property
    def margins(self) -> tuple[float, float]:
        """How far the interval reaches below the value, and above it."""
        low, high = self.interval or (self.value, self.value)
        return self.value - low, high - self.value


def rate(hits: np.ndarray, count: int | None = None) -> Estimate:
    """The share of true values, with the modified Wilson interval of Brown, Cai and DasGupta (2001)."""
    share = float(np.mean(hits))
    count = count or len(hits)
    return Estimate(share, (_lowest_rate(share, count), 1 - _lowest_rate(1 - share, count)))


def _lowest_rate(share: float, count: int) -> float:
    if share == 0:
        return 0.0
    margin = Z * sqrt(share * (1 - share) / count + Z**2 / (4 * count**2))
    wilson = max(0.0, share + Z**2 / (2 * count) - margin) / (1 + Z**2 / count)
    poisson = float(gammaincinv(share * count, 0.05)) / count
    return min(wilson, poisson) if round(share * count) <= FEW else wilson


def mean(values: np.ndarray, count: int | None = None, bounds: Bounds = UNBOUNDED) -> Estimate:
    """The mean, with Student's interval, lengthened on the side of the sample's longer tail.

    A sample that holds too few of a rare outcome understates the mean's distance and the variance together. So, as in
    Wilson's interval, that end uses the variance that would hold there: it grows by m3 / m2 for each unit of the mean.

    The interval stays within the `bounds`. Values that all lie on them are a rate in other units, and get its interval.

    Equal values get no interval, since nothing in them bounds an outcome that has yet to come up.
    """
    centre = float(np.mean(values))
    count = count or len(values)
    if count < 2 or _are_equal(values):
        return Estimate(centre, None)
    if np.isin(values, bounds).all():
        below, above = rate(values == bounds.highest, count).margins
        width = bounds.highest - bounds.lowest
        return Estimate(centre, (centre - width * below, centre + width * above)).within(*bounds)
    deviations = np.asarray(values, float) - centre
    t = float(stdtrit(count - 1, 0.975))
    variance = float(np.mean(deviations**2))
    margin = t * sqrt(variance / (count - 1))
    lean = t**2 * float(np.mean(deviations**3)) / variance / (2 * count)
    reach = hypot(lean, margin)
    return Estimate(centre, (centre - max(margin, reach - lean), centre + max(margin, reach + lean))).within(*bounds)


def with_seeds(played: Estimate, means: np.ndarray) -> Estimate:
    """Widens an interval for the luck of the episodes by that of training, which shows in the seeds' `means`.

    The margins add in squares, each with its own degrees of freedom, which errs on the wide side (Banerjee, 1961).
    """
    trained = mean(means)
    if trained.interval is None:
        return played
    below, above = np.hypot(played.margins, SEED_CAUTION * np.array(trained.margins)).tolist()
    return Estimate(played.value, (played.value - below, played.value + above))


def least(estimates: Sequence[Estimate]) -> Estimate:
    """The smallest of several figures.

    Its lower end is wrong only if that of the truly smallest is. But any of them may be low by luck, so the upper ends
    share their risk (Bonferroni).
    """
    smallest = min(estimates, key=lambda estimate: estimate.value)
    if smallest.interval is None:
        return smallest
    widening = float(ndtri(1 - 0.025 / len(estimates))) / Z
    low = min(each.value - each.margins[0] for each in estimates)
    high = min(each.value + widening * each.margins[1] for each in estimates if each.interval)
    return Estimate(smallest.value, (low, high))


def by_deal(values: np.ndarray, rotation: int) -> np.ndarray:
    """The mean of each `rotation` values in a row. A last deal that is not whole is left out."""
    return np.asarray(values[: len(values) // rotation * rotation], float).reshape(-1, rotation).mean(axis=1)


def effective_sample_size(values: np.ndarray, count: int, rotation: int = 2) -> int:
    """How many independent samples values are worth, if those of each deal tend to agree (Kish, 1965)."""
    if rotation == 1:
        return count
    deals = by_deal(values, rotation)
    whole = np.asarray(values[: len(deals) * rotation], float)
    effect = rotation if not len(deals) or _are_equal(whole) else rotation * deals.var() / whole.var()
    return max(1, round(count / max(1.0, effect)))


def mean_over_deals(values: np.ndarray, count: int, rotation: int, bounds: Bounds = UNBOUNDED) -> Estimate:
    """The mean of episodes, of which each `rotation` in a row share their luck.

    At a table of three or more, a deal is one sample, so luck that cancels between its seats narrows the interval.
    Values that all lie on the `bounds` are a rate there too.
    """
    if rotation > 2 and len(values) % rotation == 0 and not np.isin(values, bounds).all():
        estimate = mean(by_deal(values, rotation), max(1, count // rotation), bounds)
        if estimate.interval:
            return estimate
    return mean(values, effective_sample_size(values, count, rotation), bounds)


def _are_equal(values: np.ndarray) -> bool:
    return bool(np.allclose(values, values[0], rtol=ROUNDING, atol=ROUNDING))


def rate_difference(hits: np.ndarray, others: np.ndarray, count: int | None = None) -> Estimate:
    """How much more often `hits` is true than `others` in the same episodes (Agresti and Min, 2005)."""
    count = count or len(hits)
    gains, losses = float(np.mean(hits & ~others)), float(np.mean(others & ~hits))
    gained = gains * count + 0.5
    lost = losses * count + 0.5
    padded = count + 2
    centre = (gained - lost) / padded
    margin = Z * sqrt(gained + lost - (gained - lost) ** 2 / padded) / padded
    return Estimate(gains - losses, (centre - margin, centre + margin)).within(-1.0, 1.0)


def interquartile_mean(values: np.ndarray, luck: Estimate | None = None) -> Estimate:
    """The mean without the lowest and the highest quarter, with the interval of Tukey and McLaughlin (1963).

    The values' spread can't show an error that they all share, such as the luck of the episodes. `luck` adds it.
    """
    ordered = np.sort(values)
    cut = len(values) // 4
    middle = ordered[cut : len(values) - cut]
    centre = float(middle.mean())
    if _are_equal(ordered):
        return Estimate(centre, None)
    winsorized = ordered if _are_equal(middle) else ordered.clip(middle[0], middle[-1])
    margins = np.multiply(mean(winsorized, len(middle)).margins, sqrt(len(values) / len(middle)))
    below, above = np.hypot(margins, luck.margins if luck else 0.0).tolist()
    return Estimate(centre, (centre - below, centre + above))


def improvement(values: np.ndarray, others: np.ndarray) -> Estimate:
    """The chance that one of `values` exceeds one of `others`, with a tie as half. A lone other is a fixed mark.

    It varies no more than a rate over the smaller sample does, whatever the distributions, so it gets that interval.
    """
    count = len(values) if len(others) == 1 else min(len(values), len(others))
    return rate((np.sign(values[:, None] - others) + 1) / 2, count)


def as_figures(**estimates: Estimate | None) -> dict[str, Any]:
    """Each estimate as plain data: its value under its name, and its interval under `NAME_ci`."""
    figures: dict[str, Any] = {}
    for name, estimate in estimates.items():
        value, interval = estimate or (None, None)
        figures |= {name: value, f"{name}_ci": interval and list(interval)}
    return figures
