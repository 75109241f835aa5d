"""Starts a run, and takes it through its stages."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import torch
from stable_baselines3.common.callbacks import BaseCallback

from sparring.baselines.solver import solve
from sparring.checkpoints.checkpoint import Checkpoint
from sparring.checkpoints.run import Run
from sparring.configs.loader import load_config
from sparring.envs.dice import Purpose
from sparring.envs.game import with_rules
from sparring.envs.playable import Playable
from sparring.envs.registry import make_game
from sparring.envs.rewards import Reward
from sparring.evaluate.agents import make_agent
from sparring.evaluate.match import play, rehearse
from sparring.models.device import pick_device
from sparring.train.config import LEARNERS, TrainConfig
from sparring.train.learner import Job
from sparring.train.recording import LESSON, record, write_lesson
from sparring.train.stage import Stage, selection_standing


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
    folder = Path(out) if out else unused_folder(Path(source).stem)
    Run.require_vacant(folder)
    game = make_game(settings.game)
    start = Checkpoint.load(Path(settings.start).expanduser(), game) if settings.start else None
    if settings.traces:
        settings = settings.model_copy(update={"traces": str(Path(settings.traces).expanduser().resolve())})
    settings = settings.model_copy(update={"reward": _fitted_reward(settings, game, start)})
    job = _job(settings, game, start)
    _rehearse(settings, job)
    with Run.create(folder, settings.model_dump(mode="json"), game.record(), start) as run:
        _proceed(run, settings, job, callbacks, quiet)
    return run


def unused_folder(name: str) -> Path:
    """`runs/NAME`, or the first of `runs/NAME-2`, `runs/NAME-3`, ... that doesn't exist."""
    folders = (Path("runs") / (name if number == 1 else f"{name}-{number}") for number in count(1))
    return next(folder for folder in folders if not folder.exists())


def _job(config: TrainConfig, game: Playable, start: Checkpoint | None) -> Job:
    torch.set_num_threads(config.threads)
    device, traces = pick_device(config.device), Path(config.traces) if config.traces else None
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


def _fitted_reward(config: TrainConfig, game: Playable, start: Checkpoint | None) -> Reward:
    """The config's reward, with what it leaves unset taken from the starting checkpoint or from the game."""
    given = config.reward.model_dump(exclude_unset=True)
    if start:
        return start.header.reward.model_copy(update=given)
    reward = Reward(**({"discount": game.discount} if game.discount < 1 else {}) | given)
    if "scale" in given or not config.has_network:
        return reward
    episodes = play(game, make_agent("random", game), 64, 0, Purpose.TRAIN)
    # Only about 1 / (1 - discount) of a long episode's steps count towards a return.
    returns = episodes.scores / np.maximum(1, episodes.steps * (1 - reward.discount))
    size = float(np.sqrt(np.mean(returns**2)))
    return reward.model_copy(update={"scale": float(f"{2 / size:.0e}") if size > 2 else 1.0})


def _rehearse(config: TrainConfig, job: Job) -> None:
    """Meets whatever would be refused later, before any folder is made or long work starts."""
    expert = config.record.expert if config.record and not config.traces else None
    if expert == LESSON:
        with_rules(job.game, "a lesson").lesson()
    for agent in (*config.evaluation.baselines, *([expert] if expert and expert != LESSON else [])):
        rehearse(job.game, make_agent(agent, job.game))
    if config.evaluation.regret:
        solve(job.game)
    if config.has_network:
        job.game.select(config.network.observation)
    for name, options in config.stages.items():
        if not (expert and name == "clone"):
            LEARNERS[name](job, options)


def _proceed(run: Run, config: TrainConfig, job: Job, callbacks: Sequence[BaseCallback], quiet: bool) -> None:
    game, device = job.game, job.device.type
    if config.record and not config.traces:
        expert, noise = config.record.expert, config.record.noise
        if expert == LESSON:
            write_lesson(with_rules(game, "a lesson"), run.traces)
        else:
            # An episode usually has dozens of steps, so a small `steps` needs few of them.
            episodes = min(config.record.episodes, max(10, config.steps // 20))
            record(game, expert, episodes, run.traces, job.seed, noise, job.threads, device, quiet)
        job = replace(job, traces=run.traces)
    baselines = {}
    for spec in config.evaluation.baselines:
        agent = make_agent(spec, game, threads=job.threads, device=device)
        baselines[re.sub(r"[^\w=.]+", "-", spec)[-100:]] = selection_standing(spec, agent, job, config.evaluation)
    for name, options in config.stages.items():
        if not run.named(name).exists():
            learner = LEARNERS[name](job, options)
            Stage(name, learner, job, config, run, quiet).train(baselines, callbacks)
            learner.checkpoint().save(run.named(name))
        job = replace(job, start=Checkpoint.load(run.named(name)))
