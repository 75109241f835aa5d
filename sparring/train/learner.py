"""What a run needs of a learner, and what it gives one."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal, Protocol, TypeAlias

import torch
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.logger import Logger

from sparring.checkpoints.checkpoint import Checkpoint
from sparring.checkpoints.files import Arrays
from sparring.checkpoints.run import Evaluation, Hardware
from sparring.configs.options import Options
from sparring.envs.core.interface.env import Env
from sparring.envs.rewards import Reward
from sparring.models.device import cpu_has_bfloat16, pick_device
from sparring.models.options import NetworkOptions

OnEvaluation: TypeAlias = Callable[[list[Evaluation]], None]


class GPUOptions(Options):
    kernels: bool | Literal["auto"] = "auto"
    """Play the games on the card too, which needs the extra `cuda`. With auto, if a trial finds it right and faster."""
    graphs: bool | Literal["auto"] = "auto"
    """Replay each step and update as a CUDA graph. With auto, if a trial finds it right and faster."""
    bf16: bool = True
    """Run the network's hidden layers in bfloat16, on cards that have it."""


@dataclass(frozen=True)
class Job:
    """What all the stages of a run share."""

    game: Env
    seed: int
    steps: int
    device: torch.device
    threads: int
    network: NetworkOptions
    reward: Reward
    start: Checkpoint | None  # the previous stage's result, or the config's `start`
    traces: Path | None
    gpu: GPUOptions = GPUOptions()  # noqa: RUF009 (frozen)
    cpu_bf16: bool = field(default_factory=cpu_has_bfloat16)  # whether a learner may use it
    evaluation_game: Env | None = None  # if it is not the one practised
    folder: Path = Path()  # of the run
    clone_expert: Callable[["Job", str], Checkpoint] | None = None  # in a run of its own, inside that folder
    on_evaluation: OnEvaluation | None = None  # gets the run's evaluations so far, and may raise to stop it

    @property
    def standardises(self) -> bool:
        """Whether a fresh model rescales its inputs."""
        asked = self.network.standardise
        return self.game.record().origin != "built-in" if asked is None else asked

    def on(self, hardware: Hardware) -> "Job":
        """The job with nothing left at `auto`."""
        gpu = self.gpu.model_copy(update={"kernels": hardware.kernels, "graphs": hardware.graphs})
        return replace(self, device=pick_device(hardware.device, True), gpu=gpu, cpu_bf16=hardware.cpu_bf16)


class Learner(Protocol):
    num_timesteps: int
    logger: Logger
    must_sample: bool = False  # its policy is not meant to be played greedily

    @property
    def buffer_bytes(self) -> int:
        """How much of `arrays` is stored experience, which can take long to save."""
        return 0

    def planned_steps(self, steps: int) -> int:
        """How many of a run's `steps` this learner will take."""
        return steps

    def iterate(self, total: int, callback: BaseCallback | None = None) -> Iterator[None]:
        """Learns until `total` steps, pausing wherever `arrays` would capture everything."""

    def set_logger(self, logger: Logger) -> None:
        self.logger = logger

    def dump_logs(self) -> None:
        """Logs what has happened since the last call."""

    def checkpoint(self) -> Checkpoint: ...

    def arrays(self) -> Arrays:
        """All that `restore` needs to go on as if never stopped."""

    def restore(self, arrays: Arrays, steps: int) -> None: ...


def stepping(iterations: Iterator[None], callback: BaseCallback | None) -> Iterator[None]:
    """For a learner without rollouts, each iteration is a step of the callback."""
    for _ in iterations:
        continues = not callback or callback.on_step()
        yield
        if not continues:
            break
