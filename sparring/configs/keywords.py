"""Typed options as keywords for someone else's function, whose defaults and annotations tell their types."""

import builtins
import json
import sys
from collections import defaultdict
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from inspect import Parameter, signature
from os import PathLike
from types import NoneType
from typing import Any, Literal, NamedTuple, get_args, get_origin

from sparring.configs.options import alternatives, unquoted
from sparring.errors import UserError

WORDS = {"true": True, "false": False, "none": None, "null": None}
SWITCHES = {"yes": True, "on": True, "no": False, "off": False}
SCALARS = (str, PathLike, int, float, NoneType)


class Default(NamedTuple):
    """A keyword's usual value, and the types that its annotation allows, with the choices of a `Literal`."""

    value: Any = Parameter.empty
    types: tuple[Any, ...] = ()

    def replaced(self, value: Any) -> "Default":
        """With another usual value, such as the one that an ID is registered with."""
        return Default(value, self.all_types)

    @property
    def all_types(self) -> tuple[Any, ...]:
        return self.types if self.value is Parameter.empty else (*self.types, type(self.value))


class Untyped(str):
    """An option that is read as whatever it spells, even for a keyword that takes text."""


def parameters_of(function: Callable[..., Any]) -> Mapping[str, Parameter]:
    with suppress(ValueError):  # compiled code may have no signature
        return signature(function).parameters
    return {}


def defaults_of(function: Callable[..., Any]) -> dict[str, Default]:
    """The keywords that it is known to take. A class with `**keywords` takes those of its base too."""
    inner = function.func if isinstance(function, partial) else function
    bases: tuple[Any, ...] = inner.__mro__[1:-1] if isinstance(inner, type) else ()
    defaults: dict[str, Default] = {}
    for each in (function, *bases):
        parameters = parameters_of(each)
        for name, parameter in parameters.items():
            defaults.setdefault(name, Default(parameter.default, _types(parameter.annotation, each)))
        if not any(parameter.kind is Parameter.VAR_KEYWORD for parameter in parameters.values()):
            break
    return defaults


def _types(annotation: Any, owner: Any) -> tuple[Any, ...]:
    """Those that an annotation allows. It may be text, with names that only a type checker imports."""
    annotation = getattr(annotation, "__forward_arg__", annotation)
    if isinstance(annotation, str):
        module = sys.modules.get(getattr(owner, "func", owner).__module__, builtins)
        names = defaultdict(lambda: Any, vars(builtins) | vars(module))
        try:
            return _types(eval(annotation, {}, names), owner)
        except Exception:  # an annotation may be any text
            return ()
    if annotation is Parameter.empty:
        return ()
    if get_origin(annotation) is Literal:
        return (*get_args(annotation), *map(type, get_args(annotation)))
    members = alternatives(annotation)
    if members == [annotation]:
        return (get_origin(annotation) or annotation,)
    return tuple(kind for member in members for kind in _types(member, owner))


def keywords_for(options: Mapping[str, Any], defaults: Mapping[str, Default], owner: str) -> dict[str, Any]:
    return {key: _read(owner, key, value, defaults.get(key, Default())) for key, value in options.items()}


def _read(owner: str, key: str, value: Any, default: Default) -> Any:
    """A keyword that takes text gets it as typed, unless it also takes what that text spells."""
    if not isinstance(value, str):
        return value
    if isinstance(value, Untyped):
        return _spelled(str(value), default.value)
    if (text := unquoted(value)) is not None:
        return text
    if value in default.types:
        return value
    if value == "None":  # many a keyword takes it and doesn't say so, such as FrozenLake's `map_name: str`
        return None
    spelled = _spelled(value, default.value)
    if any(isinstance(kind, type) and issubclass(kind, str | PathLike) for kind in default.all_types):
        return spelled if _is_allowed(spelled, default.all_types) else value
    if isinstance(default.value, bool) and isinstance(spelled, str):
        raise UserError(f"{owner}: {key}={value} must be true or false")
    return spelled


def _is_allowed(value: Any, types: tuple[Any, ...]) -> bool:
    if isinstance(value, list | dict):  # it may stand for a tuple, a Sequence or an array
        return any(isinstance(kind, type) and not issubclass(kind, SCALARS) for kind in types)
    return type(value) in types or (type(value) is int and float in types)


def _spelled(text: str, default: Any) -> Any:
    """The number, truth value, null or JSON that it spells, if it does. The default settles what is in doubt."""
    words = WORDS if isinstance(default, str) else WORDS | SWITCHES
    if text.lower() in words:
        return words[text.lower()]
    with suppress(ValueError):
        return json.loads(text, parse_float=lambda digits: _number(digits, default))
    if isinstance(default, int | float) or text.startswith((".", "-.")):
        with suppress(ValueError):
            return _number(text, default)
    return text


def _number(text: str, default: Any) -> float:
    return int(float(text)) if isinstance(default, int) and float(text).is_integer() else float(text)
