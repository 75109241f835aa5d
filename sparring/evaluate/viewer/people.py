"""A person as an agent, who gives each move by a key or by its name."""

import time
from abc import abstractmethod
from dataclasses import replace

import numpy as np

from sparring.agents.agent import Agent, Decision
from sparring.checkpoints.traces import PERSON
from sparring.envs.core.side import Side
from sparring.evaluate.matches.match import Match
from sparring.evaluate.viewer.clicks import NEXT_GAME
from sparring.evaluate.viewer.frame import Frame, PlayerNames, Prompt
from sparring.evaluate.viewer.replay import current_frame
from sparring.evaluate.viewer.screens import BACKSPACE, ENTER, ESCAPE, QUITS, Named, Pipe, Screen

WAYS = {"up": ("north", "up"), "down": ("south", "down"), "left": ("west", "left"), "right": ("east", "right")}
RESTS = ("stop", "stay", "exit", "wait")
DIGITS = "123456789"
REPLIES_A_SECOND = 2.5
LONGEST_LIST = 140  # characters
LIST_ALL = "?"
MOST_IDLE_GAMES = 100  # in a row without a move of the person's, after which piped input is given up


class Quit(Exception):
    pass


def plays_by_names(game: Side) -> bool:
    return bool(game.players) or len(game.actions) > len(DIGITS)


def keys_for(actions: tuple[str, ...]) -> dict[str, int]:
    """Arrows for the four ways, space for resting, and for every action its number."""
    named = {
        key: actions.index(name) for key, names in (WAYS | {" ": RESTS}).items() for name in names if name in actions
    }
    return named | dict(zip(DIGITS, range(len(actions)), strict=False))


class Person(Agent):
    name = PERSON
    game: Side
    frame: Frame
    lineup: PlayerNames | None = None

    def __init__(self, game: Side, screen: Screen, speed: float | None, zoom: float) -> None:
        super().__init__(game)
        self.screen = screen
        self.speed = speed
        self.zoom = zoom

    def begin(self, rows: int) -> None:
        self.has_looked = False

    def look(self, match: Match) -> None:
        self.frame = current_frame(match, self.game, self.frame if self.has_looked else None, self.lineup)
        self.has_looked = True

    def choose_actions(self, turn: Decision) -> np.ndarray:
        actions = []
        for unit, mask in zip(turn.rows.tolist(), turn.masks, strict=True):
            self.frame.unit = unit
            self.frame.action = None
            self.frame.action = self.choose(mask)
            actions.append(self.frame.action)
        return np.array(actions)

    def show(self, status: str) -> None:
        self.screen.show(self.frame, status, self.zoom, True)

    @abstractmethod
    def choose(self, mask: np.ndarray) -> int: ...

    @abstractmethod
    def see_the_end(self) -> None:
        """Returns when the person wants another game."""


class KeyPlayer(Person):
    """With a `speed`, the game doesn't wait: it repeats the last key, where that is legal."""

    def begin(self, rows: int) -> None:
        super().begin(rows)
        self.keys = keys_for(self.game.actions)
        self.wanted = self.played = self.game.fallback

    def choose(self, mask: np.ndarray) -> int:
        keys = ", ".join(f"{key.strip() or 'space'} {self.game.actions[action]}" for key, action in self.keys.items())
        self.frame.reasons = f"Keys: {keys}, q quit"
        self.show("your move")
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
        return self.played

    def _key(self, seconds: float | None) -> str:
        if (key := str(self.screen.key(seconds)).lower()) in QUITS:
            raise Quit
        return key

    def see_the_end(self) -> None:
        self.frame.reasons = "Keys: n next game, q quit"
        self.show("game over")
        while self._key(None) != "n":
            pass


class NamePlayer(Person):
    """Types or clicks the names of actions. The `speed` is that at which the opponent's moves are shown."""

    shown_at = 0.0
    idle_games = 0

    def look(self, match: Match) -> None:
        if self.has_looked and self.frame.is_opponents_turn:
            self.frame.action = int(match.played[0])
            if not isinstance(self.screen, Pipe) and not self.frame.is_secret:
                time.sleep(max(0, self.shown_at + 1 / (self.speed or REPLIES_A_SECOND) - time.monotonic()))
        super().look(match)
        self.frame.prompt = Prompt()
        self.shown_at = time.monotonic()
        if self.frame.is_opponents_turn and not self.frame.is_secret:
            self.show("the opponent's move")

    def choose(self, mask: np.ndarray) -> int:
        actions = self.game.actions
        legal = tuple(actions[action] for action in np.flatnonzero(mask))
        listed = ", ".join(legal)
        if len(listed) > LONGEST_LIST:
            listed = f"{len(legal):,} moves, such as {', '.join(legal[:3])}. {LIST_ALL} lists them all."
        self.frame.reasons = f"{self.screen.hint}\nLegal: {listed}"
        prompt = Prompt(legal)
        self.idle_games = 0
        while True:
            typed = self._read(prompt, "your move")
            # Names may differ only in case, so the very spelling comes first, and then a legal one.
            matches = [name for name in (*legal, *actions) if name.strip().casefold() == typed.strip().casefold()]
            name = typed if typed in matches else next(iter(matches), None)
            if name in legal:
                return actions.index(name)
            if typed.strip() == LIST_ALL:
                self.frame.reasons = f"{self.screen.hint}\nLegal: {', '.join(legal)}"
                prompt = replace(prompt, typed="", notice="")
                continue
            notice = f"{name} is not legal now." if name else typed.strip() and f"There is no move {typed[:40]!r}."
            prompt = replace(prompt, typed="", notice=notice)

    def see_the_end(self) -> None:
        if not isinstance(self.screen, Pipe):
            self.frame.reasons = "Enter starts the next game."
            self._read(Prompt((NEXT_GAME,)), "game over")
            return
        self.frame.reasons = "The next move, or an empty line, starts another game."
        self.screen.put_back(self._read(Prompt((NEXT_GAME,)), "game over"))
        self.idle_games += 1
        if self.idle_games > MOST_IDLE_GAMES:
            raise Quit

    def _read(self, prompt: Prompt, status: str) -> str:
        """A line. The words q and quit leave too, in a game that has no such action."""
        self.frame.prompt = prompt
        self.show(status)
        while (key := self.screen.key(None)) != ENTER:
            if key == ESCAPE:
                raise Quit
            if isinstance(key, Named):
                prompt.typed = key.name
                break
            if key == BACKSPACE:
                prompt.typed = prompt.typed[:-1]
            elif key and len(key) == 1 and key.isprintable():
                prompt.typed += key
            self.show(status)
        if prompt.typed.strip().lower() in {"q", "quit"} - {name.lower() for name in self.game.actions}:
            raise Quit
        return prompt.typed
