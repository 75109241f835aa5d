"""The world and its two seats, put together."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from PIL.Image import Image

from sparring.envs.core.canvas import Scene
from sparring.envs.core.contract import Rules, State, copy_state
from sparring.envs.core.game import Game, ScriptedPolicy, Seat
from sparring.envs.core.jit.compiling import builtin_rule
from sparring.envs.core.rules import Encoder
from sparring.envs.games.zombies import brains, drawing, goals, observations, positions
from sparring.envs.games.zombies.actions import ACTIONS, command, legal
from sparring.envs.games.zombies.rules import reset, step
from sparring.envs.games.zombies.tactics import HumanTactics
from sparring.envs.games.zombies.world import (
    EARNED,
    HUMAN,
    KIND,
    ORDER_SIZE,
    SCRATCH,
    ZOMBIE,
    World,
    ZombiesOptions,
    build_world,
    state_size,
    unit_span,
)

HUMAN_SCRIPTS = {
    "basic": ScriptedPolicy(brains.basic_human),
    "memory": ScriptedPolicy(brains.memory_human),
    "goal": ScriptedPolicy(goals.goal_human, goals.HumanGoalOptions, goals.HUMAN_GOALS, SCRATCH),
}
ZOMBIE_SCRIPTS = {
    "basic": ScriptedPolicy(brains.basic_zombie),
    "chase": ScriptedPolicy(brains.chase_zombie),
    "goal": ScriptedPolicy(goals.goal_zombie, goals.ZombieGoalOptions, goals.ZOMBIE_GOALS, SCRATCH),
}


@builtin_rule
def perceive_as(kind: int, state: State, world: World, unit: int, view: State) -> bool:
    me = state[unit_span(world, unit)]
    if me[KIND] == kind:
        copy_state(me, view)
    return me[KIND] == kind


@builtin_rule
def perceive_human(state: State, world: World, unit: int, view: State) -> bool:
    return perceive_as(HUMAN, state, world, unit, view)


@builtin_rule
def perceive_zombie(state: State, world: World, unit: int, view: State) -> bool:
    return perceive_as(ZOMBIE, state, world, unit, view)


@builtin_rule
def earned(state: State, world: World, unit: int, points: float) -> float:
    """The health that it took from enemies or regained, in full healths. A human also pays for wounds and death."""
    return float(state[unit_span(world, unit)][EARNED])


class Zombies(Game):
    """Humans against zombies until a side is extinct. The score is the change in a side's lead in numbers."""

    name = "zombies"
    side = None
    actions = ("tick",)
    state_dtype = "float32"
    max_steps = 5000
    colours = {"H": "bold blue", "h": "bold magenta", "Z": "bold green", "%": "red", "=": "yellow", ".": "dim"}
    rules = Rules(reset, step)
    Options = ZombiesOptions

    def setup(self) -> None:
        world = self.data = build_world(self.options, goals.WEIGHT_SETS["tuned"])
        self.state_size = state_size(world)
        self.step_cost = 5 * world.population
        seat = partial(
            Seat,
            actions=ACTIONS,
            view_size=world.unit_size,
            legal=legal,
            command=command,
            earned=earned,
            order_size=ORDER_SIZE,
            reassemble=partial(positions.reassemble, world),
            spot=partial(drawing.spot, world),
            encoders={
                "features": Encoder(observations.features, (observations.FEATURES,), low=-1),
                "image": Encoder(observations.image, observations.IMAGE, "uint8", high=observations.BRIGHT),
                "entities": Encoder(observations.entities, observations.ENTITIES, low=-1, entities=True),
            },
        )
        self.seats = {
            "humans": seat(
                units=world.humans, perceive=perceive_human, opposes=False, scripts=HUMAN_SCRIPTS, tactics=HumanTactics
            ),
            # Any human may yet join them, and keeps its number.
            "zombies": seat(units=world.population, perceive=perceive_zombie, scripts=ZOMBIE_SCRIPTS),
        }

    def to_dict(self, state: State) -> dict[str, Any]:
        return positions.to_dict(self.checked(state), self.data)

    def from_dict(self, position: Mapping[str, Any]) -> State:
        return positions.from_dict(position, self.data)

    def text(self, state: State) -> str:
        return positions.text(self.checked(state), self.data)

    def draw(self, scene: Scene) -> Image:
        return drawing.draw(scene, self.data)
