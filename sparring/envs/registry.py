"""Games by name."""

from collections.abc import Callable
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, TypeAlias

import gymnasium

from sparring.configs.options import parse_options, parse_spec, refuse_comma
from sparring.configs.text import user_path
from sparring.envs import BUILT_IN_GAMES
from sparring.envs.core.game import Game
from sparring.envs.core.interface.env import Env
from sparring.envs.core.side import Side, require_side
from sparring.envs.custom.admission import examine, validated
from sparring.envs.custom.loading import USERS_FILE, class_recipe
from sparring.envs.custom.user_errors import user_code_errors
from sparring.envs.external.building.sources import InFile, InOpenSpiel, InPettingZoo, Registered, Source
from sparring.envs.external.checking import environment_faults, require_sound
from sparring.envs.external.copies import copies_of
from sparring.envs.external.gym_game import GymGame
from sparring.envs.external.objects.python_game import PythonGame
from sparring.errors import UserError, unknown

GameLike: TypeAlias = str | Env | Game | PythonGame | gymnasium.Env | Callable[..., Any]  # whatever `make_game` takes

SOURCES: dict[str, Callable[[str], Source]] = {"gym": Registered, "pettingzoo": InPettingZoo, "openspiel": InOpenSpiel}


def game_class(name: str) -> type[Game]:
    if name.lower() not in BUILT_IN_GAMES:
        raise unknown("game", name, BUILT_IN_GAMES)
    return resolve_name(BUILT_IN_GAMES[name.lower()])


def make_game(game: GameLike, /, **options: Any) -> Any:
    """A game by its name and options, or from a class, an object or a function that makes an environment.

    The names are `name:key=value,...`, and with options after a comma `gym:ID`, `pettingzoo:ID`, `openspiel:NAME` and
    `file.py:NAME`. Keywords are further options. A user's rules must pass a test, the first time that they are used.
    """
    made = untested_game(game, **options)
    if isinstance(made, GymGame) and made is not game:
        require_sound(made)
    return validated(made)


def untested_game(game: GameLike, /, **options: Any) -> Env:
    if isinstance(game, Env | Game):
        if options:
            raise UserError(f"{game.name} is already made, so it takes no options: {', '.join(options)}")
        return Side.of(game) if isinstance(game, Game) else game
    if isinstance(game, type) and issubclass(game, Game):
        with user_code_errors(Path(game.__name__)):
            return Side.of(game(**options))
    if isinstance(game, gymnasium.Env | PythonGame) or _is_pettingzoo_object(game):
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
        path = user_path(found[1])
        text = found[3] or ""
        source = InFile(path, (found[2] or "").strip())
        if not _is_game_class(source.creator):
            return GymGame(source, parse_options(text, spec, keep_case=True) | options)
        with user_code_errors(path):
            return Side.of(source.creator(**parse_options(text, spec) | options))
    if spec.partition(",")[0] in gymnasium.registry:
        raise UserError(f"unknown game {spec!r}; did you mean 'gym:{spec}'?")
    name, written = parse_spec(spec)
    refuse_comma(name, BUILT_IN_GAMES)
    return Side.of(game_class(name)(**written | options))


def names_a_game(word: str) -> bool:
    """Whether it is written as a game is. Nothing is loaded."""
    kind = word.partition(":")[0].lower()
    if "=" in kind:
        return False
    return kind in SOURCES or kind in BUILT_IN_GAMES or bool(USERS_FILE.fullmatch(word))


def is_outside(game: str | Env) -> bool:
    """Whether it is an environment with no rules, without building one."""
    if not isinstance(game, str):
        return isinstance(game, GymGame)
    kind = game.partition(":")[0].strip().lower()
    found = USERS_FILE.fullmatch(game.strip())
    if kind in SOURCES or kind in BUILT_IN_GAMES or not found:
        return kind in SOURCES
    return not _is_game_class(InFile(user_path(found[1]), (found[2] or "").strip()).creator)


def _is_pettingzoo_object(value: Any) -> bool:
    return not isinstance(value, type) and (hasattr(value, "possible_agents") or hasattr(value, "agent_iter"))


def _is_game_class(value: Any) -> bool:
    return isinstance(value, type) and issubclass(value, Game)


class Faults(dict[str, str | None]):
    """What to mend for each test, or None where it passes."""

    def __repr__(self) -> str:
        return "\n".join(f"FAIL  {name}: {fault}" if fault else f"ok    {name}" for name, fault in self.items())


def check(game: GameLike, against: GameLike | None = None, episodes: int = 8192, seed: int = 0) -> Faults:
    """Puts a game's rules through the whole contract test, or an outside environment through Gymnasium's.

    With `against`, it tests instead that the two are the same game, in up to `episodes` of each, which `seed` fixes.
    After a pass, a network that was trained on either plays the other.
    """
    if against is not None:
        from sparring.envs.ports.checking import port_faults  # so that other commands load without SciPy

        return Faults(port_faults(untested_game(game), untested_game(against), episodes, seed))
    if isinstance(made := untested_game(game), GymGame):
        return Faults(environment_faults(made))
    return Faults(examine(require_side(made, "check").definition, thorough=True))


def recipe_for(game: Env) -> Callable[..., Env]:
    """A function that another process can make the game with, without its opponent. Keywords change options."""
    if isinstance(game, GymGame):
        return game.recipe()
    side = require_side(game, "another process")
    make = class_recipe(side.definition)
    name = side.side
    return lambda **options: Side.of(make(**options), name)
