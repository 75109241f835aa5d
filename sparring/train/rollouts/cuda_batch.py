"""A batch of games on a GPU: the same rules and templates, compiled as kernels with a thread for each game."""

import warnings
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from typing import Any

import numpy as np
import torch
from numba import cuda

from sparring.envs.core.batch import SideBatch
from sparring.envs.core.contract import encode
from sparring.envs.core.dice import Purpose
from sparring.envs.core.interface.env import ObservationSpec
from sparring.envs.core.jit.compiling import template
from sparring.envs.core.kernels import Games, step_one
from sparring.envs.core.side import Side

BLOCK = 64

# numba-cuda looks up this alias before its first compilation, and NumPy 2.5 has removed it.
vars(np).setdefault("row_stack", np.vstack)

# Small batches leave most of a card idle, which is no news to whoever chose them.
warnings.filterwarnings("ignore", message=".*will likely result in GPU under-utilization")


@template
def step_kernel(games: Games, data: Any, actions: np.ndarray, fallback: int, max_steps: int) -> None:
    row = cuda.grid(1)
    if row < len(actions):
        step_one(row, games, data, actions, fallback, max_steps, True)


@template
def observe_kernel(states: np.ndarray, data: Any, out: np.ndarray) -> None:
    row = cuda.grid(1)
    if row < len(states):
        encode(states[row], data, out[row])


class _Kernel:
    """A specialised template, compiled at its first launch and kept on disk where Numba can."""

    def __init__(self, specialised: Any) -> None:
        self._function = specialised.py_func
        self._compiled = cuda.jit(self._function)
        with suppress(RuntimeError):  # no folder is writable
            self._compiled.enable_caching()

    def launch(self, threads: int, stream: Any, *arguments: Any) -> None:
        grid = (-(-threads // BLOCK), BLOCK, stream)
        try:
            self._compiled[grid](*arguments)
        except RuntimeError as error:
            # Numba can't store a kernel that links C code, as `reshape` does, and gives up before it launches.
            if "Cannot pickle" not in str(error):
                raise
            self._compiled = cuda.jit(self._function)
            self._compiled[grid](*arguments)


_for_cuda = cache(_Kernel)


def _on_device(value: Any) -> Any:
    if isinstance(value, tuple):
        items = [_on_device(item) for item in value]
        return type(value)(*items) if hasattr(value, "_fields") else tuple(items)
    return cuda.to_device(np.ascontiguousarray(value)) if isinstance(value, np.ndarray) else value


class CudaBatch:
    """Plays a CPU batch's games between `upload` and `download`. `tensors` shares its memory with the kernels."""

    def __init__(self, game: Side, host: SideBatch, specs: Sequence[ObservationSpec]) -> None:
        self.game = game
        self.host = host
        cuda.select_device(torch.cuda.current_device())
        self._games = _on_device(host.games)
        self._data = _on_device(game.data)
        self._step = _for_cuda(game.compile(step_kernel))
        self._actions = cuda.to_device(np.zeros(host.size, np.int64))
        self._observed = {spec.name: cuda.to_device(spec.empty(host.size)) for spec in specs}
        self._observers = {
            name: _for_cuda(game.compile(observe_kernel, encode=game.encoders[name].encode)) for name in self._observed
        }
        shared = {name: array for name, array in self._games._asdict().items() if name not in ("dice", "keys")}
        self.tensors = {name: torch.as_tensor(array, device="cuda") for name, array in shared.items()}
        self.tensors["outcomes"] = self.tensors["results"]
        self.observations = {name: torch.as_tensor(array, device="cuda") for name, array in self._observed.items()}
        self._action_tensor = torch.as_tensor(self._actions, device="cuda")
        host.start(0, Purpose.TRAIN)
        self.upload()
        self.step(self._action_tensor)  # compiles now, so that a game that can't is found out at once

    def _launch(self, kernel: _Kernel, *arguments: Any) -> None:
        # On torch's stream, so that the two stay in order without waiting, and a CUDA graph records both.
        stream = cuda.external_stream(torch.cuda.current_stream().cuda_stream)
        kernel.launch(self.host.size, stream, *arguments)

    def step(self, actions: torch.Tensor) -> None:
        game = self.game
        self._action_tensor.copy_(actions)
        self._launch(self._step, self._games, self._data, self._actions, game.fallback, game.max_steps)
        self._observe()

    def _observe(self) -> None:
        for name, observer in self._observers.items():
            self.observations[name].zero_()
            self._launch(observer, self._games.states, self._data, self._observed[name])

    def upload(self) -> None:
        """Goes on from where the CPU's batch stands."""
        torch.cuda.synchronize()
        for device, host in zip(self._games, self.host.games, strict=True):
            device.copy_to_device(host)
        self._observe()

    def download(self) -> None:
        """Brings the CPU's batch up to date."""
        torch.cuda.synchronize()
        for device, host in zip(self._games, self.host.games, strict=True):
            device.copy_to_host(host)
