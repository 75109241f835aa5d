"""The names that Stable-Baselines3 gives to a model's file, and those by which it finds one."""

import os
import warnings
from pathlib import Path
from typing import Any

from sparring.configs.text import completed, user_path
from sparring.errors import MissingFile, UserError


class MissingModel(MissingFile, FileNotFoundError):
    """Scripts catch SB3's error to start a new model."""


def file_to_write(path: Any) -> Path:
    file = _path(path)
    if not file.suffix:
        file = Path(f"{file}.zip")
    while file.is_dir():
        warnings.warn(f"{file} is a folder, so the model is saved as {file}_2", stacklevel=3)
        file = Path(f"{file}_2")
    return file


def file_to_read(path: Any) -> Path:
    """First what `save` writes for that name. Release 0.2.0 added no suffix, so its files come after."""
    file = _path(path)
    zipped = Path(f"{file}.zip")
    names = [file, zipped] if file.suffix else [zipped, file]
    if file.suffix == ".zip":
        names.append(file.with_suffix(""))
    found = next((name for name in names if name.is_file()), completed(file))
    if not found.exists():
        raise MissingModel(f"{file}: No such file")
    return found


def _path(path: Any) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise UserError(f"a checkpoint is named by its path, not by a {type(path).__name__}")
    return user_path(Path(path))
