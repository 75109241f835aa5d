"""A person plays, and may keep the games as traces."""

import time
from contextlib import nullcontext, suppress
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from sparring.agents.agent import Agent, Turn
from sparring.agents.registry import with_opponent
from sparring.agents.scripted import Random
from sparring.checkpoints.files import exclusive, is_vacant
from sparring.checkpoints.traces import INDEX, Traces, TracesHeader
from sparring.configs.text import user_path
from sparring.envs.core.side import Side, require_side
from sparring.envs.registry import make_game
from sparring.errors import UserError
from sparring.evaluate.episodes import warm_up
from sparring.evaluate.match import Match
from sparring.evaluate.recording import play_shard, traces_header
from sparring.evaluate.viewer import WatchOptions
from sparring.evaluate.viewer.replay import Frame, moment_of
from sparring.evaluate.viewer.screens import QUIT, Screen, open_screen

WAYS = {"up": ("north", "up"), "down": ("south", "down"), "left": ("west", "left"), "right": ("east", "right")}
RESTS = ("stop", "stay", "exit", "wait")
DIGITS = "123456789"
MOST_UNITS = 8


class Quit(Exception):
    pass


def keys_for(actions: tuple[str, ...]) -> dict[str, int]:
    """Arrows for the four ways, space for resting, and for every action its number."""
    named = {
        key: actions.index(name) for key, names in (WAYS | {" ": RESTS}).items() for name in names if name in actions
    }
    return named | dict(zip(DIGITS, range(len(actions)), strict=False))


class Person(Agent):
    """With a `speed`, the game doesn't wait: it repeats the last key, where that is legal."""

    name = "person"
    game: Side

    def __init__(self, game: Side, screen: Screen, speed: float | None, zoom: float) -> None:
        super().__init__(game)
        self.screen, self.speed, self.zoom, self.keys = screen, speed, zoom, keys_for(game.actions)
        self.help = ", ".join(f"{key.strip() or 'space'} {game.actions[action]}" for key, action in self.keys.items())

    def begin(self, rows: int) -> None:
        self.frame: Frame | None = None
        self.wanted = self.played = self.game.fallback

    def look(self, match: Match) -> None:
        self.frame = moment_of(match, self.game, self.frame)

    def act(self, turn: Turn) -> np.ndarray:
        return np.array([self._choose(unit, mask) for unit, mask in zip(turn.rows.tolist(), turn.masks, strict=True)])

    def _choose(self, unit: int, mask: np.ndarray) -> int:
        assert self.frame
        self.frame.unit, self.frame.action, self.frame.reasons = unit, None, f"Keys: {self.help}, q quit"
        self.screen.show(self.frame, "your move", self.zoom, True)
        if self.speed and self.frame.step:
            due = time.monotonic() + 1 / self.speed
            while (left := due - time.monotonic()) > 0:
                self.wanted = self.keys.get(self._key(left), self.wanted)
            legal = (action for action in (self.wanted, self.played, self.game.fallback) if mask[action])
            self.played = next(legal, int(mask.argmax()))
        else:
            while (action := self.keys.get(self._key(None))) is None or not mask[action]:
                pass
            self.wanted = self.played = action
        self.frame.action = self.played
        return self.played

    def _key(self, seconds: float | None) -> str:
        if (key := self.screen.key(seconds)) == QUIT:
            raise Quit
        return key or ""

    def see_the_end(self) -> None:
        assert self.frame
        self.frame.reasons = "Keys: n next game, q quit"
        self.screen.show(self.frame, "game over", self.zoom, True)
        while self._key(None) != "n":
            pass


def play(
    game: Any,
    out: str | Path | None = None,
    opponent: str | None = None,
    window: bool = False,
    side: str | None = None,
    **options: Any,
) -> int:
    """Returns how many games were finished. Each is added to the traces in `out`. Options: seed, speed and zoom."""
    settings = WatchOptions.parse({key: value for key, value in options.items() if value is not None}, "play")
    own = require_side(make_game(game), "playing")
    played = require_side(with_opponent(Side.of(own.world, side) if side else own, opponent), "playing")
    if played.units > MOST_UNITS or len(played.actions) > len(DIGITS):
        raise UserError(f"a person can play up to {MOST_UNITS} units with up to {len(DIGITS)} actions each")
    warm_up(played, Random(played))
    folder, finished = out and user_path(out), 0
    with open_screen(window) as screen, suppress(Quit):
        person = Person(played, screen, options.get("speed") and settings.speed, settings.zoom)
        header = traces_header(played, person, settings.seed, 0.0, 0, opponent).model_copy(
            update={"episodes_per_shard": 1}
        )
        if folder:
            _saved_games(folder, header)
        with exclusive(folder) if folder else nullcontext():
            for episode in count(_saved_games(folder, header) if folder else 0):
                shard = play_shard(played, person, settings.seed, 0.0, range(episode, episode + 1), on_step=person.look)
                finished += 1
                if folder:
                    # The index comes first, so that a kill in between leaves a folder that is known to be ours.
                    header.model_copy(update={"episodes": episode + 1}).write_json(folder / INDEX)
                    shard.save(list(Traces(folder).planned())[-1])
                person.see_the_end()
    return finished


def _saved_games(folder: Path, header: TracesHeader) -> int:
    if is_vacant(folder):
        return 0
    if not (folder / INDEX).exists() or Traces(folder).header.model_copy(update={"episodes": 0}) != header:
        raise UserError(f"{folder} holds something other than a person's games with these options; choose another")
    return max((episodes.stop for episodes in Traces(folder).written().values()), default=0)
