"""Where torch runs."""

import ctypes
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any, Literal, TypeAlias, get_args

import torch

from sparring.errors import UserError, unknown

Device: TypeAlias = Literal["auto", "cpu", "cuda"]
# Scheduler::get_type and Scheduler::set of the Arm Compute Library. Type 0 has one thread.
GET_SCHEDULER, SET_SCHEDULER = "_ZN11arm_compute9Scheduler8get_typeEv", "_ZN11arm_compute9Scheduler3setENS0_4TypeE"


def pick_device(name: str, gpu_pays: bool) -> torch.device:
    """`auto` is a GPU if there is one and it pays: a small network fed by games on the CPU is faster there."""
    if name not in get_args(Device):
        raise unknown("device", name, get_args(Device))
    if name == "cuda" and not torch.cuda.is_available():
        raise UserError("device=cuda, but torch sees no CUDA device; use device=cpu or device=auto")
    uses_card = name == "cuda" or (name == "auto" and gpu_pays and torch.cuda.is_available())
    return torch.device("cuda" if uses_card else "cpu")


def cpu_has_bfloat16() -> bool:
    """Whether this processor multiplies matrices faster if it may round their entries to bfloat16."""
    has_instructions = any(torch.cpu.get_capabilities().get(name) for name in ("bf16", "amx_bf16"))
    backend: Any = torch.backends.mkldnn
    if not (has_instructions and backend.is_available() and torch.ops.mkldnn._is_mkldnn_bf16_supported()):
        return False
    return not backend.is_acl_available() or hasattr(ctypes.CDLL(torch._C.__file__), SET_SCHEDULER)


@contextmanager
def matrix_products(bf16: bool = False) -> Iterator[None]:
    """How the CPU multiplies. With `bf16` it rounds the factors, and tensors and sums stay in float32.

    oneDNN is used only then: on Arm, BLAS does a small product before oneDNN has set it up.
    """
    backend: Any = torch.backends.mkldnn
    before = backend.enabled, backend.matmul.fp32_precision
    backend.enabled, backend.matmul.fp32_precision = bf16, "bf16" if bf16 else "ieee"
    try:
        with _arm_library_on_one_thread() if bf16 and backend.is_acl_available() else nullcontext():
            yield
    finally:
        backend.enabled, backend.matmul.fp32_precision = before


@contextmanager
def _arm_library_on_one_thread() -> Iterator[None]:
    """oneDNN hands these products to the Arm Compute Library, which ignores torch's setting and takes every core."""
    library = ctypes.CDLL(torch._C.__file__)
    before, choose = library[GET_SCHEDULER](), library[SET_SCHEDULER]
    choose(0)
    try:
        yield
    finally:
        choose(before)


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
