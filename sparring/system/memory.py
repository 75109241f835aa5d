"""Refuses work that can't fit in the memory that this process may use."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

import psutil

from sparring.errors import UserError

OWN_CGROUPS = Path("/proc/self/cgroup")
CGROUPS = Path("/sys/fs/cgroup")
# By the controller's name, which cgroup v2 leaves empty.
LIMIT_FILES = {"": "memory.max", "memory": "memory.limit_in_bytes"}


def require_memory(needed: int, what: str, available: int | None = None) -> None:
    available = process_memory() if available is None else available
    if needed > 0.8 * available:
        raise UserError(
            f"{what} needs {needed / 1e9:,.1f} GB, and the limit is 80% of the {available / 1e9:,.1f} GB here"
        )


def total_memory() -> int:
    """The bytes for this process and its children together: the machine's, or a container's or a job's share."""
    return min([psutil.virtual_memory().total, *_cgroup_limits(), *_slurm_limits()])


def process_memory() -> int:
    """The bytes for this process alone."""
    return min([total_memory(), *_left_under_ulimits()])


def _cgroup_limits() -> Iterator[int]:
    """A limit may be on any group above the process's own. A container sees its own group as the top one."""
    try:
        lines = OWN_CGROUPS.read_text(encoding="utf-8").splitlines()
    except OSError:  # only Linux has them
        return
    for line in lines:
        _, controller, name = line.split(":", 2)
        if controller in LIMIT_FILES:
            own = PurePosixPath(name.lstrip("/"))
            for group in (own, *own.parents):
                with suppress(OSError, ValueError):  # no such group here, or "max"
                    yield int((CGROUPS / controller / group / LIMIT_FILES[controller]).read_bytes())


def _slurm_limits() -> Iterator[int]:
    """Some clusters use no cgroups, and kill a job that they find over its limit."""
    with suppress(ValueError):
        per_node = int(os.environ.get("SLURM_MEM_PER_NODE", 0))
        per_cpu = int(os.environ.get("SLURM_MEM_PER_CPU", 0))
        if mebibytes := per_node or per_cpu * int(os.environ.get("SLURM_CPUS_ON_NODE", 0)):
            yield mebibytes * 2**20


def _left_under_ulimits() -> Iterator[int]:
    """`ulimit -v` and `-d` count addresses, of which the libraries have taken gigabytes already."""
    if not hasattr(psutil, "RLIMIT_AS"):  # Windows has neither, and macOS doesn't enforce them
        return
    process = psutil.Process()
    for kind, field in ((psutil.RLIMIT_AS, "vms"), (psutil.RLIMIT_DATA, "data")):
        limit, _ = process.rlimit(kind)
        if limit != psutil.RLIM_INFINITY:
            yield max(0, limit - getattr(process.memory_info(), field))
