"""Folders that appear whole or not at all."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from sparring.checkpoints.files import LOCK, PARTIAL, exclusive, is_vacant
from sparring.errors import UserError


@contextmanager
def new_folder(folder: Path) -> Iterator[Path]:
    """Gives a hidden folder beside it to fill, which takes its place only if nothing goes wrong."""
    _require_vacant(folder)
    target = folder.resolve()
    staging = target.with_name(f".{target.name}{PARTIAL}")
    new_parents = [parent for parent in target.parents if not parent.exists()]
    is_ours = False
    try:
        staging.mkdir(parents=True, exist_ok=True)
        with exclusive(staging):
            is_ours = True
            for leftover in _contents(staging):  # of a writer that was killed
                _remove(leftover)
            yield staging
        _require_vacant(folder)
        (staging / LOCK).unlink(missing_ok=True)
        if target.exists():  # it may be someone's working folder, so it stays. An index sorts last
            for entry in _contents(staging):
                shutil.move(entry, target)
        else:
            staging.rename(target)
    except OSError as error:
        if is_ours and error.filename and not Path(str(error.filename)).is_relative_to(staging):
            raise  # from the caller's own work, such as a user's generator
        raise UserError(f"can't write {folder}: {error.strerror or error}") from None
    finally:
        if is_ours:
            shutil.rmtree(staging, ignore_errors=True)
        for parent in new_parents:
            with suppress(OSError):  # it holds the finished folder
                parent.rmdir()


def _require_vacant(folder: Path) -> None:
    if not is_vacant(folder):
        raise UserError(f"{folder} already holds something and is never overwritten; choose another folder")


def _contents(folder: Path) -> list[Path]:
    return sorted(entry for entry in folder.iterdir() if entry.name != LOCK)


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink()
