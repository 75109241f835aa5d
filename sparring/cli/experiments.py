"""The commands that make many runs."""

import time
from pathlib import Path
from typing import Annotated, Any

import typer

from sparring.cli.arguments import AsJson, GameArgument, Overrides, whole_option
from sparring.cli.printing import print_json, say_how_to_watch, show
from sparring.system.shell import command_line


def compare(
    game: GameArgument,
    overrides: Annotated[
        list[str] | None, typer.Argument(metavar="[KEY=VALUE]...", help="Changes to every run, such as seed=1.")
    ] = None,
    minutes: Annotated[float, typer.Option(help="How long it takes in all.")] = 10,
    agent: Annotated[
        list[str] | None, typer.Option(metavar="AGENT", help="A bot or a checkpoint of your own. It may be repeated.")
    ] = None,
    traces: Annotated[Path | None, typer.Option(metavar="DIR", help="Demonstrations to pretrain on.")] = None,
    ms: Annotated[float | None, typer.Option(help="The longest that one move may take.")] = None,
    by: Annotated[
        str | None, typer.Option(help="Rank by score, return, wins or exploitability.  [default: as suits the game]")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(help="A new folder, or this command's own.  [default: runs/compare]")
    ] = None,
    ray: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run it on this Ray cluster, or auto.")] = None,
    as_json: AsJson = False,
) -> None:
    """Race every method that fits a game, and say whether deep RL beats the classic ones."""
    began = time.monotonic()
    from sparring.train import compare

    options: dict[str, Any] = {"minutes": minutes, "agents": agent or [], "ms": ms, "by": by and by.lower()}
    comparison = compare(game, *overrides or [], **options, traces=traces, out=out, ray=ray, began=began)
    if as_json:
        print_json(comparison)
    else:
        assert comparison.folder
        _show_answer(comparison, comparison.folder)


def demo(
    overrides: Overrides = None,
    out: Annotated[Path | None, typer.Option(help="A new folder.  [default: runs/demo]")] = None,
) -> None:
    """Compare every method on Pac-Man, in four minutes."""
    from sparring.train import demo

    folder, comparison = demo(out, overrides or [])
    _show_answer(comparison, folder)


def _show_answer(comparison: Any, folder: Path) -> None:
    """The verdict comes at the end, where a terminal leaves it in view."""
    from sparring.system.tables import tables

    verdict, *details = comparison.summary
    show(tables([comparison.brief_table()]))
    print(*details, f"Report: {folder / 'report.html'}", sep="\n")
    say_how_to_watch(folder)
    print(f"\n{verdict}")
    if champion := comparison.verdict.deep:
        if comparison.played.players:
            invitation = "To play against the deep champion"
            words = ["play", comparison.game, "--opponent", champion]
        else:
            invitation = "To watch the deep champion"
            words = ["watch", comparison.game, champion]
        print(f"{invitation}: {command_line('sparring', *words)}")


def sweep(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A YAML file that says what to vary.")],
    overrides: Overrides = None,
    out: Annotated[Path | None, typer.Option(help="A new folder, or this sweep's own.  [default: runs/FILE]")] = None,
    workers: Annotated[int | None, whole_option("Trials at once.  [default: as many as fit]")] = None,
    ray: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run them on this Ray cluster, or auto.")] = None,
    as_json: AsJson = False,
) -> None:
    """Try a grid, many seeds or an Optuna search. The same command goes on after a kill."""
    from sparring.system.tables import tables
    from sparring.train import sweep

    findings = sweep(file, *overrides or [], out=out, workers=workers, ray=ray)
    if as_json:
        print_json(findings)
        return
    show(tables(findings.tables()))
    print(f"Report: {findings.folder / 'report.html'}")
    say_how_to_watch(findings.folder / "tensorboard")


def reproduce(
    parts: Annotated[
        list[str] | None, typer.Argument(help="Any of pacman, gridworlds, tutorials and zombies.  [default: all]")
    ] = None,
    mazes: Annotated[Path | None, typer.Option(help="A folder of Berkeley's .lay files, for Pac-Man's claims.")] = None,
    seeds: Annotated[int, whole_option("How many times each experiment runs.")] = 10,
    out: Annotated[Path | None, typer.Option(help="A new folder.  [default: runs/reproduce]")] = None,
    as_json: AsJson = False,
) -> None:
    """Rerun published claims, and say whether our figures agree."""
    from sparring.train import reproduce

    lab = reproduce(mazes, seeds, out, parts or ())
    if as_json:
        print_json(lab)
    else:
        show(lab.tables())
        print(f"Pictures: {', '.join(map(str, sorted(lab.folder.glob('*.png'))))}")
