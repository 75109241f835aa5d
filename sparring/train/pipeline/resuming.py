"""Continues a run or a recording."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

from stable_baselines3.common.callbacks import BaseCallback

from sparring.agents.ambiguity import already_accepted
from sparring.agents.registry import make_agent, with_opponent
from sparring.checkpoints.files import exclusive
from sparring.checkpoints.run import Hardware, Run
from sparring.checkpoints.traces import INDEX as TRACES_INDEX
from sparring.checkpoints.traces import Traces
from sparring.configs.options import parse_pairs
from sparring.configs.text import user_path
from sparring.envs.registry import GameLike
from sparring.envs.restoring import resume_game
from sparring.errors import UserError
from sparring.evaluate.match_options import MatchOptions
from sparring.evaluate.recording import finish_recording
from sparring.models.device import torch_threads
from sparring.models.user_module import ModuleLike, name_module
from sparring.system.progress import console
from sparring.train.hardware import distributed
from sparring.train.learner import OnEvaluation
from sparring.train.pipeline.config import TrainConfig
from sparring.train.pipeline.diagnosis import diagnosis
from sparring.train.pipeline.judge import Judge
from sparring.train.pipeline.preflight import hardware_for, reopened
from sparring.train.pipeline.runner import follow, hardware_text, proceed
from sparring.train.sb3.model import check_callbacks


@already_accepted()
def resume(
    folder: str | Path,
    *overrides: str,
    callbacks: Sequence[BaseCallback] = (),
    quiet: bool = False,
    on_evaluation: OnEvaluation | None = None,
    game: GameLike | None = None,
    opponent: Any = None,
    module: ModuleLike | None = None,
) -> bool:
    """Continues a run or a recording, and says whether there was anything left to do.

    The overrides may be `steps` (more extends a run), `device`, `threads`, and `game` and `network.module` to name
    their code again. The keywords give objects again.
    """
    folder, changes = user_path(folder), parse_pairs(list(overrides), "resume")
    if fixed := sorted(changes.keys() - {"steps", "device", "threads", "game", "network.module"}):
        raise UserError(f"a resume can change only steps, device, threads, game and network.module, not {fixed[0]!r}")
    named_again = changes.pop("game", game)
    name_module(changes.pop("network.module", module))
    if (folder / TRACES_INDEX).exists():
        return _resume_recording(Traces(folder), changes, named_again, quiet)
    if (folder / "sweep.json").exists():
        raise UserError(f"{folder} is a sweep; to go on with it, give the same `sparring sweep` command again")
    if (folder / "compare.json").exists():
        raise UserError(f"{folder} is a comparison; to go on with it, give the same `sparring compare` command again")
    run = Run(folder)
    config = TrainConfig.parse(run.config() | changes, "resume")
    finished = run.named(list(config.stages)[-1] + config.suffixes[-1])
    added = config.steps - run.header.config["steps"]
    if not added and finished.exists():
        return False
    check_callbacks(callbacks, config.has_network)
    with (
        distributed.joined(),
        torch_threads(config.threads),
        nullcontext() if distributed.rank() else exclusive(folder),
    ):
        _check_steps(run, config.steps, finished)
        config, job = reopened(run, config, named_again, opponent)
        hardware = hardware_for(config, job, run.header.hardware or Hardware())
        job = job.on(hardware)
        if distributed.rank():
            follow(config, job, run)
        if not quiet:
            console.print(f"Resuming {folder} {hardware_text(hardware)}")
        if added > 0:
            run.learner_arrays()  # these two refuse damage, or a lost opponent, before anything is removed
            Judge(job, config.evaluation)
            finished.unlink(missing_ok=True)
        run.set_config(config.model_dump(mode="json"), hardware)
        proceed(run, config, replace(job, on_evaluation=on_evaluation), callbacks, quiet)
        if not quiet:
            console.print(diagnosis(run, job, config.evaluation))
    return True


def _check_steps(run: Run, steps: int, finished: Path) -> None:
    done, planned = run.progress().steps, run.header.config["steps"]
    if steps < min(done, planned):
        raise UserError(f"steps={steps:,}, but the run has already taken {done:,}")
    if steps > planned > done and finished.exists() and finished.stem.startswith(("clone", "finetune")):
        raise UserError(
            f"clone.epochs ended this run, so more steps can't extend it; train a new one with start={run.folder}"
        )


def _resume_recording(traces: Traces, changes: dict[str, str], named_again: GameLike | None, quiet: bool) -> bool:
    header = traces.header
    usual = {"episodes": header.episodes, "seed": header.seed}
    settings = MatchOptions.parse(usual | changes, "resume")
    if traces.is_finished():
        return False
    with exclusive(traces.folder):
        game = with_opponent(resume_game(header.game, named_again), header.opponent)
        expert = make_agent(header.agent, game, threads=settings.threads, device=settings.device)
        finish_recording(traces, game, expert, quiet)
    return True
