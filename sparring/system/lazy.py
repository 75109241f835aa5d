"""Public names that editors and type checkers see, but that load only when they are used."""

import ast
import inspect
import sys
from collections.abc import Callable
from importlib import import_module
from typing import Any


def lazy_attributes(package: str) -> tuple[Callable[[str], Any], Callable[[], list[str]]]:
    """A package's `__getattr__`, which makes the imports under its `if TYPE_CHECKING:` on demand, and its `__dir__`."""

    def find(name: str) -> Any:
        module = sys.modules[package]
        if name in module.__all__:
            for node in ast.walk(ast.parse(inspect.getsource(module))):
                if isinstance(node, ast.ImportFrom) and name in (alias.name for alias in node.names):
                    return vars(module).setdefault(name, getattr(import_module(str(node.module)), name))
        raise AttributeError(f"module {package!r} has no attribute {name!r}")

    return find, lambda: sys.modules[package].__all__
