"""The part of `numba.cuda` that the games use: arrays on the card, and launches."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from importlib.machinery import ModuleSpec
from importlib.util import find_spec, module_from_spec
from typing import Any
from unittest.mock import patch

import numpy as np
from numba import cuda
from torch import Tensor

from sparring.train.rollouts import cuda_batch
from tests.simulated_cuda.card import DEFAULT_STREAM, Card, CudaError
from tests.simulated_cuda.grid import on_cpu


class DeviceArray:
    def __init__(self, card: Card, host: np.ndarray) -> None:
        card.transfer()
        self.card, self.device, self.memory = card, card.resolve("cuda"), host.copy()

    def copy_to_device(self, host: np.ndarray) -> None:
        self._copy(self.memory, host)

    def copy_to_host(self, host: np.ndarray) -> None:
        self._copy(host, self.memory)

    def _copy(self, target: np.ndarray, source: np.ndarray) -> None:
        self.card.transfer()
        if (target.shape, target.dtype) != (source.shape, source.dtype):
            raise CudaError(f"can't copy {source.dtype}{source.shape} to {target.dtype}{target.shape}")
        target[...] = source


class Kernel:
    def __init__(self, card: Card, function: Callable[..., None]) -> None:
        self.card, self.run = card, on_cpu(function)

    def enable_caching(self) -> None:
        """It always is."""

    def __getitem__(self, configuration: tuple[int, ...]) -> Callable[..., None]:
        blocks, block_size, stream = (*configuration, DEFAULT_STREAM)[:3]
        return partial(self._launch, blocks * block_size, stream)

    def _launch(self, threads: int, stream: int, *arguments: Any) -> None:
        launch = partial(self.run, threads, _memory_of(arguments))
        self.card.launches += 1
        if self.card.capture:
            self.card.capture.add_launch(launch, stream)
        else:
            launch()


def _memory_of(argument: Any) -> Any:
    if isinstance(argument, np.ndarray | Tensor):
        raise CudaError("a kernel takes device arrays; Numba would copy a host array there and back, and wait")
    if isinstance(argument, tuple):
        items = [_memory_of(item) for item in argument]
        return type(argument)(*items) if hasattr(argument, "_fields") else tuple(items)
    return argument.memory if isinstance(argument, DeviceArray) else argument


@contextmanager
def fake_numba(card: Card) -> Iterator[None]:
    fakes = {
        "jit": partial(Kernel, card),
        "to_device": partial(DeviceArray, card),
        "select_device": card.resolve,
        "external_stream": int,
    }
    lacks_extra = find_spec("numba_cuda") is None
    if lacks_extra:  # the games go on the card only if it is found
        sys.modules["numba_cuda"] = module_from_spec(ModuleSpec("numba_cuda", None))
    cuda_batch._for_cuda.cache_clear()  # a kernel belongs to one card, real or simulated
    try:
        with patch.multiple(cuda, **fakes):
            yield
    finally:
        cuda_batch._for_cuda.cache_clear()
        if lacks_extra:
            del sys.modules["numba_cuda"]
