"""What the report's charts share."""

import warnings
from collections.abc import Callable, Sequence
from io import BytesIO
from typing import Any, NamedTuple

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from sparring.evaluate.statistics import Estimate

# Names are text, never TeX. The browser draws them, so that any script shows.
STYLE: Any = {
    "text.parse_math": False,
    "svg.fonttype": "none",
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.use_mathtext": False,
}
LONGEST = 40  # characters of a name


class Chart(NamedTuple):
    title: str
    note: str
    svg: bytes


def as_svg(paint: Callable[[Any], object], height: float = 3.4, width: float = 5.4) -> bytes:
    with matplotlib.rc_context(STYLE), warnings.catch_warnings(action="ignore", category=UserWarning):  # of glyphs
        figure = Figure((width, height), layout="constrained")
        paint(figure.subplots())
        file = BytesIO()
        figure.savefig(file, format="svg", metadata={"Date": None, "Creator": None})
    return file.getvalue()


def short(name: str) -> str:
    name = "".join(letter if letter.isprintable() else " " for letter in name)
    return name if len(name) <= LONGEST else "…" + name[1 - LONGEST :]


def colour(index: int) -> str:
    return f"C{index % 10}"


def errors(estimates: Sequence[Estimate]) -> np.ndarray:
    return np.array([estimate.margins for estimate in estimates]).T


def legend(chart: Any, handles: Sequence[Any], names: Sequence[str]) -> None:
    chart.figure.legend(handles, list(map(short, names)), loc="outside lower center", ncols=2, frameon=False)


class Label(NamedTuple):
    text: str
    x: float
    y: float
    colour: Any


def label_in_margin(chart: Any, labels: Sequence[Label]) -> None:
    """Writes each to the right of the chart, as near to its point's height as the others allow."""
    low, high = chart.get_ylim()
    ordered = sorted(labels, key=lambda label: -label.y)
    gap = min(0.2 / chart.figure.get_figheight(), 1 / len(labels))
    offsets = gap * np.arange(len(labels))
    wanted = np.array([(label.y - low) / (high - low) for label in ordered])
    heights = np.minimum.accumulate(wanted + offsets).clip(offsets[-1], 1) - offsets
    for label, height in zip(ordered, heights, strict=True):
        chart.annotate(
            short(label.text),
            (label.x, label.y),
            (1.03, height),
            textcoords="axes fraction",
            color=label.colour,
            va="center",
            arrowprops={"arrowstyle": "-", "color": label.colour, "alpha": 0.3, "linestyle": ":", "relpos": (0, 0.5)},
        )
