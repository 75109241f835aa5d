"""How a learner's network uses the processor: in which precision, and on which threads."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Literal, TypeVar

import torch
from torch import Tensor

from sparring.models.device import matrix_products, torch_threads
from sparring.models.network import Network
from sparring.system.threads import run_split

T = TypeVar("T")

# The multiplications in one pass over a batch from which bfloat16 pays, and from which each further thread does.
BF16_PRODUCTS, THREAD_PRODUCTS = 8 * 10**6, 15 * 10**6
# On Arm, torch 2.13 gets `x @ w.T` wrong in bfloat16 where each sum has this many terms.
FAULTY_WIDTHS = (2, 3, 4)


def _suits_bf16(network: Network) -> bool:
    """A layer sums over its inputs, and Muon over the shorter side of a hidden layer's matrix."""
    for name, weights in network.named_parameters():
        if weights.dim() < 2:
            continue
        if weights[0].numel() in FAULTY_WIDTHS or (len(weights) in FAULTY_WIDTHS and "head" not in name):
            return False
    return True


class BatchSplitter:
    """A large batch is cut into parts, and each thread takes one through the whole network.

    torch's own threads share each operation instead, which leaves our kernels and all of Python to one core.
    The choices depend only on sizes and settings, so a run repeats bit for bit.
    """

    def __init__(self, network: Network, threads: int, bf16: bool | Literal["auto"]) -> None:
        # A user's module may draw random numbers or keep statistics, so it sees each batch whole.
        self.products = 0 if network.module or network.head.bias.is_cuda else network.multiplications
        self.network = network
        self.threads = threads
        self.bf16 = bf16 if _suits_bf16(network) else False
        self.parts = 1

    @contextmanager
    def batches_of(self, rows: int, may_spin: bool = True) -> Iterator[None]:
        """Around the network's work on batches of about this size. torch's idle threads spin, if they `may_spin`."""
        work = rows * self.products
        self.parts = max(1, min(self.threads, rows, work // THREAD_PRODUCTS))
        # Products in bfloat16 are on one thread each, so a batch too small for parts does better on torch's threads.
        pays = work >= BF16_PRODUCTS and (self.parts > 1 or self.threads == 1 or not may_spin)
        bf16 = self.network.cpu_bf16 = pays if self.bf16 == "auto" else self.bf16
        threads = torch.get_num_threads() if may_spin and self.parts == 1 and not bf16 else 1
        try:
            with matrix_products(bf16), torch_threads(threads):
                yield
        finally:  # in a league the network also plays as an opponent, and must do so alike after a resume
            self.network.cpu_bf16 = False

    def map(self, function: Callable[..., T], *tensors: Tensor, axis: int = 0) -> list[T]:
        """The function's result for each part of the tensors."""
        if (count := min(self.parts, tensors[0].shape[axis])) == 1:
            return [function(*tensors)]
        parts: list[Any] = list(zip(*(tensor.tensor_split(count, axis) for tensor in tensors), strict=True))
        needs_gradients = torch.is_grad_enabled()

        def work(part: int, _: int) -> None:
            with torch_threads(1), torch.set_grad_enabled(needs_gradients):
                parts[part] = function(*parts[part])

        run_split(work, count, count)
        return parts
