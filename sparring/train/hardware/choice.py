"""Settles `device`, `gpu.kernels` and `gpu.graphs` where they are `auto`, by a trial on the user's own card."""

import time
from collections.abc import Sequence
from contextlib import closing
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

import torch

from sparring.checkpoints.run import Hardware
from sparring.envs.core.interface.env import Env
from sparring.envs.registry import recipe_for
from sparring.errors import UserError
from sparring.models.device import cpu_has_bfloat16, pick_device
from sparring.models.network import sees_images
from sparring.models.user_module import NAMED
from sparring.system.cache import cache_key, recall, remember
from sparring.system.processes.child import Child, ChildFailed
from sparring.system.progress import console
from sparring.train.hardware.trial import GpuTrial, Setup, TrialStage
from sparring.train.job import Job
from sparring.train.rollouts.cuda_compiler import compiler_fault
from sparring.train.teams import torchrun

PATIENCE = 180  # seconds for a setup, its compiling included


def choose_hardware(
    job: Job, stages: Sequence[TrialStage], device: str, earlier: Hardware | None = None, cpu_games: str = ""
) -> Hardware:
    """Where and how these stages train. `cpu_games` is why they can't play on the card, if the game itself could.

    A run's `earlier` choice stands as long as all that it was based on does.
    """
    cpu_bf16 = cpu_has_bfloat16() and (not earlier or earlier.cpu_bf16)
    return _choose_device(job, stages, device, earlier, cpu_games).model_copy(update={"cpu_bf16": cpu_bf16})


def _choose_device(
    job: Job, stages: Sequence[TrialStage], device: str, earlier: Hardware | None, cpu_games: str
) -> Hardware:
    if pick_device(device, gpu_pays=True).type == "cpu":
        return Hardware()
    if shortage := torchrun.gpu_shortage():
        if device == "cuda":
            raise UserError(f"{shortage}; start fewer processes, or use device=cpu")
        return Hardware(reasons=[f"The CPU trains: {shortage}"])
    card = torch.cuda.get_device_name()
    gpu = job.gpu
    no_kernels = _why_cpu_plays(job.game) or cpu_games or (compiler_fault() if gpu.kernels else "")
    reasons = [f"No kernels: {no_kernels}"] if no_kernels and gpu.kernels else []
    with_kernels = [False] if no_kernels else _to_try(gpu.kernels)
    setups = [Setup("cuda", kernels, graphs) for kernels, graphs in product(with_kernels, _to_try(gpu.graphs))]
    if device == "auto":
        setups.append(Setup("cpu"))
    if not job.game.is_copyable:  # no other process can play it
        on_gpu = device == "cuda" or sees_images(job.observations)
        return Hardware(device="cuda", graphs=gpu.graphs is True, card=card) if on_gpu else Hardware()
    if len(setups) == 1:
        return Hardware(**setups[0]._asdict(), card=card, reasons=reasons)
    chosen = torchrun.from_leader(lambda: _fastest_sound_setup(job, stages, setups, card, earlier))
    reasons = reasons + chosen.reasons if chosen.device == "cuda" else chosen.reasons
    return chosen.model_copy(update={"reasons": list(dict.fromkeys(reasons))})


def _to_try(setting: bool | Literal["auto"]) -> list[bool]:
    return [False, True] if setting == "auto" else [setting]


def _why_cpu_plays(game: Env) -> str:
    """Why the game can't be played on a card, or nothing if it can."""
    if not game.simulator:
        return "a Gymnasium environment runs on the CPU"
    if not game.is_lone_player:
        return "a side of many units plays on the CPU"
    return "games with an opponent are played on the CPU" if game.lineup.opponent else ""


def _fastest_sound_setup(
    job: Job, stages: Sequence[TrialStage], setups: list[Setup], card: str, earlier: Hardware | None
) -> Hardware:
    if job.start:
        network: object = (job.start.header.options, job.start.header.outputs)
    else:
        network = (job.game.select(job.network.observation), job.network.model_dump(exclude={"observation"}))
    # Rates and weights change neither the code that runs nor its speed, unless they are 0.
    sizes = [{key: bool(value) if isinstance(value, float) else value for key, value in each} for _, each in stages]
    key = cache_key(card, torch.version.cuda, job.game.fingerprint(), network, sizes, job.threads, job.gpu, setups)
    if earlier and earlier.trial == key:
        return earlier
    if known := recall(key, Hardware):
        return known

    console.print(f"Trying the {card} with this game and network, which is done once")
    speeds, failures = _try_each(job, stages, setups)
    # If even plain work fails, the CPU trains where it may. Otherwise the run itself will show the fault.
    best = max(speeds, key=speeds.__getitem__, default=min(setups))
    if best.device == "cpu":
        alternatives = {"The CPU trains": max(setups[:-1], key=lambda setup: speeds.get(setup, 0))}
    else:
        alternatives = {"No kernels": best._replace(kernels=True), "No graphs": best._replace(graphs=True)}
    reasons = [
        f"{verdict}: {_why_not(other, best, speeds, failures)}"
        for verdict, other in alternatives.items()
        if other != best and other in setups
    ]
    measured = {str(setup): round(speed) for setup, speed in speeds.items()}
    chosen = Hardware(**best._asdict(), card=card, reasons=reasons, steps_per_second=measured)
    # A card that fails at plain work, or runs out of memory, may only be busy.
    if setups[0] in speeds and not any("out of memory" in failure.lower() for failure in failures.values()):
        chosen.trial = key
        remember(key, chosen)
    return chosen


def _why_not(setup: Setup, best: Setup, speeds: dict[Setup, float], failures: dict[Setup, str]) -> str:
    if setup in speeds:
        return f"{setup} made {speeds[setup]:,.0f} steps/s in a trial, and {best} {speeds[best]:,.0f}"
    return f"in a trial, {failures.get(setup) or next(iter(failures.values()))}"


def _try_each(
    job: Job, stages: Sequence[TrialStage], setups: list[Setup]
) -> tuple[dict[Setup, float], dict[Setup, str]]:
    """The steps a second of each setup that works, and what went wrong with the others. The plainest comes first."""
    speeds = {}
    failures = {}
    quickest = float(PATIENCE)
    with closing(Child()) as child, TemporaryDirectory() as scratch:
        traces = Path(scratch, "traces") if job.traces else None
        card = torch.cuda.current_device()
        trial = GpuTrial(
            recipe_for(job.game),
            stages,
            job.network,
            job.start,
            job.reward,
            job.threads,
            job.gpu.bf16,
            card,
            dict(NAMED),
            traces,
        )
        for setup in setups:
            # The CPU has less to do here than the card had, so one that takes longer has lost.
            patience = 3 + 2 * quickest if setup.device == "cpu" else PATIENCE
            try:
                child.call(trial.prepare, seconds=PATIENCE)
                began = time.perf_counter()
                speeds[setup] = child.call(trial.speed, setup, setups[0], seconds=patience)
                quickest = min(quickest, time.perf_counter() - began)
            except (ChildFailed, UserError) as error:
                failures[setup] = str(error)
                if setup == setups[0]:
                    break
    return speeds, failures
