"""`torch.cuda`, and the other parts of torch that know of devices without being functions of tensors."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from types import SimpleNamespace
from typing import Any
from unittest.mock import patch

import torch
from torch import Tensor
from torch.optim import Optimizer

from tests.simulated_cuda.card import Card, CudaError, card_of, tensors_in
from tests.simulated_cuda.graphs import Graph

NAME, CAPABILITY, MEMORY = "Simulated card", (9, 0), 80 * 2**30
HostGenerator = torch.Generator
group_on_host = Optimizer._group_tensors_by_device_and_dtype


class CardGenerator(HostGenerator):
    """Draws the same numbers as the host's. Neither can take the other's state, as on a real card."""

    device = torch.device("cuda")
    MARK = torch.tensor(list(b"cuda"), dtype=torch.uint8)

    def get_state(self) -> Tensor:
        return torch.cat([self.MARK, super().get_state()])

    def set_state(self, state: Tensor) -> "CardGenerator":
        if not torch.equal(state[: len(self.MARK)], self.MARK):
            raise CudaError("this is not the state of a cuda generator")
        return super().set_state(state[len(self.MARK) :].clone())


class AnyGenerator(HostGenerator):
    def __new__(cls, device: Any = "cpu") -> HostGenerator:
        return CardGenerator() if torch.device(device).type == "cuda" else HostGenerator(device)


def group_by_device(lists: list[list[Tensor]], with_indices: bool = False) -> dict[Any, Any]:
    """An optimiser moves its learning rate to the device that this names."""
    groups = group_on_host(lists, with_indices)
    return {(card_of(tensors_in(group)), dtype): group for (_, dtype), group in groups.items()}


@contextmanager
def fake_torch(card: Card) -> Iterator[None]:
    handles = count(1)

    def stream_of(handle: int) -> SimpleNamespace:
        return SimpleNamespace(cuda_stream=handle, synchronize=synchronize, wait_stream=lambda other: None)

    def synchronize(device: Any = None) -> None:
        card.wait("synchronize")

    def set_device(device: Any) -> None:
        card.index = card.resolve(device).index

    def set_sync_debug_mode(mode: str | int) -> None:
        card.forbids_waits = mode in ("error", 2)

    fakes = {
        "is_available": lambda: True,
        "device_count": lambda: card.device_count,
        "current_device": lambda: card.index,
        "set_device": set_device,
        "get_device_name": lambda device=None: NAME,
        "get_device_capability": lambda device=None: CAPABILITY,
        "is_bf16_supported": lambda including_emulation=True: True,
        "mem_get_info": lambda device=None: (MEMORY, MEMORY),
        "get_rng_state": lambda device: None,  # the CPU's global generator draws for it
        "set_rng_state": lambda state, device: None,
        "manual_seed": lambda seed: None,
        "empty_cache": lambda: card.refuse_in_capture("empty_cache"),
        "synchronize": synchronize,
        "set_sync_debug_mode": set_sync_debug_mode,
        "Stream": lambda device=None: stream_of(next(handles)),
        "current_stream": lambda device=None: stream_of(card.stream),
        "stream": lambda stream: patch.object(card, "stream", stream.cuda_stream),
        "is_current_stream_capturing": lambda: bool(card.capture) and card.capture.stream == card.stream,
        "graph_pool_handle": lambda: (0, next(handles)),
        "CUDAGraph": lambda: Graph(card),
    }
    with (
        patch.multiple(torch.cuda, **fakes),
        patch.object(torch, "Generator", AnyGenerator),
        patch.object(Optimizer, "_group_tensors_by_device_and_dtype", staticmethod(group_by_device)),
    ):
        yield
