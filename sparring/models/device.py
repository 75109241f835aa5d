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


def cpu_has_bfloat16() -> bool:
    """Whether this processor multiplies such matrices faster than those of float32."""
    has_instructions = any(torch.cpu.get_capabilities().get(name) for name in ("bf16", "avx512_bf16", "amx_bf16"))
    return has_instructions and torch.backends.mkldnn.is_available() and torch.ops.mkldnn._is_mkldnn_bf16_supported()


@contextmanager
def matrix_products(dtype: torch.dtype = torch.float32) -> Iterator[None]:
    """Uses oneDNN only for bfloat16, which needs it: on Arm, BLAS does a small product before oneDNN has set it up."""
    before = torch.backends.mkldnn.enabled
    torch.backends.mkldnn.enabled = dtype == torch.bfloat16  # type: ignore[assignment]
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
