"""The charts of what strength costs: in time for a move, and in training."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import cycle
from typing import Any, NamedTuple

import numpy as np
from matplotlib.ticker import EngFormatter

from sparring.evaluate.curves import Curve
from sparring.evaluate.report.drawing import Chart, Label, as_svg, colour, errors, label_in_margin
from sparring.evaluate.statistics import Estimate

DEEP_COLOURS = ("#c2410c", "#be185d", "#a16207", "#9333ea", "#dc2626")
CLASSIC_COLOURS = ("#1d4ed8", "#0f766e", "#475569", "#0284c7", "#15803d")
FEWEST_FAMILIES = 6  # that the chart always shows


class Point(NamedTuple):
    family: str
    is_deep: bool
    ms: float
    strength: Estimate
    is_champion: bool = False


def strength_chart(points: Sequence[Point], measure: str, is_latency: bool = False, sign: int = 1) -> Chart:
    """With a `sign` of -1, a lower strength is better, and the axis runs downwards."""
    families = defaultdict(list)
    if sign < 0:
        points = [point._replace(strength=point.strength.negated) for point in points]
    for point in sorted(points, key=lambda point: point.ms):
        families[point.family].append(point)
    best_first = sorted(families.values(), key=_best, reverse=True)
    below = _far_behind(best_first)
    best_first = best_first[: len(best_first) - len(below)]
    points = [point for line in best_first for point in line]

    def paint(chart: Any) -> None:
        colours = {True: cycle(DEEP_COLOURS), False: cycle(CLASSIC_COLOURS)}
        labels = [_line(chart, line, next(colours[line[0].is_deep])) for line in best_first]
        cost = "ms for one move of a single game" if is_latency else "ms per move"
        chart.set(xscale="log", xlabel=cost, ylabel=measure)
        chart.xaxis.set_major_formatter("{x:g}")
        chart.xaxis.set_minor_formatter("")
        if sign < 0:
            chart.yaxis.set_major_formatter(lambda value, _: f"{-value:zg}")
        powers = np.log10([point.ms for point in points])
        chart.set_xlim(10 ** np.floor(powers.min() - 0.05), 10 ** np.ceil(powers.max() + 0.05))
        # A few episodes of a slow agent give a bar that would flatten all else.
        values = [point.strength.value for point in points]
        if room := 0.08 * np.ptp(values):
            chart.set_ylim(min(values) - room, max(values) + room)
        label_in_margin(chart, labels)

    note = "Up and to the left is better. Circles are deep RL, and squares are the other methods."
    if any(point.is_champion for point in points):
        note += " Rings mark the champions."
    if below:
        note += f" Far below the chart: {', '.join(line[0].family for line in below)}."
    if not is_latency:
        note += " Many games are decided at once, so a single one would wait longer."
    return Chart("Strength against time per move", note, as_svg(paint, 4.2, 9))


def _best(line: Sequence[Point]) -> float:
    return max(point.strength.value for point in line)


def _far_behind(best_first: Sequence[Sequence[Point]]) -> list[Sequence[Point]]:
    """The families that would crowd many better ones into a corner."""
    middle = (_best(best_first[0]) + _best(best_first[-1])) / 2
    behind = [line for line in best_first[FEWEST_FAMILIES:] if _best(line) < middle]
    return [] if any(point.is_champion for line in behind for point in line) else behind


def _line(chart: Any, points: Sequence[Point], shade: str) -> Label:
    strengths = [point.strength for point in points]
    values = [each.value for each in strengths]
    style = "o-" if points[0].is_deep else "s-"
    times = [point.ms for point in points]
    chart.errorbar(times, values, errors(strengths), fmt=style, color=shade, markersize=4, elinewidth=0.6)
    for point in points:
        if point.is_champion:
            chart.plot(point.ms, point.strength.value, "o", markersize=13, fillstyle="none", color=shade)
    return Label(points[-1].family, times[-1], values[-1], shade)


def learning_charts(curves: Sequence[Curve], measure: str, mark: tuple[str, float] | None = None) -> Iterator[Chart]:
    """`mark` is an agent to beat, and its figure."""
    note = "Each run's own evaluations. A line is the mean over seeds, and its band runs from the worst to the best."
    for title, axis, column in (("steps", "steps", "steps"), ("CPU time", "seconds of CPU time", "cpu_seconds")):

        def paint(chart: Any, axis: str = axis, column: str = column) -> None:
            labels = [_band(chart, each, getattr(each, column), colour(index)) for index, each in enumerate(curves)]
            if mark:
                chart.axhline(mark[1], color="0.3", linestyle="--", linewidth=1)
                labels.append(Label(mark[0], max(label.x for label in labels), mark[1], "0.3"))
            ends = [getattr(each, column)[-1] for each in curves]
            if max(ends) > 20 * min(ends) > 0:
                decades = 10 ** np.arange(np.floor(np.log10(min(ends))), np.log10(max(ends)))
                chart.set_xscale("symlog", linthresh=decades[0])
                chart.set_xticks([0, *decades])  # matplotlib's own may put one on top of the 0
                chart.set_xlim(left=0)
            chart.set(xlabel=axis, ylabel=measure)
            chart.xaxis.set_major_formatter(EngFormatter(sep="") if column == "steps" else "{x:g}")
            label_in_margin(chart, labels)

        yield Chart(f"Learning curves against {title}", note, as_svg(paint, 3.6, 6.6))


def _band(chart: Any, curve: Curve, spent: np.ndarray, shade: str) -> Label:
    chart.plot(spent, curve.mean, ".-", color=shade)
    chart.fill_between(spent, curve.values.min(axis=0), curve.values.max(axis=0), color=shade, alpha=0.2, linewidth=0)
    return Label(curve.name, spent[-1], curve.mean[-1], shade)
