"""What a game's observations mean, as far as stored files can tell."""

from contextlib import suppress
from functools import cache
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

from sparring.envs.source import NoSource, is_library, names_read, source_digest

if TYPE_CHECKING:
    from sparring.envs.compiled import Compiled
    from sparring.envs.playable import GameRecord

DATA = "data."  # before the name of each of its fields, or alone if it has none
DATA_PARAMETER = 1  # of every rule

_data_digests: "WeakKeyDictionary[Compiled, dict[str, str]]" = WeakKeyDictionary()


def encoder_digests(side: "Compiled") -> dict[str, str]:
    """A hash of each encoder that a user wrote, and of the `data` that they get. Ours have versions instead."""
    digests = {name: digest for name in side.encoders if (digest := _code_digest(*_observers(side, name)))}
    if digests and side not in _data_digests:
        fields = side.data._asdict() if hasattr(side.data, "_asdict") else {"": side.data}
        _data_digests[side] = {DATA + field: source_digest(value) for field, value in fields.items()}
    return digests | _data_digests.get(side, {})


def changed_meaning(name: str, trained_on: "GameRecord", game: "Compiled") -> str | None:
    """Why the game's observation `name` doesn't mean what it did in training, if it doesn't."""
    if name not in game.encoders:  # the state itself
        return None
    options, now = type(game.options), game.record()
    changes = {key: then for key, then in trained_on.options.items() if then != now.options.get(key, then)}
    advice = f"give the game {','.join(f'{key}={then}' for key, then in changes.items())}"
    for key in changes.keys() & getattr(options, "redefining", ()):
        return f"{name!r} means something else with {key}={now.options[key]}; give the game {key}={changes[key]}"
    changed = {key for key, then in trained_on.encoders.items() if then != now.encoders.get(key, then)}
    if name in changed:
        return (
            f"the encoder {name!r} has changed since it was trained, or a function or constant that it uses has; "
            "restore it and give the new one another name, or train again"
        )
    fields = {key.removeprefix(DATA) for key in changed if key.startswith(DATA)}
    if fields and not changes.keys() & options.observing and _are_only_observed(fields, game, name):
        what = ", ".join(f"{DATA}{field}".rstrip(".") for field in sorted(fields))
        return (
            f"the rules are the same, but the encoder {name!r} gets another {what}, so it means something else; "
            f"{advice if changes else 'restore that'}, or train again"
        )
    return None


def _observers(side: "Compiled", name: str) -> list[Any]:
    """The rules that make an observation. In a seat, its encoder reads what `perceive` has made."""
    return [side.encoders[name].encode, *filter(None, [side.bindings.get("perceive")])]


@cache  # the file may be edited while its old code still runs
def _code_digest(*rules: Any) -> str:
    with suppress(NoSource):
        if not all(map(is_library, rules)):
            return source_digest(rules)
    return ""


def _are_only_observed(fields: set[str], side: "Compiled", name: str) -> bool:
    """Whether the observation reads some of these fields of `data`, and play reads none.

    If play does, it is another game, such as another maze, which an encoder rightly shows.
    """

    def reads(rules: list[Any]) -> bool:
        return any(fields & names_read(rule, DATA_PARAMETER) for rule in rules if not is_library(rule))

    world = side.world
    seats = [rule for seat in world.seats.values() for rule in (seat.legal, seat.command, seat.earned)]
    with suppress(NoSource):
        return not (is_library(world.rules.step) or reads([*world.rules, *seats])) and reads(_observers(side, name))
    return False
