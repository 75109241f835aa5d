"""Lets runs that would share cores take turns on them.

The threads of a matrix product spin while they wait for each other, so sharing cores is many times slower than
waiting. Using fewer threads would change a run's rounding, and it would no longer repeat bit for bit.
"""

import socket
import time
from contextlib import suppress
from functools import cached_property
from itertools import count
from pathlib import Path

import psutil
from filelock import BaseFileLock, FileLock, Timeout

from sparring.system.cache import cache_folder
from sparring.system.threads import cores

TURN_SECONDS = 1.0
POLL_SECONDS = 0.002
MAX_WAIT_SECONDS = 60.0  # the holder may hang, or be dead on a file system whose locks outlive their process


class CpuLock:
    """A file lock for each run that fits on the cores. A run with one thread never spins, so it needs none."""

    def __init__(self, threads: int) -> None:
        self.threads = threads
        self.until = 0.0
        self.held: BaseFileLock | None = None
        self.cpus = sorted(getattr(psutil.Process(), "cpu_affinity", lambda: range(cores()))())

    @cached_property
    def folder(self) -> Path:
        return cache_folder() / f"turns-{socket.gethostname()}-{self.cpus[0]}-{len(self.cpus)}"

    @cached_property
    def queue(self) -> BaseFileLock:
        return FileLock(self.folder / "queue")

    @cached_property
    def places(self) -> list[BaseFileLock]:
        return [FileLock(self.folder / str(place)) for place in range(max(1, cores() // self.threads))]

    def take(self) -> None:
        """Call it between pieces of work. Once a turn is over, it lets whoever is waiting go first."""
        if self.threads == 1 or time.monotonic() < self.until:
            return
        self.close()
        with suppress(OSError, NotImplementedError):  # no folder is writable, or its file system has no locks
            # The run at the head of the queue keeps its place, so the one that has just had a turn can't pass it.
            is_first = self._wait_for([self.queue])
            self.held = is_first and self._wait_for(self.places)
            self.queue.release()
        self.until = time.monotonic() + TURN_SECONDS * (1 if self.held else 30)

    def _wait_for(self, locks: list[BaseFileLock]) -> BaseFileLock | None:
        """None if the cores are idle after all, as when the holder is suspended, or if no turn comes."""
        deadline = time.monotonic() + MAX_WAIT_SECONDS
        psutil.cpu_percent(percpu=True)
        for tries in count(1):
            for lock in locks:
                with suppress(Timeout):
                    lock.acquire(blocking=False)
                    return lock
            if tries % round(TURN_SECONDS / POLL_SECONDS) == 0:
                if time.monotonic() > deadline:
                    break
                busy = psutil.cpu_percent(percpu=True)
                if self.cpus[-1] < len(busy):  # otherwise a container lists only its own, and numbers them anew
                    busy = [busy[cpu] for cpu in self.cpus]
                if sum(1 - percent / 100 for percent in busy) > min(self.threads, len(busy)) - 0.5:
                    break
            time.sleep(POLL_SECONDS)
        return None

    def close(self) -> None:
        if self.held:
            self.held.release()
            self.held = None
