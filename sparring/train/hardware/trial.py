"""What the trial of a card does in its child process: it checks and times one setup at a time."""

import gc
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import torch

from sparring.agents.scripted import Random
from sparring.checkpoints.checkpoint import Checkpoint
from sparring.checkpoints.files import Arrays
from sparring.envs.core.interface.env import Env
from sparring.envs.core.interface.random_play import random_moves, started_batch
from sparring.envs.core.side import require_lone_player
from sparring.envs.rewards import Reward
from sparring.errors import UserError
from sparring.evaluate.recording import episodes_per_shard, record
from sparring.models.device import matrix_products
from sparring.models.options import NetworkOptions
from sparring.models.user_module import NAMED
from sparring.train.hardware.graphs import WARM_UP_CALLS
from sparring.train.job import GPUOptions, Job
from sparring.train.learner import Learner
from sparring.train.rollouts.device_env import COLUMNS

TrialStage: TypeAlias = tuple[Callable[[Job, Any], Learner], Any]  # what makes a learner, and its options

GAMES = 200  # on which kernels are compared with the CPU
STEPS = 300  # of each
WARM_UP = WARM_UP_CALLS + 3  # iterations, after which every graph has been recorded and replayed
TIMED_SECONDS = 0.3
TOLERANCE = 0.02  # of an iteration's change to the weights: a card doesn't always add in the same order
ENDLESS = 10**11


class Setup(NamedTuple):
    device: str
    kernels: bool = False
    graphs: bool = False

    def __str__(self) -> str:
        return "+".join([self.device, *(aid for aid in ("kernels", "graphs") if getattr(self, aid))])


@dataclass(frozen=True)
class GpuTrial:
    make_game: Callable[..., Env]
    stages: Sequence[TrialStage]
    network: NetworkOptions
    start: Checkpoint | None
    reward: Reward
    threads: int
    bf16: bool
    card: int
    modules: dict[str, Any]  # those that the user has named
    traces: Path | None  # where to record some, for stages that need them

    def prepare(self) -> None:
        """What every setup needs, and none should be timed for."""
        NAMED.update(self.modules)
        torch.set_num_threads(self.threads)
        torch.cuda.set_device(self.card)
        torch.backends.cudnn.deterministic = True
        if self.traces and not self.traces.exists():
            game = self.make_game(max_steps=100)
            record(game, Random(game), episodes_per_shard(game), self.traces, threads=self.threads, quiet=True)

    @matrix_products()
    def speed(self, setup: Setup, trusted: Setup) -> float:
        """The last stage's steps a second. What the setup adds to the trusted one must change no result."""
        gpu = GPUOptions(kernels=setup.kernels, graphs=setup.graphs, bf16=self.bf16)
        device = torch.device(setup.device)
        game = self.make_game()
        job = Job(game, 0, ENDLESS, device, self.threads, self.network, self.reward, self.start, self.traces, gpu)
        if setup.kernels and not trusted.kernels:
            compare_kernels(job)
        for stage in self.stages:
            learner = _learner(job, stage)
            for _ in islice(learner.iterate(ENDLESS), WARM_UP if setup.device == "cuda" else 1):
                pass
            if stage is self.stages[-1]:
                speed = _steps_per_second(learner)
            start = learner.checkpoint()
            if setup.graphs and not trusted.graphs:
                stored = {name: array.copy() for name, array in learner.arrays().items()}
                steps = learner.num_timesteps
                replayed = _change(learner, stored, steps)
                del learner  # the card may have no room for two
                plain = _learner(replace(job, gpu=gpu.model_copy(update={"graphs": False})), stage)
                compare_changes(replayed, _change(plain, stored, steps))
            job = replace(job, start=start)
        return speed


def _learner(job: Job, stage: TrialStage) -> Learner:
    gc.collect()  # a learner refers to itself, and the last one's buffers must go first
    make, options = stage
    return make(job, options)


def _steps_per_second(learner: Learner) -> float:
    iterations: Iterator[None] = learner.iterate(ENDLESS)
    torch.cuda.synchronize()
    began = time.perf_counter()
    before = learner.num_timesteps
    while time.perf_counter() - began < TIMED_SECONDS:
        next(iterations)
    torch.cuda.synchronize()
    return (learner.num_timesteps - before) / (time.perf_counter() - began)


def compare_kernels(job: Job) -> None:
    """Plays the same random moves on the CPU and on the card."""
    from sparring.train.rollouts.cuda_batch import CudaBatch

    game = require_lone_player(job.game, "a kernel")
    host = started_batch(game, GAMES)
    on_gpu = CudaBatch(game, started_batch(game, GAMES), job.observations)  # type: ignore[arg-type]
    on_gpu.upload()
    for actions in random_moves(host, STEPS):
        host.step(actions, restart=True)
        on_gpu.step(torch.from_numpy(actions).to("cuda"))
        pairs = [(name, getattr(host, name), on_gpu.tensors[name]) for name in COLUMNS]
        pairs += [(name, game.observe(name, host.positions()), seen) for name, seen in on_gpu.observations.items()]
        for name, expected, given in pairs:
            if not np.allclose(given.cpu().numpy(), expected, rtol=1e-5, atol=1e-5):
                raise UserError(f"the card's {name} differ from the CPU's")


def _change(learner: Learner, stored: Arrays, steps: int) -> np.ndarray:
    """What the next iteration adds to the weights.

    The schedules jump to the middle of a run, which shows any value that a graph has wrongly kept.
    """

    def weights() -> np.ndarray:
        return np.concatenate([array.ravel() for array in learner.checkpoint().arrays.values()])

    learner.restore(stored, steps)
    before = weights()
    next(learner.iterate(2 * steps))
    return weights() - before


def compare_changes(replayed: np.ndarray, plain: np.ndarray) -> None:
    if not np.linalg.norm(replayed - plain) <= TOLERANCE * np.linalg.norm(plain):
        raise UserError("replayed updates give other weights than plain ones")
