"""Connect Four's options, and its parts put together."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from PIL.Image import Image
from pydantic import Field, model_validator

from sparring.envs.core.canvas import Scene, Spot
from sparring.envs.core.contract import Rules, State
from sparring.envs.core.game import Game, GameOptions
from sparring.envs.core.rules import Encoder, Symmetries
from sparring.envs.games.bitboards import board_rows, parse_board
from sparring.envs.games.connect4 import drawing, rules
from sparring.envs.games.connect4.rules import EFFECTS, MOVER, PLANES, Board
from sparring.errors import UserError


class ConnectFourOptions(GameOptions):
    width: int = Field(7, ge=4, le=16)
    """Columns. The board has at most 64 cells."""
    height: int = Field(6, ge=4, le=16)
    """Rows."""

    @model_validator(mode="after")
    def _check_size(self) -> Self:
        if self.width * self.height > 64:
            raise ValueError("width x height must be at most 64")
        return self


class ConnectFour(Game):
    """Drop stones into columns until one player has four in a line: +1 for a win."""

    name = "connect4"
    players = ("first", "second")
    colours = {"X": "bold red", "O": "bold yellow", ".": "blue"}
    state_size = 3
    state_dtype = "int64"
    rules = Rules(rules.reset, rules.step, rules.legal, rules.heuristic, rules.to_move)
    Options = ConnectFourOptions

    def setup(self) -> None:
        width, height = self.size = self.options.width, self.options.height
        self.actions = tuple(str(column + 1) for column in range(width))
        self.data = Board.of(width, height)
        self.max_steps = width * height
        self.symmetries = Symmetries(rules.mirror, [range(width)[::-1]])
        self.encoders = {
            "features": Encoder(rules.features, (4 * width * height + 2 * EFFECTS * width + 1,), "uint8"),
            "image": Encoder(rules.image, (PLANES, height, width), "uint8"),
            "stones": Encoder(rules.stones, (2, height, width), "uint8"),
        }

    def rows(self, state: State) -> list[str]:
        return board_rows(int(state[state[MOVER]]), int(state[1 - state[MOVER]]), *self.size)

    def to_dict(self, state: State) -> dict[str, Any]:
        return {"board": self.rows(state)}

    def from_dict(self, position: Mapping[str, Any]) -> State:
        stones = parse_board(position["board"], *self.size)
        cells = "".join(position["board"]).upper()
        mover = cells.count("X") - cells.count("O")
        filled = stones[0] | stones[1]
        if mover not in (0, 1) or filled << self.size[0] & self.data.cells & ~filled & (2**64 - 1):
            raise UserError("position: X must have as many stones as O or one more, and none may lie above a gap")
        return np.array([stones[mover], stones[1 - mover], mover], self.state_dtype)

    def text(self, state: State) -> str:
        gap = len(self.actions[-1])
        lines = (" ".join(cell.rjust(gap) for cell in row) for row in (*self.rows(state), self.actions))
        return "\n".join([*lines, "first X, second O"])

    def draw(self, scene: Scene) -> Image:
        rows = self.rows(np.zeros_like(scene.state) if scene.is_bare else scene.state)
        return drawing.draw(rows, rows if scene.before is None else self.rows(scene.before), scene.zoom)

    def action_spots(self) -> dict[str, Spot]:
        return {name: drawing.column_spot(column, self.size[0]) for column, name in enumerate(self.actions)}
