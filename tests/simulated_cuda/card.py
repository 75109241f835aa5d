"""The state of the simulated card, and the mark that says that memory is on it."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

if TYPE_CHECKING:
    from tests.simulated_cuda.graphs import Graph

HOST = torch.device("cpu")
DEFAULT_STREAM = 0


class CudaError(RuntimeError):
    """A real card would refuse this, or silently get it wrong."""


@dataclass
class Card:
    device_count: int = 1
    index: int = 0  # of the current device
    stream: int = DEFAULT_STREAM  # torch's current one
    capture: "Graph | None" = None
    forbids_waits: bool = False
    call_device: torch.device = HOST  # of the torch function now running, which makes its temporaries there

    operations: int = 0  # torch's, outside replays
    launches: int = 0  # of kernels, outside replays
    replays: int = 0
    kernel_replays: int = 0  # those of the replays that launched a kernel
    waits: int = 0

    def resolve(self, name: Any) -> torch.device:
        """The device that a caller means by `name`."""
        device = torch.device("cuda", name) if isinstance(name, int) else torch.device(name)
        if device.type != "cuda":
            return device
        if (device.index or 0) >= self.device_count:
            raise CudaError(f"invalid device ordinal: {device}")
        return torch.device("cuda", self.index if device.index is None else device.index)

    def refuse_in_capture(self, what: str) -> None:
        if self.capture:
            raise CudaError(f"{what} is not permitted during a capture")

    def wait(self, what: str) -> None:
        """The host stands still until the card has caught up."""
        self.refuse_in_capture(what)
        if self.forbids_waits:
            raise CudaError(f"called a synchronizing CUDA operation: {what}")
        self.waits += 1

    def transfer(self, non_blocking: bool = False) -> None:
        self.refuse_in_capture("a transfer")
        if not non_blocking:
            self.wait("a transfer")


def device_of(tensor: Tensor) -> torch.device:
    return getattr(tensor.untyped_storage(), "simulated_device", HOST)


def place(tensor: Tensor, device: torch.device) -> Tensor:
    """Marks the storage rather than the tensor, so that every view of it is on the same device."""
    tensor.untyped_storage().simulated_device = device
    return tensor


def tensors_in(values: Iterable[Any]) -> list[Tensor]:
    found = []
    for value in values:
        if isinstance(value, Tensor):
            found.append(value)
        elif isinstance(value, list | tuple):
            found += tensors_in(value)
    return found


def card_of(tensors: Iterable[Tensor]) -> torch.device:
    """The device of the first of these that is on a card, or else the host."""
    return next((device for device in map(device_of, tensors) if device != HOST), HOST)


@contextmanager
def unwatched() -> Iterator[None]:
    """For the simulator's own work on memory."""
    with torch._C.DisableTorchFunction(), torch._C._DisableTorchDispatch(), torch.no_grad():
        yield
