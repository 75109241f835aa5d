"""A league's snapshots, ratings and payoffs, as files for people."""

from collections.abc import Sequence
from math import ceil
from pathlib import Path

import numpy as np

from sparring.checkpoints.files import Header, replacing
from sparring.train.league.roster import Measure, Roster

MOST_LABELS = 40  # along each side of the chart


class LeagueTable(Header):
    kind = "league"

    sides: list[str]
    snapshots: list[list[str]]  # by side, oldest first
    measure: Measure = "wins"
    are_partners: bool = False
    payoffs: list[list[float]]  # the first side's win rates or scores, a row for each of its snapshots
    ratings: dict[str, float]  # of opponents that go by wins
    mixture: dict[str, float]  # of opponents
    exploitability: float | None = None  # of the agents that the run's folder stands for

    @classmethod
    def of(
        cls, roster: Roster, sides: Sequence[str], mixtures: Sequence[dict[int, float]], exploitability: float | None
    ) -> "LeagueTable":
        names = [member.name for member in roster.members]
        return cls(
            sides=list(sides),
            snapshots=[[names[number] for number in roster.find(side, True)] for side in (0, 1)],
            measure=roster.measure,
            are_partners=roster.are_partners,
            payoffs=roster.payoffs().tolist(),
            ratings={names[number]: rating for number, rating in roster.ratings().items()},
            mixture={names[number]: chance for each in mixtures for number, chance in each.items()},
            exploitability=exploitability,
        )

    def save(self, folder: Path) -> None:
        from matplotlib.figure import Figure  # which other learners need not wait for

        self.write_json(folder / "league.json")
        rows, columns = map(_labels, self.snapshots)
        figure = Figure((4 + 0.2 * len(columns), 3 + 0.2 * len(rows)), layout="constrained")
        chart = figure.subplots()
        low, high = (0, 1) if self.measure == "wins" else (np.min(self.payoffs), np.max(self.payoffs))
        if low < 0 < high:  # so that white is an even game
            low, high = min(low, -high), max(-low, high)
        image = chart.imshow(self.payoffs, cmap="RdBu", vmin=low, vmax=high, aspect="auto")
        chart.set_xticks(list(columns), columns.values(), rotation=90, fontsize=8)
        chart.set_yticks(list(rows), rows.values(), fontsize=8)
        chart.set(ylabel=self.sides[0], xlabel=self.sides[1])
        figure.colorbar(image, label=self._meaning())
        with replacing(folder / "payoffs.png") as partial:
            figure.savefig(partial, format="png", dpi=90)

    def _meaning(self) -> str:
        name, note = ("score", "") if self.measure == "score" else ("win rate", ", with a draw as half")
        return f"joint {name}{note}" if self.are_partners else f"{name} of the {self.sides[0]}{note}"


def _labels(names: list[str]) -> dict[int, str]:
    places = range(0, len(names), ceil(len(names) / MOST_LABELS))
    return {place: names[place].split("-", 1)[1] for place in places}
