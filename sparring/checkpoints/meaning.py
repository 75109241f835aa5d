"""What a game's observations mean, as far as stored files can tell."""

from contextlib import suppress
from typing import Any

from sparring.envs.core.description import DATA, observers
from sparring.envs.core.interface.record import GameRecord
from sparring.envs.core.jit.source import NoSource, is_library, names_read
from sparring.envs.core.side import Side

DATA_PARAMETER = 1  # of every rule


def changed_meaning(name: str, trained_on: GameRecord, game: Any) -> str | None:
    """Why the game's observation `name` doesn't mean what it did in training, if it doesn't."""
    if not game.simulator or name not in game.observations:  # the state itself
        return None
    options, now = type(game.options), game.record()
    changes = {key: then for key, then in trained_on.options.items() if then != now.options.get(key, then)}
    advice = f"give the game {','.join(f'{key}={then}' for key, then in changes.items())}"
    for key in changes.keys() & options.redefining:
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


def _are_only_observed(fields: set[str], side: Side, name: str) -> bool:
    """Whether the observation reads some of these fields of `data`, and play reads none.

    If play does, it is another game, such as another maze, which an encoder rightly shows.
    """

    def reads(rules: list[Any]) -> bool:
        return any(fields & names_read(rule, DATA_PARAMETER) for rule in rules if not is_library(rule))

    world = side.definition
    seats = [rule for seat in world.seats.values() for rule in (seat.legal, seat.command, seat.earned)]
    with suppress(NoSource):
        return not (is_library(world.rules.step) or reads([*world.rules, *seats])) and reads(observers(side, name))
    return False
