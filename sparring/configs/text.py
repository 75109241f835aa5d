"""Finds and reads the files that users name: mazes, grids, configs and checkpoints."""

import os
import re
from collections.abc import Callable
from pathlib import Path, PurePath
from zipfile import is_zipfile

from sparring.errors import MissingFile, UserError, ambiguous, unknown

MAX_BYTES = 1_000_000
# A comma ends an option only before the next `key=` or the end, so a path may hold commas.
OPTION_END = r",(?=[\s,]*(?:[^,=/\\]*=|$))"
# A colon before a slash is a Windows drive's, since no option begins with one.
NAME_END = r":(?![/\\])"
WORD_END = re.compile(rf"{OPTION_END}|{NAME_END}|=|\Z")
# The files that mark a folder as the one that an option means, by option. "" is the spec itself.
FOLDER_CONTENTS = {
    "": ("run.json", "traces.json", "*/traces.json"),
    "guide": ("run.json", "checkpoints"),
    "layout": ("*.[lL][aA][yY]",),
}


def read_text(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise UserError(f"{path}: the file is over the limit of {MAX_BYTES:,} bytes")
        return path.read_text(encoding="utf-8-sig")
    except FileNotFoundError as error:
        raise MissingFile(f"{path}: {error.strerror}") from None
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise UserError(f"{path}: not UTF-8 text; save it as UTF-8") from None


def shipped(folder: Path, suffix: str) -> dict[str, Path]:
    """The files that come with the package, by name."""
    return {path.stem: path for path in sorted(folder.glob(f"*{suffix}"))}


def locate(kind: str, name: str, built_in: dict[str, Path]) -> Path:
    """The built-in file called `name`, or else the user's file at that path."""
    if name.lower() in built_in:
        if Path(name).is_file():
            raise ambiguous(kind, name, "a file")
        return built_in[name.lower()]
    if looks_like_path(name):
        return user_path(name)
    raise unknown(kind, name, built_in)


def user_path(name: str | Path) -> Path:
    """With `~` for the home folder, which a shell doesn't expand after `=`."""
    return Path(os.path.expanduser(name))  # noqa: PTH111 (pathlib's raises for a name such as ~run)


def path_text(path: str | os.PathLike[str]) -> str:
    """As text. A path object that is there means itself, even if something built-in has its name."""
    text = os.fspath(path)
    is_bare = not isinstance(path, str) and text == Path(text).stem and completed(Path(text)).exists()
    return f".{os.sep}{text}" if is_bare else text


def completed(path: Path) -> Path:
    """A checkpoint may be named without its suffix. A script's `save` gives it .zip, although it is no archive."""
    saved = Path(f"{path}.zip")
    means_itself = _exists(path / "run.json") or (path.suffix and _exists(path) and path.is_file())
    if _exists(saved) and not is_zipfile(saved) and not means_itself:
        return saved
    suffixed = Path(f"{path}.safetensors")
    return suffixed if not _exists(path) and _exists(suffixed) else path


def relative_path(path: Path, folder: Path) -> str:
    """The way from the folder to the path, in a form that every system reads. None leads to another drive."""
    try:
        return os.path.relpath(path, folder).replace(os.sep, "/")
    except ValueError:
        return str(path)


def partition_spec(spec: str) -> tuple[str, str]:
    """`name:options` as the name and the text of its options. The name may be a path with colons of its own."""
    ends = [colon.start() for colon in re.finditer(NAME_END, spec)]
    end = _end_of_path(spec, 0, [*ends, len(spec)])
    return spec[:end].strip(), spec[end + 1 :]


def with_options(spec: str, options: str) -> str:
    """The name of a game or an agent, with further `key=value,...`."""
    separator = "," if re.search(NAME_END, spec) else ":"
    return f"{spec}{separator}{options}" if options else spec


def with_paths(spec: str, replace: Callable[[Path], PurePath]) -> str:
    """The name of a game or an agent, with each file or folder in it replaced."""
    pieces = []
    start = 0
    while start <= len(spec):
        end = _end_of_path(spec, start, [mark.start() for mark in WORD_END.finditer(spec, start)])
        word = spec[start:end]
        separator = spec[end : end + 1]
        key = re.search(r"(\w+)\s*=$", spec[:start])
        path = completed(user_path(word.strip()))
        is_name_in_file = spec[:start].lower().endswith(".py:")
        if separator != "=" and not is_name_in_file and _means_file(word, path, key[1].lower() if key else ""):
            word = str(replace(path))
        pieces += [word, separator]
        start = end + 1
    return "".join(pieces)


def _end_of_path(spec: str, start: int, ends: list[int]) -> int:
    """The last of the ends up to which the spec names something on disk, or else the first."""
    for end in reversed(ends[1:]):
        if _exists(completed(user_path(spec[start:end].strip()))):
            return end
    return ends[0]


def _means_file(word: str, path: Path, key: str) -> bool:
    """A bare word, such as pacman or the 2 of depth=2, may happen to be the name of a folder too."""
    if not (path.name and _exists(path)):
        return False
    if path.suffix or "/" in word or "\\" in word or (key and path.is_file()):
        return True
    return any(next(path.glob(pattern), None) for pattern in FOLDER_CONTENTS.get(key, ()))


def _exists(path: Path) -> bool:
    return os.path.exists(path)  # noqa: PTH110 (pathlib's raises for a long spec)


def looks_like_path(name: str) -> bool:
    path = user_path(name)
    return bool(name) and (_exists(completed(path)) or bool(path.suffix) or len(path.parts) > 1)
