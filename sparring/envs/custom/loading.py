"""Loads a game, an environment, a network or a bot from a user's own file."""

import ast
import re
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

from sparring.configs.options import verbatim
from sparring.configs.text import read_text
from sparring.envs.core.game import Game
from sparring.envs.core.interface.users_modules import FILE_DIGEST, file_digest, syntax_digest, text_digest
from sparring.envs.custom.user_errors import user_code_errors
from sparring.errors import UserError, unknown

USERS_FILE = re.compile(r"(.+?\.py)(?::([^,]*))?(?:,(.*))?", re.IGNORECASE)  # the path, a name in it, and options


@dataclass(frozen=True)
class _Loaded:
    module: ModuleType
    sources: dict[Path, str]  # of the file, and of the modules beside it that it imports


_loaded: dict[Path, _Loaded] = {}
_helpers: set[str] = set()  # the modules that those files imported from beside them


def _is_users_callable(value: Any) -> bool:
    return callable(value) and not getattr(value, "__module__", "").startswith("sparring.")


def load_named(path: Path, name: str, kind: str, fits: Callable[[Any], bool] = _is_users_callable) -> Any:
    """A class or a function of the file, or whatever else `fits`. `kind` says what is wanted."""
    module = _load(path)
    if fits(found := vars(module).get(name)):
        return found
    own = (key for key, value in vars(module).items() if getattr(value, "__module__", "") == module.__name__)
    choices = sorted(key for key in own if not hasattr(vars(module)[key], "py_func"))
    if choices and not name:
        raise UserError(f"name the {kind} too, as in {path}:NAME; choose from {', '.join(choices)}")
    raise unknown(f"{kind} in {path}:", name, choices)


def rules_digest_of(value: Any) -> str:
    """A hash of the user's file that defines it, if one does."""
    return file_digest(getattr(value, "__module__", ""))


def digest_of_file(path: Path) -> str:
    """A hash of the file and of its helpers. It runs the file to find those."""
    return vars(_load(path))[FILE_DIGEST]


def _load(path: Path) -> ModuleType:
    """Runs the file, unless it has run before and no part of it has changed."""
    source = read_text(path)
    path = path.resolve()
    before = _loaded.get(path)
    if before and all(file.exists() and read_text(file) == text for file, text in before.sources.items()):
        return before.module
    # Earlier helpers may have been edited, or this file may have others of the same names beside it.
    set_aside = {name: sys.modules.pop(name) for name in _helpers & sys.modules.keys()}
    module = ModuleType(f"sparring_game_{text_digest([source])}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    known = set(sys.modules)
    writes_bytecode = sys.dont_write_bytecode
    # Python's own cache goes by size and the second, so it can miss a quick edit.
    sys.dont_write_bytecode = True
    sys.path.insert(0, str(path.parent))
    try:
        with user_code_errors(path):
            exec(compile(source, str(path), "exec"), vars(module))
    finally:
        sys.path.remove(str(path.parent))
        sys.dont_write_bytecode = writes_bytecode
        files = _files_in(path.parent, set(sys.modules) - known)
        _helpers.update(files)
        for name, helper in set_aside.items():
            sys.modules.setdefault(name, helper)
    sources = {path: source} | {file: read_text(file) for file in files.values()}
    vars(module)[FILE_DIGEST] = syntax_digest(map(ast.parse, sources.values()))
    _loaded[path] = _Loaded(module, sources)
    return module


def _files_in(folder: Path, modules: set[str]) -> dict[str, Path]:
    """The source of each of these modules that was found in the folder. Ours may be there too, in a clone."""
    files = {name: Path(getattr(sys.modules[name], "__file__", None) or "") for name in sorted(modules)}
    return {
        name: file
        for name, file in files.items()
        if file.suffix == ".py" and folder in file.parents[: 2 + name.count(".")] and not name.startswith("sparring.")
    }


def class_recipe(game: Game) -> Callable[..., Game]:
    """A function that makes the game again in another process, where it isn't tested again. Keywords change options."""
    kind = type(game)
    options = verbatim(game.options.model_dump())
    # A user's file has not been loaded there, so its class goes by its path and its name.
    homes = [(path, name) for path, each in _loaded.items() for name, it in vars(each.module).items() if it is kind]
    return partial(_remake, homes[0] if homes else kind, game.files, game.verdict, **options)


def _remake(kind: type[Game] | tuple[Path, str], files: dict[str, str], verdict: Any, /, **options: Any) -> Game:
    game = (load_named(*kind, "game") if isinstance(kind, tuple) else kind)(files, **options)
    game.verdict = verdict
    return game
