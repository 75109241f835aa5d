"""Keeps machine code between processes, in the folder that Numba chooses.

Numba's own files have no checksums, raise when the disk is full, share an index that two processes can mix up, and
are never deleted. Here each entry is one file, and one that can't be read or written only costs a compilation.
"""

import hashlib
import pickle
from contextlib import suppress
from pathlib import Path
from typing import Any
from uuid import uuid4

import numba
from numba.core.caching import FunctionCache
from numba.core.serialize import dumps

from sparring.system.eviction import by_last_use, discard, evict, mark_used

MAX_VERSIONS = 8  # of one kernel, which gets a new one with each edit of its game
MAX_FOLDER_BYTES = 128 * 10**6
CHECKSUM_BYTES = hashlib.sha256().digest_size


def cached(kernel: Any, family: str = "") -> Any:
    """The kernel, which now stores what it compiles. Those of one function and `family` are versions of each other."""
    # Numba raises this where no folder is writable; the kernel then compiles in every process.
    with suppress(RuntimeError):
        if not numba.config.DISABLE_JIT:
            kernel._cache = _Cache(kernel.py_func, family)
    return kernel


def _short_hash(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:12]


class _Entries:
    """The files of one version of a kernel: one for each signature and processor."""

    def __init__(self, folder: Path, family: str, version: str) -> None:
        self.folder = folder
        self.family = family
        self.version = version

    def _name(self, key: Any) -> str:
        return f"{self.version}.{_short_hash(key)}.nbc"

    def _path(self, key: Any) -> Path:
        return self.folder / f"{self.family}.{self._name(key)}"

    def load(self, key: Any) -> Any:
        """A game that was copied or moved has another family, and the same machine code."""
        if code := self._read(self._path(key), key):
            return code
        for path in self.folder.glob(f"*.{self._name(key)}"):
            if code := self._read(path, key):
                return code
        return None

    def _read(self, path: Path, key: Any) -> Any:
        try:
            content = path.read_bytes()
        except OSError:
            return None
        checksum = content[:CHECKSUM_BYTES]
        payload = content[CHECKSUM_BYTES:]
        if hashlib.sha256(payload).digest() != checksum:
            return None
        try:
            stored_key, code = pickle.loads(payload)
        except (ImportError, AttributeError):  # it takes a named tuple that this process doesn't have
            return None
        mark_used(path)
        return code if stored_key == key else None

    def save(self, key: Any, code: Any) -> None:
        payload = dumps((key, code))
        partial = self.folder / f"{uuid4().hex}.nbc"  # with this suffix, one that a killed writer leaves is evicted
        try:
            partial.write_bytes(hashlib.sha256(payload).digest() + payload)
            partial.replace(self._path(key))
        finally:
            discard(partial)
            self._evict()

    def _evict(self) -> None:
        versions: dict[str, list[Path]] = {}
        for path in by_last_use(self.folder.glob(f"{self.family}.*.*.nbc")):
            versions.setdefault(path.suffixes[-3], []).append(path)
        for outdated in list(versions.values())[MAX_VERSIONS:]:
            for path in outdated:
                discard(path)
        evict(self.folder.glob("*.nb[ci]"), MAX_FOLDER_BYTES)


class _Cache(FunctionCache):
    def __init__(self, function: Any, family: str) -> None:
        super().__init__(function)
        family = f"{function.__name__.strip('<>')}-{_short_hash(function.__module__, family)}"
        source = self._impl.locator.get_source_stamp()
        version = _short_hash(self._impl.filename_base, source, numba.__version__)
        self._cache_file = _Entries(Path(self.cache_path), family, version)

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError):
            super().save_overload(sig, data)
