"""Games by name."""

import re
import shlex
from collections.abc import Callable
from functools import partial
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, TypeAlias

import gymnasium
from gymnasium.envs.registration import EnvSpec

from sparring.configs.options import parse_options, parse_spec
from sparring.configs.text import user_path
from sparring.envs import BUILT_IN_GAMES
from sparring.envs.core.env import Env, GameRecord
from sparring.envs.core.game import Game
from sparring.envs.core.side import Side, require_side
from sparring.envs.custom.admission import admitted, examine
from sparring.envs.custom.loading import class_recipe, load_class, user_code_errors
from sparring.envs.external.gym_game import GymGame
from sparring.errors import UserError, unknown

GameLike: TypeAlias = str | Env | Game | type[Game]  # whatever `make_game` takes

USERS_FILE = re.compile(r"(.+?\.py)(?::([^,]*))?(?:,(.*))?", re.IGNORECASE)


def game_class(name: str) -> type[Game]:
    if name.lower() not in BUILT_IN_GAMES:
        raise unknown("game", name, BUILT_IN_GAMES)
    return resolve_name(BUILT_IN_GAMES[name.lower()])


def make_game(game: GameLike, /, **options: Any) -> Any:
    """The game `name:key=value,...`, `gym:ID,key=value,...` or `file.py:Class,key=value,...`, or a class or an object.

    Keywords are further options. A user's game must pass the contract test, the first time that it is used.
    """
    return admitted(untested_game(game, **options))


def untested_game(game: GameLike, /, **options: Any) -> Env:
    if isinstance(game, Env | Game):
        if options:
            raise UserError(f"{game.name} is already made, so it takes no options: {', '.join(options)}")
        return Side.of(game) if isinstance(game, Game) else game
    if isinstance(game, type) and issubclass(game, Game):
        with user_code_errors(Path(game.__name__)):
            return Side.of(game(**options))
    spec = str(game).strip()
    if spec.lower().startswith("gym:"):
        env_id, _, text = spec[4:].partition(",")
        return GymGame(env_id.strip(), **parse_options(text, spec, keep_case=True) | options)
    if spec.partition(":")[0].lower() not in BUILT_IN_GAMES and (found := USERS_FILE.fullmatch(spec)):
        path, name = user_path(found[1]), (found[2] or "").strip()
        kind = load_class(path, name)
        with user_code_errors(path):
            return Side.of(kind(**parse_options(found[3] or "", spec) | options))
    name, written = parse_spec(spec)
    return Side.of(game_class(name)(**written | options))


def check(game: GameLike) -> dict[str, str | None]:
    """What to mend for each part of the whole contract test, or None where it passes."""
    return examine(require_side(untested_game(game), "check").world, thorough=True)


def recipe_for(game: Env) -> Callable[..., Env]:
    """A function that another process can make the game with, without its opponent. Keywords change options."""
    if isinstance(game, GymGame):
        return partial(_remake_environment, game.env_id, gymnasium.registry.get(game.env_id), **game.written)
    side = require_side(game, "another process")
    make, name = class_recipe(side.world), side.side
    return lambda **options: Side.of(make(**options), name)


def _remake_environment(env_id: str, spec: EnvSpec | None, /, **options: Any) -> Env:
    if spec:  # the user's script may have registered it
        gymnasium.registry[env_id] = spec
    return GymGame(env_id, **options)


def restore_game(record: GameRecord, like: Env | None = None) -> Env:
    """The game that a stored file describes, with the mazes stored in it.

    No stored name is ever run as code: a game that isn't ours takes its code from `like`, which the user named.
    """
    is_plain_id = record.origin == "gym" and not record.options and record.name.count(":") == 1
    if like is None and record.origin != "built-in" and not is_plain_id:
        written = [record.name, *(f"{key}={value}" for key, value in record.options.items())]
        form = "FILE.py:CLASS" if record.origin == "file" else shlex.quote(",".join(written))
        raise UserError(
            f"{record.name!r} is not one of our games, so its code runs only if you name it: add game={form}"
        )
    if like is not None and like.name != record.name:
        raise UserError(f"this was made with the game {record.name}, not {like.name}")
    if record.origin == "gym":
        return like or GymGame(record.name.removeprefix("gym:"))
    kind = type(like.world) if record.origin == "file" and isinstance(like, Side) else game_class(record.name)
    if kind.version != record.version:
        raise UserError(
            f"this was made with version {record.version} of the rules of {record.name}, not today's {kind.version}"
        )
    return admitted(Side.of(kind(record.files, **record.options)))


def resume_game(record: GameRecord, named_again: str | None) -> Env:
    """As `restore_game`, for work that goes on: a game whose rules or mazes have changed since is refused."""
    named = make_game(named_again) if named_again else None
    game = restore_game(record, named)
    now = (named or game).record()
    if record.origin != "gym":  # restored, it has the defaults of any options that the game has gained since
        record = record.model_copy(update={"options": game.record().options})
    if now.digest != record.digest:
        raise UserError(
            f"the code of {record.name} has changed since this began; undo that, or start anew with start=RUN"
        )
    if named and ("=" in str(named_again) or record.origin == "gym") and not now.has_same_options(record):
        others = [f"{key}={value}" for key, value in record.options.items() if now.options.get(key) != value]
        raise UserError(f"this began with other options for {record.name}: {', '.join(others) or 'fewer'}")
    try:
        files = game.world.read_files() if isinstance(game, Side) else {}
    except UserError:  # gone, and the stored text serves
        return game
    if not record.has_same_files(record.model_copy(update={"files": files})):
        raise UserError(
            f"{', '.join(record.files)} has changed since this began; undo that, "
            "or move the file away to go on with the stored copy"
        )
    return game
