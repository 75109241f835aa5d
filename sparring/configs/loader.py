"""Reads a preset or a YAML file, and applies overrides."""

from collections.abc import Iterable, Iterator, Mapping
from functools import reduce
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, YAMLError

from sparring.configs.options import parse_pairs
from sparring.configs.text import locate, path_text, read_text, shipped
from sparring.errors import UserError

PRESETS = shipped(Path(__file__).parent / "presets", ".yaml")
MAX_VALUES = 10_000


def load_config(config: str | Path | Mapping[str, Any], overrides: Iterable[str] = ()) -> dict[str, Any]:
    """A config's values, unvalidated. An override is `key=value`, with dots for nesting; the last of a key wins."""
    if isinstance(config, Mapping):
        values = _extended(dict(config), Path(), ())
    else:
        values = _read(path_text(config), Path(), ())
    return with_overrides(values, overrides)


def with_overrides(values: dict[str, Any], overrides: Iterable[str]) -> dict[str, Any]:
    for override in overrides:
        for key, text in parse_pairs([override], "override").items():
            value = _parse_yaml(text, key) if text.startswith(("[", "{")) else text
            values = merged(values, _nested(key, value))
    return values


def merged(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """Sections merge key by key, so an empty one changes nothing."""
    result = dict(base)
    for key, value in changes.items():
        both_sections = isinstance(base.get(key), dict) and (isinstance(value, dict) or value == "")
        result[key] = merged(base[key], value or {}) if both_sections else value
    return result


def dotted(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Each value with the key that an override would give it. An empty section counts as a value."""
    for key, value in values.items():
        if isinstance(value, dict) and value:
            yield from dotted(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def _nested(key: str, value: Any) -> dict[str, Any]:
    section, dot, rest = key.partition(".")
    return {section: _nested(rest, value) if dot else value}


def _read(name: str, folder: Path, chain: tuple[Path, ...]) -> dict[str, Any]:
    path = locate("preset", path_text(folder / name) if (folder / name).is_file() and chain else name, PRESETS)
    if path.resolve() in chain:
        raise UserError(f"{path} extends itself")
    return _extended(read_yaml(path), path.parent, (*chain, path.resolve()))


def read_yaml(path: Path) -> dict[str, Any]:
    values = _parse_yaml(read_text(path), str(path))
    if not isinstance(values, dict):
        raise UserError(f"{path}: the file must be lines of `key: value`")
    return values


def _extended(values: dict[str, Any], folder: Path, chain: tuple[Path, ...]) -> dict[str, Any]:
    base = values.pop("extends", None)
    values = reduce(merged, (_nested(key, value) for key, value in values.items()), dict[str, Any]())
    return merged(_read(str(base), folder, chain), values) if base else values


def _parse_yaml(text: str, source: str) -> Any:
    """Every scalar stays text, for its field's type to interpret. Keys count in either case."""
    budget = iter(range(MAX_VALUES))  # aliases can make a short file huge

    def tidy(value: Any) -> Any:
        if next(budget, None) is None:
            raise UserError(f"{source}: over the limit of {MAX_VALUES:,} values")
        if not isinstance(value, dict):
            return [tidy(item) for item in value] if isinstance(value, list) else value
        keys = [str(key).lower() for key in value]
        if repeated := [key for key in keys if keys.count(key) > 1]:
            raise UserError(f"{source}: {repeated[0]!r} is given twice")
        return dict(zip(keys, map(tidy, value.values()), strict=True))

    # The parser takes no tab, even before a comment, nor the no-break spaces of text copied from a web page.
    lines = (line.expandtabs().replace("\N{NO-BREAK SPACE}", " ").rstrip() for line in text.splitlines())
    try:
        return tidy(YAML(typ="base", pure=True).load("\n".join(lines)))
    except RecursionError:
        raise UserError(f"{source}: nested too deeply") from None
    except YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        place = f", line {mark.line + 1}, column {mark.column + 1}" if mark else ""
        raise UserError(f"{source}{place}: {getattr(error, 'problem', None) or error}") from None
