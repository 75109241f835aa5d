"""Keeps the Arm Compute Library, which multiplies in bfloat16 for oneDNN, on one thread.

It ignores torch's setting and takes every core, and torch has no public way to reach it. A build of torch without
these two C++ functions trains in float32.
"""

import ctypes
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any

import torch

GET_SCHEDULER = "_ZN11arm_compute9Scheduler8get_typeEv"  # Scheduler::get_type
SET_SCHEDULER = "_ZN11arm_compute9Scheduler3setENS0_4TypeE"  # Scheduler::set
SINGLE_THREADED = 0


@cache
def _scheduler() -> tuple[Any, Any] | None:
    with suppress(OSError, AttributeError):
        library = ctypes.CDLL(torch._C.__file__)
        return library[GET_SCHEDULER], library[SET_SCHEDULER]
    return None


def can_limit_threads() -> bool:
    return _scheduler() is not None


@contextmanager
def one_thread() -> Iterator[None]:
    if not (scheduler := _scheduler()):
        yield
        return
    get_type, set_type = scheduler
    before = get_type()
    set_type(SINGLE_THREADED)
    try:
        yield
    finally:
        set_type(before)
