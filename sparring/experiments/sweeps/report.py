"""A sweep's page, charts and figures. Each of its best settings is named by what sets it apart."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from optuna.trial import FrozenTrial

from sparring.checkpoints.run import Evaluation, Run
from sparring.errors import UserError
from sparring.evaluate.curves import Curve
from sparring.evaluate.report import Page
from sparring.evaluate.report.costs import Point, learning_charts, strength_chart
from sparring.evaluate.report.figures import curve_rows, with_ends, write_tidy_csv
from sparring.evaluate.samples import MEASURE_NAMES, sign_of
from sparring.experiments.sweeps.results import PLAYER, SweepResult, in_words, mean_of, number_of, setting_of

MOST_DRAWN = 8  # settings


def write_sweep_report(findings: SweepResult) -> None:
    plan = findings.plan
    folder = findings.folder
    points = []
    curves = []
    rows = []
    for rank, trials in enumerate(findings.ranking):
        name = in_words(setting_of(trials[0]))
        result = mean_of(trials, plan)
        rows.append({"part": "results", "agent": name, "figure": plan.goal} | with_ends(*result))
        if rank < MOST_DRAWN and (player := trials[0].user_attrs.get(PLAYER)):
            points.append(Point(name, player["is_deep"], player["ms_per_move"], result))
        if rank < MOST_DRAWN and (runs := list(_evaluations(trials, folder))):
            curves.append(Curve.of(name, runs, plan.goal))
    measure = MEASURE_NAMES[plan.goal]
    page = Page(
        f"A sweep of {plan.train or plan.agent}",
        f"The charts show up to {MOST_DRAWN} of the best settings.",
        findings.tables(),
        strength_chart(points, measure, sign=sign_of(plan.goal)) if points else None,
        list(learning_charts(curves, measure)) if curves else [],
    )
    page.write(folder / "report.html")
    page.write_charts(folder / "charts")
    write_tidy_csv([*rows, *curve_rows(curves, plan.goal)], folder / "figures.csv")


def _evaluations(trials: Sequence[FrozenTrial], folder: Path) -> Iterator[list[Evaluation]]:
    """Of those that have a run."""
    for trial in trials:
        try:
            points = Run(folder / "trials" / str(number_of(trial))).evaluations()
        except UserError:
            continue
        if points:
            yield points
