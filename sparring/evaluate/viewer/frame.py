"""One position of an episode, and what is told about it."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from PIL.Image import Image

from sparring.agents.agent import Reasons
from sparring.envs.core.canvas import Scene, text_picture
from sparring.envs.core.contract import LOSS, PLAYING, RESULT_NAMES, TIMEOUT, WIN, State
from sparring.envs.core.payoffs import results_by_player
from sparring.envs.core.side import Side
from sparring.envs.custom.user_errors import user_code_errors
from sparring.envs.external.gym_game import GymGame

Shown: TypeAlias = Side | GymGame
Totals: TypeAlias = np.ndarray | None  # each player's score, where payoffs are general

LOG_LINES = 9
MOST_VALUES = 9
CUT_OFF = "The game reached its limit\nat another player's turn."


@dataclass(frozen=True)
class PlayerNames:
    """Who plays each colour of a turn-based game."""

    names: tuple[str, ...]
    person: int | None = None  # the colour of the one at the screen

    @classmethod
    def of(cls, game: Shown, agent: str, opponent: str | None, colour: int) -> "PlayerNames":
        """The opponent has all the other colours. With none, the agent plays itself."""
        return cls(tuple(agent if each == colour else opponent or agent for each in range(len(game.players))))


@dataclass
class Prompt:
    """What a person who plays by names may choose, and has typed so far."""

    choices: tuple[str, ...] = ()  # none while the opponent moves
    typed: str = ""
    notice: str = ""  # why the last name was refused
    page: int = 0  # of the buttons

    @property
    def line(self) -> str:
        return f"> {self.typed}_" if self.choices else ""


@dataclass
class Frame:
    """In a turn-based game, the score is the first player's, and the result is that of the last `mover`."""

    game: Shown
    state: State
    score: float | None
    result: int
    mover: int = 0
    lineup: PlayerNames | None = None
    step: int = 0
    before: State | None = None
    log: tuple[str, ...] = ()  # of the last steps
    story: str = ""  # of the very last
    unit: int = 0  # of whom the rest is told
    action: Any = None  # about to be played: its number, or a list of numbers
    reasons: Reasons = field(default_factory=dict)
    prompt: Prompt | None = None
    totals: Totals = None

    def then(self, state: State, score: float | None, result: int, mover: int, totals: Totals = None) -> "Frame":
        """The next frame, with the story of the step between."""
        before = self.before if self.is_secret else self.state
        after = Frame(self.game, state.copy(), score, result, mover, self.lineup, self.step, before, totals=totals)
        is_unnoticed = self.is_secret and after.is_secret  # even the number and the order of moves may be secret
        if not is_unnoticed:
            after.step += 1
        after.story = self._narration(state) or ("" if is_unnoticed else self._plain_story())
        after.log = (*self.log, *after.story.splitlines())[-LOG_LINES:]
        if self.is_secret:  # nobody has read it yet
            after.story = "\n".join(filter(None, (self.story, after.story)))
        return after

    def _narration(self, after: State) -> str:
        if self.action is None or not (self.game.is_lone_player or self.game.is_python_game or self.lineup):
            return ""
        with user_code_errors(Path(self.game.name)):
            return self.game.definition.narrate(self.state, self.action, after)

    def _plain_story(self) -> str:
        if self.action is None or not self.lineup:
            return ""
        mover = self.game.players[self.mover]
        if not self.is_secret:
            return f"{mover} plays {self.chosen}."
        return f"{mover} moves." if len(self.game.players) == 2 else "The others move."

    @property
    def is_opponents_turn(self) -> bool:
        """Whether a person waits for a reply."""
        return self.lineup is not None and self.lineup.person not in (None, self.mover) and not self.result

    @property
    def is_secret(self) -> bool:
        """A game draws itself for the player to move, so this position could show what the person mustn't know."""
        return self.is_opponents_turn and self.game.hidden

    @property
    def headline(self) -> str:
        return f"Step {self.step}" + ("" if self.score is None or self.lineup else f"   Score {self.score:g}")

    @property
    def scores(self) -> np.ndarray:
        """Each player's."""
        return np.array([1.0, -1.0]) * (self.score or 0.0) + 0.0 if self.totals is None else self.totals

    @property
    def players(self) -> list[str]:
        """A line for each colour, with its score once there is one, and a mark on the one to move."""
        if not self.lineup:
            return []
        person = self.lineup.person
        are_secret = self.game.hidden and self.game.has_general_payoffs and person is not None and not self.result
        shown = {colour: score for colour, score in enumerate(self.scores) if colour == person or not are_secret}
        lines = []
        for colour, name in enumerate(self.lineup.names):
            mark = "*" if colour == self.mover and not self.result else " "
            score = f", score {shown[colour]:g}" if colour in shown and any(shown.values()) else ""
            lines.append(f"{mark} {self.game.players[colour]}: {name}{score}")
        return lines

    @property
    def ending(self) -> str:
        if not (self.lineup and self.result):
            return f"Result: {RESULT_NAMES[self.result]}" if self.result else ""
        last = np.array([self.result]), np.array([self.mover]), self.scores[None]
        results = results_by_player(*last, self.game.pays_each)[0]
        if results[0] not in (WIN, LOSS):
            return f"Result: {RESULT_NAMES[results[0]]}"
        if not np.ptp(results):
            return f"Result: all {'win' if results[0] == WIN else 'lose'}"
        winners = np.flatnonzero(results == WIN)
        person = self.lineup.person
        if person is not None and (len(results) == 2 or winners.tolist() == [person]):
            return f"Result: you {'win' if person in winners else 'lose'}"
        named = " and ".join(f"{self.game.players[each]} ({self.lineup.names[each]})" for each in winners)
        own = "" if person is None else f"you {'win' if person in winners else 'lose'}: "
        return f"Result: {own}{named} {'wins' if len(winners) == 1 else 'win'}"

    @property
    def chosen(self) -> str:
        if isinstance(self.action, list):
            return " ".join(
                f"{number:.3g}" for number in self.game.action_space.to_outside(np.array([self.action])).flat
            )
        return "" if self.action is None else self.game.actions[self.action]

    @property
    def choice(self) -> str:
        if self.lineup and not self.result:
            return f"{self.game.players[self.mover]} to move" + (self.chosen and f": {self.chosen}")
        who = f"Unit {self.unit}" if self.game.units > 1 else "Next"
        return self.chosen and f"{who}: {self.chosen}"

    @property
    def is_cut_off_in_secret(self) -> bool:
        """Whether the step limit has ended the game at a turn that the person mustn't see."""
        return self.result == TIMEOUT and replace(self, result=PLAYING).is_secret

    def board(self) -> str:
        if self.is_cut_off_in_secret:
            return CUT_OFF
        with user_code_errors(Path(self.game.name)):
            return self.game.definition.text(self.state)

    def picture(self, zoom: float) -> Image:
        if self.is_cut_off_in_secret:
            return text_picture(CUT_OFF, zoom)
        focus = self.unit if self.game.units > 1 and not self.result else None
        with user_code_errors(Path(self.game.name)):
            return self.game.definition.draw(Scene(self.state, self.before, self.step, zoom, focus))

    def values(self) -> dict[str, float]:
        """In their usual order. Where they are many, or in a turn-based game, the best few, and the best first."""
        values = {} if isinstance(self.reasons, str) else self.reasons
        if not self.lineup and len(values) <= MOST_VALUES:
            return values
        ranked = sorted(values, key=lambda name: (-values[name], name != self.chosen))
        if self.chosen in ranked[MOST_VALUES:]:  # a search may choose by visits, and a policy by chance
            ranked[MOST_VALUES - 1] = self.chosen
        return {name: round(values[name], 12) + 0.0 for name in ranked[:MOST_VALUES]}  # neither 1e-17 nor -0

    @property
    def unlisted(self) -> str:
        count = 0 if isinstance(self.reasons, str) else len(self.reasons) - MOST_VALUES
        return f"and {count:,} more" if count > 0 else ""

    def explanation(self) -> str:
        if isinstance(self.reasons, str):
            return self.reasons
        return "  ".join([*(f"{name} {value:.4g}" for name, value in self.values().items()), self.unlisted]).rstrip()

    def text(self) -> str:
        parts = (self.story, self.headline, *self.players, self.board(), self.choice, self.ending, self.explanation())
        return "\n".join(filter(None, parts))
