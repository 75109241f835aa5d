"""Versioned files that appear whole or not at all, and are refused if they are damaged later."""

import errno
import json
import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, ClassVar, Self
from zipfile import is_zipfile

import numpy as np
from filelock import FileLock, Timeout
from pydantic import BaseModel, ValidationError
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from sparring.checkpoints.checksums import array_checksum, json_checksum
from sparring.checkpoints.migrations import FORMAT_VERSION, migrated
from sparring.checkpoints.migrations.zeros import has_zeroed_tail
from sparring.configs.text import user_path
from sparring.errors import UserError

Arrays = dict[str, np.ndarray]
LOCK = ".lock"
PARTIAL = ".partial"
CHECKSUM = "checksum"
ARRAY_CHECKSUMS = "array_checksums"


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Gives a temporary path, which takes the place of `path` only once it is safely on disk."""
    partial = path.with_name(f".{path.name}{PARTIAL}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        partial.touch()
        usual_mode = partial.stat().st_mode
        yield partial
        partial.chmod(usual_mode)  # safetensors makes its files private, whatever the umask
        with partial.open("rb+") as file:
            os.fsync(file.fileno())
        partial.replace(path)
    except (OSError, SafetensorError) as error:
        reason = getattr(error, "strerror", None) or error
        raise UserError(f"can't write {path}: {reason}. What was saved before is intact") from None
    finally:
        if partial.is_file():
            partial.unlink()


@contextmanager
def explaining_full_disk(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        raise UserError(f"can't write to {folder}: {error.strerror}. What was saved before is intact") from None


def link_or_copy(source: Path, target: Path) -> None:
    """Gives a file a second name, which takes no room where the file system has hard links.

    Files are only ever replaced and never rewritten, so each name keeps what it was given.
    """
    with replacing(target) as partial:
        partial.unlink()
        try:
            partial.hardlink_to(source)
        except (OSError, NotImplementedError):
            shutil.copyfile(source, partial)


@contextmanager
def exclusive(folder: Path) -> Iterator[None]:
    """Keeps other processes from writing to the folder. The lock dies with its process."""
    lock = FileLock(folder / LOCK, blocking=False)
    try:
        lock.acquire()
    except Timeout:
        raise UserError(f"{folder} is being written by another process") from None
    except OSError as error:
        raise UserError(f"can't write to {folder}: {error.strerror}") from None
    try:
        for leftover in (*folder.rglob(f".*{PARTIAL}"), *folder.rglob(".tmp??????")):  # of a writer that was killed
            if leftover.is_file():  # a folder is that of `new_folder`, which clears its own
                leftover.unlink()
        yield
    finally:
        lock.release()


def output_path(name: str | Path, suffix: str) -> Path:
    """Refuses, before any work, a file that couldn't be written or whose name suggests that it is something else."""
    path = user_path(name)
    if path.suffix.lower() != suffix or path.is_dir():
        raise UserError(f"{path}: this must be a file whose name ends in {suffix}")
    folder = next(parent for parent in path.absolute().parents if parent.exists())
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise UserError(f"can't write {path}: {folder} is not a folder that can be written to")
    return path


def is_vacant(folder: Path) -> bool:
    """Whether there is nothing at this path that new files could be mixed up with."""
    if not folder.is_dir():
        return not folder.exists()
    return all(entry.name == LOCK or entry.suffix == PARTIAL for entry in folder.iterdir())


class Header(BaseModel):
    """The JSON that describes a file: all of a `.json` file, or the metadata of a safetensors one."""

    kind: ClassVar[str]
    format_version: ClassVar[int] = FORMAT_VERSION

    def _stamped(self, **more: Any) -> str:
        stamp = {"format": f"sparring {self.kind}", "format_version": self.format_version}
        values = stamp | json.loads(self.model_dump_json()) | more
        return json.dumps(values | {CHECKSUM: json_checksum(values)}, indent=1)

    @classmethod
    def _unstamped(cls, text: str | bytes, path: Path) -> tuple[Self, dict[str, int] | None]:
        """The header, and the checksums of its arrays if it has them."""
        try:
            values = json.loads(text)
            kind = values["format"]
            version = int(values["format_version"])
        except (ValueError, KeyError, TypeError):
            raise cls._foreign(path) from None
        if version > cls.format_version:
            raise UserError(
                f"{path} has format version {version}, and this release reads up to {cls.format_version}; "
                "upgrade sparring"
            )
        if CHECKSUM in values and values.pop(CHECKSUM) != json_checksum(values):
            advice = f'. If you edited it, delete its "{CHECKSUM}"' if path.suffix == ".json" else ""
            raise UserError(f"{path} is damaged: its description doesn't match its checksum{advice}")
        if kind != f"sparring {cls.kind}":
            raise UserError(f"{path} is not a sparring {cls.kind}, but a {kind}")
        try:
            return cls.model_validate(migrated(cls.kind, version, values)), values.get(ARRAY_CHECKSUMS)
        except (ValidationError, KeyError, TypeError, AttributeError):
            raise cls._foreign(path) from None

    @classmethod
    def _foreign(cls, path: Path) -> UserError:
        if is_zipfile(path):
            return UserError(
                f"{path} is a zip archive, such as Stable-Baselines3 saves. Those hold pickles, which sparring doesn't "
                "open; load it with stable_baselines3, whose models `evaluate` and `record` take as agents"
            )
        return UserError(f"{path} is not a sparring {cls.kind}, or is cut short or damaged")

    def write_json(self, path: Path) -> None:
        with replacing(path) as partial:
            partial.write_text(self._stamped() + "\n", encoding="utf-8")

    @classmethod
    def read_json(cls, path: Path) -> Self:
        try:
            return cls._unstamped(path.read_bytes(), path)[0]
        except OSError as error:
            raise UserError(f"{path}: {error.strerror}") from None

    def write_with(self, arrays: Mapping[str, np.ndarray], path: Path) -> None:
        with replacing(path) as partial:
            contiguous = {name: np.asarray(array, order="C") for name, array in arrays.items()}
            checksums = {name: array_checksum(contiguous[name]) for name in sorted(contiguous)}
            save_file(contiguous, partial, {"sparring": self._stamped(**{ARRAY_CHECKSUMS: checksums})})

    @classmethod
    def read_with_arrays(cls, path: Path, skip: str | None = None) -> tuple[Self, Arrays]:
        """Leaves out the arrays whose names start with `skip`, which are then not checked either."""
        if not path.is_file():
            raise UserError(f"{path}: No such file")
        try:
            with safe_open(path, "numpy", backend="pread") as file:  # mapping the file would double the memory
                header, checksums = cls._unstamped((file.metadata() or {}).get("sparring", ""), path)
                names = file.keys()
                arrays = {name: file.get_tensor(name) for name in names if skip is None or not name.startswith(skip)}
        except (SafetensorError, OSError):
            raise cls._foreign(path) from None
        if checksums is None:
            if has_zeroed_tail(getattr(header, "model", cls.kind), arrays):
                raise UserError(f"{path} is damaged: part of it has turned to zeros")
        elif set(names) != set(checksums) or any(array_checksum(arrays[name]) != checksums[name] for name in arrays):
            raise UserError(f"{path} is damaged: its arrays don't match their checksums")
        return header, arrays


def prefixed(prefix: str, arrays: Mapping[str, np.ndarray]) -> Arrays:
    return {f"{prefix}.{name}": array for name, array in arrays.items()}


def under(prefix: str, arrays: Mapping[str, np.ndarray]) -> Arrays:
    """The inverse of `prefixed`."""
    start = f"{prefix}."
    return {name.removeprefix(start): array for name, array in arrays.items() if name.startswith(start)}
