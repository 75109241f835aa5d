"""Says what in a rule Numba can't compile. Its own report often names neither the line nor the construct."""

import ast
import dis
import re
from collections.abc import Iterable
from itertools import pairwise
from types import CodeType, FunctionType

from sparring.envs.core.jit.syntax import NoSource, syntax_of
from sparring.errors import unknown

IN_RULE = "in the rule `"

# What the construct is called, and what to write in its place.
UNSUPPORTED: dict[type[ast.AST], tuple[str, str]] = {
    ast.NamedExpr: ("the walrus operator `:=`", "assign on a line of its own"),
    ast.GeneratorExp: ("a generator expression", "use a loop"),
    ast.SetComp: ("a set comprehension", "use a loop"),
    ast.Import: ("`import`", "import at the top of the file"),
    ast.ImportFrom: ("`import`", "import at the top of the file"),
    ast.ClassDef: ("`class`", "keep all that changes in `state`"),
    ast.MatchSequence: ("a `case` that matches a sequence", "use `if`"),
    ast.MatchMapping: ("a `case` that matches a dictionary", "use `if`"),
    ast.MatchClass: ("a `case` that matches a class", "use `if`"),
    ast.YieldFrom: ("`yield from`", "use a loop"),
}


def diagnosis(rule: FunctionType, report: str) -> str:
    """Numba's report on the rule, after a line with the cause and a line with its place."""
    if IN_RULE in report:  # the fault is in a rule that this one calls
        return report
    report = without_colours(report)
    code = rule.__code__
    try:
        nodes = sorted(ast.walk(syntax_of(code)), key=lambda node: getattr(node, "lineno", 0))
    except NoSource:
        nodes = []
    cause, line = _known_cause(nodes, report) or (first_reason(report), _reported_line(rule, report))
    return _blame(rule, cause, line) + report


def misspelling(rule: FunctionType, name: str, fields: Iterable[str]) -> str:
    """A report on a rule that uses a field which the state doesn't have."""
    line = min(_lines_using(rule.__code__, name), default=rule.__code__.co_firstlineno)
    return _blame(rule, str(unknown("field", name, fields)), line)


def _blame(rule: FunctionType, cause: str, line: int) -> str:
    return f'{IN_RULE}{rule.__name__}`: {cause}\nFile "{rule.__code__.co_filename}", line {line}\n\n'


def _lines_using(code: CodeType, attribute: str) -> list[int]:
    """Those that take it from the first argument or, if none does, from anything."""
    uses = [
        (before, op.positions.lineno or 0)
        for before, op in pairwise(dis.get_instructions(code))
        if op.opname.endswith(("_ATTR", "_METHOD")) and op.argval == attribute and op.positions
    ]
    return [line for before, line in uses if before.argval == code.co_varnames[0]] or [line for _, line in uses]


def _known_cause(nodes: list[ast.AST], report: str) -> tuple[str, int] | None:
    for node in nodes:
        if found := _unsupported(node, report):
            construct, cure = found
            return f"{construct} is not supported; {cure}", getattr(node, "lineno", 0)
    for node in nodes:
        if isinstance(node, ast.Name) and f"name '{node.id}' is not defined" in report:
            return f"the name `{node.id}` is not defined", node.lineno
    return None


def _unsupported(node: ast.AST, report: str) -> tuple[str, str] | None:
    """Some constructs compile in other uses, so they are blamed only when the report fits."""
    match node:
        case ast.NamedExpr() if "Type of variable '$" not in report:
            return None
        case ast.Global() if "STORE_GLOBAL" in report:
            return "assigning to a `global`", "keep all that changes in `state`"
        case ast.Delete() if "Illegal IR, del" in report:
            return "`del`", "leave it out"
        case ast.With() if "context manager" in report:
            return "`with`", "do this in `setup`, and put the result in `self.data`"
        case ast.Starred(ctx=ast.Store()):
            return "unpacking with `*`", "use indices or a slice"
        case ast.keyword(arg=None):
            return "a call with `**`", "name each argument"
        case ast.FormattedValue(format_spec=ast.JoinedStr()):
            return "a format in an f-string", "leave it out"
        case ast.ExceptHandler(name=str()):
            return "`except ... as`", "use `except Exception:`"
        case ast.ExceptHandler(type=kind) if kind and ast.unparse(kind) != "Exception":
            return f"`except {ast.unparse(kind)}`", "use `except Exception:`"
    return UNSUPPORTED.get(type(node))


def without_colours(report: str) -> str:
    return re.sub(r"\x1b\[[\d;]*m", "", report)


def first_reason(report: str) -> str:
    lines = [line.strip() for line in report.splitlines() if line.strip() and not line.startswith("Failed in")]
    return " ".join(lines[:2]) if lines[0].endswith(":") else lines[0]


def _reported_line(rule: FunctionType, report: str) -> int:
    """The first of the rule's lines that the report gives, or else the line at which the rule begins."""
    code = rule.__code__
    own = {line for _, _, line in code.co_lines() if line}
    name = re.escape(re.split(r"[\\/]", code.co_filename)[-1])
    given = map(int, re.findall(rf'{name}(?:", line | \()(\d+)', report))
    return next((line for line in given if min(own) <= line <= max(own)), code.co_firstlineno)
