"""One position of an episode, and what is told about it."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from PIL.Image import Image

from sparring.agents.agent import Reasons
from sparring.envs.core.canvas import Scene
from sparring.envs.core.contract import LOSS, RESULT_NAMES, WIN, State, turn_sign
from sparring.envs.core.side import Side
from sparring.envs.custom.loading import user_code_errors
from sparring.envs.external.gym_game import GymGame

Shown: TypeAlias = Side | GymGame

LOG_LINES = 9
MOST_VALUES = 9


@dataclass(frozen=True)
class PlayerNames:
    """Who plays each colour of a turn-based game."""

    names: tuple[str, str]
    person: int | None = None  # the colour of the one at the screen

    @classmethod
    def of(cls, agent: str, opponent: str | None, colour: int) -> "PlayerNames":
        """With no opponent, the agent plays itself."""
        other = opponent or agent
        return cls((other, agent) if colour else (agent, other))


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

    def then(self, state: State, score: float | None, result: int, mover: int) -> "Frame":
        """The next frame, with the story of the step between."""
        story, before = self._story(state), self.before if self.is_secret else self.state
        log = (*self.log, *story.splitlines())[-LOG_LINES:]
        if self.is_secret and self.story:  # nobody has read it yet
            story = f"{self.story}\n{story}"
        return Frame(self.game, state.copy(), score, result, mover, self.lineup, self.step + 1, before, log, story)

    def _story(self, after: State) -> str:
        if self.action is None or not (self.game.is_lone_player or self.lineup):
            return ""
        with user_code_errors(Path(self.game.name)):
            story = self.game.definition.narrate(self.state, self.action, after)
        if story or not self.lineup:
            return story
        return f"{self.game.players[self.mover]} {'moves' if self.is_secret else f'plays {self.chosen}'}."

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
    def players(self) -> list[str]:
        """A line for each colour, with its score once there is one, and a mark on the one to move."""
        lines = []
        for colour, name in enumerate(self.lineup.names if self.lineup else ()):
            mark = "*" if colour == self.mover and not self.result else " "
            score = f", score {turn_sign(0, colour) * self.score:g}" if self.score else ""
            lines.append(f"{mark} {self.game.players[colour]}: {name}{score}")
        return lines

    @property
    def ending(self) -> str:
        if not self.lineup or self.result not in (WIN, LOSS):
            return f"Result: {RESULT_NAMES[self.result]}" if self.result else ""
        winner = self.mover if self.result == WIN else 1 - self.mover
        if self.lineup.person is not None:
            return f"Result: you {'win' if winner == self.lineup.person else 'lose'}"
        return f"Result: {self.game.players[winner]} ({self.lineup.names[winner]}) wins"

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

    def board(self) -> str:
        with user_code_errors(Path(self.game.name)):
            return self.game.definition.text(self.state)

    def picture(self, zoom: float) -> Image:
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
