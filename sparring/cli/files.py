"""The commands that write traces, or files for other programs."""

import os
from pathlib import Path
from typing import Annotated

import typer

from sparring.cli.arguments import AGENT_HELP, AsJson, Device, GameArgument, OtherSide, Seed, Threads, whole_option
from sparring.cli.printing import print_json
from sparring.errors import UserError


def record(
    game: GameArgument,
    agent: Annotated[str, typer.Argument(metavar="AGENT", help=AGENT_HELP)],
    episodes: Annotated[int, whole_option("How many games.")],
    out: Annotated[Path, typer.Option(help="A new folder, or one that this command left unfinished.")],
    noise: Annotated[float, typer.Option(help="The chance of a random move. Labels stay the agent's own.")] = 0.0,
    opponent: OtherSide = None,
    seed: Seed = 0,
    threads: Threads = None,
    device: Device = "auto",
) -> None:
    """Record an agent's games as traces."""
    from sparring.train import record

    record(game, agent, episodes, out, seed, noise, threads, device, opponent=opponent)
    print(f"Recorded {episodes:,} episodes in {out}")


def import_logs(
    game: GameArgument,
    files: Annotated[
        list[Path], typer.Argument(metavar="FILE...", help="JSON lines, CSV, NPZ, a .txt of moves or a Minari dataset.")
    ],
    out: Annotated[Path, typer.Option(help="A new folder.")],
    observation: Annotated[
        str | None, typer.Option(help="Which of a compiled game's the logs hold.  [default: the one that fits]")
    ] = None,
    actions: Annotated[
        str | None, typer.Option(help="names or numbers: what a digit is, if the game's actions have digits as names.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Make traces of your own logs, for a network to clone."""
    from sparring.train import import_traces

    traces = import_traces(game, files, out, observation, actions)
    if as_json:
        print_json(traces)
    else:
        print(traces)


def export(
    agent: Annotated[
        str, typer.Argument(metavar="AGENT", help="A network's checkpoint, a run folder, pretrained, or traces.")
    ],
    out: Annotated[Path, typer.Option(help="A .onnx file, or for traces a new folder.")],
    game: Annotated[
        str | None, typer.Option(help="Whose pretrained network, or your game of the traces.  [default: pacman]")
    ] = None,
    module: Annotated[
        str | None, typer.Option(metavar="FILE.py:CLASS", help="The one that it was trained with.")
    ] = None,
    observation: Annotated[
        str | None, typer.Option(help="For traces of a compiled game: which one to write.  [default: its first]")
    ] = None,
) -> None:
    """Write a network as one ONNX file, for a game engine, or traces as a Minari dataset."""
    from sparring.checkpoints.traces import INDEX
    from sparring.configs.text import user_path
    from sparring.evaluate import export
    from sparring.train import export_traces

    if os.path.isfile(user_path(agent) / INDEX):  # noqa: PTH113 (pathlib's raises for a long name)
        if out.suffix.lower() == ".onnx":
            raise UserError(f"{agent} holds traces, not a network; to write them as a Minari dataset, name a folder")
        print(f"Wrote {export_traces(agent, out, game, observation)}")
    elif observation:
        raise UserError("--observation is for traces; a network has its own")
    else:
        print(f"Wrote {export(agent, out, game, module)}")
