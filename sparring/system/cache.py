"""Remembers the verdicts of slow checks between processes. Losing one only means that its check runs again."""

import errno
import hashlib
from contextlib import suppress
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from platform import python_version
from typing import TypeVar

from platformdirs import user_cache_path
from pydantic import BaseModel, ValidationError

from sparring.system.eviction import evict, mark_used

M = TypeVar("M", bound=BaseModel)

PACKAGES = ("torch", "stable-baselines3", "gymnasium", "numba", "numba-cuda", "numpy")
MAX_BYTES = 4 * 10**6  # about a thousand verdicts


@cache
def versions() -> dict[str, str]:
    """Of Python, and of the installed packages that results depend on."""
    found = {"python": python_version()}
    for package in PACKAGES:
        with suppress(PackageNotFoundError):
            found[package] = version(package)
    return found


@cache
def _own_code() -> str:
    sources = sorted(Path(__file__).parents[1].rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()


def cache_key(*parts: object) -> str:
    """A name for the parts, together with this package's code and the versions of its libraries."""
    return hashlib.sha256(repr((_own_code(), versions(), parts)).encode()).hexdigest()[:24]


def cache_folder() -> Path:
    """Raises an OSError for a user with no home folder, as in many containers."""
    with suppress(RuntimeError):  # older versions of platformdirs leave the ~ as it is
        if (folder := user_cache_path("sparring")).is_absolute():
            return folder
    raise FileNotFoundError(errno.ENOENT, "there is no home folder")


def _path(key: str) -> Path:
    return cache_folder() / f"{key}.json"


def recall(key: str, kind: type[M]) -> M | None:
    with suppress(OSError, ValidationError):
        mark_used(_path(key))
        return kind.model_validate_json(_path(key).read_bytes())
    return None


def remember(key: str, verdict: BaseModel) -> None:
    with suppress(OSError):
        _path(key).parent.mkdir(parents=True, exist_ok=True)
        _path(key).write_text(verdict.model_dump_json(indent=1), encoding="utf-8")
        evict(_path(key).parent.glob("*.json"), MAX_BYTES)
