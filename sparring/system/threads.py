"""Runs kernels that release the GIL on several threads."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

MAX_THREADS = 256
USEFUL_THREADS = 8  # small networks get slower on more


def cores() -> int:
    """Those that this process may use, by its affinity, a container's quota and a SLURM job's share."""
    from loky import cpu_count  # which `--help` need not wait for

    # A cluster need not bind a job to its cores.
    granted = os.environ.get("SLURM_CPUS_PER_TASK") or os.environ.get("SLURM_CPUS_ON_NODE", "")
    if granted.isdecimal():
        return max(1, min(cpu_count(), int(granted)))
    return cpu_count()


def default_threads() -> int:
    """OMP_NUM_THREADS if set, or else this process's cores, as far as they are useful."""
    if (asked := os.environ.get("OMP_NUM_THREADS", "")).isdecimal():
        return max(1, int(asked))
    return min(cores(), USEFUL_THREADS)


@cache
def _pool(workers: int, process: int) -> ThreadPoolExecutor:
    # Keyed by process, because a forked child inherits the pool but not its threads.
    return ThreadPoolExecutor(workers, thread_name_prefix="sparring")


def run_split(kernel: Callable[..., Any], count: int, threads: int, *arguments: Any) -> None:
    """Calls `kernel(start, stop, *arguments)` on ranges that together cover `range(count)`."""
    parts = min(threads, count)
    if parts <= 1:
        kernel(0, count, *arguments)
        return
    edges = [count * part // parts for part in range(parts + 1)]
    pool = _pool(threads - 1, os.getpid())
    others = [pool.submit(kernel, edges[part], edges[part + 1], *arguments) for part in range(1, parts)]
    kernel(0, edges[1], *arguments)
    for other in others:
        other.result()
