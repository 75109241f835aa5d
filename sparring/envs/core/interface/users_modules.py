"""Hashes the modules that a user wrote, so that work doesn't go on after the code of its game has changed."""

import ast
import hashlib
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from importlib.util import resolve_name
from pathlib import Path

# A script holds its settings too, which may change. A file that we load has a hash of its own.
UNHASHED = ("__main__", "__mp_main__", "sparring", *sys.stdlib_module_names)
FILE_DIGEST = "RULES_DIGEST"  # the attribute of such a file's module


def text_digest(texts: Iterable[str]) -> str:
    return hashlib.sha256("\0".join(texts).encode()).hexdigest()[:16]


def syntax_digest(trees: Iterable[ast.AST]) -> str:
    """A hash of whole files, in which comments and layout don't count. Stored files hold it, so it must not change."""
    return text_digest(map(ast.unparse, trees))


def file_digest(module: str) -> str:
    """A hash of the file that we loaded as this module and of its helpers, or "" if we didn't."""
    return getattr(sys.modules.get(module), FILE_DIGEST, "")


def module_digests(names: Iterable[str]) -> dict[str, str]:
    """A hash of each of these modules that is the user's own, and of those that it imports."""
    digests: dict[str, str] = {}
    waiting = list(names)
    seen = set()
    while waiting:
        name = waiting.pop()
        if name in seen:
            continue
        seen.add(name)
        if file := _users_file(name):
            tree = ast.parse(file.read_bytes(), file)
            digests[name] = syntax_digest([tree])
            package = sys.modules[name].__package__ or ""
            waiting += [name.rpartition(".")[0], *_imports(tree, package)]
    return dict(sorted(digests.items()))


def _users_file(name: str) -> Path | None:
    """The source of a loaded module, unless it belongs to Python, to us or to an installed library."""
    spec = getattr(sys.modules.get(name), "__spec__", None)
    if name.partition(".")[0] in UNHASHED or not (spec and spec.origin):
        return None
    file = Path(spec.origin)
    if file.suffix != ".py" or not file.is_file() or _is_installed(file, name):
        return None
    return file


def _is_installed(file: Path, name: str) -> bool:
    if {"site-packages", "dist-packages"} & set(file.parts):
        return True
    # `pip install --target` puts a library in any folder, beside a list of its files.
    for folder in file.parents[: name.count(".") + 2]:
        entry = f"{file.relative_to(folder).as_posix()},"
        for record in folder.glob("*.dist-info/RECORD"):
            if any(line.startswith(entry) for line in record.read_text("utf-8").splitlines()):
                return True
    return False


def _imports(tree: ast.AST, package: str) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            with suppress(ImportError):  # a relative import that is tried outside a package
                module = resolve_name("." * node.level + (node.module or ""), package)
                yield module
                yield from (f"{module}.{alias.name}" for alias in node.names)
