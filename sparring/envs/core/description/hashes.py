"""Hashes a user's rules and constants, for files that outlive the process.

What goes into a hash must never change. That is why it is made from the syntax tree, and not like
`compiling.code_digest` from bytecode, which each version of Python changes.
"""

import ast
import hashlib
from collections.abc import Iterator
from contextlib import suppress
from enum import Enum
from functools import cache
from itertools import pairwise
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from sparring.envs.core.jit.syntax import NoSource, syntax_of

LIBRARIES = ("sparring", "numpy", "numba", "math")  # known by name alone
COSMETIC_FIELDS = {"annotation", "returns", "decorator_list", "type_comment", "type_params", "ctx", "kind", "name"}


def source_digest(value: Any) -> str:
    """A hash of rules and constants, and of all that they reach."""
    return hashlib.sha256("\n".join(_words(value, ())).encode()).hexdigest()[:16]


def names_read(rule: Any, parameter: int) -> set[str]:
    """The attributes that a rule and its callees read, and "" if it uses that parameter at all."""
    node = syntax_of(getattr(rule, "py_func", rule).__code__)
    name = [*node.args.posonlyargs, *node.args.args][parameter].arg
    is_used = any(isinstance(part, ast.Name) and part.id == name for part in ast.walk(node))
    attributes = {after.strip("'") for word, after in pairwise(_words(rule, ())) if word == "attr"}
    return attributes | {""} if is_used else set()


def is_library(value: Any) -> bool:
    value = getattr(value, "py_func", value)
    module = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", "")
    return str(module).partition(".")[0] in LIBRARIES


def _words(value: Any, callers: tuple[FunctionType, ...]) -> Iterator[str]:
    """A rule or a constant, spelt out with all that it reaches."""
    value = getattr(value, "py_func", value)
    value = value.value if isinstance(value, Enum) else value
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
        yield str(value.shape)
        with np.errstate(over="ignore"):
            rounded = value.astype("<f4" if value.dtype.kind == "f" else "<i8")
        yield hashlib.sha256(rounded.tobytes()).hexdigest()
    elif isinstance(value, np.ndarray | np.generic):
        yield from _words(value.tolist(), callers)
    elif isinstance(value, tuple | list):
        yield str(len(value))
        for item in value:
            yield from _words(item, callers)
    elif isinstance(value, float):
        yield f"{value:.6g}"  # the last digits of a computed constant depend on the machine
    elif isinstance(value, int | str | None):
        yield ascii(value)
    elif value in callers:
        yield f"caller {callers.index(value)}"
    elif isinstance(value, FunctionType) and not is_library(value):
        yield from _Function(value, callers).words()
    else:
        yield getattr(value, "__name__", "")


class _Function:
    """Spells out a user's function without its comments, its annotations, or the names that its author chose."""

    def __init__(self, function: FunctionType, callers: tuple[FunctionType, ...]) -> None:
        self.function = function
        self.callers = (*callers, function)
        self.node = syntax_of(function.__code__)
        cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
        self.outside = function.__globals__ | {name: cell.cell_contents for name, cell in cells}
        parts = list(ast.walk(self.node))
        self.variables = {part.arg for part in parts if isinstance(part, ast.arg)}
        self.variables |= {part.id for part in parts if isinstance(part, ast.Name) and isinstance(part.ctx, ast.Store)}
        self.numbers: dict[str, int] = {}  # of the variables, in the order in which they appear

    def words(self) -> Iterator[str]:
        yield from self._spell([*self.node.args.posonlyargs, *self.node.args.args])
        yield from _words(self.function.__defaults__, self.callers)
        yield from self._spell(self.node.body)

    def _spell(self, node: Any) -> Iterator[str]:
        if isinstance(node, list):
            for item in node:
                yield from self._spell(item)
        elif isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):  # a docstring
            return
        elif found := self._constant(node):
            yield from _words(found[0], self.callers)
        elif isinstance(node, ast.Name | ast.arg):
            name = node.id if isinstance(node, ast.Name) else node.arg
            yield f"variable {self.numbers.setdefault(name, len(self.numbers))}" if name in self.variables else name
        elif isinstance(node, ast.AST):
            yield f"{type(node).__name__}("
            for field, value in sorted(ast.iter_fields(node)):
                if field not in COSMETIC_FIELDS and value not in (None, []):
                    yield field
                    yield from self._spell(value)
            yield ")"
        else:
            yield ascii(node)

    def _constant(self, node: Any) -> list[Any]:
        """A list of the node's value, if that is fixed outside the function. Of `A.B` only that part of A counts."""
        if isinstance(node, ast.Constant):
            return [node.value]
        if isinstance(node, ast.Name) and node.id in self.outside and node.id not in self.variables:
            return [self.outside[node.id]]
        if isinstance(node, ast.Attribute):
            owners = (each for each in self._constant(node.value) if isinstance(each, ModuleType | tuple | type))
            return [getattr(each, node.attr) for each in owners if not is_library(each) and hasattr(each, node.attr)]
        return []


@cache  # the file may be edited while its old code still runs
def rules_digest(*rules: Any) -> str:
    with suppress(NoSource):
        if not all(map(is_library, rules)):
            return source_digest(rules)
    return ""
