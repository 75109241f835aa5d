"""The commands that make one run."""

from pathlib import Path
from typing import Annotated

import typer

from sparring.cli.arguments import Config, Overrides, RunFolder
from sparring.cli.printing import say_how_to_watch
from sparring.errors import UserError


def train(config: Config, overrides: Overrides = None, out: RunFolder = None) -> None:
    """Train an agent."""
    from sparring.agents.tables import named_weights
    from sparring.checkpoints.checkpoint import Checkpoint
    from sparring.train import train

    _refuse_bare_game(config, overrides or [])
    run = train(config, *overrides or [], out=out)
    if not run.best.exists():  # it has stopped while it was recording
        return
    best = Checkpoint.load(run.best)
    if best.header.model == "linear" and best.arrays["weights"].size <= 2000:  # more would flood the terminal
        for name, weight in named_weights(best).items():
            print(f"{weight:12.4f}  {name}")
    print(f"Best checkpoint: {run.best}")
    say_how_to_watch(run.folder)


def _refuse_bare_game(config: str, overrides: list[str]) -> None:
    """Most commands take the game as an argument of its own."""
    from sparring.envs.registry import names_a_game

    if names_a_game(config) and not Path(config).is_file():
        raise UserError(f"train takes a preset or a YAML file first, as in: sparring train ppo game={config}")
    for game in filter(names_a_game, overrides):
        raise UserError(f"the game is a key of the config, so write game={game}")


def league(config: Config, overrides: Overrides = None, out: RunFolder = None) -> None:
    """Train both sides of a game against each other."""
    from sparring.train import train_league

    run = train_league(config, *overrides or [], out=out)
    print(f"Snapshots: {run.best.parent}. As an agent, {run.folder} is the league's answer for the side that it plays.")
    if (payoffs := run.folder / "payoffs.png").exists():  # a run that stops before its first snapshot has none
        print(f"Payoffs: {payoffs}")
    say_how_to_watch(run.folder)


def resume(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A run, or a recording.")],
    overrides: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[KEY=VALUE]...",
            help="steps (more extends the run), device, threads, processes, stop's keys, or code to name again.",
        ),
    ] = None,
) -> None:
    """Continue a run or a recording that was stopped or killed."""
    from sparring.configs.text import user_path
    from sparring.train import resume
    from sparring.train.pipeline.resuming import is_finished

    if not resume(folder, *overrides or []):
        print(f"{folder} was already finished")
    elif is_finished(user_path(folder)):
        print(f"{folder} is finished")
