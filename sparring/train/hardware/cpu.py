"""How a learner's network uses the processor: in which precision, and on how many of torch's threads."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

import torch

from sparring.models.device import matrix_products, torch_threads
from sparring.models.network import Network

BF16_PRODUCTS = 8 * 10**6  # the multiplications in one pass over a batch from which bfloat16 pays
BF16_THREADS = 2  # its products are on one thread, and as fast as this many in float32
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


class Precision:
    """The choices depend only on sizes and settings, so a run repeats bit for bit."""

    def __init__(self, network: Network, bf16: bool | Literal["auto"]) -> None:
        self.network = network
        self.products = 0 if network.module else network.multiplications
        self.bf16 = bf16 if _suits_bf16(network) else False

    @contextmanager
    def batches_of(self, rows: int, may_spin: bool = True) -> Iterator[None]:
        """Around the network's work on batches of about this size. torch's idle threads spin, if they `may_spin`."""
        threads = torch.get_num_threads() if may_spin else 1
        pays = rows * self.products >= BF16_PRODUCTS and threads <= BF16_THREADS
        bf16 = self.network.cpu_bf16 = pays if self.bf16 == "auto" else self.bf16
        try:
            with matrix_products(bf16), torch_threads(1 if bf16 else threads):
                yield
        finally:  # in a league the network also plays as an opponent, and must do so alike after a resume
            self.network.cpu_bf16 = False
