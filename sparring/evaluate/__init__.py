"""Fair comparisons of agents, and ways to see and ship them."""

from typing import TYPE_CHECKING

from sparring.system.lazy import lazy_attributes

if TYPE_CHECKING:
    from sparring.evaluate.comparison import evaluate
    from sparring.evaluate.exporting import export
    from sparring.evaluate.report import write_report
    from sparring.evaluate.report.figures import write_csv
    from sparring.evaluate.results import Comparison
    from sparring.evaluate.tournaments.results import Tournament
    from sparring.evaluate.tournaments.round_robin import tournament
    from sparring.evaluate.viewer import moments, watch

__all__ = [
    "Comparison", "Tournament", "evaluate", "export", "moments", "tournament", "watch", "write_csv", "write_report",
]  # fmt: skip

if not TYPE_CHECKING:  # or a misspelt name would pass
    __getattr__, __dir__ = lazy_attributes(__name__)
