"""The world's states as plain data and as text."""

from collections.abc import Mapping
from typing import Any, Literal

import numpy as np
from pydantic import Field

from sparring.configs.options import Options
from sparring.envs.core.contract import State
from sparring.envs.games.zombies.world import (
    AGE,
    EARNED,
    FOOD,
    GONE,
    GRAIN,
    HEADING,
    HEALTH,
    HUMAN,
    INCUBATION,
    KIND,
    KNOWN,
    MAX_AGE,
    MEMORIES,
    MEMORY_SIZE,
    NEAR,
    ROUNDS,
    ZOMBIE,
    Unit,
    World,
    X,
    Y,
    state_size,
)
from sparring.errors import UserError

KINDS = ("gone", "human", "zombie", "infected", "food", "flesh", "ammo")
BODY = {
    "heading": HEADING,
    "health": HEALTH,
    "rounds": ROUNDS,
    "incubation": INCUBATION,
    "near": NEAR,
    "earned": EARNED,
}


class Memory(Options):
    who: int = Field(-1, ge=-1)
    what: Literal["human", "zombie", "infected", "food", "flesh", "ammo"]
    offset: tuple[float, float]
    age: int = Field(0, ge=0, le=MAX_AGE)


class UnitPosition(Options):
    kind: Literal["gone", "human", "zombie"]
    at: tuple[float, float] = (0, 0)
    heading: float = Field(0, ge=0, le=360)
    health: float | None = Field(None, ge=0)
    rounds: int = Field(0, ge=0)
    incubation: int = Field(0, ge=0)
    near: int = Field(0, ge=0)
    earned: float = 0
    memories: list[Memory] = []


class Position(Options):
    units: list[UnitPosition]
    food: list[tuple[int, int, int]] = []
    flesh: list[tuple[int, int, int]] = []
    ammo: list[tuple[int, int, int]] = []


def parts(state: State, world: World) -> tuple[np.ndarray, np.ndarray]:
    """Views of the units, and of the piles as [y, x, food or flesh or ammo]."""
    piles = state[world.stock_at : world.scratch_at].reshape(world.height, world.width, 3)
    return state[: world.stock_at].reshape(world.population, -1), piles


def memories_of(me: Unit) -> np.ndarray:
    return me[MEMORIES:].reshape(-1, MEMORY_SIZE)[: int(me[KNOWN])]


def to_dict(state: State, world: World) -> dict[str, Any]:
    def described(me: Unit) -> dict[str, Any]:
        memories = [
            {"who": int(who), "what": KINDS[int(what)], "offset": [dx, dy], "age": int(age)}
            for who, what, dx, dy, age in memories_of(me).tolist()
        ]
        body = {name: me[index].item() for name, index in BODY.items()}
        return {"kind": KINDS[int(me[KIND])], "at": me[[X, Y]].tolist(), **body, "memories": memories}

    units, piles = parts(state, world)
    return {"units": [described(me) for me in units]} | {
        name: [[x, y, int(piles[y, x, index])] for y, x in np.argwhere(piles[:, :, index]).tolist()]
        for index, name in enumerate(KINDS[FOOD:])
    }


def from_dict(values: Mapping[str, Any], world: World) -> State:
    position = Position.parse(values, "position")
    state = np.zeros(state_size(world), np.float32)
    units, piles = parts(state, world)
    if len(position.units) != world.population:
        raise UserError(f"position: it has {len(position.units)} units, and this game has {world.population}")
    for me, unit in zip(units, position.units, strict=True):
        if len(unit.memories) > world.memory or any(memory.who >= world.population for memory in unit.memories):
            raise UserError(f"position: a unit has at most {world.memory} memories, of units that exist")
        me[KIND] = KINDS.index(unit.kind)
        me[KNOWN] = len(unit.memories)
        me[[X, Y]] = np.round(np.divide(unit.at, GRAIN)) * GRAIN % (world.width, world.height)
        health = world.health * (unit.kind != "gone") if unit.health is None else unit.health
        me[list(BODY.values())] = [health if name == "health" else getattr(unit, name) for name in BODY]
        for row, memory in zip(memories_of(me), unit.memories, strict=True):
            row[:] = memory.who, KINDS.index(memory.what), *memory.offset, memory.age
    for index, name in enumerate(KINDS[FOOD:]):
        for x, y, amount in getattr(position, name):
            piles[y % world.height, x % world.width, index] += amount
    return state


def reassemble(world: World, numbers: np.ndarray, views: np.ndarray) -> State:
    """A state with these units, and the enemies and piles that they have in view."""
    state = np.zeros(state_size(world), np.float32)
    units, piles = parts(state, world)
    for me in views:
        for who, what, dx, dy, _ in memories_of(me)[memories_of(me)[:, AGE] == 0]:
            x, y = (me[X] + dx) % world.width, (me[Y] + dy) % world.height
            if what >= FOOD:
                piles[round(y) % world.height, round(x) % world.width, int(what) - FOOD] = 1
            else:  # its heading and health are unknown
                units[int(who), [KIND, X, Y, HEADING]] = ZOMBIE if what == ZOMBIE else HUMAN, x, y, np.nan
    units[numbers] = np.where(views[:, :1] != GONE, views, units[numbers])
    return state


def text(state: State, world: World) -> str:
    """H is a human, h an infected one and Z a zombie; + is food, % flesh and = ammunition. North is up."""
    units, piles = parts(state, world)
    cells = np.where(piles.any(axis=2), np.array(["+", "%", "="])[piles.argmax(axis=2)], ".")
    for me in units[units[:, KIND] != GONE]:
        human = "h" if me[INCUBATION] else "H"
        mark = "Z" if me[KIND] == ZOMBIE else human
        cells[int(me[Y] + 0.5) % world.height, int(me[X] + 0.5) % world.width] = mark
    counts = f"{np.sum(units[:, KIND] == HUMAN)} humans, {np.sum(units[:, KIND] == ZOMBIE)} zombies"
    return "\n".join([*map(" ".join, cells[::-1]), counts])
