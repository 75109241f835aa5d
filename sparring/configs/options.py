"""Typed options from what people type: `name:key=value,key=value`, YAML and overrides."""

import json
import os
import re
from collections.abc import Container, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Self, Union, get_args, get_origin

from pydantic import BaseModel, ConfigDict, ValidationError, ValidationInfo, field_validator, model_validator

from sparring.configs.numbers import whole_number
from sparring.configs.suggestions import unknown_key
from sparring.configs.text import NAME_END, OPTION_END, partition_spec, path_text, with_paths
from sparring.errors import UserError

NULLS = ("null", "none", "~")
QUOTED = r"""(?:"(?:[^"\\]|\\.)*"|'[^']*')"""


class Verbatim(str):
    """Text that was not typed, and so means itself whatever it spells."""


def verbatim(values: Mapping[str, Any]) -> dict[str, Any]:
    """Options that have been read once, in a form that gives the same when it is read again."""
    return {key: Verbatim(value) if isinstance(value, str) else value for key, value in values.items()}


def unquoted(text: str) -> str | None:
    """What stands between the quotes, if it has them."""
    if not re.fullmatch(QUOTED, text):
        return None
    if not re.match(r'"[A-Za-z]:\\(?!\\)', text):  # the backslashes of a Windows path are not escapes
        with suppress(ValueError):
            return json.loads(text)
    return text[1:-1]


class Options(BaseModel):
    """A set of options. A field's docstring is its help.

    Text stays text until it meets its field's type, so `1e6` is a number for `steps` and a name for a folder.
    """

    model_config = ConfigDict(
        extra="forbid", frozen=True, use_attribute_docstrings=True, allow_inf_nan=False, str_strip_whitespace=True
    )

    @model_validator(mode="before")
    @classmethod
    def _read_keys(cls, values: Any) -> Any:
        """Typed keys arrive in lower case, and the options of a user's game may have capitals."""
        if not isinstance(values, dict):
            return {} if values == "" else values
        fields = {name.lower(): name for name in cls.model_fields} | {name: name for name in cls.model_fields}
        return {fields.get(key, key): value for key, value in values.items()}

    @field_validator("*", mode="before")
    @classmethod
    def _read_text(cls, value: Any, info: ValidationInfo) -> Any:
        return _read(value, cls.model_fields[str(info.field_name)].annotation)

    @classmethod
    def section(cls, key: str) -> type["Options"] | None:
        """The options nested under `key`, if it holds some."""
        annotation = cls.model_fields[key].annotation
        return None if get_origin(annotation) in (dict, list) else next(_options_in(annotation), None)

    @classmethod
    def parse(cls, values: Mapping[str, Any], source: str) -> Self:
        """Validates `values`, or raises one `UserError` that names `source` and the key."""
        try:
            return cls.model_validate(values)
        except ValidationError as failure:
            errors = failure.errors()
            error = next((error for error in errors if error["type"] == "extra_forbidden"), errors[0])
            key = ".".join(map(str, error["loc"]))
            if error["type"] == "extra_forbidden":
                problem = str(unknown_key(key, cls._keys_near(error["loc"], values)))
            elif error["type"] == "value_error":
                reason = error["ctx"]["error"]
                problem = f"{key}: {reason}" if key else str(reason)
            elif error["type"] == "missing":
                problem = f"{key} is required"
            else:
                problem = f"{key}={error['input']!r}: {error['msg'][0].lower()}{error['msg'][1:]}"
            raise UserError(f"{source}: {problem}") from None

    @classmethod
    def _keys_near(cls, place: tuple[int | str, ...], values: Mapping[str, Any]) -> list[str]:
        """The dotted names of the sections in use, and of the entry at `place` if that is in a list or a table."""
        owner = cls
        prefix = ".".join(map(str, place[:-1]))
        for part in place[:-1]:
            if part in owner.model_fields:
                owner = next(_options_in(owner.model_fields[str(part)].annotation), owner)
        beside = [f"{prefix}.{name}" for name in owner.model_fields if prefix]
        absent = tuple(
            f"{key}." for key, field in cls.model_fields.items() if values.get(key, field.default) in (None, *NULLS)
        )
        return list(dict.fromkeys([*beside, *(name for name, _, _ in cls.describe() if not name.startswith(absent))]))

    def with_absolute_paths(self, *keys: str) -> Self:
        """Each key names an agent, or has a tuple of them, and will then mean the same from any folder."""

        def absolute(agents: Any) -> Any:
            if isinstance(agents, tuple):
                return tuple(map(absolute, agents))
            return agents and with_paths(agents, Path.resolve)

        return self.model_copy(update={key: absolute(getattr(self, key)) for key in keys})

    @classmethod
    def describe(cls) -> Iterator[tuple[str, Any, str]]:
        """Every option's dotted name, default and help."""
        for key, field in cls.model_fields.items():
            section = cls.section(key)
            default = "" if section or field.is_required() else field.get_default(call_default_factory=True)
            yield key, default, " ".join((field.description or "").split())
            if section:
                yield from ((f"{key}.{name}", value, text) for name, value, text in section.describe())


def _read(value: Any, annotation: Any) -> Any:
    """What was typed for a field of that type, in a form that pydantic takes."""
    kinds = alternatives(annotation)
    if isinstance(value, os.PathLike):
        value = path_text(value)
    if isinstance(value, str):
        value = _read_word(value, kinds)
    elif value is None:
        value = _null(kinds, None)
    items = [each for kind in kinds for item in get_args(kind) if item is not ... for each in alternatives(item)]
    if isinstance(value, list | tuple) and items and all(item is int for item in items):
        if any(re.fullmatch(r"0\d\d", str(item)) for item in value[1:]):
            raise UserError(f"{','.join(map(str, value))!r} is ambiguous; in a list, write numbers without commas")
        return [_read(item, int) for item in value]
    return value


def _read_word(typed: str, kinds: list[Any]) -> Any:
    origins = [get_origin(kind) or kind for kind in kinds]
    choices = [choice for kind in kinds if get_origin(kind) is Literal for choice in get_args(kind)]
    word = typed.strip().lower()
    if typed in choices or (isinstance(typed, Verbatim) and str in origins):
        return str(typed)
    if (str in origins or choices) and (text := unquoted(typed)) is not None:
        return text
    if word in NULLS and (null := _null(kinds, typed)) is not typed:
        return null
    if word == "" and dict in origins:
        return {}
    if choices and not (int in origins and word[:1].isdigit()):
        other = typed if str in origins else word
        return next((choice for choice in choices if str(choice).lower() == word), other)
    if str in origins or float in origins:
        return typed
    if int in origins:
        return whole_number(typed)
    if tuple in origins:
        # A list needs no brackets, unless an item has commas of its own, as an agent's options do.
        return (typed,) if re.search(NAME_END, word) else tuple(filter(None, typed.split(",")))
    return typed


def _null(kinds: list[Any], otherwise: Any) -> Any:
    """What null means for a field of these types: None, or a section with nothing set."""
    origins = [get_origin(kind) or kind for kind in kinds]
    if NoneType in origins:
        return None
    is_section = dict in origins or any(isinstance(kind, type) and issubclass(kind, Options) for kind in origins)
    return {} if is_section else otherwise


def alternatives(annotation: Any) -> list[Any]:
    if get_origin(annotation) is Annotated:
        return alternatives(get_args(annotation)[0])
    if get_origin(annotation) in (Union, UnionType):
        return [kind for member in get_args(annotation) for kind in alternatives(member)]
    return [annotation]


def _options_in(annotation: Any) -> Iterator[type[Options]]:
    if get_origin(annotation) is None and isinstance(annotation, type) and issubclass(annotation, Options):
        yield annotation
    for argument in get_args(annotation):
        yield from _options_in(argument)


def parse_pairs(pairs: list[str], source: str, keep_case: bool = False) -> dict[str, str]:
    """`["a=1", "b=2"]` as a dict."""
    values: dict[str, str] = {}
    for pair in filter(str.strip, pairs):
        key, equals, value = pair.partition("=")
        key = key.strip() if keep_case else key.strip().lower()
        if not equals or not key:
            raise UserError(f"{source}: expected key=value, got {pair!r}")
        if key in values:
            raise UserError(f"{source}: {key!r} is given twice")
        values[key] = value.strip()
    return values


def parse_options(text: str, source: str, keep_case: bool = False) -> dict[str, str]:
    """`a=1,b=2` as a dict."""
    return parse_pairs(split_options(text), source, keep_case)


def split_options(text: str) -> list[str]:
    """Cuts it at the commas between options. A value in quotes stays whole."""
    pairs = []
    start = 0
    for found in re.finditer(rf"=\s*{QUOTED}(?=\s*(?:,|$))|({OPTION_END})", text):
        if found[1]:
            pairs.append(text[start : found.start()])
            start = found.end()
    return [*pairs, text[start:]]


def parse_spec(spec: str) -> tuple[str, dict[str, str]]:
    """`name:key=value,key=value` as the name and its options."""
    name, options = partition_spec(spec)
    if options.partition(",")[0].isidentifier() and os.path.isfile(f"{name}.py"):  # noqa: PTH113 (it never raises)
        raise UserError(f"{spec}: a file is named with its suffix, so write {name}.py:{options}")
    return name, parse_options(options, spec)


def refuse_comma(name: str, built_in: Container[str]) -> None:
    """The options of a file's or a package's game follow a comma, so people write one after a built-in name too."""
    known, comma, options = name.partition(",")
    if comma and "=" in options and known.lower() in built_in:
        raise UserError(f"the options of {known} follow a colon, so write {known}:{options}")
