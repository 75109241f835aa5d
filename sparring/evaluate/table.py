"""A comparison as tables for the terminal."""

from math import floor, log10

from rich import box
from rich.console import Group
from rich.table import Table
from rich.text import Text

from sparring.evaluate.comparison import Comparison
from sparring.evaluate.statistics import Estimate


def show(estimate: Estimate | None, style: str, factor: float = 1.0) -> str:
    """`value [low, high]`, each in the format `style`."""
    if estimate is None:
        return "-"
    value, *ends = (format(factor * number, style) for number in (estimate.value, *(estimate.interval or ())))
    return f"{value} [{ends[0]}, {ends[1]}]" if ends else value


def plain_table(title: str, *columns: str) -> Table:
    table = Table(title=Text(title), title_justify="left", box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for index, column in enumerate(columns):
        table.add_column(column, justify="right" if index else "left", overflow="fold")
    return table


def comparison_tables(comparison: Comparison) -> Group:
    agents = comparison.agents
    largest = max(abs(agent.mean_score.value) for agent in agents)
    score = f",.{min(3, max(0, 2 - floor(log10(largest or 1))))}f"
    figures = plain_table(
        f"{comparison.title}, with 95% intervals", "Agent", "Wins %", "Timeouts %", "Score", "Steps", "ms/move"
    )
    if agents[0].gap:
        figures.add_column("Gap to optimum", justify="right", overflow="fold")
    differences = plain_table(f"Paired differences from {agents[0].name}", "Agent", "Wins %", "Score")
    for agent in agents:
        figures.add_row(
            Text(agent.name),
            show(agent.win_rate, ".1f", 100),
            show(agent.timeout_rate, ".1f", 100),
            show(agent.mean_score, score),
            f"{agent.mean_steps:.1f}",
            f"{agent.ms_per_move:.2g}",
            *([show(agent.gap, "z" + score if largest < 100 else "z,.1f")] if agent.gap else []),
        )
    for agent in agents[1:]:
        differences.add_row(
            Text(agent.name), show(agent.win_rate_diff, "+.1f", 100), show(agent.mean_score_diff, f"+{score}")
        )
    return Group(figures, differences) if len(agents) > 1 else Group(figures)
