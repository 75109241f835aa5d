"""A comparison's figures as CSV."""

import csv
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from sparring.checkpoints.files import output_path, replacing
from sparring.errors import UserError
from sparring.evaluate.curves import Curve
from sparring.evaluate.results import Comparison

TIDY_COLUMNS = ("part", "agent", "family", "side", "run", "steps", "cpu_seconds", "figure", "value", "low", "high")

Row = dict[str, Any]


def write_csv(comparison: Comparison, path: str | Path) -> None:
    """A row for each agent, with the figures of the JSON. An interval is two columns."""
    if not isinstance(comparison, Comparison):
        raise UserError("write_csv takes what `evaluate` or `compare` returns; for a tournament, use its `to_dict()`")
    rows = []
    for agent in comparison.agents:
        row = {name: getattr(comparison, name) for name in ("game", "opponent", "episodes", "seed")}
        for key, value in agent.to_dict().items():
            ends = (key.replace("_ci", "_low"), key.replace("_ci", "_high"))
            row |= dict(zip(ends, value or (None, None), strict=True)) if key.endswith("_ci") else {key: value}
        rows.append(row)
    _write(rows, list(dict.fromkeys(key for row in rows for key in row)), path)


def write_tidy_csv(rows: Sequence[Row], path: Path) -> None:
    """A row for each figure."""
    _write(rows, TIDY_COLUMNS, path)


def tidy_rows(comparison: Comparison) -> Iterator[Row]:
    if (verdict := comparison.verdict) and verdict.difference:
        yield {"part": "verdict", "figure": "difference"} | with_ends(*verdict.difference)
    for agent in comparison.agents:
        who = {"part": "results", "agent": agent.name, "family": agent.player.family}
        who["side"] = "deep" if agent.player.is_deep else "classic"
        figures = agent.to_dict()
        for name, value in figures.items():
            if isinstance(value, int | float) and not isinstance(value, bool):
                yield who | {"figure": name} | with_ends(value, figures.get(f"{name}_ci"))
    yield from curve_rows(comparison.curves, comparison.measure)


def curve_rows(curves: Sequence[Curve], measure: str) -> Iterator[Row]:
    figure = {"score": "mean_score", "return": "mean_return", "wins": "win_rate"}.get(measure, measure)
    for curve in curves:
        for run, values in enumerate(curve.values, 1):
            for steps, seconds, value in zip(curve.steps, curve.cpu_seconds, values, strict=True):
                spent = {"run": run, "steps": steps, "cpu_seconds": seconds}
                yield {"part": "curve", "agent": curve.name, "figure": figure, "value": value} | spent


def with_ends(value: float, interval: Sequence[float] | None) -> Row:
    low, high = interval or (None, None)
    return {"value": value, "low": low, "high": high}


def _write(rows: Sequence[Row], columns: Sequence[str], path: str | Path) -> None:
    with (
        replacing(output_path(path, ".csv")) as partial,
        partial.open("w", encoding="utf-8", errors="replace", newline="") as file,
    ):
        writer = csv.DictWriter(file, columns)
        writer.writeheader()
        writer.writerows({key: _as_text(value) for key, value in row.items()} for row in rows)


def _as_text(value: object) -> object:
    """A spreadsheet would run a name that starts like a formula."""
    return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")) else value
