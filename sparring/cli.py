"""The command line: parse, call, print. Commands import what they need, so that `--help` is quick."""

import io
import json
import os
import sys
import time
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from sparring import __version__
from sparring.configs.flags import Command
from sparring.configs.numbers import whole_number
from sparring.errors import UserError
from sparring.system.garbage import collect_less_often
from sparring.system.shell import command_line
from sparring.system.stalls import watching_environment

app = typer.Typer(
    help="Deep RL for games: fast environments, classic opponents, deep learners and a fair comparison.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
command = partial(app.command, cls=Command)


def print_version(is_asked: bool) -> None:
    if is_asked:
        print(f"sparring {__version__}")
        raise typer.Exit


@app.callback()
def common_options(
    version: Annotated[bool, typer.Option("--version", callback=print_version, help="Print the version.")] = False,
) -> None:
    pass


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


def show(renderable: Any) -> None:
    from rich.console import Console

    # A pipe has no width, and folding lines there would only get in the way.
    Console(width=None if sys.stdout.isatty() else 160).print(renderable)


def say_how_to_watch(folder: Path) -> None:
    beside_python = Path(sys.executable).with_name("tensorboard")
    program = beside_python if beside_python.exists() else "tensorboard"
    print(f"To see the curves: {command_line(program, '--logdir', folder)}")


def show_answer(comparison: Any, folder: Path) -> None:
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


@command()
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
        print(json.dumps(comparison.to_dict()))
    else:
        assert comparison.folder
        show_answer(comparison, comparison.folder)


@command()
def demo(
    overrides: Overrides = None,
    out: Annotated[Path | None, typer.Option(help="A new folder.  [default: runs/demo]")] = None,
) -> None:
    """Compare every method on Pac-Man, in four minutes."""
    from sparring.train import demo

    folder, comparison = demo(out, overrides or [])
    show_answer(comparison, folder)


@command("list")
def list_names(
    name: Annotated[str | None, typer.Argument(metavar="[NAME]", help="A game, agent, preset or section.")] = None,
) -> None:
    """List the games, agents and presets, or describe one with its options."""
    from sparring.catalogue import details, overview

    show(details(name) if name else overview())


@command()
def train(config: Config, overrides: Overrides = None, out: RunFolder = None) -> None:
    """Train an agent."""
    from sparring.agents.tables import named_weights
    from sparring.checkpoints.checkpoint import Checkpoint
    from sparring.train import train

    run = train(config, *overrides or [], out=out)
    if not run.best.exists():  # it has stopped while it was recording
        return
    best = Checkpoint.load(run.best)
    if best.header.model == "linear" and best.arrays["weights"].size <= 2000:  # more would flood the terminal
        for name, weight in named_weights(best).items():
            print(f"{weight:12.4f}  {name}")
    print(f"Best checkpoint: {run.best}")
    say_how_to_watch(run.folder)


@command()
def league(config: Config, overrides: Overrides = None, out: RunFolder = None) -> None:
    """Train both sides of a game against each other."""
    from sparring.train import train_league

    run = train_league(config, *overrides or [], out=out)
    print(f"Snapshots: {run.best.parent}. As an agent, {run.folder} is the league's answer for the side that it plays.")
    print(f"Payoffs: {run.folder / 'payoffs.png'}")
    say_how_to_watch(run.folder)


@command()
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


@command()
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


@command()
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


@command("import")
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
    print(json.dumps(traces.to_dict()) if as_json else traces)


@command()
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

    report, csv = report and output_path(report, ".html"), csv and output_path(csv, ".csv")
    options: dict[str, Any] = {"opponent": opponent, "each": each, "opening": opening}
    options |= {"exploitability": exploitability, "response_steps": response_steps}
    comparison = evaluation.evaluate(game, agents, episodes, seed, threads, device, gap, **options)
    if as_json:
        print(json.dumps(comparison.to_dict()))
    else:
        show(tables(comparison.tables()))
    if csv:
        evaluation.write_csv(comparison, csv)
    if report:
        evaluation.write_report(comparison, report)
        print(f"Report: {report}", file=sys.stderr)


@command()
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
        print(json.dumps(results.to_dict()))
    else:
        show(tables(results.tables(most_columns=6)))
    if report:
        evaluation.write_report(results, report)
        print(f"Report: {report}", file=sys.stderr)


@command()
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
    print(json.dumps(solution.to_dict()) if as_json else solution)


@command()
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
    from sparring.evaluate.state_values.maps import save_pictures
    from sparring.train import values

    maps = values(game, agent, each, method, episodes, seed)
    if picture:
        save_pictures(maps, picture)
    print(*(value_map.text() for value_map in maps), sep="\n\n")


@command()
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
    options |= {} if speed is None else {"speed": speed}
    watch(game, agent, opponent=opponent, opening=opening, gif=gif, window=window, overlay=overlay, **options)
    if gif:
        print(f"Wrote {gif}")


@command()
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


@command()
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
        print(json.dumps(findings.to_dict()))
        return
    show(tables(findings.tables()))
    print(f"Report: {findings.folder / 'report.html'}")
    say_how_to_watch(findings.folder / "tensorboard")


@command()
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


@command()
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
        print(json.dumps(lab.to_dict()))
    else:
        show(lab.tables())
        print(f"Pictures: {', '.join(map(str, sorted(lab.folder.glob('*.png'))))}")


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
