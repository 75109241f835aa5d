"""Finds and reads the files that users name: mazes, grids, configs and checkpoints."""

import os
import re
from collections.abc import Callable
from pathlib import Path

from sparring.errors import MissingFile, UserError, ambiguous, unknown

MAX_BYTES = 1_000_000
# A comma ends an option only before the next `key=` or the end, so a path may hold commas.
OPTION_END = r",(?=[\s,]*(?:[^,=/\\]*=|$))"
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
    """A checkpoint may be named without its suffix."""
    suffixed = Path(f"{path}.safetensors")
    return suffixed if not path.exists() and suffixed.exists() else path


def with_paths(spec: str, replace: Callable[[Path], Path]) -> str:
    """The name of a game or an agent, with each file or folder in it replaced."""

    def replaced(word: re.Match[str]) -> str:
        path, key = completed(user_path(word[0].strip())), re.search(r"(\w+)\s*=$", spec[: word.start()])
        if not (path.name and path.exists()) or spec[word.end() :].startswith("="):
            return word[0]
        # A bare word, such as pacman or the 2 of depth=2, may happen to be the name of a folder too.
        is_named = path.suffix or os.sep in word[0] or (key and path.is_file())
        contents = FOLDER_CONTENTS.get(key[1].lower() if key else "", ())
        is_ours = any(next(path.glob(pattern), None) for pattern in contents)
        return str(replace(path)) if is_named or is_ours else word[0]

    return re.sub(rf"(?:(?!{OPTION_END})[^:=])+", replaced, spec)


def looks_like_path(name: str) -> bool:
    path = user_path(name)
    return bool(name) and (path.exists() or bool(path.suffix) or len(path.parts) > 1)
