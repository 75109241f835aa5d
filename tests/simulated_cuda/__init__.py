"""A CUDA card for machines that have none: real numbers on the CPU, held to the rules of a card.

It can't show speed, a card's rounding, races between threads or streams, the use of memory, or that an operation or a
kernel exists for CUDA. Like torch's modes, on which it is built, it holds only in the thread that enters it.
"""

from collections.abc import Iterator
from contextlib import contextmanager

# Adam would load this on first use, and it would keep the fakes that it then found in torch.
import torch._dynamo  # noqa: F401

from tests.simulated_cuda.card import Card, CudaError
from tests.simulated_cuda.kernels import fake_numba
from tests.simulated_cuda.operations import Operations
from tests.simulated_cuda.placement import Placement
from tests.simulated_cuda.runtime import fake_torch

__all__ = ["Card", "CudaError", "simulated_card"]


@contextmanager
def simulated_card(device_count: int = 1) -> Iterator[Card]:
    """Makes `device=cuda` work, with kernels and graphs. Gives the `Card`, which counts what it is asked to do."""
    card = Card(device_count)
    with fake_numba(card), fake_torch(card), Placement(card), Operations(card):
        yield card
