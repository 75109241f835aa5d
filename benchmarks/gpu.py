"""What `gpu_check` measures. Each function gives a dict of figures."""

import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch

from benchmarks.saving import saving_share
from benchmarks.timing import per_second
from sparring.agents.registry import checkpoint_agent
from sparring.configs.loader import load_config
from sparring.errors import UserError
from sparring.evaluate import evaluate
from sparring.train import train
from sparring.train.job import Job
from sparring.train.learner import Learner
from sparring.train.pipeline.config import TrainConfig
from sparring.train.pipeline.preflight import hardware_for, prepared
from sparring.train.registry import LEARNERS

FAST = ("device=cuda", "gpu.kernels=true", "gpu.graphs=true")


def _learner(game: str, preset: str, *overrides: str) -> tuple[Learner, Job]:
    config = TrainConfig.parse(load_config(preset, [f"game={game}", *FAST, *overrides]), preset)
    config, job = prepared(config, ())
    hardware = hardware_for(config, job)
    if config.gpu.kernels and not hardware.kernels:
        raise UserError("; ".join(hardware.reasons))
    job = job.on(hardware)
    ((name, options),) = config.stages.items()
    learner = LEARNERS[name](job, options)
    if job.gpu.kernels and not learner.envs.gpu_batch:  # training would go on with the CPU's games, at another speed
        raise UserError("the kernels don't compile; the tests' log says why")
    return learner, job


def speed(game: str, *words: str) -> dict[str, Any]:
    learner, job = _learner(game, *words)
    iterations = learner.iterate(10**11)

    def work() -> int:
        before = learner.num_timesteps
        for _ in range(100 if "dqn" in words[0] else 4):
            next(iterations)
        torch.cuda.synchronize()
        return learner.num_timesteps - before

    return {
        "steps_per_second": round(per_second(work, repeats=3)),
        "kernels": job.gpu.kernels,
        "graphs": job.gpu.graphs,
    }


def wins_in_ten_seconds(game: str, *words: str) -> dict[str, Any]:
    """Wins in 1,000 games after each second of training, on a clock that stops for them."""
    learner, job = _learner(game, *words)
    iterations, seconds, wins = learner.iterate(job.steps), 0.0, {}
    while seconds < 10 and learner.num_timesteps < job.steps:
        began = time.perf_counter()
        while time.perf_counter() - began < 1 and learner.num_timesteps < job.steps:
            next(iterations)
            torch.cuda.synchronize()
        seconds += time.perf_counter() - began
        agent = checkpoint_agent(learner.checkpoint(), job.game, job.threads, "cpu")
        wins[f"{seconds:.1f}"] = evaluate(job.game, [agent], 1000, quiet=True).agents[0].win_rate.value
    return {"wins_by_seconds": wins}


def main_job(game: str, *words: str) -> dict[str, Any]:
    """Record, clone, PPO and evaluate, with the hardware left to the trial."""
    with TemporaryDirectory() as folder:
        began = time.perf_counter()
        run = train(*words, f"game={game}", out=Path(folder), quiet=True)
        seconds = round(time.perf_counter() - began, 1)
        wins = evaluate(game, [run.folder], 1000, device="cuda", quiet=True).agents[0].win_rate.value
        return {"seconds": seconds, "wins": wins, "hardware": run.header.hardware.model_dump()}


def saving(game: str, *words: str) -> dict[str, Any]:
    return saving_share(*words, f"game={game}", *FAST)
