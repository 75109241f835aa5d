"""What ends a run before its last step. Such a run can be resumed."""

import time
from collections.abc import Sequence
from math import inf

from pydantic import Field

from sparring.checkpoints.run import Evaluation
from sparring.configs.options import Options


class StopOptions(Options):
    minutes: float | None = Field(None, gt=0)
    """Evaluate, save and stop after this long. Each resume gets as long again."""
    score: float | None = None
    """Stop at the first evaluation whose mean score is at least this. A resume goes on past it."""
    win_rate: float | None = Field(None, gt=0, le=1)
    """The same for its share of wins."""


class StopRule:
    """For one start or resume of a run. `earlier` are the evaluations from before it."""

    def __init__(self, options: StopOptions, earlier: Sequence[Evaluation] = ()) -> None:
        self.options = options
        self.deadline = time.monotonic() + 60 * (options.minutes or inf)
        targets = {"mean_score": options.score, "win_rate": options.win_rate}
        self.targets = {
            figure: target
            for figure, target in targets.items()
            if target is not None and not any(_reaches(point, figure, target) for point in earlier)
        }

    def reason(self, evaluations: Sequence[Evaluation]) -> str | None:
        """Why the run must stop now, if it must."""
        for figure, target in self.targets.items():
            if evaluations and _reaches(evaluations[-1], figure, target):
                return f"its {figure.replace('_', ' ')} has reached {target:g}"
        if time.monotonic() >= self.deadline:
            return f"its {self.options.minutes:g} minutes are over"
        return None


def _reaches(point: Evaluation, figure: str, target: float) -> bool:
    value = getattr(point, figure)
    return value is not None and value >= target
