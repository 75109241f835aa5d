"""A user's bot, named as `FILE.py:NAME,key=value`: a function, a model with `predict`, or a class that makes either.

Stored files hold such names too. So a bot's code runs only once the user has named it in this process.
"""

import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from math import prod
from pathlib import Path, PurePath
from reprlib import repr as brief
from typing import Any, Literal, Self

import numpy as np

from sparring.agents.agent import Agent, Decision
from sparring.agents.external import ExternalAgent, Function, Predictor
from sparring.configs.keywords import defaults_of, keywords_for, parameters_of
from sparring.configs.options import Options, parse_options
from sparring.configs.text import partition_spec, user_path, with_paths
from sparring.envs.core.interface.actions import ActionSpace
from sparring.envs.core.interface.env import Env
from sparring.envs.core.interface.users_modules import text_digest
from sparring.envs.custom.loading import digest_of_file, load_named
from sparring.envs.custom.user_errors import user_code_errors
from sparring.errors import UserError, unknown

MOST_LISTED = 12  # legal actions, in a message

_named: set[tuple[Path, str]] = set()


class BotOptions(Options):
    observation: str | None = None
    """What it sees. By default the game's first observation, or an outside environment's own."""
    illegal: Literal["error", "fallback"] = "error"
    """Whether an illegal action is refused, or replaced by the game's fallback."""


def is_bot(agent: Any) -> bool:
    if not isinstance(agent, str | os.PathLike):
        return False
    file, _ = partition_spec(os.fspath(agent))
    return file.lower().endswith(".py") and not user_path(file).is_dir()


@dataclass(frozen=True)
class Bot:
    file: Path
    name: str
    options: dict[str, str]

    @classmethod
    def of(cls, spec: str | os.PathLike[str]) -> Self:
        file, rest = partition_spec(os.fspath(spec))
        name, _, options = rest.partition(",")
        return cls(user_path(file), name.strip(), parse_options(options, str(spec), keep_case=True))

    def __str__(self) -> str:
        return f"{self.file}:{self.name}"

    @property
    def place(self) -> tuple[Path, str]:
        return self.file.resolve(), self.name

    def load(self) -> Any:
        if self.place not in _named:
            raise UserError(f"a stored file names the bot {self}, whose code runs only if you name it")
        return load_named(self.file, self.name, "bot", lambda found: callable(found) or hasattr(found, "predict"))

    def code_digest(self) -> str:
        """A hash of its file, and of the modules beside it that it imports."""
        self.load()
        return digest_of_file(self.file)


def name_bot(agent: Any) -> None:
    """Lets this process run the agent's code, if it is a bot. It must come from the user, and not from a file."""
    if is_bot(agent):
        _named.add(Bot.of(agent).place)


def require_named(stored: Iterable[str], typed: Iterable[str], folder: Path) -> None:
    """Refuses a bot among a folder's agents that is not among those that the user gave."""
    if bots := [Bot.of(spec) for spec in stored if is_bot(spec)]:
        places = {Bot.of(spec).place for spec in typed if is_bot(spec)}
        if strangers := [bot for bot in bots if bot.place not in places]:
            raise UserError(f"{folder} names the bot {strangers[0]}, and your command does not; give another --out")


def spec_digest(spec: str) -> str:
    """A hash of an agent's name and options, and of a bot's code. Where its files are doesn't count."""
    portable = with_paths(spec, lambda path: PurePath(path.name))
    if not is_bot(spec):
        return text_digest([portable])
    bot = Bot.of(spec)
    options = sorted(map("=".join, Bot.of(portable).options.items()))
    return text_digest([bot.code_digest(), bot.name, *options])


def bot_agent(spec: str, game: Env, options: dict[str, Any]) -> Agent:
    """Options that are not among `BotOptions` are keywords of the user's function or class."""
    bot = Bot.of(spec)
    found = bot.load()
    options = bot.options | options
    own = {key.lower(): options.pop(key) for key in list(options) if key.lower() in BotOptions.model_fields}
    settings = BotOptions.parse(own, str(bot))
    keywords = _keywords(bot, found, options)
    agent: _Checked
    with user_code_errors(bot.file):
        player = found(**keywords) if isinstance(found, type) else found
        if hasattr(player, "predict"):
            agent = _Model(player, game, settings.observation)
        elif not callable(player):
            raise UserError(f"{bot} must have a method `__call__(observation)` or `predict(observations)`")
        elif isinstance(found, type):
            agent = _OneForEachEpisode(player, game, settings.observation)
            agent.make = partial(found, **keywords)
        else:
            agent = _Function(partial(found, **keywords), game, settings.observation)
    agent.bot = bot
    agent.is_strict = settings.illegal == "error"
    agent.name = spec
    agent.digest = spec_digest(spec)
    return agent


def _keywords(bot: Bot, found: Any, options: dict[str, Any]) -> dict[str, Any]:
    takes_keywords = isinstance(found, type) or not hasattr(found, "predict")
    defaults = defaults_of(found) if takes_keywords else {}
    parameters = parameters_of(found).values() if takes_keywords else ()
    takes_any = any(each.kind is each.VAR_KEYWORD for each in parameters)
    for key in options:
        if key not in defaults and not takes_any:
            raise unknown(f"option of {bot}:", key, {*defaults, *BotOptions.model_fields})
    return keywords_for(options, defaults, str(bot))


def _fits(action: Any, space: ActionSpace) -> bool:
    try:
        numbers = np.asarray(action)
    except ValueError:  # its parts have different lengths
        return False
    if numbers.dtype.kind not in "biuf" or numbers.size != prod(space.shape):
        return False
    if numbers.dtype.kind != "f":
        return True
    return bool(np.isfinite(numbers).all() and (space.kind == "continuous" or not (numbers % 1).any()))


class _Checked(ExternalAgent):
    """Turns a bot's errors, and actions that can't be played, into one message."""

    bot: Bot
    is_strict: bool

    def choose_actions(self, turn: Decision) -> np.ndarray:
        with user_code_errors(self.bot.file):
            return super().choose_actions(turn)  # type: ignore[safe-super]

    def legalise(self, actions: Any, turn: Decision) -> np.ndarray:
        for action in actions:
            if not _fits(action, self.outside):
                shown = brief(action.tolist() if isinstance(action, np.ndarray | np.generic) else action)
                raise UserError(f"{self.bot} returned {shown}, and an action must fit {self.outside.for_gymnasium()}")
        chosen = self.outside.from_outside([np.asarray(action).ravel() for action in actions], len(actions))
        legal = self.game.action_space.legalise(chosen, turn.masks)
        is_clipped = self.outside.kind == "continuous"  # as Stable-Baselines3 clips its models' actions
        if self.is_strict and not is_clipped and len(rows := np.nonzero(chosen != legal)[0]):
            raise UserError(self._illegal(actions[rows[0]], turn.masks[rows[0]]))
        return legal

    def _illegal(self, action: Any, mask: np.ndarray) -> str:
        problem = f"{self.bot} chose the illegal action {np.squeeze(action).tolist()}"
        if self.outside.is_discrete:
            legal = [str(number) for number in self.outside.to_outside(np.flatnonzero(mask))]
            shown = legal if len(legal) <= MOST_LISTED else [*legal[:MOST_LISTED], "..."]
            problem += f" where it could play {', '.join(shown)}"
        return f"{problem}. Have it obey the action mask, or give it the option illegal=fallback"


class _Model(_Checked, Predictor):
    pass


class _Function(_Checked, Function):
    pass


class _OneForEachEpisode(_Function):
    """Many games are played at once, and what one object remembers of its game must not reach another."""

    make: Callable[[], Callable[..., Any]]

    def begin(self, rows: int) -> None:
        self.players: dict[int, Callable[..., Any]] = {}

    def forget(self, rows: np.ndarray) -> None:
        for row in rows.tolist():
            self.players.pop(row, None)

    def function_for(self, row: int) -> Callable[..., Any]:
        if row not in self.players:
            self.players[row] = self.make()
        return self.players[row]
