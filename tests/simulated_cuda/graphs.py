"""CUDA graphs. A replay repeats the recorded work on the same memory, with none of the Python that was around it."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor, UntypedStorage
from torch.utils._pytree import tree_map_only

from tests.simulated_cuda.card import DEFAULT_STREAM, HOST, Card, CudaError, device_of, tensors_in, unwatched

GARBAGE = 0xFF  # as a float of any size, NaN


class Graph:
    """A real capture computes nothing. Here the operations run, to give their results shapes, and are then undone."""

    def __init__(self, card: Card) -> None:
        self.card = card
        self.steps: list[Callable[[], None]] = []
        self.has_kernels = False
        self.saved: dict[UntypedStorage, UntypedStorage] = {}
        self.allocated: list[UntypedStorage] = []

    def capture_begin(self, pool: Any = None, capture_error_mode: str = "global") -> None:
        self.card.refuse_in_capture("another capture")
        if self.card.stream == DEFAULT_STREAM:
            raise CudaError("graphs must be captured on a non-default stream")
        self.stream, self.card.capture = self.card.stream, self

    def capture_end(self) -> None:
        self.card.capture = None
        with unwatched():
            for storage, contents in self.saved.items():
                storage.copy_(contents)
            for storage in self.allocated:
                storage.fill_(GARBAGE)
        self.saved, self.allocated = {}, []

    def replay(self) -> None:
        self.card.refuse_in_capture("a replay")
        self.card.replays += 1
        self.card.kernel_replays += self.has_kernels
        with unwatched():
            for step in self.steps:
                step()

    def add_launch(self, launch: Callable[[], None], stream: int) -> None:
        self._require_own(stream)
        self.steps.append(launch)
        self.has_kernels = True

    def add_operation(self, operation: Any, args: Any, kwargs: dict[str, Any], written: list[Tensor]) -> Any:
        self._require_own(self.card.stream)
        if torch.Tag.inplace_view in operation.tags:  # it changes a shape, and no memory
            return operation(*args, **kwargs)
        for storage in (tensor.untyped_storage() for tensor in written):
            if storage not in self.saved:
                self.saved[storage] = storage.clone()
        result = operation(*args, **kwargs)
        given = {tensor.untyped_storage() for tensor in tensors_in((*args, *kwargs.values()))}
        outputs = [output.detach() for output in tensors_in([result])]
        self.allocated += {output.untyped_storage() for output in outputs} - given
        self.steps.append(partial(_repeat, operation, *tree_map_only(Tensor, _as_recorded, (args, kwargs)), outputs))
        return result

    def _require_own(self, stream: int) -> None:
        if stream != self.stream:
            raise CudaError(f"work on stream {stream} would be left out of the capture on stream {self.stream}")


def _as_recorded(tensor: Tensor) -> Tensor:
    """A graph keeps the address of what is on the card, and the value of a scalar on the host."""
    return tensor.clone() if device_of(tensor) == HOST else tensor.detach()


def _repeat(operation: Any, args: Any, kwargs: dict[str, Any], outputs: list[Tensor]) -> None:
    for output, new in zip(outputs, tensors_in([operation(*args, **kwargs)]), strict=True):
        output.copy_(new)
