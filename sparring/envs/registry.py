"""Games by name."""

import shlex
from collections.abc import Callable
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, TypeAlias

import gymnasium

from sparring.configs.options import parse_options, parse_spec
from sparring.configs.text import user_path
from sparring.envs import BUILT_IN_GAMES
from sparring.envs.core.env import Env, GameRecord
from sparring.envs.core.game import Game
from sparring.envs.core.side import Side, require_side
from sparring.envs.custom.admission import admitted, examine
from sparring.envs.custom.loading import USERS_FILE, class_recipe, user_code_errors
from sparring.envs.external.checking import environment_faults
from sparring.envs.external.gym_game import GymGame
from sparring.envs.external.sources import InFile, InPettingZoo, Registered, Source, copies_of
from sparring.errors import UserError, unknown

GameLike: TypeAlias = str | Env | Game | gymnasium.Env | Callable[..., Any]  # whatever `make_game` takes

SOURCES: dict[str, Callable[[str], Source]] = {"gym": Registered, "pettingzoo": InPettingZoo}


def game_class(name: str) -> type[Game]:
    if name.lower() not in BUILT_IN_GAMES:
        raise unknown("game", name, BUILT_IN_GAMES)
    return resolve_name(BUILT_IN_GAMES[name.lower()])


def make_game(game: GameLike, /, **options: Any) -> Any:
    """A game by its name and options, or from a class, an object or a function that makes an environment.

    The names are `name:key=value,...`, and with options after a comma `gym:ID`, `pettingzoo:MODULE` and `file.py:NAME`.
    Keywords are further options. A user's rules must pass the contract test, the first time that they are used.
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
    if isinstance(game, gymnasium.Env) or (hasattr(game, "possible_agents") and not isinstance(game, type)):
        return GymGame(copies_of(game), options)
    if callable(game):
        return GymGame(Source(game), options)
    if not isinstance(game, str | Path):
        raise UserError(f"a {type(game).__name__} is not a game; give its ID, or a function that makes one environment")
    return _named_game(str(game).strip(), options)


def _named_game(spec: str, options: dict[str, Any]) -> Env:
    kind, colon, rest = spec.partition(":")
    if colon and kind.lower() in SOURCES:
        name, _, text = rest.partition(",")
        with user_code_errors(Path(spec)):
            source = SOURCES[kind.lower()](name.strip())
        return GymGame(source, parse_options(text, spec, keep_case=True) | options)
    if kind.lower() not in BUILT_IN_GAMES and (found := USERS_FILE.fullmatch(spec)):
        path, text = user_path(found[1]), found[3] or ""
        source = InFile(path, (found[2] or "").strip())
        if not _is_game_class(source.creator):
            return GymGame(source, parse_options(text, spec, keep_case=True) | options)
        with user_code_errors(path):
            return Side.of(source.creator(**parse_options(text, spec) | options))
    if spec.partition(",")[0] in gymnasium.registry:
        raise UserError(f"unknown game {spec!r}; did you mean 'gym:{spec}'?")
    name, written = parse_spec(spec)
    return Side.of(game_class(name)(**written | options))


def is_outside(game: str | Env) -> bool:
    """Whether it is an environment with no rules, without building one."""
    if not isinstance(game, str):
        return isinstance(game, GymGame)
    kind, found = game.partition(":")[0].strip().lower(), USERS_FILE.fullmatch(game.strip())
    if kind in SOURCES or kind in BUILT_IN_GAMES or not found:
        return kind in SOURCES
    return not _is_game_class(InFile(user_path(found[1]), (found[2] or "").strip()).creator)


def _is_game_class(value: Any) -> bool:
    return isinstance(value, type) and issubclass(value, Game)


class Faults(dict[str, str | None]):
    """What to mend for each test, or None where it passes."""

    def __repr__(self) -> str:
        return "\n".join(f"FAIL  {name}: {fault}" if fault else f"ok    {name}" for name, fault in self.items())


def check(game: GameLike) -> Faults:
    """Puts a game's rules through the whole contract test, or an outside environment through Gymnasium's."""
    if isinstance(made := untested_game(game), GymGame):
        return Faults(environment_faults(made))
    return Faults(examine(require_side(made, "check").world, thorough=True))


def recipe_for(game: Env) -> Callable[..., Env]:
    """A function that another process can make the game with, without its opponent. Keywords change options."""
    if isinstance(game, GymGame):
        return game.recipe()
    side = require_side(game, "another process")
    make, name = class_recipe(side.world), side.side
    return lambda **options: Side.of(make(**options), name)


def needs_naming(record: GameRecord) -> bool:
    """Whether making the game would run code that a stored file names."""
    is_plain_id = record.name.startswith("gym:") and not record.options and record.name.count(":") == 1
    return record.origin != "built-in" and not (record.origin == "gym" and is_plain_id)


def restore_game(record: GameRecord, like: Env | None = None) -> Env:
    """The game that a stored file describes, with the mazes stored in it.

    No stored name is ever run as code: a game that isn't ours takes its code from `like`, which the user named.
    """
    if like is None and needs_naming(record):
        written = [record.name, *(f"{key}={value}" for key, value in record.options.items())]
        form = shlex.quote(",".join(written)) if ":" in record.name else "FILE.py:CLASS"
        raise UserError(
            f"{record.name!r} is not one of our games, so its code runs only if you name it: add game={form}"
        )
    if like is not None and like.record().bare_name != record.bare_name:
        raise UserError(f"this was made with the game {record.name}, not {like.name}")
    if record.origin == "gym":
        game = like or make_game(record.name)
        return game.as_in(record) if isinstance(game, GymGame) else game
    kind = type(like.world) if record.origin == "file" and isinstance(like, Side) else game_class(record.name)
    if kind.version != record.version:
        raise UserError(
            f"this was made with version {record.version} of the rules of {record.name}, not today's {kind.version}"
        )
    return admitted(Side.of(kind(record.files, **record.options)))


def resume_game(record: GameRecord, named_again: GameLike | None) -> Env:
    """As `restore_game`, for work that goes on: a game whose rules or mazes have changed since is refused."""
    named = None if named_again is None else make_game(named_again)
    game = restore_game(record, named)
    now = (named or game).record()
    if record.origin != "gym":  # restored, it has the defaults of any options that the game has gained since
        record = record.model_copy(update={"options": game.record().options})
    if now.digest != record.digest:
        raise UserError(
            f"the code of {record.name} has changed since this began; undo that, or start anew with start=RUN"
        )
    if record.spaces and (now.wrappers, game.record().spaces) != (record.wrappers, record.spaces):
        raise UserError(f"this began with other spaces or wrappers for {record.name}; start anew with start=RUN")
    gives_options = not isinstance(named_again, str) or "=" in named_again or record.origin == "gym"
    if named and gives_options and not now.has_same_options(record):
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
