"""A figure for each episode of each seed, and intervals that cover the luck of both training and play."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, Self, TypeAlias

import numpy as np

from sparring.envs.core.contract import LOSS, WIN
from sparring.evaluate import statistics
from sparring.evaluate.matches.episodes import Episodes
from sparring.evaluate.statistics import UNBOUNDED, UNIT, Bounds, Estimate

Measure: TypeAlias = Literal["score", "return", "wins", "exploitability"]  # what agents are ranked by
MEASURE_NAMES = {
    "score": "mean score",
    "return": "discounted return",
    "wins": "share of wins",
    "exploitability": "exploitability",
}


def sign_of(measure: Measure) -> int:
    """Times this, a higher figure is the better."""
    return -1 if measure == "exploitability" else 1


@dataclass(frozen=True)
class Sample:
    """All the seeds have played the same episodes. An agent that doesn't learn has one row."""

    values: np.ndarray  # [seed, episode]
    counted: int  # episodes that are not mere copies
    rotation: int = 1  # so many episodes in a row share their luck
    bounds: Bounds = UNBOUNDED

    @classmethod
    def of(cls, seeds: Sequence[Episodes], values: Sequence[np.ndarray], bounds: Bounds = UNBOUNDED) -> Self:
        """As far as they have all played."""
        length = min(map(len, values))
        rows = np.array([row[:length] for row in values], float)
        return cls(rows, min(length, max(each.counted for each in seeds)), seeds[0].rotation, bounds)

    @classmethod
    def by(cls, measure: Measure, seeds: Sequence[Episodes]) -> Self:
        """In a duel a loss counts against a win, so that one's figure is the negative of the other's."""
        if measure == "return":
            return cls.of(seeds, [each.scores if each.returns is None else each.returns for each in seeds])
        if measure == "score":
            return cls.of(seeds, [each.scores for each in seeds], Bounds.around(each.score_bounds for each in seeds))
        if not seeds[0].is_duel:
            return cls.of(seeds, [each.results == WIN for each in seeds], UNIT)
        return cls.of(seeds, [1.0 * (each.results == WIN) - (each.results == LOSS) for each in seeds], Bounds(-1, 1))

    @classmethod
    def exact(cls, figures: Sequence[float], bounds: Bounds = UNBOUNDED) -> Self:
        """A figure for each seed that has no luck of play in it, like one from episodes that are all copies."""
        return cls(np.column_stack([figures, figures]), counted=1, bounds=bounds)

    @classmethod
    def mean_of(cls, samples: Sequence[Self]) -> Self:
        """Episode by episode. Samples of several seeds are paired row by row."""
        length = min(each.episodes for each in samples)
        seeds = min((each.seeds for each in samples if each.seeds > 1), default=1)
        total = sum((each.values[:seeds, :length] for each in samples), np.zeros((seeds, length)))
        counted = min(length, max(each.counted for each in samples))
        return cls(total / len(samples), counted, samples[0].rotation, Bounds.around(each.bounds for each in samples))

    @property
    def seeds(self) -> int:
        return len(self.values)

    @property
    def episodes(self) -> int:
        return self.values.shape[1]

    @property
    def is_exact(self) -> bool:
        """Whether its episodes have no luck in them."""
        return self.counted == 1 < self.episodes

    def __neg__(self) -> Self:
        return replace(self, values=-self.values, bounds=Bounds(-self.bounds.highest, -self.bounds.lowest))

    def __sub__(self, other: Self) -> Self:
        half = self.mean_of([self, -other])
        return replace(half, values=2 * half.values, bounds=Bounds.around([self.bounds, other.bounds]).of_difference)

    def half_lead_over(self, other: Self) -> Self:
        lowest, highest = Bounds.around([self.bounds, other.bounds]).of_difference
        return replace(self.mean_of([self, -other]), bounds=Bounds(lowest / 2, highest / 2))

    def _count(self, values: np.ndarray) -> int:
        return statistics.effective_sample_size(values, self.counted, self.rotation)

    def mean(self, span: float = 0.0) -> Estimate:
        """Where all episodes agree, one that has yet to come up is taken to differ by at most `span`."""
        if self.bounds == UNIT and np.unique(self.values).tolist() == [0, 1]:
            return self.rate()
        by_episode = self.values.mean(axis=0)
        played = statistics.mean_over_deals(by_episode, self.counted, self.rotation, self.bounds)
        if span and not played.interval:
            unseen = 0.0 if self.is_exact else span * statistics.rate(np.zeros(1), self._count(by_episode)).margins[1]
            played = Estimate(played.value, (played.value - unseen, played.value + unseen))
        return statistics.with_seeds(played, self.values.mean(axis=1)).within(*self.bounds)

    def rate(self) -> Estimate:
        """For values that are 0 or 1."""
        by_episode = self.values.mean(axis=0)
        played = statistics.rate(by_episode, self._count(by_episode))
        return statistics.with_seeds(played, self.values.mean(axis=1)).within(*UNIT)
