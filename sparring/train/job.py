"""What a run gives each of its learners."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, TypeAlias

import torch

from sparring.checkpoints.checkpoint import Checkpoint
from sparring.checkpoints.run import Evaluation, Hardware
from sparring.configs.options import Options
from sparring.envs.core.interface.env import Env, ObservationSpec
from sparring.envs.rewards import Reward
from sparring.models.device import cpu_has_bfloat16, pick_device
from sparring.models.options import NetworkOptions
from sparring.train.team import ALONE, Team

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
    processes: int | Literal["auto"] = 1  # that may share a learner on this machine
    team: Team = ALONE  # those that do
    opponent: Any = None  # as the user gave it, for another process to seat
    evaluation_game: Env | None = None  # if it is not the one practised
    earlier_traces: tuple[Path, ...] = ()  # of DAgger's earlier rounds
    only_clones: bool = False  # so that `steps` are cloning's
    folder: Path = Path()  # of the run
    clone_expert: Callable[["Job", str], Checkpoint] | None = None  # in a run of its own, inside that folder
    on_evaluation: OnEvaluation | None = None  # gets the run's evaluations so far, and may raise to stop it

    @property
    def standardises(self) -> bool:
        """Whether a fresh model rescales its inputs."""
        asked = self.network.standardise
        return self.game.record().origin != "built-in" if asked is None else asked

    @property
    def has_memory(self) -> bool:
        """Whether its network has an LSTM."""
        return bool(self.start.header.options.get("lstm") if self.start else self.network.lstm)

    @property
    def observations(self) -> tuple[ObservationSpec, ...]:
        """What its network sees."""
        return self.start.header.observations if self.start else self.game.select(self.network.observation)

    def on(self, hardware: Hardware) -> "Job":
        """The job with nothing left at `auto`."""
        gpu = self.gpu.model_copy(update={"kernels": hardware.kernels, "graphs": hardware.graphs})
        return replace(self, device=pick_device(hardware.device, True), gpu=gpu, cpu_bf16=hardware.cpu_bf16)
