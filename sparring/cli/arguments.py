"""The arguments and flags that several commands take."""

from pathlib import Path
from typing import Annotated, Any

import typer

from sparring.configs.numbers import whole_number
from sparring.errors import UserError


def whole_option(help: str) -> Any:
    """A flag that reads a whole number as a config does."""

    def parse(typed: str | int) -> int:
        try:
            return whole_number(str(typed))
        except UserError as error:
            raise typer.BadParameter(str(error)) from None

    return typer.Option(help=help, parser=parse, metavar="<int>")


GAME_HELP = "name:key=value,... or file.py:NAME,... or gym:ID,... or pettingzoo:ID or openspiel:NAME,..."
GameArgument = Annotated[str, typer.Argument(metavar="GAME", help=GAME_HELP)]
AGENT_HELP = "name, name:key=value,key=value, a checkpoint file, a run folder or file.py:NAME,..."
Overrides = Annotated[list[str] | None, typer.Argument(metavar="[KEY=VALUE]...", help="Changes to the config.")]
Config = Annotated[str, typer.Argument(metavar="CONFIG", help="A preset's name or a YAML file.")]
RunFolder = Annotated[Path | None, typer.Option(help="A new folder.  [default: runs/CONFIG]")]
Seed = Annotated[int, whole_option("Fixes the episodes.")]
Threads = Annotated[int | None, whole_option("CPU threads.  [default: all cores, up to 8]")]
Device = Annotated[str, typer.Option(help="Where networks run: auto, cpu or cuda.")]
OtherSide = Annotated[str | None, typer.Option(metavar="AGENT", help="Plays the other side, or the other player.")]
Opening = Annotated[
    int | None, whole_option("Random first moves of a turn-based game.  [default: enough to vary the games]")
]
Each = Annotated[bool, typer.Option("--each", help="Every kept checkpoint of a run plays too.")]
InWindow = Annotated[bool, typer.Option("--window", help="Open a window instead of using the terminal.")]
Zoom = Annotated[float, typer.Option(help="The size of the picture.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
