"""The commands that measure agents."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from sparring.cli.arguments import (
    AGENT_HELP,
    AsJson,
    Device,
    Each,
    GameArgument,
    Opening,
    OtherSide,
    Seed,
    Threads,
    whole_option,
)
from sparring.cli.printing import print_json, show


def evaluate(
    game: GameArgument,
    agents: Annotated[list[str], typer.Argument(metavar="AGENT...", help=AGENT_HELP)],
    episodes: Annotated[int, whole_option("How many games each agent plays.")] = 1000,
    seed: Seed = 0,
    opponent: OtherSide = None,
    gap: Annotated[bool, typer.Option("--gap", help="Solve the game; show each gap to the optimum.")] = False,
    exploitability: Annotated[
        bool, typer.Option("--exploitability", help="Show what a best response gains against each agent.")
    ] = False,
    response_steps: Annotated[
        int | None, whole_option("In a game too large to list, how long that response trains.  [default: by the game]")
    ] = None,
    each: Each = False,
    opening: Opening = None,
    as_json: AsJson = False,
    report: Annotated[Path | None, typer.Option(help="Also write a .html page with charts and replays.")] = None,
    csv: Annotated[Path | None, typer.Option(help="Also write the figures as a .csv table.")] = None,
    threads: Threads = None,
    device: Device = "auto",
) -> None:
    """Compare agents on the same episodes."""
    import sparring.evaluate as evaluation
    from sparring.checkpoints.files import output_path
    from sparring.system.tables import tables

    report = report and output_path(report, ".html")
    csv = csv and output_path(csv, ".csv")
    options: dict[str, Any] = {"opponent": opponent, "each": each, "opening": opening}
    options |= {"exploitability": exploitability, "response_steps": response_steps}
    comparison = evaluation.evaluate(game, agents, episodes, seed, threads, device, gap, **options)
    if as_json:
        print_json(comparison)
    else:
        show(tables(comparison.tables()))
    if csv:
        evaluation.write_csv(comparison, csv)
    if report:
        evaluation.write_report(comparison, report)
        print(f"Report: {report}", file=sys.stderr)


def tournament(
    game: GameArgument,
    agents: Annotated[list[str], typer.Argument(metavar="AGENT...", help=AGENT_HELP)],
    games: Annotated[int, whole_option("How many games each pair plays: even, or rounded up to whole deals.")] = 100,
    seed: Seed = 0,
    each: Each = False,
    opening: Opening = None,
    as_json: AsJson = False,
    report: Annotated[Path | None, typer.Option(help="Also write a .html page with charts.")] = None,
    threads: Threads = None,
    device: Device = "auto",
) -> None:
    """Play every pair of agents at a turn-based game, and rate them. A run folder alone rates its checkpoints."""
    import sparring.evaluate as evaluation
    from sparring.checkpoints.files import output_path
    from sparring.system.tables import tables

    report = report and output_path(report, ".html")
    results = evaluation.tournament(game, agents, games, seed, threads, device, each=each, opening=opening)
    if as_json:
        print_json(results)
    else:
        show(tables(results.tables(most_columns=6)))
    if report:
        evaluation.write_report(results, report)
        print(f"Report: {report}", file=sys.stderr)
