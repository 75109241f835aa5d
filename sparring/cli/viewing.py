"""The commands that show a game to a person."""

from pathlib import Path
from typing import Annotated, Any

import typer

from sparring.cli.arguments import AGENT_HELP, GameArgument, InWindow, Opening, OtherSide, Seed, Zoom, whole_option


def watch(
    game: Annotated[str, typer.Argument(metavar="GAME", help="A game, or alone a folder of traces to replay.")],
    agent: Annotated[str | None, typer.Argument(metavar="[AGENT]", help=AGENT_HELP)] = None,
    window: InWindow = False,
    gif: Annotated[Path | None, typer.Option(help="Write an animation instead.")] = None,
    opponent: OtherSide = None,
    opening: Opening = None,
    seed: Seed = 0,
    episode: Annotated[int, whole_option("Which episode of the traces, or of an evaluation with that seed.")] = 0,
    speed: Annotated[float | None, typer.Option(help="Steps a second.  [default: 8, or 2 in turns]")] = None,
    zoom: Zoom = 1.0,
    unit: Annotated[int | None, whole_option("Whose reasons are shown.  [default: the first in play]")] = None,
    overlay: Annotated[bool, typer.Option(help="Show the agent's action values or plan.")] = True,
) -> None:
    """Show an agent's game in the terminal, in a window, or as a GIF."""
    from sparring.evaluate import watch

    options: dict[str, Any] = {"seed": seed, "episode": episode, "zoom": zoom, "unit": unit}
    if speed is not None:
        options["speed"] = speed
    watch(game, agent, opponent=opponent, opening=opening, gif=gif, window=window, overlay=overlay, **options)
    if gif:
        print(f"Wrote {gif}")


def play(
    game: GameArgument,
    window: InWindow = False,
    out: Annotated[Path | None, typer.Option(help="A folder of traces to add each finished game to.")] = None,
    opponent: OtherSide = None,
    side: Annotated[str | None, typer.Option(help="The side or colour that you play.  [default: each in turn]")] = None,
    seed: Seed = 0,
    speed: Annotated[float | None, typer.Option(help="Steps a second.  [default: it waits for each key]")] = None,
    zoom: Zoom = 1.0,
) -> None:
    """Play a game yourself."""
    from sparring.train import play

    games = play(game, out, opponent, window, side=side, seed=seed, speed=speed, zoom=zoom)
    print(f"Games finished: {games}" + (f", saved in {out}" if out and games else ""))
