"""Typed options as keywords for someone else's function, whose defaults are the only guide to their types."""

import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from inspect import signature
from typing import Any

from sparring.errors import UserError

WORDS = {"true": True, "false": False, "none": None, "null": None}
SWITCHES = {"yes": True, "on": True, "no": False, "off": False}


def defaults_of(function: Callable[..., Any]) -> dict[str, Any]:
    """The keywords that it is known to take, each with its usual value."""
    with suppress(ValueError):  # compiled code may have no signature
        return {name: parameter.default for name, parameter in signature(function).parameters.items()}
    return {}


def keywords_for(options: Mapping[str, Any], defaults: Mapping[str, Any], owner: str) -> dict[str, Any]:
    return {key: _literal(owner, key, value, defaults.get(key)) for key, value in options.items()}


def _literal(owner: str, key: str, value: Any, default: Any) -> Any:
    """Text as the number, truth value or null that it spells, if it does. The default settles what is in doubt."""
    if not isinstance(value, str):
        return value
    words = WORDS if isinstance(default, str) else WORDS | SWITCHES
    if value.lower() in words:
        return words[value.lower()]
    with suppress(ValueError):
        return json.loads(value, parse_float=lambda text: _number(text, default))
    with suppress(ValueError):
        return _number(value, default) if isinstance(default, int | float) or value.startswith((".", "-.")) else value
    if isinstance(default, bool):
        raise UserError(f"{owner}: {key}={value} must be true or false")
    return value


def _number(text: str, default: Any) -> float:
    return int(float(text)) if isinstance(default, int) and float(text).is_integer() else float(text)
