"""The chase's options, and its parts put together."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from PIL.Image import Image
from pydantic import Field

from sparring.envs.core.canvas import Scene, Spot
from sparring.envs.core.contract import Rules, State
from sparring.envs.core.game import Game, GameOptions, Seat
from sparring.envs.core.rules import Encoder
from sparring.envs.games.chase import drawing
from sparring.envs.games.chase.rules import (
    CHASERS,
    PREY,
    STAMINA,
    STAY,
    Yard,
    chaser_features,
    chaser_may,
    features,
    heuristic,
    image,
    legal,
    perceive,
    reflex,
    reset,
    sensor,
    step,
)
from sparring.errors import UserError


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
        ways = ("north", "south", "east", "west")
        sights = {"features": Encoder(chaser_features, (6,), low=-1)}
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
        middle = self.data.size // 2
        lesson = []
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
        return drawing.draw(scene, self.data)

    def spot(self, state: State) -> Spot:
        return Spot(*(state[PREY : PREY + 2] + 0.5) / self.data.size)
