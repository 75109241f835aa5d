"""A league's snapshots, ratings and payoffs, as files for people."""

from collections.abc import Sequence
from pathlib import Path

from matplotlib.figure import Figure

from sparring.checkpoints.files import Header, replacing
from sparring.train.league.roster import Roster


class LeagueTable(Header):
    kind = "league"

    sides: list[str]
    snapshots: list[list[str]]  # by side, oldest first
    payoffs: list[list[float]]  # the first side's win rates, a row for each of its snapshots
    ratings: dict[str, float]
    mixture: dict[str, float]

    @classmethod
    def of(cls, roster: Roster, sides: Sequence[str]) -> "LeagueTable":
        names = [member.name for member in roster.members]
        return cls(
            sides=list(sides),
            snapshots=[[names[number] for number in roster.find(side, True)] for side in (0, 1)],
            payoffs=roster.payoffs().tolist(),
            ratings={names[number]: rating for number, rating in roster.ratings().items()},
            mixture={names[number]: chance for side in (0, 1) for number, chance in roster.mixture(side).items()},
        )

    def save(self, folder: Path) -> None:
        self.write_json(folder / "league.json")
        rows, columns = ([name.split("-", 1)[1] for name in names] for names in self.snapshots)
        figure = Figure((4 + 0.2 * len(columns), 3 + 0.2 * len(rows)), layout="constrained")
        chart = figure.subplots()
        image = chart.imshow(self.payoffs, cmap="RdBu", vmin=0, vmax=1, aspect="auto")
        chart.set_xticks(range(len(columns)), columns, rotation=90, fontsize=8)
        chart.set_yticks(range(len(rows)), rows, fontsize=8)
        chart.set(ylabel=self.sides[0], xlabel=self.sides[1])
        figure.colorbar(image, label=f"win rate of the {self.sides[0]}, with a draw as half")
        with replacing(folder / "payoffs.png") as partial:
            figure.savefig(partial, format="png", dpi=90)
