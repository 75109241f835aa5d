"""Whether a game's observations still mean what they did when a checkpoint was trained.

A user's encoder is known by a hash of its code, and not by what it gives for some stored states. An edit may show only
where a good player goes, as with the high tiles of 2048, and no states that are cheap to make lie there.
"""

from contextlib import suppress
from typing import Any

from sparring.envs.core.description.hashes import is_library, names_read, rules_digest, source_digest
from sparring.envs.core.interface.record import GameRecord
from sparring.envs.core.jit.syntax import NoSource

DATA = "data."  # in a record, before the name of each of its fields, or alone if it has none
DATA_PARAMETER = 1  # of every rule


def encoder_digests(side: Any) -> dict[str, str]:
    """A hash of each encoder that a user wrote, and of the `data` that they get. Ours have versions instead."""
    digests = {name: digest for name in side.encoders if (digest := rules_digest(*_observers(side, name)))}
    if not digests:
        return {}
    data = side.definition.data
    fields = data._asdict() if hasattr(data, "_asdict") else {"": data}
    return digests | {DATA + field: source_digest(value) for field, value in fields.items()}


def changed_meaning(side: Any, name: str, trained_on: GameRecord) -> str | None:
    """Why the side's observation `name` doesn't mean what it did in training, if it doesn't."""
    if name not in side.encoders:  # the state itself
        return None
    options = side.definition.options
    now = side.record()
    changes = _changes(trained_on.options, now.options)
    for key in changes.keys() & options.redefining:
        return f"{name!r} means something else with {key}={now.options[key]}; give the game {key}={changes[key]}"
    changed = _changes(trained_on.encoders, now.encoders)
    if name in changed:
        return (
            f"the encoder {name!r} has changed since it was trained, or a function or constant that it uses has; "
            "restore it and give the new one another name, or train again"
        )
    fields = {key.removeprefix(DATA) for key in changed if key.startswith(DATA)}
    if not fields or changes.keys() & options.observing or not _are_only_observed(fields, side, name):
        return None
    what = ", ".join(f"{DATA}{field}".rstrip(".") for field in sorted(fields))
    before = ",".join(f"{key}={then}" for key, then in changes.items())
    advice = f"give the game {before}" if changes else "restore that"
    return (
        f"the rules are the same, but the encoder {name!r} gets another {what}, so it means something else; "
        f"{advice}, or train again"
    )


def _changes(then: dict[str, Any], now: dict[str, Any]) -> dict[str, Any]:
    """The earlier value of each key that both have, where they differ."""
    return {key: value for key, value in then.items() if value != now.get(key, value)}


def _observers(side: Any, name: str) -> list[Any]:
    """The rules that make an observation. In a seat, its encoder reads what `perceive` has made."""
    return [side.encoders[name].encode, *filter(None, [side.seat.perceive])]


def _are_only_observed(fields: set[str], side: Any, name: str) -> bool:
    """Whether the observation reads some of these fields of `data`, and play reads none.

    If play does, it is another game, such as another maze, which an encoder rightly shows.
    """

    def reads(rules: list[Any]) -> bool:
        return any(fields & names_read(rule, DATA_PARAMETER) for rule in rules if not is_library(rule))

    game = side.definition
    if is_library(game.rules.step):
        return False
    seats = [rule for seat in game.seats.values() for rule in (seat.legal, seat.command, seat.earned)]
    with suppress(NoSource):
        return not reads([*game.rules, *seats]) and reads(_observers(side, name))
    return False
