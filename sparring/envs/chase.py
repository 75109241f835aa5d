"""A prey on a square grid, which senses only the cells around it, flees from chasers."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from PIL.Image import Image
from pydantic import Field

from sparring.envs.canvas import GOLD, GREEN, INK, NIGHT, RED, Canvas, Scene, Spot
from sparring.envs.compiled import Encoder
from sparring.envs.compiling import lean_rule
from sparring.envs.contract import LOSS, PLAYING, Rules, State, copy_state
from sparring.envs.dice import Dice, decide, roll
from sparring.envs.game import Game, GameOptions
from sparring.envs.seats import Seat
from sparring.errors import UserError

STAMINA, PREY, CHASERS = 0, 1, 3  # the state: stamina, then an (x, y) for the prey and for each chaser
X, Y = range(2)
STAY = 4  # the prey's actions are the cells of a 3x3 block around it, in reading order
DX = np.array((0, 0, 1, -1))  # a chaser has no diagonal moves
DY = np.array((-1, 1, 0, 0))
REST = 2


class Yard(NamedTuple):
    size: int
    chasers: int
    radius: int
    stamina: int
    aim: float


@lean_rule
def inside(yard: Yard, x: int, y: int) -> bool:
    return 0 <= x < yard.size and 0 <= y < yard.size


@lean_rule
def reset(state: State, yard: Yard, dice: Dice) -> None:
    state[STAMINA] = yard.stamina
    state[PREY + X] = state[PREY + Y] = yard.size // 2
    for chaser in range(CHASERS, len(state), 2):
        corner = roll(dice, 4)
        state[chaser + X], state[chaser + Y] = (yard.size - 1) * (corner % 2), (yard.size - 1) * (corner // 2)


@lean_rule
def legal(state: State, yard: Yard, action: int) -> bool:
    if yard.stamina > 0 and state[STAMINA] == 0:
        return action == STAY
    return inside(yard, state[PREY + X] + action % 3 - 1, state[PREY + Y] + action // 3 - 1)


@lean_rule
def gap(state: State, x: int, y: int) -> int:
    return abs(x - state[PREY + X]) + abs(y - state[PREY + Y])


@lean_rule
def nearest_gap(state: State) -> int:
    least = 2**30
    for chaser in range(CHASERS, len(state), 2):
        least = min(least, gap(state, state[chaser + X], state[chaser + Y]))
    return least


@lean_rule
def options_of(state: State, yard: Yard, chaser: int, direction: int) -> tuple[float, float]:
    """Whether a chaser may go that way, and whether that brings it nearer."""
    x, y = state[chaser + X], state[chaser + Y]
    to_x, to_y = x + DX[direction], y + DY[direction]
    return 1.0 * inside(yard, to_x, to_y), 1.0 * (gap(state, to_x, to_y) < gap(state, x, y))


@lean_rule
def move_chaser(state: State, yard: Yard, chaser: int, dice: Dice) -> None:
    north, south = options_of(state, yard, chaser, 0), options_of(state, yard, chaser, 1)
    east, west = options_of(state, yard, chaser, 2), options_of(state, yard, chaser, 3)
    wander = (1 - yard.aim) / (north[0] + south[0] + east[0] + west[0])
    pursue = yard.aim / (north[1] + south[1] + east[1] + west[1])
    weights = (
        north[0] * wander + north[1] * pursue,
        south[0] * wander + south[1] * pursue,
        east[0] * wander + east[1] * pursue,
        west[0] * wander + west[1] * pursue,
    )
    direction = decide(dice, (chaser - CHASERS) // 2, weights)
    state[chaser + X] += DX[direction]
    state[chaser + Y] += DY[direction]


@lean_rule
def step(state: State, yard: Yard, action: int, dice: Dice) -> tuple[float, int]:
    state[PREY + X] += action % 3 - 1
    state[PREY + Y] += action // 3 - 1
    state[STAMINA] = min(yard.stamina, max(0, state[STAMINA] + (REST if action == STAY else -1)))
    for chaser in range(CHASERS, len(state), 2):
        if nearest_gap(state) > 0:
            move_chaser(state, yard, chaser, dice)
    return (1.0, PLAYING) if nearest_gap(state) > 0 else (0.0, LOSS)


@lean_rule
def heuristic(state: State, yard: Yard) -> float:
    return 10.0 + 0.1 * min(nearest_gap(state), 4) + 0.1 * state[STAMINA] / max(1, yard.stamina)


@lean_rule
def senses_chaser(state: State, yard: Yard, cell: int) -> bool:
    x, y = sensed_place(state, yard, cell)
    found = False
    for chaser in range(CHASERS, len(state), 2):
        found |= (state[chaser + X] == x) & (state[chaser + Y] == y)
    return found


@lean_rule
def senses_wall(state: State, yard: Yard, cell: int) -> bool:
    x, y = sensed_place(state, yard, cell)
    return not inside(yard, x, y)


@lean_rule
def sensed_place(state: State, yard: Yard, cell: int) -> tuple[int, int]:
    side = 2 * yard.radius + 1
    return state[PREY + X] + cell % side - yard.radius, state[PREY + Y] + cell // side - yard.radius


@lean_rule
def energy(state: State, yard: Yard) -> float:
    return state[STAMINA] / yard.stamina if yard.stamina else 1.0


@lean_rule
def sensor(state: State, yard: Yard, out: np.ndarray) -> None:
    for cell in range(len(out)):
        out[cell] = senses_chaser(state, yard, cell)


@lean_rule
def features(state: State, yard: Yard, out: np.ndarray) -> None:
    cells = len(out) // 2
    for cell in range(cells):
        out[cell], out[cells + cell] = senses_chaser(state, yard, cell), senses_wall(state, yard, cell)
    out[2 * cells] = energy(state, yard)


@lean_rule
def image(state: State, yard: Yard, out: np.ndarray) -> None:
    side = out.shape[1]
    for cell in range(side * side):
        y, x = cell // side, cell % side
        out[0, y, x], out[1, y, x] = senses_chaser(state, yard, cell), senses_wall(state, yard, cell)
        out[2, y, x] = energy(state, yard)


@lean_rule
def reflex(state: State, yard: Yard, action: int) -> float:
    """Keeps as far from the nearest chaser as it can, and away from the walls."""
    state[PREY + X] += action % 3 - 1
    state[PREY + Y] += action // 3 - 1
    return nearest_gap(state) - 0.1 * gap(state, yard.size // 2, yard.size // 2)


@lean_rule
def perceive(state: State, yard: Yard, unit: int, view: State) -> bool:
    """A chaser's view is the state, and then where in it the chaser stands."""
    copy_state(state, view)
    view[-1] = CHASERS + 2 * unit
    return True


@lean_rule
def chaser_may(view: State, yard: Yard, action: int) -> bool:
    return options_of(view, yard, view[-1], action)[0] > 0


@lean_rule
def chaser_features(view: State, yard: Yard, out: np.ndarray) -> None:
    for axis in (X, Y):
        offset = view[PREY + axis] - view[view[-1] + axis]
        out[axis], out[2 + axis] = offset / yard.size, max(-1, min(1, offset))
        out[4 + axis] = view[PREY + axis] / yard.size


class ChaseOptions(GameOptions):
    size: int = Field(7, ge=5, le=128)
    """The side of the grid."""
    chasers: int = Field(1, ge=1, le=16)
    """How many chase. Each starts in a random corner."""
    aim: float = Field(0.8, ge=0, le=1)
    """The chance that a chaser steps nearer rather than anywhere."""
    radius: int = Field(1, ge=1, le=16)
    """How far the prey senses."""
    stamina: int = Field(0, ge=0, le=10_000)
    """Moves before the prey must rest, which restores 2 a turn. 0 means that it never tires."""


class Chase(Game):
    """Flee for a point a step, at a discount of 0.99. Nobody wins: a prey that gets away times out."""

    name = "chase"
    actions = ("northwest", "north", "northeast", "west", "stay", "east", "southwest", "south", "southeast")
    side = "prey"
    colours = {"@": "bold green", "C": "bold red", ".": "dim"}
    scripts = {"reflex": reflex}
    fallback = STAY
    has_wins = False
    discount = 0.99
    max_steps = 200
    rules = Rules(reset, step, legal, heuristic)
    Options = ChaseOptions

    def setup(self) -> None:
        self.data = Yard(*(getattr(self.options, name) for name in Yard._fields))
        self.state_size = CHASERS + 2 * self.data.chasers
        ways, sights = ("north", "south", "east", "west"), {"features": Encoder(chaser_features, (6,), low=-1)}
        self.seats = {"chasers": Seat(ways, self.data.chasers, self.state_size + 1, perceive, sights, chaser_may)}
        side = 2 * self.data.radius + 1
        seen = Encoder(features, (2 * side**2 + 1,))
        self.encoders = {
            "features": seen,
            "image": Encoder(image, (3, side, side)),
            "sensor": Encoder(sensor, (side**2,)),
            "table": seen,
        }

    def lesson(self) -> list[tuple[State, int]]:
        """Nine examples: move straight away from a neighbouring chaser, and stay if there is none."""
        middle, lesson = self.data.size // 2, []
        for cell in range(9):
            chasers = [[0, 0]] * self.data.chasers
            if cell != STAY:
                chasers[0] = [middle + cell % 3 - 1, middle + cell // 3 - 1]
            lesson.append((self.from_dict({"prey": [middle, middle], "chasers": chasers}), 8 - cell))
        return lesson

    def to_dict(self, state: State) -> dict[str, Any]:
        prey, *chasers = state[PREY:].reshape(-1, 2).tolist()
        return {"prey": prey, "chasers": chasers, "stamina": int(state[STAMINA])}

    def from_dict(self, position: Mapping[str, Any]) -> State:
        places = np.array([position["prey"], *position["chasers"]])
        if places.min() < 0 or places.max() >= self.data.size:
            raise UserError(f"position: places must be from 0 to {self.data.size - 1}")
        return self.checked(np.array([position.get("stamina", self.data.stamina), *places.flat]))

    def text(self, state: State) -> str:
        cells = np.full((self.data.size, self.data.size), ".")
        for index, (x, y) in enumerate(state[PREY:].reshape(-1, 2)):
            cells[y, x] = "C" if index else "@"
        return "\n".join(map(" ".join, cells)) + (f"\nstamina {state[STAMINA]}" if self.data.stamina else "")

    def draw(self, scene: Scene) -> Image:
        yard, (prey, *chasers) = self.data, scene.state[PREY:].reshape(-1, 2) + 0.5
        canvas = Canvas(yard.size, yard.size, scene.zoom)
        for x, y in np.ndindex(yard.size, yard.size):
            is_sensed = max(abs(prey - (x + 0.5, y + 0.5))) <= yard.radius and not scene.is_bare
            canvas.box(x + 0.03, y + 0.03, 0.94, 0.94, "#24403a" if is_sensed else "#1b2032", 0.08)
        if scene.is_bare:
            return canvas.picture()
        for index, (x, y) in enumerate([prey, *chasers]):
            canvas.disc(x, y, 0.36, RED if index else GREEN)
            look_x, look_y = 0.04 * np.sign((prey if index else chasers[0]) - (x, y))
            for eye in (x - 0.13, x + 0.13):
                canvas.disc(eye, y - 0.07, 0.1, INK)
                canvas.disc(eye + look_x, y - 0.07 + look_y, 0.05, NIGHT)
            if index - 1 == scene.focus:
                canvas.ring(x, y, 0.46, INK, 0.04)
        if yard.stamina:
            canvas.box(prey[X] - 0.36, prey[Y] + 0.39, 0.72 * energy(scene.state, yard), 0.07, GOLD)
        return canvas.picture()

    def spot(self, state: State) -> Spot:
        return Spot(*(state[PREY : PREY + 2] + 0.5) / self.data.size)
