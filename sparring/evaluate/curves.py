"""Learning curves over seeds."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from sparring.checkpoints.run import Evaluation
from sparring.evaluate.samples import Measure, sign_of


class Curve(NamedTuple):
    """The evaluations of the runs of one config, at the steps of the shortest. Its stages follow one another."""

    name: str
    steps: np.ndarray
    cpu_seconds: np.ndarray  # the mean over the runs
    values: np.ndarray  # [run, point]
    sign: int = 1  # -1 where lower values are better

    @classmethod
    def of(cls, name: str, runs: Sequence[Sequence[Evaluation]], measure: Measure = "score") -> "Curve":
        own_steps = [_steps_so_far(points) for points in runs]
        steps = min(own_steps, key=lambda each: each[-1])

        def aligned(columns: list[list[float]]) -> np.ndarray:
            rows = zip(own_steps, columns, strict=True)
            return np.array([row if np.array_equal(own, steps) else np.interp(steps, own, row) for own, row in rows])

        seconds = aligned([[point.cpu_seconds or point.seconds for point in points] for points in runs])
        values = aligned([[_figure(point, measure) for point in points] for points in runs])
        return cls(name, steps, seconds.mean(axis=0), values, sign_of(measure))

    @property
    def mean(self) -> np.ndarray:
        return self.values.mean(axis=0)

    @property
    def late_gain(self) -> float:
        """What the second half of its training has added."""
        return self.sign * float(self.mean[-1] - np.interp(self.cpu_seconds[-1] / 2, self.cpu_seconds, self.mean))

    def first_lasting(self, level: float) -> int | None:
        """The first point from which its mean stays at that level or better."""
        below = np.flatnonzero(self.sign * self.mean < self.sign * level)
        first = int(below[-1]) + 1 if len(below) else 0
        return first if first < len(self.steps) else None


def _steps_so_far(points: Sequence[Evaluation]) -> np.ndarray:
    added = [now.steps - (before.steps if before.stage == now.stage else 0) for before, now in pairwise(points)]
    return np.cumsum([points[0].steps, *added])


def _figure(point: Evaluation, measure: Measure) -> float:
    if measure == "exploitability":
        return np.nan if point.exploitability is None else point.exploitability
    figure = {"wins": point.win_rate, "return": point.mean_return}.get(measure)
    return point.mean_score if figure is None else figure
