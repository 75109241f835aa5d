"""Lets processes on one machine add up and swap arrays through shared memory, within microseconds.

All of them make the same calls in the same order. Sums are taken in the order of their ranks, so they repeat exactly.
"""

import os
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.extending import intrinsic

from sparring.envs.core.jit.compiling import cached_jit

SLOT_BYTES = 2**21  # larger arrays go in pieces
LINE_BYTES = 128  # of the processor's cache. Each process's counter has its own
FAILED = -1  # in place of a counter
EAGER_SECONDS = 0.005  # for which a process waits without sleeping, since waking is slow
LONGEST_NAP = 0.005

# It returns at once if no other program wants the core. So runs that share cores don't spin against each other.
_offer_core = getattr(os, "sched_yield", partial(time.sleep, 0))


@intrinsic
def _fence(_: Any) -> Any:
    """No read or write crosses it. An Arm processor would otherwise let a counter overtake the data."""

    def generate(context: Any, builder: Any, *_: Any) -> Any:
        builder.fence("seq_cst")
        return context.get_dummy_value()

    return numba.void(), generate


@cached_jit
def _arrive(counters: np.ndarray, rank: int, meeting: int) -> bool:
    """Whether all have come to that meeting."""
    _fence()
    counters[rank] = meeting
    have_come = True
    for counter in counters:
        have_come &= counter >= meeting
    _fence()
    return have_come


def shared_bytes(size: int) -> int:
    return size * LINE_BYTES + (size + 1) * SLOT_BYTES


class Exchange:
    """`file` holds `shared_bytes` zeros at first. `check` is called in a long wait, and raises if it is in vain."""

    def __init__(self, file: Path, rank: int, size: int, check: Callable[["Exchange"], None] = lambda _: None) -> None:
        self.rank = rank
        self.size = size
        self._check = check
        memory = np.asarray(np.memmap(file, np.uint8, "r+"))
        lines, slots = np.split(memory, [size * LINE_BYTES])
        self._counters = lines.view(np.int64).reshape(size, -1)[:, 0]
        self._slots = slots.reshape(size + 1, SLOT_BYTES)  # one for each process, and one for a sum
        self._meetings = 0

    def average(self, numbers: np.ndarray) -> None:
        """In place, for a flat array. Each process adds up one stretch of it."""
        slots = self._slots.view(numbers.dtype)
        for piece in self._pieces(numbers):
            length = len(piece)
            own = slice(length * self.rank // self.size, length * (self.rank + 1) // self.size)
            slots[self.rank, :length] = piece
            self._meet()
            np.add.reduce(slots[:-1, own], out=slots[-1, own])
            self._meet()
            np.multiply(slots[-1, :length], 1 / self.size, out=piece)

    def gathered(self, numbers: np.ndarray) -> np.ndarray:
        """Every process's flat array, as a row."""
        slots = self._slots.view(numbers.dtype)
        pieces = []
        for piece in self._pieces(numbers):
            slots[self.rank, : len(piece)] = piece
            self._meet()
            pieces.append(slots[:-1, : len(piece)].copy())
            self._meet()
        return np.concatenate(pieces, axis=1)

    def transfer(self, data: np.ndarray, source: int, target: int) -> None:
        """Copies the source's bytes into the target's array. The other processes' arrays only give the length."""
        for piece in self._pieces(data):
            if self.rank == source:
                self._slots[source, : len(piece)] = piece
            self._meet()
            if self.rank == target:
                piece[:] = self._slots[source, : len(piece)]
            self._meet()

    def give_up(self) -> None:
        self._counters[self.rank] = FAILED

    def has_given_up(self, rank: int) -> bool:
        return bool(self._counters[rank] == FAILED)

    @staticmethod
    def _pieces(array: np.ndarray) -> Iterator[np.ndarray]:
        length = SLOT_BYTES // array.itemsize
        return (array[start : start + length] for start in range(0, max(1, len(array)), length))

    def _meet(self) -> None:
        """Waits until every process has come as far."""
        self._meetings += 1
        began = time.perf_counter()
        while not _arrive(self._counters, self.rank, self._meetings):
            waited = time.perf_counter() - began
            if waited < EAGER_SECONDS:
                _offer_core()
            else:
                self._check(self)
                time.sleep(min(waited / 50, LONGEST_NAP))
