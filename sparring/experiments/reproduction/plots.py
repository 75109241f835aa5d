"""Lines with intervals, as pictures."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from matplotlib.figure import Figure

from sparring.checkpoints.files import replacing
from sparring.evaluate.statistics import Estimate


@dataclass(frozen=True)
class Series:
    """A line in the picture `picture`, which has a column for each axis and a row for each measure."""

    picture: str
    axis: str
    measure: str
    label: str
    points: list[float]
    estimates: list[Estimate]
    scale: str = "linear"


def save_pictures(lines: Sequence[Series], folder: Path) -> None:
    for picture in dict.fromkeys(line.picture for line in lines):
        own = [line for line in lines if line.picture == picture]
        axes, measures = (list(dict.fromkeys(getattr(line, key) for line in own)) for key in ("axis", "measure"))
        figure = Figure((min(4.2 * len(axes), 16), 2.2 * len(measures) + 1), layout="constrained")
        charts = figure.subplots(len(measures), len(axes), squeeze=False, sharex="col", sharey="row")
        for line in own:
            chart = charts[measures.index(line.measure), axes.index(line.axis)]
            chart.plot(line.points, [value for value, _ in line.estimates], ".-", label=line.label)
            bounds = (interval or (value, value) for value, interval in line.estimates)
            chart.fill_between(line.points, *zip(*bounds, strict=True), alpha=0.2)
            chart.set(xscale=line.scale, xlabel=line.axis, ylabel=line.measure)
            chart.label_outer()
            if line.label and line.measure == measures[0]:
                chart.legend(fontsize=8)
        with replacing(folder / f"{picture}.png") as partial:
            figure.savefig(partial, format="png", dpi=90)
