"""Othello's options, and its parts put together."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from PIL.Image import Image
from pydantic import Field

from sparring.envs.core.canvas import Scene, Spot
from sparring.envs.core.contract import Rules, State
from sparring.envs.core.game import Game, GameOptions
from sparring.envs.core.rules import Encoder, Symmetries
from sparring.envs.games.bitboards import board_rows, parse_board
from sparring.envs.games.othello import drawing, rules
from sparring.envs.games.othello.drawing import FILES
from sparring.envs.games.othello.rules import COUNTS, MOVER, PLANES, Board
from sparring.errors import unknown


class OthelloOptions(GameOptions):
    size: int = Field(8, ge=4, le=8, multiple_of=2)
    """Cells along each side: 4, 6 or 8."""


class Othello(Game):
    """Flip the discs that you enclose, and end with the most: +1 for a win."""

    name = "othello"
    players = ("black", "white")
    colours = {"X": "bold blue", "O": "bold white", ".": "green"}
    state_size = 3
    state_dtype = "int64"
    step_cost = 4
    rules = Rules(rules.reset, rules.step, heuristic=rules.heuristic, to_move=rules.to_move, mask=rules.mask)
    Options = OthelloOptions

    def setup(self) -> None:
        size = self.size = self.options.size
        self.actions = (*(f"{FILES[x]}{y + 1}" for y in range(size) for x in range(size)), "pass")
        self.data = Board.of(size)
        self.max_steps = 2 * size * size
        self.fallback = size * size
        self.symmetries = Symmetries(rules.turn, [[*cells, size * size] for cells in self.data.turned])
        self.encoders = {
            "features": Encoder(rules.features, ((PLANES + 1) * size * size + COUNTS,), low=-2.0, high=2.0),
            "image": Encoder(rules.image, (PLANES, size, size), "uint8"),
        }

    def rows(self, state: State) -> list[str]:
        return board_rows(int(state[state[MOVER]]), int(state[1 - state[MOVER]]), self.size, self.size)

    def to_dict(self, state: State) -> dict[str, Any]:
        return {"board": self.rows(state), "to_move": self.players[state[MOVER]]}

    def from_dict(self, position: Mapping[str, Any]) -> State:
        discs = parse_board(position["board"], self.size, self.size)
        name = str(position["to_move"]).strip().lower()
        if name not in self.players:
            raise unknown("player", name, self.players)
        mover = self.players.index(name)
        return np.array([discs[mover], discs[1 - mover], mover], self.state_dtype)

    def text(self, state: State) -> str:
        rows = self.rows(state)
        black, white = ("".join(rows).count(mark) for mark in "XO")
        lines = (
            " ".join(f"{label}{row}") for label, row in zip(" 12345678", (FILES[: self.size], *rows), strict=False)
        )
        return "\n".join([*lines, f"black X {black}, white O {white}"])

    def draw(self, scene: Scene) -> Image:
        rows = self.rows(np.zeros_like(scene.state) if scene.is_bare else scene.state)
        before = rows if scene.before is None else self.rows(scene.before)
        return drawing.draw(rows, before, self.mask(scene.state) & (not scene.is_bare), scene.zoom)

    def action_spots(self) -> dict[str, Spot]:
        return {name: drawing.cell_spot(cell, self.size) for cell, name in enumerate(self.actions[:-1])}
