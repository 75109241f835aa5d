"""Where torch runs."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any, Literal, TypeAlias, get_args

import torch

from sparring.errors import UserError, unknown
from sparring.models import arm_compute

Device: TypeAlias = Literal["auto", "cpu", "cuda"]


def pick_device(name: str, gpu_pays: bool) -> torch.device:
    """`auto` is a GPU if there is one and it pays: a small network fed by games on the CPU is faster there."""
    if name not in get_args(Device):
        raise unknown("device", name, get_args(Device))
    if name == "cuda" and not torch.cuda.is_available():
        raise UserError("device=cuda, but torch sees no CUDA device; use device=cpu or device=auto")
    uses_card = name == "cuda" or (name == "auto" and gpu_pays and torch.cuda.is_available())
    if not uses_card:
        return torch.device("cpu")
    # The current card belongs to a thread, so without an index a search thread's tensors would go to card 0.
    return torch.device("cuda", torch.cuda.current_device())


def cpu_has_bfloat16() -> bool:
    """Whether this processor multiplies matrices faster if it may round their entries to bfloat16."""
    has_instructions = any(torch.cpu.get_capabilities().get(name) for name in ("bf16", "amx_bf16"))
    backend: Any = torch.backends.mkldnn
    if not (has_instructions and backend.is_available()):
        return False
    return not backend.is_acl_available() or arm_compute.can_limit_threads()


@contextmanager
def matrix_products(bf16: bool = False) -> Iterator[None]:
    """How the CPU multiplies. With `bf16` it rounds the factors, and tensors and sums stay in float32.

    oneDNN is used only then: on Arm, BLAS does a small product before oneDNN has set it up.
    """
    backend: Any = torch.backends.mkldnn
    before = backend.enabled, backend.matmul.fp32_precision
    backend.enabled = bf16
    backend.matmul.fp32_precision = "bf16" if bf16 else "ieee"
    try:
        with arm_compute.one_thread() if bf16 and backend.is_acl_available() else nullcontext():
            yield
    finally:
        backend.enabled, backend.matmul.fp32_precision = before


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
