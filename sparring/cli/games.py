"""The commands that examine a game."""

from pathlib import Path
from typing import Annotated

import typer

from sparring.cli.arguments import AGENT_HELP, AsJson, GameArgument, Seed, whole_option
from sparring.cli.printing import print_json, show


def list_names(
    name: Annotated[str | None, typer.Argument(metavar="[NAME]", help="A game, agent, preset or section.")] = None,
) -> None:
    """List the games, agents and presets, or describe one with its options."""
    from sparring.catalogue import details, overview

    show(details(name) if name else overview())


def check(
    game: GameArgument,
    against: Annotated[
        str | None, typer.Option(metavar="GAME", help="Test instead that it is the same game as this one.")
    ] = None,
    episodes: Annotated[int, whole_option("With --against: the most games of each. More find rarer faults.")] = 8192,
    seed: Seed = 0,
) -> None:
    """Test a game or an environment. Exits with 1 if there is something to mend."""
    from sparring import check

    faults = check(game, against, episodes, seed)
    print(faults)
    raise typer.Exit(int(any(faults.values())))


def solve(
    game: GameArgument,
    method: Annotated[
        str | None, typer.Option(help="value, policy, cfr, cfr+, dcfr or pcfr+.  [default: value, or dcfr if hidden]")
    ] = None,
    sweeps: Annotated[int | None, whole_option("Stop after this many.  [default: at convergence]")] = None,
    as_json: AsJson = False,
) -> None:
    """Find the optimal value and policy of a small game, or an equilibrium."""
    from sparring import solve

    solution = solve(game, method, sweeps)
    if as_json:
        print_json(solution)
    else:
        print(solution)


def values(
    game: GameArgument,
    agent: Annotated[str, typer.Argument(metavar="[AGENT]", help=AGENT_HELP)] = "optimal",
    each: Annotated[bool, typer.Option("--each", help="Every sweep of optimal, or checkpoint of a run.")] = False,
    picture: Annotated[Path | None, typer.Option(help="Also draw them: a .png, or with --each a .gif.")] = None,
    method: Annotated[str | None, typer.Option(help="Learn V by watching the agent: monte-carlo or td.")] = None,
    episodes: Annotated[int, whole_option("How many games are watched.")] = 1000,
    seed: Seed = 0,
) -> None:
    """Show an agent's V, Q and policy: on every cell of a gridworld, and at the start of other games."""
    from sparring.evaluate.state_values.maps import picture_path, save_pictures
    from sparring.train import values

    picture = picture and picture_path(picture)
    maps = values(game, agent, each, method, episodes, seed)
    if picture:
        save_pictures(maps, picture)
    print(*(value_map.text() for value_map in maps), sep="\n\n")
