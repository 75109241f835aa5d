"""Games by name."""

from pkgutil import resolve_name
from typing import Any

from sparring.configs.options import parse_spec
from sparring.envs import BUILT_IN_GAMES
from sparring.envs.game import Game
from sparring.envs.playable import GameRecord, Playable
from sparring.errors import UserError, unknown


def game_class(name: str) -> type[Game]:
    if name.lower() not in BUILT_IN_GAMES:
        raise unknown("game", name, BUILT_IN_GAMES)
    return resolve_name(BUILT_IN_GAMES[name.lower()])


def make_game(game: str | Playable, /, **options: Any) -> Any:
    """The game called `name` or `name:key=value,key=value`, with any further options as keywords."""
    if isinstance(game, Playable):
        if options:
            raise UserError(f"{game.name} is already made, so it takes no options: {', '.join(options)}")
        return game
    name, written = parse_spec(game)
    return game_class(name)(**(written | options))


def restore_game(record: GameRecord) -> Playable:
    """The game that a stored file describes, from the mazes stored with it."""
    kind = game_class(record.name)
    if kind.version != record.version:
        raise UserError(
            f"made under version {record.version} of the rules of {record.name}, "
            f"which are now at version {kind.version}"
        )
    return kind(record.files, **record.options)
