"""Continues a run or a recording."""

from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

from sparring.agents.bots import is_bot, name_bot
from sparring.agents.registry import build_agent, seat_opponent
from sparring.checkpoints.files import exclusive
from sparring.checkpoints.run import Hardware, Run
from sparring.checkpoints.traces import INDEX as TRACES_INDEX
from sparring.checkpoints.traces import Traces
from sparring.configs.loader import with_overrides
from sparring.configs.options import parse_pairs
from sparring.configs.text import user_path
from sparring.envs.registry import GameLike
from sparring.envs.restoring import needs_naming, resume_game
from sparring.errors import UserError
from sparring.evaluate.matches.match_options import MatchOptions
from sparring.evaluate.recording import finish_recording
from sparring.models.device import torch_threads
from sparring.models.user_module import ModuleLike, name_module
from sparring.system.progress import console
from sparring.train.job import OnEvaluation
from sparring.train.pipeline.config import AGENT_KEYS, TrainConfig
from sparring.train.pipeline.naming import refuse_other_agents, require_bots, with_bots
from sparring.train.pipeline.preflight import hardware_for, reopened
from sparring.train.pipeline.run_evaluator import RunEvaluator
from sparring.train.pipeline.runner import cores_for, follow_leader, hardware_text, train_to_end
from sparring.train.pipeline.stopping import StopRule
from sparring.train.sb3.callbacks import Callbacks, check_callbacks
from sparring.train.teams import torchrun

CHANGEABLE = ("steps", "device", "threads", "processes", "stop", "game", "network.module")
CHANGEABLE_IN_RECORDING = ("device", "threads", "game", "network.module")


def resume(
    folder: str | Path,
    *overrides: str,
    callbacks: Callbacks = (),
    quiet: bool = False,
    on_evaluation: OnEvaluation | None = None,
    game: GameLike | None = None,
    opponent: Any = None,
    module: ModuleLike | None = None,
) -> bool:
    """Continues a run or a recording, and says whether there was anything left to do.

    The overrides may be `steps` (more extends a run), `device`, `threads`, `processes`, the keys of `stop`, and
    `game` and `network.module` to name their code again. A bot that has yet to play is named again by its key, such as
    `opponent`, or as a recording's `agent`. The keywords give objects again.
    """
    folder = user_path(folder)
    changes = parse_pairs(list(overrides), "resume")
    agents = {key: changes.pop(key) for key in ("agent", *AGENT_KEYS) if key in changes}
    is_recording = (folder / TRACES_INDEX).exists()
    _require_changeable(changes, CHANGEABLE_IN_RECORDING if is_recording else CHANGEABLE)
    named_again = changes.pop("game", game)
    name_module(changes.pop("network.module", module))
    if is_recording:
        return _resume_recording(Traces(folder), changes, named_again, agents, quiet)
    if (folder / "sweep.json").exists():
        raise UserError(f"{folder} is a sweep; to go on with it, give the same `sparring sweep` command again")
    if (folder / "compare.json").exists():
        raise UserError(f"{folder} is a comparison; to go on with it, give the same `sparring compare` command again")
    run = Run(folder)
    config = TrainConfig.parse(with_overrides(run.config(), [f"{key}={changes[key]}" for key in changes]), "resume")
    refuse_other_agents(agents, config.bot_keys)
    stop = StopRule(config.stop, run.evaluations())
    finished = run.named(config.last_stage)
    added = config.steps - run.header.config["steps"]
    if not added and is_finished(folder):
        return False
    check_callbacks(callbacks, config.has_network)
    with torchrun.joined() as team, torch_threads(config.threads), nullcontext() if team.rank else exclusive(folder):
        _check_steps(run, config)
        lacks_game = named_again is None and needs_naming(run.header.game)
        config = with_bots(run, config, agents, opponent, [f"game={config.game}"] if lacks_game else [])
        config, job = reopened(run, config, named_again, opponent)
        hardware = hardware_for(config, job, run.header.hardware or Hardware())
        job = replace(job.on(hardware), team=team)
        if team.rank:
            follow_leader(config, job)
        with cores_for(config, job, callbacks) as cores:
            if not quiet:
                console.print(f"Resuming {folder} {hardware_text(hardware, cores)}")
            if added >= 0 and finished.exists():
                run.learner_arrays()  # these two refuse damage, or a lost opponent, before anything is removed
                RunEvaluator(job, config.evaluation)
                finished.unlink(missing_ok=True)
            run.set_config(config.model_dump(mode="json"), hardware)
            train_to_end(run, config, replace(job, on_evaluation=on_evaluation), cores, callbacks, stop, quiet)
    return True


def _require_changeable(keys: Iterable[str], changeable: Sequence[str]) -> None:
    for key in keys:
        if key not in changeable and key.partition(".")[0] not in changeable:
            raise UserError(f"a resume can change only {', '.join(changeable)}, not {key!r}")


def is_finished(folder: Path) -> bool:
    """Whether a run or a recording has nothing left to do."""
    if (folder / TRACES_INDEX).exists():
        return Traces(folder).is_finished()
    run = Run(folder)
    config = TrainConfig.parse(run.config(), "resume")
    if not run.named(config.last_stage).exists():
        return False
    # Before format 3, a stage that a callback had stopped left its result too. Some others end early by themselves.
    points = run.evaluations()
    last, _ = config.learners[-1]
    return not points or points[-1].steps >= config.steps or last.ended_by is not None


def limit_that_ended(run: Run, config: TrainConfig) -> str | None:
    """The key, such as `clone.epochs`, that has ended the run before its steps."""
    last, options = config.learners[-1]
    has_limit = last.ended_by and getattr(options, last.ended_by)
    is_early = run.progress().steps < run.header.config["steps"]
    if has_limit and is_early and run.named(config.last_stage).exists():
        return f"{last.name}.{last.ended_by}"
    return None


def _check_steps(run: Run, config: TrainConfig) -> None:
    done = run.progress().steps
    planned = run.header.config["steps"]
    if config.steps < min(done, planned):
        raise UserError(f"steps={config.steps:,}, but the run has already taken {done:,}")
    if config.steps > planned and (key := limit_that_ended(run, config)):
        raise UserError(f"{key} ended this run, so more steps can't extend it; train a new one with start={run.folder}")


def _resume_recording(
    traces: Traces, changes: dict[str, str], named_again: GameLike | None, given: dict[str, str], quiet: bool
) -> bool:
    header = traces.header
    usual = {"episodes": header.episodes, "seed": header.seed}
    settings = MatchOptions.parse(usual | changes, "resume")
    agents = {"agent": header.agent, "opponent": header.opponent}
    bots = {key: spec for key, spec in agents.items() if is_bot(spec)}
    refuse_other_agents(given, list(bots))
    if traces.is_finished():
        return False
    require_bots(bots, given, traces.folder, [])
    for key, spec in given.items():
        name_bot(spec)
        agents[key] = spec
    with exclusive(traces.folder):
        game = seat_opponent(resume_game(header.game, named_again), agents["opponent"])
        expert = build_agent(agents["agent"], game, threads=settings.threads, device=settings.device)
        finish_recording(traces, game, expert, quiet)
    return True
