"""Reads the text files that users write: mazes, grids and configs."""

import os
from pathlib import Path

from sparring.errors import MissingFile, UserError, unknown

MAX_BYTES = 1_000_000


def read_text(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise UserError(f"{path}: the file is over the limit of {MAX_BYTES:,} bytes")
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise (MissingFile if isinstance(error, FileNotFoundError) else UserError)(
            f"{path}: {error.strerror}"
        ) from None
    except UnicodeDecodeError:
        raise UserError(f"{path}: not UTF-8 text; save it as UTF-8") from None


def shipped(folder: Path, suffix: str) -> dict[str, Path]:
    """The files that come with the package, by name."""
    return {path.stem: path for path in sorted(folder.glob(f"*{suffix}"))}


def locate(kind: str, name: str, built_in: dict[str, Path]) -> Path:
    """The built-in file called `name`, or else the user's file at that path."""
    if name.lower() in built_in:
        return built_in[name.lower()]
    if looks_like_path(name):
        return user_path(name)
    raise unknown(kind, name, built_in)


def user_path(name: str | Path) -> Path:
    """With `~` for the home folder, which a shell doesn't expand after `=`."""
    return Path(os.path.expanduser(name))  # noqa: PTH111 (pathlib's raises for a name such as ~run)


def looks_like_path(name: str) -> bool:
    path = user_path(name)
    return bool(name) and (path.exists() or bool(path.suffix) or len(path.parts) > 1)
