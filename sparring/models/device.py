"""Where torch runs."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal, TypeAlias, get_args

import torch

from sparring.errors import UserError, unknown

Device: TypeAlias = Literal["auto", "cpu", "cuda"]


def pick_device(name: str, gpu_pays: bool) -> torch.device:
    """`auto` is a GPU if there is one and it pays: a small network fed by games on the CPU is faster there."""
    if name not in get_args(Device):
        raise unknown("device", name, get_args(Device))
    if name == "cuda" and not torch.cuda.is_available():
        raise UserError("device=cuda, but torch sees no CUDA device; use device=cpu or device=auto")
    uses_card = name == "cuda" or (name == "auto" and gpu_pays and torch.cuda.is_available())
    return torch.device("cuda" if uses_card else "cpu")


@contextmanager
def plain_matrix_products() -> Iterator[None]:
    """Keeps torch from using oneDNN, which on Arm takes longer to set up a small product than BLAS to do it."""
    before, torch.backends.mkldnn.enabled = torch.backends.mkldnn.enabled, False  # type: ignore[assignment]
    try:
        yield
    finally:
        torch.backends.mkldnn.enabled = before


@contextmanager
def torch_threads(count: int) -> Iterator[None]:
    """The number is the whole process's, so the caller gets its own back."""
    before = torch.get_num_threads()
    if count != before:
        torch.set_num_threads(count)
    try:
        yield
    finally:
        if count != before:
            torch.set_num_threads(before)
