"""Starts a run, and takes it through its stages."""

import errno
import gc
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any

import torch
from stable_baselines3.common.callbacks import BaseCallback

from sparring.checkpoints.checkpoint import Checkpoint
from sparring.checkpoints.files import exclusive
from sparring.checkpoints.run import Run
from sparring.checkpoints.traces import INDEX as TRACES_INDEX
from sparring.checkpoints.traces import Traces
from sparring.configs.loader import load_config
from sparring.configs.options import parse_pairs
from sparring.configs.text import user_path
from sparring.envs.game import with_rules
from sparring.envs.playable import Playable
from sparring.envs.registry import make_game, resume_game
from sparring.errors import UserError
from sparring.evaluate.agents import load_checkpoint, make_agent, opposed
from sparring.evaluate.comparison import MatchOptions
from sparring.progress import console
from sparring.threads import default_threads
from sparring.train import team
from sparring.train.config import LEARNERS, TrainConfig
from sparring.train.learner import Job
from sparring.train.preflight import fitted_reward, network_of, try_everything
from sparring.train.recording import LESSON, RecordOptions, finish_recording, traces_header, write_lesson
from sparring.train.stage import Stage


def train(
    config: str | Path | Mapping[str, Any],
    *overrides: str,
    out: str | Path | None = None,
    callbacks: Sequence[BaseCallback] = (),
    quiet: bool = False,
) -> Run:
    """Trains by a preset, a YAML file or a dict, with `key=value` overrides, into the new folder `out`."""
    source = "config" if isinstance(config, Mapping) else str(config)
    settings = TrainConfig.parse(load_config(config, overrides), source)
    folder = user_path(out) if out else unused_folder(Path(source).stem)
    with team.joined():
        if team.size() > 1 and (
            list(settings.stages) not in (["ppo"], ["dqn"]) or settings.record or settings.rounds > 1
        ):
            raise UserError(
                "several processes train one stage, ppo or dqn; run any other first, and give it as `start`"
            )
        if team.rank() == 0:
            Run.require_vacant(folder)
        game = opposed(make_game(settings.game), settings.opponent)
        start = load_checkpoint(settings.start, game) if settings.start else None
        traces = settings.traces and str(user_path(settings.traces).resolve())
        settings = settings.model_copy(update={"traces": traces, "reward": fitted_reward(settings, game, start)})
        if start and settings.has_network:
            settings = settings.model_copy(update={"network": network_of(start, load_config({}, overrides))})
        job = _job(settings, game, start)
        if team.rank():
            _follow(settings, job, None)
            raise SystemExit
        try_everything(settings, job)
        if not quiet:
            stages = ["record"] * bool(settings.record and not settings.traces) + list(settings.stages)
            console.print(f"Training on {settings.game} into {folder}: {', then '.join(stages)}, on {job.device.type}")
        with Run.create(folder, settings.model_dump(mode="json"), game.record(), start) as run:
            _proceed(run, settings, job, callbacks, quiet)
    return run


def resume(folder: str | Path, *overrides: str, callbacks: Sequence[BaseCallback] = (), quiet: bool = False) -> bool:
    """Continues a run or a recording, and says whether there was anything left to do.

    The overrides may be `steps` (more extends a run), `device`, `threads`, and `game` to name its code again.
    """
    folder, changes = user_path(folder), parse_pairs(list(overrides), "resume")
    if fixed := sorted(changes.keys() - {"steps", "device", "threads", "game"}):
        raise UserError(f"a resume can change only steps, device, threads and game, not {fixed[0]!r}")
    named_again = changes.pop("game", None)
    if (folder / TRACES_INDEX).exists():
        return _resume_recording(Traces(folder), changes, named_again, quiet)
    run = Run(folder)
    config = TrainConfig.parse(run.header.config | changes, "resume")
    finished = run.named(list(config.stages)[-1] + config.suffixes[-1])
    if config.steps == run.header.config["steps"] and finished.exists():
        return False
    with team.joined(), nullcontext() if team.rank() else exclusive(folder):
        done = run.progress().steps
        if config.steps < min(done, run.header.config["steps"]):
            raise UserError(f"steps={config.steps:,}, but the run has already taken {done:,}")
        game = opposed(resume_game(run.header.game, named_again), config.opponent)
        job = _job(config, game, Checkpoint.load(run.named("start")) if config.start else None)
        is_longer = config.steps > run.header.config["steps"]
        if is_longer and finished.exists() and finished.stem.startswith("clone") and done < run.header.config["steps"]:
            raise UserError(
                f"clone.epochs ended this run, so more steps can't extend it; train a new one with start={folder}"
            )
        if team.rank():
            _follow(config, job, run)
            raise SystemExit
        if is_longer:
            finished.unlink(missing_ok=True)
        run.set_config(config.model_dump(mode="json"))
        _proceed(run, config, job, callbacks, quiet)
    return True


def _resume_recording(traces: Traces, changes: dict[str, str], named_again: str | None, quiet: bool) -> bool:
    header = traces.header
    usual = {"episodes": header.episodes, "seed": header.seed, "threads": default_threads(), "device": "auto"}
    settings = MatchOptions.parse(usual | changes, "resume")
    if traces.is_finished():
        return False
    with exclusive(traces.folder):
        game = opposed(resume_game(header.game, named_again), header.opponent)
        expert = make_agent(header.agent, game, threads=settings.threads, device=settings.device)
        finish_recording(traces, game, expert, quiet)
    return True


def unused_folder(name: str) -> Path:
    """`runs/NAME`, or the first of `runs/NAME-2`, `runs/NAME-3`, ... that doesn't exist."""
    folders = (Path("runs") / (name if number == 1 else f"{name}-{number}") for number in count(1))
    return next(folder for folder in folders if not folder.exists())


def _job(config: TrainConfig, game: Playable, start: Checkpoint | None) -> Job:
    torch.set_num_threads(config.threads)
    traces = Path(config.traces) if config.traces else None
    device = config.gpu.device_for(config.device if config.has_network else "cpu", game, start or config.network)
    return Job(
        game,
        config.seed,
        config.steps,
        device,
        config.threads,
        config.network,
        config.reward,
        start,
        traces,
        config.gpu,
    )


def _proceed(run: Run, config: TrainConfig, job: Job, callbacks: Sequence[BaseCallback], quiet: bool) -> None:
    """Does whatever the run has not done yet."""
    try:
        latest = run.named("start") if job.start else None
        for suffix in config.suffixes:
            if config.record and not config.traces:
                job = replace(job, traces=run.folder / f"traces{suffix}")
                if not run.named(next(iter(config.stages)) + suffix).exists():
                    _record(run, config.record, job, latest, quiet)
            for kind, options in config.stages.items():
                latest = run.named(kind + suffix)
                if not latest.exists():
                    with team.leading(LEARNERS[kind](job, options)) as learner:
                        Stage(kind + suffix, learner, job, config, run, quiet).train(callbacks)
                job, learner = replace(job, start=Checkpoint.load(latest)), None
                gc.collect()  # a learner refers to itself, and its buffers must go before the next one's come
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        raise UserError(f"can't write to {run.folder}: {error.strerror}. What was saved before is intact") from None


def _record(run: Run, options: RecordOptions, job: Job, latest: Path | None, quiet: bool) -> None:
    assert job.traces
    if options.expert == LESSON:
        write_lesson(with_rules(job.game, "a lesson"), job.traces)
        return
    if (job.traces / TRACES_INDEX).exists() and Traces(job.traces).is_finished():
        return
    guide = {"guide": latest} if options.guided and latest else {}
    expert = make_agent(options.expert, job.game, threads=job.threads, device=job.device.type, **guide)
    if not (job.traces / TRACES_INDEX).exists():
        # An episode usually has dozens of steps, so a small `steps` needs few of them.
        episodes = min(options.episodes, max(10, job.steps // (20 * job.game.units)))
        header = traces_header(job.game, expert, job.seed, options.noise, episodes, run.header.config["opponent"])
        header.write_json(job.traces / TRACES_INDEX)
    finish_recording(Traces(job.traces), job.game, expert, quiet, run.folder)


def _follow(config: TrainConfig, job: Job, run: Run | None) -> None:
    """Learns beside the leader of a team, which alone writes the run."""
    ((kind, options),) = config.stages.items()
    learner = LEARNERS[kind](job, options)
    if run and (progress := run.progress()).stage:
        learner.restore(team.own_share(run.learner_arrays()), progress.steps)
    team.follow(learner, job.steps)
