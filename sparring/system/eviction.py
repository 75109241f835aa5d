"""Bounds a folder of cached files, by deleting those that were used longest ago.

A reader takes a whole file at once and treats a missing one as a miss, so other processes are never harmed.
"""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

BLOCK_BYTES = 4096  # the least that a file takes on disk


def mark_used(path: Path) -> None:
    """Many file systems don't record reads."""
    with suppress(OSError):
        os.utime(path)


def by_last_use(paths: Iterable[Path]) -> dict[Path, int]:
    """The bytes that each file takes, with the most recently used first."""
    found = {}
    for path in paths:
        with suppress(OSError):
            found[path] = path.stat()
    newest_first = sorted(found, key=lambda path: found[path].st_mtime_ns, reverse=True)
    return {path: max(found[path].st_size, BLOCK_BYTES) for path in newest_first}


def discard(path: Path) -> None:
    with suppress(OSError):
        path.unlink()


def evict(paths: Iterable[Path], max_bytes: int) -> None:
    """Keeps the most recently used files that together fit in `max_bytes`."""
    total = 0
    for path, size in by_last_use(paths).items():
        total += size
        if total > max_bytes:
            discard(path)
