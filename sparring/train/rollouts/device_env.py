"""A batch of games as tensors on the training device."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from sparring.checkpoints.files import Arrays
from sparring.envs.core.dice import Purpose
from sparring.envs.core.interface.env import Env, ObservationSpec
from sparring.system.processes.child import first_line
from sparring.system.progress import console
from sparring.train.rollouts.cuda_compiler import compiler_fault

if TYPE_CHECKING:
    from sparring.train.rollouts.cuda_batch import CudaBatch

COLUMNS = ("masks", "rewards", "results", "outcomes", "scores", "steps", "movers", "payoffs")


def for_copying(*tensors: Tensor) -> tuple[Any, ...]:
    """Views to index and assign to at every step. On the CPU they are NumPy's, which do so in a tenth of the time."""
    return tuple(tensor if tensor.is_cuda else tensor.numpy() for tensor in tensors)


class DeviceEnv:
    """Games that restart on the step after their end, so that a learner sees each final position.

    Their tensors are overwritten in place. With `on_gpu` the games are played on the GPU too. Games that are
    searched stay in this process, where they can be copied.
    """

    def __init__(
        self,
        game: Env,
        size: int,
        specs: Sequence[ObservationSpec],
        device: torch.device,
        threads: int,
        on_gpu: bool,
        is_searched: bool = False,
    ) -> None:
        self.game = game
        self.batch = game.batch(size, threads) if is_searched else game.training_batch(size, threads)
        self.threads = threads
        self.device = device
        self.gpu_batch = _on_gpu(game, self.batch, specs) if on_gpu else None
        if self.gpu_batch:
            tensors = [*(self.gpu_batch.tensors[name] for name in COLUMNS), *self.gpu_batch.observations.values()]
        else:
            # A GPU fetches from pinned memory while the CPU goes on.
            pinned = device.type == "cuda"
            seen = [torch.from_numpy(spec.empty(self.batch.rows)) for spec in specs]
            seen = [tensor.pin_memory() if pinned else tensor for tensor in seen]
            self._host_observations = {spec.name: tensor.numpy() for spec, tensor in zip(specs, seen, strict=True)}
            self._host = [*(torch.from_numpy(getattr(self.batch, name)) for name in COLUMNS), *seen]
            self._copies = tensors = [tensor.to(device) for tensor in self._host]
        self.masks, self.rewards, self.results, self.outcomes, self.scores, self.steps, *others = tensors
        self.movers, self.payoffs, *seen = others
        self.observations = {spec.name: tensor for spec, tensor in zip(specs, seen, strict=True)}

    def start(self, seed: int, first_episode: int = 0) -> None:
        self.batch.start(seed, Purpose.TRAIN, first_episode)
        self._refresh()

    def step(self, actions: Tensor) -> None:
        if self.gpu_batch:
            self.gpu_batch.step(actions)
        else:
            self.batch.step(actions.cpu().numpy(), restart=True)
            self._refresh()

    def _refresh(self) -> None:
        """Brings the tensors up to date with the CPU's games."""
        if self.gpu_batch:
            self.gpu_batch.upload()
            return
        for name, out in self._host_observations.items():
            self.game.observe(name, self.batch.positions(), out, self.threads)
        if self.device.type != "cpu":
            for copy, host in zip(self._copies, self._host, strict=True):
                copy.copy_(host, non_blocking=True)

    def arrays(self) -> Arrays:
        if self.gpu_batch:
            self.gpu_batch.download()
        return self.batch.arrays()

    def restore(self, arrays: Arrays) -> None:
        self.batch.restore(arrays)
        self._refresh()


def _on_gpu(game: Any, batch: Any, specs: Sequence[ObservationSpec]) -> "CudaBatch | None":
    try:
        from sparring.train.rollouts.cuda_batch import CudaBatch

        return CudaBatch(game, batch, specs)
    except Exception as error:  # Numba has many kinds, for the many things that CUDA lacks
        reason = compiler_fault() or first_line(error)
        console.print(f"{game.name} can't run on the GPU, so the CPU plays it: {reason}")
        return None
