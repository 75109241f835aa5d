"""Does deep RL beat the classic methods on this game, by how much, and at what cost?"""

import os
import time
from collections.abc import Sequence
from contextlib import closing
from itertools import takewhile
from math import inf
from pathlib import Path
from typing import Any
from uuid import uuid4

from sparring.agents.registry import BASELINES, agent_name, check_agent, make_agent
from sparring.checkpoints.files import exclusive, is_vacant
from sparring.checkpoints.migrations.comparisons import changes_of_version_2
from sparring.checkpoints.traces import Traces, recorded_game
from sparring.configs.loader import load_config
from sparring.configs.text import user_path
from sparring.envs.core.interface.env import Env
from sparring.envs.core.interface.record import Use
from sparring.envs.registry import GameLike, make_game, recipe_for
from sparring.envs.restoring import make_as_stored
from sparring.errors import UserError, require_extra, unknown
from sparring.evaluate.matches.match_options import listed
from sparring.evaluate.results import Comparison
from sparring.evaluate.samples import MEASURE_NAMES
from sparring.experiments.compare import tasks
from sparring.experiments.compare.methods import CLONING, compared_learners, overridden
from sparring.experiments.compare.plan import INDEX, Plan
from sparring.experiments.compare.scheduler import Scheduler
from sparring.experiments.compare.session import REPORT_SECONDS, Session
from sparring.experiments.workers import Cluster, Processes, Workers
from sparring.models.user_module import name_module
from sparring.system.processes.child import children_that_fit
from sparring.system.progress import console
from sparring.system.shell import command_line
from sparring.train.pipeline.config import TrainConfig
from sparring.train.pipeline.runner import folder_for, usual_folders

LONGEST = 7 * 24 * 60  # minutes
DEMO_MINUTES = 4.0
NOT_SHARED = ("game", "opponent", "start", "traces", "rounds", "record", "league", "vtrace", "finetune")


def compare(
    game: GameLike,
    *overrides: str,
    minutes: float = 10,
    agents: Sequence[str | Path] | str | Path = (),
    traces: str | Path | None = None,
    ms: float | None = None,
    by: str | None = None,
    out: str | Path | None = None,
    ray: str | None = None,
    quiet: bool = False,
    began: float | None = None,
) -> Comparison:
    """Races every method that fits the game, in about that many minutes, and writes `report.html` in `out`.

    The result's `verdict` says which side wins. The overrides reach every run. `agents` are your own bots and
    checkpoints, and `traces` a folder of demonstrations. `ms` limits the time for a move, `by` is score, return,
    wins or exploitability, and `ray` is a cluster's address.
    The same call with the same `out` goes on after an interruption, and with more minutes builds on what is there.
    `began` is a time of `time.monotonic`.
    """
    began = began or time.monotonic()
    changes = load_config({}, overrides)
    _check_command(changes, minutes, ms, by, ray)
    stored = _stored_plan(folder_for(out, "compare"))
    making = time.monotonic()
    made = make_as_stored(game, stored.game) if stored else make_game(game)
    setup = time.monotonic() - making
    config = _checked_config(made, changes)
    by = by or ("wins" if config.evaluation.best_by == "wins" else None)
    if by == "wins" and not made.has_wins:
        raise UserError(f"nobody wins {made.name}, so agents can't be ranked by wins")
    if by == "exploitability" and not (made.players and made.hidden):
        raise UserError(f"--by exploitability is for turn-based games that hide something, and {made.name} is not one")
    command: dict[str, Any] = {
        "overrides": overrides,
        "changes": changes,
        "given": _checked_agents(agents, made),
        "ms": ms,
        "by": by,
    }
    command["traces"] = traces and _checked_traces(traces, made)
    plan = Plan.model_validate({"game": made.record(), "minutes": minutes, "seed": config.seed} | command)
    folder = _folder(out, plan)
    plan = _plan_to_follow(plan, folder)
    title = game if isinstance(game, str) else made.name
    recipe = game if isinstance(game, str) and (made.simulator or ray) else recipe_for(made)
    bots = [*plan.given, *config.bots]
    shared = {"token": uuid4().hex, "recipe": recipe, "module": config.network.module, "bots": bots}
    say = _say_nothing if quiet else console.print
    with closing(_workers(ray, config, changes)) as workers, exclusive(folder):
        scheduler = Scheduler(workers, shared, plan.seconds, plan.seconds - plan.spent - REPORT_SECONDS, began, setup)
        fixed_steps = config.steps if "steps" in changes else None
        scheduler.keeps_time = not (fixed_steps or "judge" in plan.done)
        session = Session(made, title, plan, scheduler, folder, say, fixed_steps, config.network.module)
        try:
            comparison = session.run()
            session.write_report(comparison)
        except KeyboardInterrupt:
            again = (
                _command_line(game, plan, folder, ray) if isinstance(game, str) else f"the same call, with out={folder}"
            )
            console.print(f"Stopped. Continue with: {again}")
            raise
    return comparison


def _say_nothing(text: str) -> None:
    pass


def _check_command(changes: dict[str, Any], minutes: float, ms: float | None, by: str | None, ray: str | None) -> None:
    if not 0 < minutes <= LONGEST:
        raise UserError(f"--minutes must be above 0 and at most {LONGEST:,}, not {minutes:g}")
    if ms is not None and not 0 < ms < inf:
        raise UserError(f"--ms must be a number above 0, not {ms:g}")
    if by is not None and by not in MEASURE_NAMES:
        raise unknown("--by", by, MEASURE_NAMES)
    if refused := [key for key in NOT_SHARED if key in changes]:
        raise UserError(f"compare chooses the methods itself, so it takes no {refused[0]}=...")
    if ray:
        require_extra("ray", "ray")


def _checked_config(game: Env, changes: dict[str, Any]) -> TrainConfig:
    """Refuses a change that some run would. Gives the first run's config."""
    if game.lineup.opponent:
        raise UserError("compare takes a game without an opponent")
    presets = [*(learner.preset() for learner in compared_learners()), CLONING]
    first, *_ = (TrainConfig.parse(overridden(preset, changes, game), "compare") for preset in presets)
    game.select(first.network.observation)
    name_module(first.network.module)
    return first


def _checked_agents(agents: Any, game: Env) -> list[str]:
    if not agents:
        return []
    names = []
    for agent in listed(agents):
        name = agent_name(agent)
        if not isinstance(agent, str | os.PathLike):
            raise UserError(f"compare plays in other processes, so name {name} as FILE.py:NAME")
        if name.lower() in (*BASELINES, *game.scripts):  # making it might solve the game
            name = name.lower()
            check_agent(name, game)
        else:
            make_agent(agent, game)
        names.append(name)
    return list(dict.fromkeys(names))


def _checked_traces(folder: str | Path, game: Env) -> str:
    for traces in Traces.by_expert(user_path(folder)).values():
        recorded_game(traces, game, ())
    return str(user_path(folder).resolve())


def _workers(ray: str | None, config: TrainConfig, changes: dict[str, Any]) -> Workers:
    if ray:
        return Cluster(ray, config.threads if "threads" in changes else None, initialiser=tasks.ready)
    is_limited = "threads" in changes or "OMP_NUM_THREADS" in os.environ
    return Processes(config.threads if is_limited else children_that_fit(), tasks.ready)


def _stored_plan(folder: Path) -> Plan | None:
    if is_vacant(folder):
        return None
    if not (folder / INDEX).exists():
        raise UserError(f"{folder} already exists and is never overwritten; choose another folder")
    return Plan.load(folder)


def _folder(out: str | Path | None, plan: Plan) -> Path:
    """Without `out`, the newest of the usual folders whose comparison differs only by fewer minutes, or a new one."""
    if out:
        return user_path(out)
    existing = list(takewhile(Path.exists, usual_folders("compare")))
    for folder in reversed(existing):
        try:
            stored = Plan.read_json(folder / INDEX)
        except UserError:
            continue
        if stored.minutes < plan.minutes and not _difference(stored, plan):
            return folder
    return folder_for(None, "compare")


def _difference(stored: Plan, plan: Plan) -> str | None:
    if reason := stored.game.incompatibility(plan.game, Use.RESUME):
        return f"other rules: it was made {reason}"
    words = {
        "overrides": "other overrides",
        "given": "other agents",
        "traces": "other traces",
        "ms": "another --ms",
        "by": "another --by",
    }
    return next((words[key] for key in words if getattr(stored, key) != getattr(plan, key)), None)


def _plan_to_follow(asked: Plan, folder: Path) -> Plan:
    plan = _stored_plan(folder)
    if not plan:
        asked.begin_pass(60 * asked.minutes)
        return asked
    if difference := _difference(plan, asked):
        raise UserError(f"{folder} holds a comparison with {difference}; choose another folder")
    if plan.changes not in (asked.changes, changes_of_version_2(asked.overrides)):  # stored ones could name code
        raise UserError(f"{folder} changes keys of its runs, and your command does not; give another --out")
    if asked.minutes > plan.minutes:
        console.print(f"Building on the {plan.minutes:g} minutes in {folder}")
        plan.begin_pass(60 * max(asked.minutes - plan.minutes, asked.minutes / 2))
        plan.minutes = asked.minutes
    return plan


def _command_line(game: str, plan: Plan, folder: Path, ray: str | None) -> str:
    options: list[tuple[str, Any]] = [("--minutes", f"{plan.minutes:g}"), *(("--agent", agent) for agent in plan.given)]
    options += [
        ("--traces", plan.traces),
        ("--ms", plan.ms and f"{plan.ms:g}"),
        ("--by", plan.by),
        ("--ray", ray),
        ("--out", str(folder)),
    ]
    words = [word for option, value in options if value for word in (option, value)]
    return command_line("sparring", "compare", game, *plan.overrides, *words)


def demo(out: str | Path | None = None, overrides: Sequence[str] = ()) -> tuple[Path, Comparison]:
    """`compare` on Pac-Man, in four minutes. Gives its folder too."""
    folder = folder_for(out, "demo")
    game = load_config({}, overrides).get("game", "pacman")
    others = [each for each in overrides if "game" not in load_config({}, [each])]
    return folder, compare(game, *others, minutes=DEMO_MINUTES, out=folder)
