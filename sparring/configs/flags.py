"""A command takes its own settings as `--flag VALUE`, and a config's as `key=value`. People mix the two up."""

from collections.abc import Sequence
from difflib import get_close_matches
from itertools import takewhile, zip_longest
from typing import Any

from typer.core import TyperCommand

from sparring.errors import UserError


class Command(TyperCommand):
    """Says how a setting is written, where it has come in the other form."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        parameters = self.get_params(ctx)
        flags = [name for each in parameters for name in (*each.opts, *each.secondary_opts) if name.startswith("--")]
        takes_keys = any(each.name == "overrides" for each in parameters)
        _check_forms(list(takewhile(lambda word: word != "--", args)), flags, takes_keys)
        return super().parse_args(ctx, args)


def _check_forms(words: Sequence[str], flags: Sequence[str], takes_keys: bool) -> None:
    for before, word, after in zip_longest(["", *words[:-1]], words, words[1:], fillvalue=""):
        name, equals, value = word.partition("=")
        if equals and f"--{name}" in flags and before not in flags:
            raise UserError(f"{name} is an option of the command, so write --{name} {value}")
        if takes_keys and name.startswith("--") and not get_close_matches(name, flags, cutoff=0.8):
            key = name.removeprefix("--").replace("-", "_")
            value = value or (after if after and not after.startswith("--") else "VALUE")
            raise UserError(f"there is no option {name}; a key of the config is written {key}={value}")
