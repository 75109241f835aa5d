"""The world's parameters, the layout of its state, and the geometry of the torus."""

import math
from typing import Literal, NamedTuple, Self, TypeAlias

import numpy as np
from pydantic import Field, model_validator

from sparring.envs.core.contract import State
from sparring.envs.core.game import GameOptions
from sparring.envs.core.jit.compiling import builtin_rule

# A unit is a block of the state that holds all it knows, so whatever reads only that block can't cheat.
Unit: TypeAlias = np.ndarray

# What a unit is, and what a memory is of. INFECTED is only ever remembered: the unit itself is HUMAN.
GONE, HUMAN, ZOMBIE, INFECTED, FOOD, FLESH, AMMO = range(7)

(
    KIND,
    X,
    Y,
    HEADING,
    HEALTH,
    ROUNDS,
    INCUBATION,  # 0 if healthy, or else the ticks until it turns
    NEAR,  # how many enemies it senses
    MOVED_X,  # since it last looked
    MOVED_Y,
    EARNED,
    KNOWN,  # how many memories follow
    ORDER,
) = range(13)
DEED, TURN, TARGET = range(3)  # an order
ORDER_SIZE = 3
MEMORIES = ORDER + ORDER_SIZE
WHO, WHAT, DX, DY, AGE = range(5)  # a memory; its place counts from the unit's own
MEMORY_SIZE = 5
MAX_AGE = 50  # no brain uses an older one

UNDECIDED, ROTATE, MOVE, EAT, ATTACK, SHOOT = range(6)
BASIC, CAREFUL, GOAL = range(3)  # CAREFUL is the humans' `memory` and the zombies' `chase`

# Places are multiples of this, so that their sums are exact and the same anywhere on the torus.
GRAIN = 2.0**-14
MAX_GOALS = 8
SCRATCH = 96  # numbers that a brain works in: its goals' scores, then any of its own


class ZombiesOptions(GameOptions):
    population: int = Field(100, ge=2, le=20_000)
    """Units on both sides together."""
    zombie_share: float = Field(0.5, gt=0, lt=1)
    """The share of them that starts as zombies."""
    width: int = Field(44, ge=4, le=1000)
    """Of the torus, in cells."""
    height: int = Field(27, ge=4, le=1000)
    """Likewise."""
    human_brain: Literal["basic", "memory", "goal"] = "goal"
    """Plays the humans when no agent does: basic, memory or goal."""
    zombie_brain: Literal["basic", "chase", "goal"] = "goal"
    """Plays the zombies when no agent does: basic, chase or goal."""
    human_speed: float = Field(0.1, ge=0.001, le=1)
    """Cells a tick."""
    zombie_speed: float = Field(0.1, ge=0.001, le=1)
    """Likewise."""
    sight: float = Field(6.0, gt=0)
    """How far a unit sees. It must be under half the shorter side."""
    cone: float = Field(90.0, ge=1, le=360)
    """The full angle that it sees, in degrees."""
    sense: float = Field(3.0, ge=0)
    """Within this it counts enemies in any direction, without knowing where."""
    memory: int = Field(40, ge=1, le=1000)
    """How many units and piles it remembers. When full, it forgets the oldest."""
    attacks: bool = True
    """Whether blows and shots land."""
    melee_range: float = Field(1.0, ge=0)
    """How far a blow reaches."""
    shooting_range: float = Field(3.0, ge=0)
    """How far a human with ammunition reaches."""
    hit_damage: float = Field(0.1, ge=0, le=100)
    """An attack takes this share of the attacker's health from its target."""
    shot_damage: float = Field(0.1, ge=0, le=100)
    """The same for a shot. The original model does 0.1 by a slip; it meant a third, 0.3334."""
    health: float = Field(1000.0, ge=1, le=10**6)
    """Full health."""
    decay: float = Field(1.0, ge=0)
    """What a zombie loses each tick."""
    nutrition: float = Field(500.0, ge=0)
    """Health from a unit of food."""
    food: int = Field(5, ge=0, le=10**5)
    """A refill adds human food, 2 units at a time, until the world holds this many."""
    refill: float = Field(0.05, ge=0, le=1)
    """The chance of a refill in a tick."""
    flesh: int = Field(2, ge=0, le=100)
    """Units of zombie food that a dead human leaves."""
    ammo_cells: int = Field(5, ge=0, le=10**4)
    """Piles of ammunition at the start."""
    cell_rounds: int = Field(5, ge=0, le=100)
    """Rounds in each."""
    rounds: int = Field(3, ge=0, le=500)
    """Rounds that each human starts with."""
    infection: float = Field(0.03, ge=0, le=1)
    """The chance that a zombie's hit infects."""
    incubation: int = Field(200, ge=0, le=10**6)
    """An infected human turns one tick after this many."""

    @property
    def zombies(self) -> int:
        return math.floor(self.population * self.zombie_share + 0.5)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not 0 < self.zombies < self.population:
            raise ValueError(f"zombie_share={self.zombie_share:g} of {self.population} units leaves a side empty")
        if 2 * max(self.sight, self.sense) >= min(self.width, self.height):
            raise ValueError("sight and sense must be under half of width and height, or they would wrap around")
        return self


class World(NamedTuple):
    """The options of the same names, and what follows from them."""

    population: int
    width: int
    height: int
    human_speed: float
    zombie_speed: float
    sight: float
    cone: float
    sense: float
    memory: int
    attacks: bool
    melee_range: float
    shooting_range: float
    hit_damage: float
    shot_damage: float
    health: float
    decay: float
    nutrition: float
    food: int
    refill: float
    flesh: int
    ammo_cells: int
    cell_rounds: int
    rounds: int
    infection: float
    incubation: int
    humans: int  # units below this number start as humans
    brains: tuple[int, int]  # of the humans and the zombies
    weights: np.ndarray  # of the humans' goal brain
    cone_cosine: float  # of half the cone
    cone_sine: float
    columns: int  # of blocks, each at least as wide as a unit sees or senses
    rows: int
    unit_size: int
    stock_at: int  # where the state holds the piles, after the units
    scratch_at: int  # and then space that a tick works in, and clears


def build_world(options: ZombiesOptions, weights: tuple[float, ...]) -> World:
    reach = max(options.sight, options.sense, 2)
    unit_size = MEMORIES + MEMORY_SIZE * options.memory
    stock_at = options.population * unit_size
    kinds = {"basic": BASIC, "goal": GOAL}
    return World(
        **{name: getattr(options, name) for name in World._fields if name in ZombiesOptions.model_fields},
        humans=options.population - options.zombies,
        brains=(kinds.get(options.human_brain, CAREFUL), kinds.get(options.zombie_brain, CAREFUL)),
        weights=np.array(weights),
        cone_cosine=math.cos(math.radians(options.cone / 2)),
        cone_sine=math.sin(math.radians(options.cone / 2)),
        columns=int(options.width // reach),
        rows=int(options.height // reach),
        unit_size=unit_size,
        stock_at=stock_at,
        scratch_at=stock_at + 3 * options.width * options.height,
    )


def state_size(world: World) -> int:
    return world.scratch_at + SCRATCH + world.columns * world.rows + 2 + 4 * world.population


@builtin_rule
def unit_span(world: World, number: int) -> slice:
    return slice(number * world.unit_size, (number + 1) * world.unit_size)


@builtin_rule
def memory_span(slot: int) -> slice:
    return slice(MEMORIES + slot * MEMORY_SIZE, MEMORIES + (slot + 1) * MEMORY_SIZE)


@builtin_rule
def pile_at(world: World, kind: int, column: int, row: int) -> int:
    """Where the state counts the FOOD, FLESH or AMMO on a cell."""
    return world.stock_at + 3 * (row * world.width + column) + kind - FOOD


@builtin_rule
def pile_under(me: Unit, world: World, kind: int) -> int:
    return pile_at(world, kind, int(me[X] + 0.5) % world.width, int(me[Y] + 0.5) % world.height)


@builtin_rule
def shortest(offset: float, side: int) -> float:
    """An offset of under one and a half times the side, the short way round."""
    if offset >= side / 2:
        return offset - side
    return offset + side if offset < -side / 2 else offset


@builtin_rule
def facing(me: Unit) -> tuple[float, float]:
    """A heading counts degrees clockwise from +y."""
    angle = np.float32(math.radians(me[HEADING]))
    return np.float64(math.sin(angle)), np.float64(math.cos(angle))


@builtin_rule
def turn_towards(me: Unit, dx: float, dy: float) -> float:
    """From -180 to 180."""
    return shortest(math.degrees(math.atan2(dx, dy)) - me[HEADING], 360)


@builtin_rule
def gap(memory: np.ndarray) -> float:
    return math.sqrt(np.float64(memory[DX]) ** 2 + np.float64(memory[DY]) ** 2)


@builtin_rule
def in_cone(world: World, ahead: tuple[float, float], dx: float, dy: float) -> bool:
    squared = dx * dx + dy * dy
    return squared <= world.sight**2 and dx * ahead[0] + dy * ahead[1] >= math.sqrt(squared) * world.cone_cosine - 1e-6


@builtin_rule
def is_enemy(me: Unit, what: float) -> bool:
    return what <= INFECTED and (what == ZOMBIE) != (me[KIND] == ZOMBIE)


@builtin_rule
def diet(me: Unit) -> int:
    return FLESH if me[KIND] == ZOMBIE else FOOD


@builtin_rule
def reach(me: Unit, world: World) -> float:
    return max(world.shooting_range, world.melee_range) if me[ROUNDS] > 0 else world.melee_range


@builtin_rule
def census(state: State, world: World) -> tuple[int, int]:
    """How many humans and zombies there are."""
    humans = zombies = 0
    for number in range(world.population):
        humans += state[number * world.unit_size + KIND] == HUMAN
        zombies += state[number * world.unit_size + KIND] == ZOMBIE
    return humans, zombies


@builtin_rule
def clear(numbers: np.ndarray) -> None:
    for index in range(len(numbers)):
        numbers[index] = 0
