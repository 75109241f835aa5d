"""The command line: parse, call, print. Commands import what they need, so that `--help` is quick."""

import io
import sys
from collections.abc import Callable
from typing import Annotated

import typer

from sparring import __version__
from sparring.cli import experiments, files, games, matches, training, viewing
from sparring.configs.flags import Command
from sparring.errors import UserError
from sparring.system.garbage import collect_less_often
from sparring.system.stalls import watching_environment

# In the order of `--help`.
COMMANDS: dict[str, Callable[..., None]] = {
    "compare": experiments.compare,
    "demo": experiments.demo,
    "list": games.list_names,
    "train": training.train,
    "league": training.league,
    "resume": training.resume,
    "check": games.check,
    "record": files.record,
    "import": files.import_logs,
    "evaluate": matches.evaluate,
    "tournament": matches.tournament,
    "solve": games.solve,
    "values": games.values,
    "watch": viewing.watch,
    "play": viewing.play,
    "sweep": experiments.sweep,
    "export": files.export,
    "reproduce": experiments.reproduce,
}

app = typer.Typer(
    help="Deep RL for games: fast environments, classic opponents, deep learners and a fair comparison.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for name, function in COMMANDS.items():
    app.command(name, cls=Command)(function)


def print_version(is_asked: bool) -> None:
    if is_asked:
        print(f"sparring {__version__}")
        raise typer.Exit


@app.callback()
def common_options(
    version: Annotated[bool, typer.Option("--version", callback=print_version, help="Print the version.")] = False,
) -> None:
    pass


def main() -> None:
    collect_less_often()
    if isinstance(sys.stdout, io.TextIOWrapper):  # a Windows console may lack some letters of a name
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with watching_environment():
            app()
    except UserError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
