"""What an import has read."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from math import inf, sqrt
from pathlib import Path
from typing import Any

import numpy as np

from sparring.checkpoints.traces import Shard, Traces
from sparring.envs.core.contract import PLAYING, RESULT_NAMES, REVERSED
from sparring.train.importing.reading.names import shortened

MOST_COLUMNS = 100_000  # a log whose keys never repeat must not fill the memory
RESULT_WORDS = {"win": "won", "loss": "lost", "draw": "ended", "timeout": "cut short"}


@dataclass
class Summary:
    """In a turn-based game, scores and results are the first player's."""

    has_players: bool
    pays_each: bool = False
    episodes: int = 0
    steps: int = 0
    longest: int = 0
    mean: float = 0.0
    squares: float = 0.0  # of the scores' deviations from their mean
    lowest: float = inf
    highest: float = -inf
    results: Counter[str] = field(default_factory=Counter)
    columns: dict[str, bool] = field(default_factory=dict)  # whether each was used
    notes: dict[str, str] = field(default_factory=dict)  # each with where it first applied

    def note(self, text: str, place: str = "") -> None:
        self.notes.setdefault(text, place)

    def add_columns(self, written: Mapping[str, str], used: set[str]) -> None:
        for name, spelling in written.items():
            if spelling and (name in used or len(self.columns) < MOST_COLUMNS):
                self.columns[spelling] = self.columns.get(spelling, False) or name in used

    def add(self, shard: Shard) -> None:
        ends = np.flatnonzero(shard.results != PLAYING)
        starts = np.append(0, ends[:-1] + 1)
        if shard.payoffs is None:
            signs = np.roll(shard.signs, 1)  # a reward belongs to the mover of the row before
            scores = np.add.reduceat(shard.rewards * signs, starts) + 0.0
            results = np.where(signs[ends] > 0, shard.results[ends], REVERSED[shard.results[ends]])
        else:
            results, scores = (column[:, 0] for column in shard.standings(self.pays_each))
        self.results.update(str(RESULT_NAMES[result]) for result in results)
        self.steps += int((ends - starts).sum())
        self.longest = max(self.longest, int((ends - starts).max()))
        self.lowest = min(self.lowest, float(scores.min()))
        self.highest = max(self.highest, float(scores.max()))
        self.episodes += len(scores)
        before = self.mean
        self.mean += float((scores - before).sum()) / self.episodes
        self.squares += float((scores - before) @ (scores - self.mean))


class ImportedTraces(Traces):
    """Traces that have just been imported. Printed, they say what was read, and `to_dict` gives the same."""

    def __init__(self, folder: Path, summary: Summary) -> None:
        super().__init__(folder)
        self.summary = summary

    def to_dict(self) -> dict[str, Any]:
        summary = self.summary
        header = self.header
        deviation = sqrt(max(0.0, summary.squares) / summary.episodes)
        scores = {"mean": summary.mean, "std": deviation, "min": summary.lowest, "max": summary.highest}
        return {
            "folder": str(self.folder),
            "game": header.game.name,
            "episodes": summary.episodes,
            "steps": summary.steps,
            "scores": scores if header.has_rewards else None,
            "results": {name: summary.results[name] for name in RESULT_WORDS},
            "observations": list(header.observations),
            "used": shortened([name for name, is_used in summary.columns.items() if is_used]),
            "ignored": shortened([name for name, is_used in summary.columns.items() if not is_used]),
            "notes": [f"{text}, first at {place}" if place else text for text, place in summary.notes.items()],
        }

    def __str__(self) -> str:
        return "\n".join(self._lines(self.to_dict()))

    def _lines(self, read: dict[str, Any]) -> Iterator[str]:
        episodes = _counted(read["episodes"], "episode")
        steps = _counted(read["steps"], "step")
        yield f"Imported {episodes} and {steps} of {read['game']} into {self.folder}"
        whose = " of the first player" if self.summary.has_players else ""
        if scores := read["scores"]:
            spread = "mean {mean:,.6g}, standard deviation {std:,.4g}, from {min:,.6g} to {max:,.6g}".format(**scores)
            yield f"Scores{whose}: {spread}"
        counts = (f"{count:,} {RESULT_WORDS[name]}" for name, count in read["results"].items() if count)
        yield f"Episodes{whose}: {', '.join(counts)}"
        for key, title in (("observations", "Observation"), ("used", "Columns used"), ("ignored", "Columns ignored")):
            if read[key]:
                yield f"{title}: {', '.join(read[key])}"
        for note in read["notes"]:
            yield f"{note}."


def _counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"
