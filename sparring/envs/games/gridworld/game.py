"""The rules, observations and options of a gridworld."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL.Image import Image
from pydantic import Field

from sparring.configs.text import locate, read_text, shipped
from sparring.envs.core.canvas import BLUE, GREEN, INK, RED, Canvas, Scene, Spot
from sparring.envs.core.contract import DRAW, LOSS, PLAYING, WIN, Rules, State
from sparring.envs.core.dice import Dice, choose
from sparring.envs.core.game import Game, GameOptions
from sparring.envs.core.jit.compiling import builtin_rule
from sparring.envs.core.rules import Encoder
from sparring.envs.games.gridworld.grid import EXIT, WALL, Grid, parse_grid
from sparring.errors import UserError

GRIDS = shipped(Path(__file__).parent / "grids", ".grid")
X, Y = range(2)
LEAVE = 4  # the action on an exit; the four before it go round the compass
DX = np.array((0, -1, 0, 1))
DY = np.array((-1, 0, 1, 0))
WALKER, WALLS, GOOD_EXITS, BAD_EXITS = range(4)


class World(NamedTuple):
    kinds: np.ndarray
    payoffs: np.ndarray
    start: tuple[int, int]
    noise: float
    living_reward: float


@builtin_rule
def reset(state: State, world: World, dice: Dice) -> None:
    state[X], state[Y] = world.start


@builtin_rule
def legal(state: State, world: World, action: int) -> bool:
    return (action == LEAVE) == (world.kinds[state[Y], state[X]] == EXIT)


@builtin_rule
def step(state: State, world: World, action: int, dice: Dice) -> tuple[float, int]:
    if action == LEAVE:
        payoff = world.payoffs[state[Y], state[X]]
        if payoff == 0:
            return payoff, DRAW
        return payoff, WIN if payoff > 0 else LOSS
    slip = choose(dice, (world.noise / 2, 1 - world.noise, world.noise / 2)) - 1
    direction = (action + slip) % 4
    x, y = state[X] + DX[direction], state[Y] + DY[direction]
    height, width = world.kinds.shape
    if 0 <= x < width and 0 <= y < height and world.kinds[y, x] != WALL:
        state[X], state[Y] = x, y
    return world.living_reward, PLAYING


@builtin_rule
def features(state: State, world: World, out: np.ndarray) -> None:
    out[state[Y] * world.kinds.shape[1] + state[X]] = 1


@builtin_rule
def image(state: State, world: World, out: np.ndarray) -> None:
    out[WALKER, state[Y], state[X]] = 1
    for y in range(out.shape[1]):
        for x in range(out.shape[2]):
            out[WALLS, y, x] = world.kinds[y, x] == WALL
            out[GOOD_EXITS, y, x] = world.payoffs[y, x] > 0
            out[BAD_EXITS, y, x] = world.payoffs[y, x] < 0


class GridworldOptions(GameOptions):
    grid: str = Field("bookgrid", description=f"A grid file, or one of {', '.join(GRIDS)}.")
    noise: float = Field(0.2, ge=0, le=1)
    """The chance of slipping to one side or the other."""
    living_reward: float = 0.0
    """Paid for every move."""


class Gridworld(Game):
    """Walk to an exit on a slippery floor, at a discount of 0.9. An exit that pays above 0 is a win."""

    name = "gridworld"
    actions = ("north", "west", "south", "east", "exit")
    fallback = LEAVE
    discount = 0.9
    colours = {"@": "bold cyan", "#": "dim"}
    state_size = 2
    rules = Rules(reset, step, legal)
    Options = GridworldOptions
    grid: Grid

    def read_files(self) -> dict[str, str]:
        return {self.options.grid: read_text(locate("grid", self.options.grid, GRIDS))}

    def setup(self) -> None:
        self.grid = parse_grid(self.files[self.options.grid], self.options.grid)
        self.data = World(*self.grid, self.options.noise, self.options.living_reward)
        self.encoders = {
            "features": Encoder(features, (self.grid.kinds.size,)),
            "image": Encoder(image, (4, *self.grid.kinds.shape), "uint8"),
        }

    def cells(self) -> dict[tuple[int, int], State]:
        """The state for each place that is not a wall."""
        places = [(x, y) for y, x in np.argwhere(self.grid.kinds != WALL).tolist()]
        return {place: np.array(place, self.state_dtype) for place in places}

    def to_dict(self, state: State) -> dict[str, Any]:
        return {"at": state.tolist()}

    def from_dict(self, position: Mapping[str, Any]) -> State:
        if (state := self.cells().get(tuple(position["at"]))) is None:
            raise UserError(f"position: {position['at']} is not a cell of this grid")
        return state

    def text(self, state: State) -> str:
        kinds, payoffs, _ = self.grid
        cells = np.where(kinds == EXIT, np.char.mod("%g", payoffs), np.where(kinds == WALL, "#", "."))
        cells[state[Y], state[X]] = "@"
        width = np.char.str_len(cells).max()
        return "\n".join(" ".join(cell.rjust(width) for cell in row) for row in cells)

    def draw(self, scene: Scene) -> Image:
        kinds, payoffs, _ = self.grid
        canvas = Canvas(kinds.shape[1], kinds.shape[0], scene.zoom)
        for (y, x), kind in np.ndenumerate(kinds):
            exit_colour = GREEN if payoffs[y, x] > 0 else RED
            colour = {WALL: "#596178", EXIT: exit_colour + "b0"}.get(kind, "#1b2032")
            canvas.box(x + 0.03, y + 0.03, 0.94, 0.94, colour, 0.08)
            if kind == EXIT:
                canvas.text(x + 0.5, y + 0.5, f"{payoffs[y, x]:+g}", 0.28)
        if not scene.is_bare:
            x, y = scene.state + 0.5
            if scene.before is not None:
                canvas.line([tuple(scene.before + 0.5), (x, y)], BLUE + "70", 0.08)
            canvas.disc(x, y, 0.27, INK)
            canvas.disc(x, y, 0.23, BLUE)
        return canvas.picture()

    def spot(self, state: State) -> Spot:
        return Spot(*(state + 0.5) / self.grid.kinds.shape[::-1])
