"""Pig's options, and its parts put together."""

from collections.abc import Callable, Mapping
from typing import Any, Self

import numpy as np
from PIL.Image import Image
from pydantic import Field, model_serializer

from sparring.envs.core.canvas import Scene
from sparring.envs.core.contract import Rules, State
from sparring.envs.core.game import Game, GameOptions
from sparring.envs.core.rules import Encoder
from sparring.envs.games.pig import drawing, rules
from sparring.envs.games.pig.rules import BAR, BINS, HOLD, LATER, MOVER, OTHER, OWN, TOTAL
from sparring.errors import UserError

PLAYERS = ("first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth")
AMONG_MANY = Rules(
    rules.reset, rules.step_among_many, rules.legal_among_many, rules.heuristic_among_many, rules.to_move
)


class PigOptions(GameOptions):
    goal: int = Field(100, ge=1, le=10_000)
    """The score that wins."""
    players: int = Field(2, ge=2, le=len(PLAYERS))
    """How many play. The losers share -1. With three or more, a turn starts with a roll."""

    @model_serializer(mode="wrap")
    def _leave_out_two(self, dump: Callable[[Self], dict[str, Any]]) -> dict[str, Any]:
        """Stored runs and traces of the duel must still be of the same game, and they have no `players`."""
        return {key: value for key, value in dump(self).items() if (key, value) != ("players", 2)}


class Pig(Game):
    """Roll a die to add to the turn's total, or hold to bank it. A 1 loses the total. +1 for reaching the goal."""

    name = "pig"
    players: tuple[str, ...] = PLAYERS[:2]
    actions = ("roll", "hold")
    colours = {"#": "green", "+": "yellow"}
    rules = Rules(rules.reset, rules.step, rules.legal, rules.heuristic, rules.to_move)
    Options = PigOptions

    def setup(self) -> None:
        count = self.options.players
        self.players = PLAYERS[:count]
        self.state_size = size = count + 2
        if count > 2:
            self.rules = AMONG_MANY
        self.data = self.options.goal
        self.max_steps = count * max(500, 5 * self.options.goal)
        self.encoders = {
            "features": Encoder(rules.features, (size * BINS,)),
            "image": Encoder(rules.image, (1, size, BAR)),
        }
        self.scripts = {"twenty": rules.hold_at_twenty}

    def to_dict(self, state: State) -> dict[str, Any]:
        mover = int(state[MOVER])
        scores = np.roll([state[OWN], state[OTHER], *state[LATER:]], mover).tolist()
        return {"scores": scores, "total": int(state[TOTAL]), "to_move": self.players[mover]}

    def from_dict(self, position: Mapping[str, Any]) -> State:
        scores = position["scores"]
        total = position["total"]
        name = str(position["to_move"]).strip().lower()
        count = len(self.players)
        are_in_range = all(0 <= points <= self.data + 5 for points in (*scores, total))
        if name not in self.players or len(scores) != count or not are_in_range:
            raise UserError(
                f"position: give {count} `scores` and a `total`, from 0 to the goal, "
                f"and {' or '.join(self.players)} to move"
            )
        mover = self.players.index(name)
        own, other, *later = np.roll(scores, -mover)
        return np.array([own, other, total, mover, *later], self.state_dtype)

    def _standings(self, state: State) -> list[tuple[str, int, int]]:
        """Each player's name, score and total at stake."""
        scores = zip(self.players, self.to_dict(state)["scores"], strict=True)
        mover = self.players[state[MOVER]]
        return [(name, score, int(state[TOTAL]) if name == mover else 0) for name, score in scores]

    def text(self, state: State) -> str:
        lines = []
        width = max(map(len, self.players))
        for name, score, total in self._standings(state):
            bar = ("#" * (BAR * score // self.data)).ljust(BAR * (score + total) // self.data, "+")[:BAR]
            lines.append(f"{name:<{width}} [{bar:<{BAR}}] {score}{f' + {total}' if total else ''} of {self.data}")
        return "\n".join(lines)

    def draw(self, scene: Scene) -> Image:
        state = scene.state
        before = state if scene.before is None else scene.before
        has_banked = self.to_dict(state)["scores"] != self.to_dict(before)["scores"]
        is_wasted = bool(state[MOVER] != before[MOVER]) and not has_banked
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
