"""Typed options from what people type: `name:key=value,key=value`, YAML and overrides."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from types import NoneType
from typing import Any, Literal, Self, get_args, get_origin

from pydantic import BaseModel, ConfigDict, ValidationError, ValidationInfo, field_validator, model_validator

from sparring.errors import UserError, unknown


class Options(BaseModel):
    """A set of options. A field's docstring is its help.

    Text stays text until it meets its field's type, so `1e6` is a number for `steps` and a name for a folder.
    """

    model_config = ConfigDict(
        extra="forbid", frozen=True, use_attribute_docstrings=True, allow_inf_nan=False, str_strip_whitespace=True
    )

    @model_validator(mode="before")
    @classmethod
    def _read_blank(cls, values: Any) -> Any:
        return {} if values == "" else values

    @field_validator("*", mode="before")
    @classmethod
    def _read_text(cls, value: Any, info: ValidationInfo) -> Any:
        annotation = cls.model_fields[str(info.field_name)].annotation
        types = (annotation, *get_args(annotation))
        if isinstance(value, str):
            word = value.strip().lower()
            if NoneType in types and word in ("null", "none", "~"):
                return None
            if any(get_origin(kind) is Literal for kind in types):
                return word
            if get_origin(annotation) is tuple:
                # A list needs no brackets, unless an item has commas of its own, as an agent's options do.
                return (value,) if ":" in word else tuple(filter(None, value.split(",")))
            if int in types and "e" in word:
                with suppress(ValueError):
                    return float(word)
        return str(value) if hasattr(value, "__fspath__") else value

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
                problem = str(unknown("key", key, cls._keys_near(error["loc"])))
            elif error["type"] == "value_error":
                problem = f"{key}: " * bool(key) + str(error["ctx"]["error"])
            elif error["type"] == "missing":
                problem = f"{key} is required"
            else:
                problem = f"{key}={error['input']!r}: {error['msg'][0].lower()}{error['msg'][1:]}"
            raise UserError(f"{source}: {problem}") from None

    @classmethod
    def _keys_near(cls, place: tuple[int | str, ...]) -> list[str]:
        """Every dotted name, with those of the entry at `place` if that is in a list or a table."""
        owner, prefix = cls, ".".join(map(str, place[:-1]))
        for part in place[:-1]:
            if part in owner.model_fields:
                owner = next(_options_in(owner.model_fields[str(part)].annotation), owner)
        beside = [f"{prefix}.{name}" for name in owner.model_fields if prefix]
        return list({*beside, *(name for name, _, _ in cls.describe())})

    @classmethod
    def describe(cls) -> Iterator[tuple[str, Any, str]]:
        """Every option's dotted name, default and help."""
        for key, field in cls.model_fields.items():
            section = cls.section(key)
            default = "" if section or field.is_required() else field.get_default(call_default_factory=True)
            yield key, default, " ".join((field.description or "").split())
            if section:
                yield from ((f"{key}.{name}", value, text) for name, value, text in section.describe())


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


def parse_spec(spec: str) -> tuple[str, dict[str, str]]:
    """`name:key=value,key=value` as the name and its options."""
    name, _, options = spec.partition(":")
    return name.strip(), parse_pairs(options.split(","), spec)
