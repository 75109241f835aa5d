"""Pig's options, and its parts put together."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from PIL.Image import Image
from pydantic import Field

from sparring.envs.core.canvas import Scene
from sparring.envs.core.contract import Rules, State
from sparring.envs.core.game import Game, GameOptions
from sparring.envs.core.rules import Encoder
from sparring.envs.games.pig import drawing, rules
from sparring.envs.games.pig.rules import BAR, BINS, HOLD, MOVER, OTHER, OWN, TOTAL
from sparring.errors import UserError


class PigOptions(GameOptions):
    goal: int = Field(100, ge=1, le=10_000)
    """The score that wins."""


class Pig(Game):
    """Roll a die to add to the turn's total, or hold to bank it. A 1 loses the total. +1 for reaching the goal."""

    name = "pig"
    players = ("first", "second")
    actions = ("roll", "hold")
    colours = {"#": "green", "+": "yellow"}
    state_size = 4
    rules = Rules(rules.reset, rules.step, rules.legal, rules.heuristic, rules.to_move)
    Options = PigOptions

    def setup(self) -> None:
        self.data, self.max_steps = self.options.goal, max(1000, 10 * self.options.goal)
        self.encoders = {"features": Encoder(rules.features, (4 * BINS,)), "image": Encoder(rules.image, (1, 4, BAR))}
        self.scripts = {"twenty": rules.hold_at_twenty}

    def to_dict(self, state: State) -> dict[str, Any]:
        mover = int(state[MOVER])
        scores = [int(state[mover]), int(state[1 - mover])]
        return {"scores": scores, "total": int(state[TOTAL]), "to_move": self.players[mover]}

    def from_dict(self, position: Mapping[str, Any]) -> State:
        scores, total, name = position["scores"], position["total"], str(position["to_move"]).strip().lower()
        if name not in self.players or len(scores) != 2 or not all(0 <= n <= self.data + 5 for n in (*scores, total)):
            raise UserError(
                "position: give two `scores` and a `total`, from 0 to the goal, and first or second to move"
            )
        mover = self.players.index(name)
        return np.array([scores[mover], scores[1 - mover], total, mover], self.state_dtype)

    def _standings(self, state: State) -> list[tuple[str, int, int]]:
        """Each player's name, score and total at stake."""
        scores = zip(self.players, self.to_dict(state)["scores"], strict=True)
        return [(name, score, int(state[TOTAL]) * (name == self.players[state[MOVER]])) for name, score in scores]

    def text(self, state: State) -> str:
        lines = []
        for name, score, total in self._standings(state):
            bar = ("#" * (BAR * score // self.data)).ljust(BAR * (score + total) // self.data, "+")[:BAR]
            lines.append(f"{name:<6} [{bar:<{BAR}}] {score}{f' + {total}' if total else ''} of {self.data}")
        return "\n".join(lines)

    def draw(self, scene: Scene) -> Image:
        state = scene.state
        before = state if scene.before is None else scene.before
        is_wasted = bool(state[MOVER] != before[MOVER] and state[OTHER] == before[OWN])
        # With nothing at stake, holding and rolling a 1 lead to the same state, so the die then shows no face.
        pips = int(before[TOTAL] > 0) if is_wasted else max(0, int(state[TOTAL] - before[TOTAL]))
        return drawing.draw(self._standings(state), int(state[MOVER]), pips, is_wasted, self.data, scene.zoom)

    def narrate(self, before: State, action: int, after: State) -> str:
        name = self.players[before[MOVER]]
        if action == HOLD:
            return f"{name} holds, and banks {before[TOTAL]}."
        if after[MOVER] != before[MOVER]:
            return f"{name} rolls a 1, and loses {before[TOTAL]}."
        return f"{name} rolls a {after[TOTAL] - before[TOTAL]}."
