"""Starts a run, and takes it through its stages."""

import gc
import os
import signal
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any, NoReturn

from sparring.agents.opponent import AgentOpponent
from sparring.agents.registry import agent_name
from sparring.checkpoints.checkpoint import Checkpoint
from sparring.checkpoints.files import exclusive, explaining_full_disk, is_vacant
from sparring.checkpoints.run import Hardware, Run
from sparring.configs.loader import load_config, merged, with_overrides
from sparring.configs.text import user_path, with_options
from sparring.envs.core.side import require_side
from sparring.envs.registry import is_outside, make_game
from sparring.errors import UserError
from sparring.evaluate.recording import RecordOptions
from sparring.models.device import torch_threads
from sparring.models.user_module import name_module
from sparring.system.progress import console, note_if_slow
from sparring.system.shell import command_line
from sparring.system.watchdog import SIGNALS
from sparring.train.imitation.experts import record_experts
from sparring.train.job import Job, OnEvaluation
from sparring.train.pipeline.config import AN_OBJECT, EvaluationOptions, TrainConfig
from sparring.train.pipeline.diagnosis import diagnosis
from sparring.train.pipeline.naming import bot_digests, named_on_resume
from sparring.train.pipeline.preflight import check_inputs, dry_run, hardware_for, job_for, prepared
from sparring.train.pipeline.stage import Stage
from sparring.train.pipeline.stopping import StopRule
from sparring.train.registry import LEARNERS
from sparring.train.sb3.callbacks import Callbacks, check_callbacks
from sparring.train.teams import torchrun
from sparring.train.teams.cores import Cores
from sparring.train.teams.leader import follow, leading


def train(
    config: str | Path | Mapping[str, Any],
    *overrides: str,
    out: str | Path | None = None,
    callbacks: Callbacks = (),
    quiet: bool = False,
    on_evaluation: OnEvaluation | None = None,
    **keys: Any,
) -> Run:
    """Trains by a preset, a YAML file or a dict, with `key=value` overrides, into the new folder `out`.

    Other keywords are keys of the config too. `game`, `opponent` and a network's `module` may be objects.
    """
    source = "config" if isinstance(config, Mapping) else str(config)
    values, objects = _without_objects(_config_values(config, keys, overrides))
    settings = TrainConfig.parse(values, source)
    stop = StopRule(settings.stop)
    folder = folder_for(out, Path(source).stem)
    check_callbacks(callbacks, settings.has_network)
    with torchrun.joined() as team, torch_threads(settings.threads):
        is_leader = team.rank == 0
        if team.size > 1:
            _require_one_shared_stage(settings)
        if is_leader:
            Run.require_vacant(folder)
        # Only an environment can take minutes to build. For other games, the note would just precede an error.
        may_be_slow = is_leader and is_outside(objects.get("game", settings.game))
        with note_if_slow(f"Setting up {settings.game}", quiet or not may_be_slow):
            settings, job = prepared(settings, overrides, **objects, shape=keys.get("network"))
            if is_leader:
                check_inputs(settings, job)
        hardware = hardware_for(settings, job)
        job = replace(job.on(hardware), team=team, on_evaluation=on_evaluation)
        if not is_leader:
            follow_leader(settings, job)
        with cores_for(settings, job, callbacks) as cores:
            dry_run(settings, job)
            if not quiet:
                _announce(settings, job, folder, hardware_text(hardware, cores))
            with _new_run(folder, settings, job, hardware) as run:
                train_to_end(run, settings, job, cores, callbacks, stop, quiet)
    return run


def _config_values(
    config: str | Path | Mapping[str, Any], keys: Mapping[str, Any], overrides: Sequence[str]
) -> dict[str, Any]:
    """A learner's name stands for its preset."""
    if isinstance(config, str) and config in LEARNERS and not Path(config).is_file():
        config = LEARNERS[config].preset()
    return with_overrides(merged(load_config(config), load_config(keys)), overrides)


def _require_one_shared_stage(config: TrainConfig) -> None:
    shared = [name for name, learner in LEARNERS.items() if learner.is_distributed]
    if len(config.stages) > 1 or config.last_stage not in shared or config.record:
        raise UserError(f"several processes train one stage: {', '.join(shared)}. Run any other first, as the `start`")


def _announce(config: TrainConfig, job: Job, folder: Path, hardware: str) -> None:
    stages = list(config.stages)
    if config.record and not config.traces:
        stages.insert(0, "record")
    console.print(f"Training on {config.game} into {folder}: {', then '.join(stages)}, {hardware}")
    if job.game.parts and job.game.parts.left_out and not config.network.observation:
        unread = ", ".join(job.game.parts.left_out)
        console.print(f"Left out of the observation, since a network can't read it: {unread}")


def _without_objects(values: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The config with names in the place of a game or an opponent that is an object, and those objects."""
    objects = {key: values[key] for key in values.keys() & {"game", "opponent"}}
    objects = {key: value for key, value in objects.items() if not isinstance(value, str | os.PathLike | None)}
    if "game" in objects:
        game = objects["game"] = make_game(objects["game"])
        values = values | {"game": game.name}
        if isinstance(game.lineup.opponent, AgentOpponent) and not values.get("opponent"):
            objects["opponent"] = game.lineup.opponent.agent
    if "opponent" in objects:
        values = values | {"opponent": AN_OBJECT + agent_name(objects["opponent"])}
    return _with_modules_named(values), objects


def _with_modules_named(values: dict[str, Any]) -> dict[str, Any]:
    """A network's `module`, in any section, may be a class."""
    named = {key: _with_modules_named(value) for key, value in values.items() if isinstance(value, dict)}
    if callable(values.get("module")):
        named["module"] = name_module(values["module"])  # type: ignore[assignment]
    return values | named


def _new_run(folder: Path, config: TrainConfig, job: Job, hardware: Hardware) -> AbstractContextManager[Run]:
    stored: dict[str, Any] = {"config": config.model_dump(mode="json"), "game": job.game.record(), "hardware": hardware}
    stored["evaluation_game"] = job.evaluation_game and job.evaluation_game.record()
    stored["bots"] = bot_digests(config)
    return Run.create(folder, job.start, opponent_digest=job.game.lineup.opponent_digest, **stored)


def hardware_text(hardware: Hardware, cores: Cores) -> str:
    aids = [aid for aid in ("kernels", "graphs") if getattr(hardware, aid)]
    if cores.children:
        aids.append(f"{1 + len(cores.children)} processes")
    place = f"on {hardware.device} with {' and '.join(aids)}" if aids else f"on {hardware.device}"
    return "\n".join([place, *hardware.reasons])


def cores_for(config: TrainConfig, job: Job, callbacks: Callbacks = ()) -> Cores:
    """A callback sees every game and may change the learner, so it needs the whole of it in this process."""
    is_alone = callbacks or job.team.size > 1
    return Cores(replace(job, processes=1) if is_alone else job, config.learners)


def train_league(config: str | Path | Mapping[str, Any], *overrides: str, **keywords: Any) -> Run:
    """As `train`, for a config that has a `league` section."""
    if _config_values(config, keywords, overrides).get("league") in (None, "null"):
        raise UserError(f"{config} has no `league` section; see the preset pacman-league")
    return train(config, *overrides, **keywords)


def folder_for(out: str | Path | None, name: str) -> Path:
    """`out`, or else the first of the usual folders that doesn't exist."""
    return user_path(out) if out else next(folder for folder in usual_folders(name) if not folder.exists())


def usual_folders(name: str) -> Iterator[Path]:
    """`runs/NAME`, `runs/NAME-2`, `runs/NAME-3`, and so on."""
    yield Path("runs", name)
    for number in count(2):
        yield Path("runs", f"{name}-{number}")


def train_to_end(
    run: Run, config: TrainConfig, job: Job, cores: Cores, callbacks: Callbacks, stop: StopRule, quiet: bool
) -> None:
    """Goes on until the run ends or stops, and says how it has done."""
    reason = proceed(run, config, job, cores, callbacks, stop, quiet)
    if quiet:
        return
    if run.best.exists():
        console.print(diagnosis(run, job, config.evaluation, is_unfinished=bool(reason)))
    if reason:
        command = command_line("sparring", "resume", run.folder, *named_on_resume(run, config))
        console.print(f"Stopped and saved, since {reason}. Continue with: {command}")


def proceed(
    run: Run, config: TrainConfig, job: Job, cores: Cores, callbacks: Callbacks, stop: StopRule, quiet: bool
) -> str | None:
    """Does whatever the run has not done yet, or gives the reason why it has stopped short."""

    def train_stage(kind: str, suffix: str, job: Job) -> str | None:
        resumed = run if run.progress().stage == kind + suffix else None
        with cores.learner(LEARNERS[kind], job, config.stages[kind]) as own, leading(own, resumed) as learner:
            return Stage(kind + suffix, learner, job, config, run, quiet).train(callbacks, stop)

    with explaining_full_disk(run.folder):
        latest = run.named("start") if job.start else None
        job = replace(job, folder=run.folder, clone_expert=partial(_clone_expert, config, quiet))
        folders = tuple(run.folder / f"traces{suffix}" for suffix in config.suffixes)
        for number, suffix in enumerate(config.suffixes):
            if config.record and not config.traces:
                earlier = folders[:number] if config.record.dagger else ()
                job = replace(job, traces=folders[number], earlier_traces=earlier)
                has_learnt = run.named(next(iter(config.stages)) + suffix).exists()
                recording = (config.record, job, latest, config.most_examples, stop.deadline, quiet)
                if not (has_learnt or record_experts(run, *recording)):
                    return stop.reason(())
            for kind in config.stages:
                latest = run.named(kind + suffix)
                if not latest.exists():
                    reason = train_stage(kind, suffix, job)
                    if kind + suffix != config.last_stage:
                        reason = reason or stop.reason(run.evaluations())
                    if reason:
                        return reason
                gc.collect()  # a learner refers to itself, and its buffers must go before the next one's come
                job = replace(job, start=Checkpoint.load(latest))
    return None


def _clone_expert(config: TrainConfig, quiet: bool, job: Job, expert: str) -> Checkpoint:
    """Records and clones an expert of the job's side as the config says, in a run inside the job's folder."""
    game = require_side(job.game, "cloning another side")
    shared = config.model_dump(include={"seed", "steps", "device", "threads", "gpu", "saving"})
    own = {
        "game": with_options(config.game, f"side={game.side}"),
        "network": job.network,
        "reward": job.reward,
        "evaluation": EvaluationOptions(times=1, episodes=config.evaluation.episodes),
        "record": (config.record or RecordOptions()).model_copy(update={"expert": expert}),
        "clone": config.stages.get("clone", {}),
    }
    cloning = TrainConfig.parse(shared | own, "league.other")
    folder = job.folder / game.side
    is_new = is_vacant(folder)
    job = job_for(cloning, game, None)
    hardware = hardware_for(cloning, job, None if is_new else Run(folder).header.hardware)
    holding = _new_run(folder, cloning, job, hardware) if is_new else exclusive(folder)
    with holding, cores_for(cloning, job) as cores:
        proceed(Run(folder), cloning, job.on(hardware), cores, (), StopRule(cloning.stop), quiet)
    return Checkpoint.load(Run(folder).named("clone"))


def follow_leader(config: TrainConfig, job: Job) -> NoReturn:
    """Learns beside `torchrun`'s leading process, which alone writes the run, and then exits."""
    for number in SIGNALS:  # the leader gets them too, and must still collect everyone's state
        signal.signal(number, signal.SIG_IGN)
    ((learner, options),) = config.learners
    follow(learner(job, options))
    raise SystemExit
