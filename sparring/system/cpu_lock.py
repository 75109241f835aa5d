"""Lets runs that would share cores take turns on them.

The threads of a matrix product spin while they wait for each other, so sharing cores is many times slower than
waiting. Using fewer threads would change a run's rounding, and it would no longer repeat bit for bit.
"""

import socket
import time
from contextlib import suppress
from itertools import count

import psutil
from filelock import BaseFileLock, FileLock, Timeout
from platformdirs import user_cache_path

from sparring.system.threads import cores

TURN_SECONDS = 1.0
POLL_SECONDS = 0.002


class CpuLock:
    """A file lock for each run that fits on the cores. A run with one thread never spins, so it needs none."""

    def __init__(self, threads: int) -> None:
        self.threads, self.until = threads, 0.0
        self.held: BaseFileLock | None = None
        self.cpus = sorted(getattr(psutil.Process(), "cpu_affinity", lambda: range(cores()))())
        folder = user_cache_path("sparring") / f"turns-{socket.gethostname()}-{self.cpus[0]}-{len(self.cpus)}"
        self.queue = FileLock(folder / "queue")
        self.places: list[BaseFileLock] = [FileLock(folder / str(place)) for place in range(max(1, cores() // threads))]

    def take(self) -> None:
        """Call it between pieces of work. Once a turn is over, it lets whoever is waiting go first."""
        if self.threads == 1 or time.monotonic() < self.until:
            return
        self.close()
        with suppress(OSError):  # no folder is writable
            # The run at the head of the queue keeps its place, so the one that has just had a turn can't pass it.
            is_first = self._wait_for([self.queue])
            self.held = is_first and self._wait_for(self.places)
            self.queue.release()
        self.until = time.monotonic() + TURN_SECONDS * (1 if self.held else 30)

    def _wait_for(self, locks: list[BaseFileLock]) -> BaseFileLock | None:
        """None if the cores are idle after all, as when the run whose turn it is has been suspended."""
        psutil.cpu_percent(percpu=True)
        for tries in count(1):
            for lock in locks:
                with suppress(Timeout):
                    lock.acquire(blocking=False)
                    return lock
            if tries % round(TURN_SECONDS / POLL_SECONDS) == 0:
                busy = psutil.cpu_percent(percpu=True)
                if sum(1 - busy[cpu] / 100 for cpu in self.cpus) > min(self.threads, len(self.cpus)) - 0.5:
                    break
            time.sleep(POLL_SECONDS)
        return None

    def close(self) -> None:
        if self.held:
            self.held.release()
            self.held = None
