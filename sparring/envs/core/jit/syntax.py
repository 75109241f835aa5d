"""Finds the syntax tree of a compiled function."""

import ast
import linecache
from functools import cache
from types import CodeType


class NoSource(Exception):
    """As for a rule that was typed at a prompt."""


def syntax_of(code: CodeType) -> ast.FunctionDef | ast.Lambda:
    linecache.checkcache(code.co_filename)
    for node in _functions("".join(linecache.getlines(code.co_filename))):
        first_line = min(part.lineno for part in (node, *getattr(node, "decorator_list", ())))
        if (first_line, getattr(node, "name", "<lambda>")) == (code.co_firstlineno, code.co_name):
            return node
    raise NoSource(code.co_name)


@cache
def _functions(source: str) -> list[ast.FunctionDef | ast.Lambda]:
    try:
        return [node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.FunctionDef | ast.Lambda)]
    except SyntaxError:  # it is being edited
        return []
