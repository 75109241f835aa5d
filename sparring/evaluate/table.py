"""A comparison as tables of text, for the terminal and for the report."""

from collections.abc import Sequence
from math import floor, log10
from typing import NamedTuple

from rich import box
from rich.console import Group
from rich.table import Table
from rich.text import Text

from sparring.evaluate.comparison import Comparison
from sparring.evaluate.statistics import Estimate


class Sheet(NamedTuple):
    title: str
    columns: list[str]
    rows: list[list[str]]

    def table(self) -> Table:
        """The cells are text, never markup."""
        table = Table(
            title=Text(self.title), title_justify="left", box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True
        )
        for index, column in enumerate(self.columns):
            table.add_column(column, justify="right" if index else "left", overflow="fold")
        for row in self.rows:
            table.add_row(*map(Text, row))
        return table


def show(estimate: Estimate | None, style: str, factor: float = 1.0) -> str:
    """`value [low, high]`, each in the format `style`."""
    if estimate is None:
        return "-"
    value, *ends = (format(factor * number, style) for number in (estimate.value, *(estimate.interval or ())))
    return f"{value} [{ends[0]}, {ends[1]}]" if ends else value


def sheets(comparison: Comparison) -> list[Sheet]:
    """Those that have any rows."""
    agents, groups = comparison.featured, comparison.groups
    largest = max(abs(agent.mean_score.value) for agent in agents)
    score = f",.{min(3, max(0, 2 - floor(log10(largest or 1))))}f"
    figures = [
        [
            agent.name,
            show(agent.win_rate, ".1f", 100),
            show(agent.timeout_rate, ".1f", 100),
            show(agent.mean_score, score),
            f"{agent.mean_steps:.1f}",
            f"{agent.ms_per_move:.2g}",
            *([show(agent.gap, "z" + score if largest < 100 else "z,.1f")] if agent.gap else []),
        ]
        for agent in agents
    ]
    differences = [
        [agent.name, show(agent.win_rate_diff, "+.1f", 100), show(agent.mean_score_diff, f"+{score}")]
        for agent in agents[1:]
    ]
    means = [
        [group.name, str(len(group.agents)), show(group.win_rate, ".1f", 100), show(group.mean_score, score)]
        for group in groups
    ]
    chances = [
        [group.name, rival, show(chance, ".0f", 100)] for group in groups for rival, chance in group.improvement.items()
    ]
    curve = [
        [origin.run, point.stage, f"{point.steps:,}", show(agent.win_rate, ".1f", 100), show(agent.mean_score, score)]
        for agent in comparison.agents
        if (origin := agent.origin) and (point := origin.point)
    ]
    columns = ["Agent", "Wins %", "Timeouts %", "Score", "Steps", "ms/move", *["Gap to optimum"] * bool(agents[0].gap)]
    every = [
        Sheet(f"{comparison.title}, with 95% intervals", columns, figures),
        Sheet(f"Paired differences from {agents[0].name}", ["Agent", "Wins %", "Score"], differences),
        Sheet("Runs of one config: interquartile means over seeds", ["Runs", "Seeds", "Wins %", "Score"], means),
        Sheet("Probability of improvement", ["A run of", "Outscores", "Chance %"], chances),
        Sheet("Every kept checkpoint", ["Run", "Stage", "Steps trained", "Wins %", "Score"], curve),
    ]
    return [sheet for sheet in every if sheet.rows]


def tables(every: Sequence[Sheet]) -> Group:
    return Group(*(sheet.table() for sheet in every))
