"""Compiles a game's rules into code that is written once for all games.

A *rule* is a game's function. A *template* is generic code that calls the placeholders of `contract`.
`specialise` copies a template with the placeholders bound to one game's rules, so that the compiler inlines
them, and caches the machine code under a hash of all that went into it.
"""

import dis
import hashlib
import inspect
from collections.abc import Callable, Iterable, Iterator
from functools import cache, cached_property
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core.registry import CPUDispatcher

from sparring.envs.core.jit import conditions, guards
from sparring.envs.core.jit.caching import cached

F = TypeVar("F", bound=Callable[..., Any])

_templates: set[Callable[..., Any]] = set()
_callees: dict[tuple[Any, ...], Any] = {}  # copies of templates, by the template and what is bound in it
# Wrappers for callers outside compiled code take long to compile, so only those that are needed are made.
_LEAN: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_CONSTANTS = (numba.types.IntegerLiteral, numba.types.BooleanLiteral)
_LIBRARIES = ("numpy", "numba", "math")
_GUARDS = hashlib.sha256(b"".join(Path(str(part.__file__)).read_bytes() for part in (guards, conditions))).hexdigest()


def rule(function: F) -> F:
    """Compiles a function of a game, with checks that name the line of a mistake."""
    return function if numba.config.DISABLE_JIT else cast(F, guards.Rule(getattr(function, "py_func", function)))


class _Dispatcher(CPUDispatcher):
    def get_call_template(self, args: Any, kws: Any) -> Any:
        """Numba would compile the function again for each constant among its arguments, which inlining finds anyway."""
        args = tuple(kind.literal_type if isinstance(kind, _CONSTANTS) else kind for kind in args)
        return super().get_call_template(args, kws)


class _BuiltinRule(_Dispatcher):
    """Inlined into compiled code. Python seldom calls one, and then gets a copy that is compiled for it."""

    def __init__(self, py_func: Callable[..., Any], locals: Any = None, targetoptions: Any = None) -> None:
        super().__init__(py_func, {}, _LEAN | {"forceinline": True, "nopython": True, "no_cpython_wrapper": True})

    @cached_property
    def _for_python(self) -> Callable[..., Any]:
        return numba.njit(**_LEAN)(self.py_func)

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return self._for_python(*arguments, **keywords)


def builtin_rule(function: F) -> F:
    """As `rule`, without checks or reference counting: it may neither return an array nor handle a newly made one."""
    return function if numba.config.DISABLE_JIT else cast(F, _BuiltinRule(function))


def template(function: F) -> F:
    """Marks generic code for `specialise`. It is lean, so its caller makes the arrays that it needs."""
    _templates.add(function)
    return function


def counting_references(function: F) -> F:
    """For a template that may be handed an array which a user's rule has made, and so has to free it."""
    vars(function)["counts_references"] = True
    return function


@cache
def specialise(
    function: Callable[..., Any], salt: str = "", state_size: int = 0, naming: Any = None, /, **rules: Any
) -> Callable[..., Any]:
    """The template `function`, compiled on first call with each placeholder in `rules` replaced.

    `salt` describes whatever else the machine code depends on, such as the field names of an argument.
    With a `state_size`, users' rules test that once, and the compiler drops the checks that it makes needless.
    A `Naming` shows rules the fields of a state.
    """
    users = users_rules(rules.values())
    checks = tuple(map(_checks, users))
    tag = code_digest((salt, state_size, numba.config.BOUNDSCHECK, checks, function, *sorted(rules.items())))
    bound = {name: _in_role(value, name, state_size, rules.get("PLAYERS", 0)) for name, value in rules.items()}
    if naming:
        bound = {name: naming(name, rules[name], value) for name, value in bound.items()}
    kernel = _bind(function, bound, tag, inline=False)
    # Numba can't load stored code again whose module it can't find, as after `exec` or `runpy`.
    if not all(map(inspect.getmodule, users)):
        return kernel
    return cached(kernel, repr((state_size, [(role, _identity(rules[role])) for role in sorted(rules)])))


def _identity(value: Any) -> object:
    """What an edit leaves the same: a function's file and name."""
    function = getattr(value, "py_func", value)
    if isinstance(function, FunctionType):
        return function.__code__.co_filename, function.__qualname__
    return value if isinstance(value, bool) else None


@cache
def _in_role(function: Any, role: str, state_size: int, players: int) -> Any:
    """A user's rule that also checks what it gives back in this role."""
    if not isinstance(function, guards.Rule) or role not in guards.ROLES:
        return function
    plain = function.py_func
    copy = FunctionType(plain.__code__, plain.__globals__, plain.__name__, plain.__defaults__, plain.__closure__)
    vars(copy).update(role=role, state_size=state_size, players=players)
    return guards.Rule(copy)


def users_rules(values: Iterable[Any]) -> list[FunctionType]:
    """The functions behind the checked rules among these values, and behind all that those call."""
    found: list[FunctionType] = []
    waiting = list(values)
    for value in waiting:
        if isinstance(value, guards.Rule) and value.py_func not in found:
            found.append(value.py_func)
            waiting += reads(value.py_func).values()
    return found


def reads(function: FunctionType) -> dict[str, Any]:
    """What a function takes from outside itself, by name: globals, attributes of modules, and its closure."""
    code = function.__code__
    names = _names(code)
    found = {name: function.__globals__[name] for name in _globals(code) if name in function.__globals__}
    found |= {name: cell.cell_contents for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True)}
    for name, module in list(found.items()):
        if isinstance(module, ModuleType) and module.__name__.partition(".")[0] not in _LIBRARIES:
            found |= {f"{name}.{part}": getattr(module, part) for part in names if hasattr(module, part)}
    return found


def _globals(code: CodeType) -> list[str]:
    nested = (name for inner in code.co_consts if isinstance(inner, CodeType) for name in _globals(inner))
    return [*(op.argval for op in dis.get_instructions(code) if op.opname == "LOAD_GLOBAL"), *nested]


def _checks(function: FunctionType) -> tuple[Any, ...]:
    """What the checks add to a rule's machine code: themselves, and its line numbers."""
    code = function.__code__
    tests = tuple(test for callee in reads(function).values() for test in getattr(callee, "preconditions", ()))
    return _GUARDS, tests, guards.place(code.co_filename, code.co_firstlineno), tuple(code.co_lines())


def cached_jit(function: F) -> F:
    """Compiles a function that depends on no game, and keeps its machine code."""
    return cast(F, cached(numba.njit(function, nogil=True)))


def arithmetic_jit(function: F) -> F:
    """As `cached_jit`, for a network's arithmetic: it may regroup sums and products, and dividing by 0 is no error."""
    return cast(F, cached(numba.njit(function, nogil=True, error_model="numpy", fastmath={"contract", "reassoc"})))


def code_digest(value: Any) -> str:
    """A hash of functions and constants, and of all that they reach."""
    return hashlib.sha256("\n".join(_fingerprint(value, set())).encode()).hexdigest()[:16]


def _bind(function: Callable[..., Any], rules: dict[str, Any], tag: str, inline: bool) -> Any:
    """An `inline` copy is compiled once for all the kernels and games that give it the same callees and constants."""
    names = _names(function.__code__)
    replaced = {}
    for name in names:
        value = rules.get(name, function.__globals__.get(name))
        if isinstance(value, FunctionType) and value in _templates:
            if value is not function:
                replaced[name] = _bind(value, rules, tag, inline=True)
        elif name in rules:
            replaced[name] = value
    if not inline:
        frees_gil = not rules.get("CALLS_PYTHON")  # or else each call would have to take it back
        return _compiled_copy(function, replaced, tag, nogil=frees_gil)
    key = (function, *((name, type(value), value) for name, value in replaced.items()))
    if key not in _callees:
        is_recursive = function.__name__ in names
        _callees[key] = _compiled_copy(function, replaced, tag, forceinline=not is_recursive, no_cpython_wrapper=True)
    return _callees[key]


def _compiled_copy(function: Callable[..., Any], replaced: dict[str, Any], tag: str, **options: Any) -> Any:
    namespace = function.__globals__ | replaced
    copy = FunctionType(function.__code__, namespace, function.__name__, function.__defaults__)
    copy.__qualname__ = f"{function.__name__}_{tag}"  # Numba names the machine code after this
    options |= {"_nrt": hasattr(function, "counts_references"), "nopython": True}
    compiled = copy if numba.config.DISABLE_JIT else _Dispatcher(copy, {}, _LEAN | options)
    if namespace.get(function.__name__) is function:
        namespace[function.__name__] = compiled
    return compiled


def _names(code: CodeType) -> list[str]:
    nested = (name for inner in code.co_consts if isinstance(inner, CodeType) for name in _names(inner))
    return sorted({*code.co_names, *nested})


def _fingerprint(value: Any, seen: set[Any], attributes: tuple[str, ...] = ()) -> Iterator[str]:
    """Everything that the compiler bakes in: code, and the constants and callees it reaches in any file."""
    yield str(sorted(getattr(value, "targetoptions", {}).items()))
    value = getattr(value, "py_func", value)
    if isinstance(value, FunctionType):
        yield value.__qualname__
        if value not in seen:
            seen.add(value)
            names = _names(value.__code__)
            reached = [value.__globals__[name] for name in names if name in value.__globals__]
            closure = [cell.cell_contents for cell in value.__closure__ or ()]
            for part in (value.__code__, value.__defaults__, *reached, *closure):
                yield from _fingerprint(part, seen, tuple(names))
    elif isinstance(value, CodeType):
        yield value.co_code.hex()
        yield from _fingerprint((value.co_names, value.co_consts), seen)
    elif isinstance(value, ModuleType):
        yield value.__name__
        if value.__name__.partition(".")[0] not in _LIBRARIES and (value, attributes) not in seen:
            seen.add((value, attributes))
            for name in attributes:
                yield from _fingerprint(getattr(value, name, None), seen, attributes)
    elif isinstance(value, np.ndarray):
        yield f"{value.dtype}{value.shape}{hashlib.sha256(value.tobytes()).hexdigest()}"
    elif isinstance(value, tuple):
        yield f"{len(value)}{getattr(value, '_fields', '')}"
        for item in value:
            yield from _fingerprint(item, seen)
    else:
        yield f"{value!r}{getattr(value, '_fields', '')}{list(getattr(value, '__members__', {}).values())}"
