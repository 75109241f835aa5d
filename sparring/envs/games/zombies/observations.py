"""What a learner sees of a unit's view. All of it is turned so that the unit faces ahead."""

import numpy as np

from sparring.envs.core.jit.compiling import builtin_rule
from sparring.envs.games.zombies.actions import ATTACK_NEAREST, EAT_HERE, guessed_gap, legal, unplaced_enemies
from sparring.envs.games.zombies.world import (
    AGE,
    AMMO,
    DX,
    DY,
    FOOD,
    GONE,
    HEALTH,
    INCUBATION,
    INFECTED,
    KIND,
    KNOWN,
    NEAR,
    ROUNDS,
    WHAT,
    Unit,
    World,
    facing,
    gap,
    is_enemy,
    memory_span,
)

ENEMY, FRIEND, SICK, MEAL, ROUND = range(5)  # what a memory is to the unit
ROLES = 5

OWN_HEALTH, OWN_ROUNDS, ARMED, OWN_SICKNESS, SENSED, UNPLACED, CAN_EAT, CAN_ATTACK = range(8)
OWN = 8
# For each of eight sectors, clockwise from straight ahead:
ENEMY_NEAREST, ENEMY_WEIGHT, ENEMY_FAR_WEIGHT, FRIEND_WEIGHT = range(4)
SECTORS = 8
PER_SECTOR = 4
# For each of the three nearest enemies, and the nearest of each other role:
RIGHT, FORWARD, CLOSENESS, FRESHNESS, CONTACT = range(5)
TRACKED_ENEMIES = 3
PER_THING = 5
THINGS = OWN + SECTORS * PER_SECTOR
FEATURES = THINGS + (TRACKED_ENEMIES + ROLES - 1) * PER_THING

SIDE = 11
IMAGE = (ROLES + 3, SIDE, SIDE)  # a plane for each role, then the unit's health, rounds and sense
BRIGHT = 100

# An entity: whether it is there, its role or that it is the unit itself, its place, and the unit's own state.
ENTITIES = (16, 2 + ROLES + PER_THING + OWN)
ITSELF = 1 + ROLES


@builtin_rule
def role_of(me: Unit, memory: np.ndarray) -> int:
    if memory[WHAT] >= FOOD:
        return ROUND if memory[WHAT] == AMMO else MEAL
    if is_enemy(me, memory[WHAT]):
        return ENEMY
    return SICK if memory[WHAT] == INFECTED else FRIEND


@builtin_rule
def turned(memory: np.ndarray, ahead: tuple[float, float]) -> tuple[float, float]:
    """How far it is to the right, and forward."""
    return memory[DX] * ahead[1] - memory[DY] * ahead[0], memory[DX] * ahead[0] + memory[DY] * ahead[1]


@builtin_rule
def freshness(memory: np.ndarray) -> float:
    return 10 / (10 + memory[AGE])


@builtin_rule
def describe_self(me: Unit, world: World, out: np.ndarray) -> None:
    out[OWN_HEALTH] = min(1.0, me[HEALTH] / world.health)
    out[OWN_ROUNDS] = min(1.0, me[ROUNDS] / 8)
    out[ARMED] = me[ROUNDS] > 0
    out[OWN_SICKNESS] = me[INCUBATION] > 0
    out[SENSED] = 1 - 2 / (2 + me[NEAR])
    out[UNPLACED] = 1 - 1 / (1 + unplaced_enemies(me, world))
    out[CAN_EAT] = legal(me, world, EAT_HERE)
    out[CAN_ATTACK] = legal(me, world, ATTACK_NEAREST)


@builtin_rule
def describe_thing(memory: np.ndarray, world: World, ahead: tuple[float, float], out: np.ndarray) -> None:
    right, forward = turned(memory, ahead)
    distance = gap(memory)
    out[RIGHT] = right / (distance + 0.01)
    out[FORWARD] = forward / (distance + 0.01)
    out[CLOSENESS] = 2 / (2 + distance)
    out[FRESHNESS] = freshness(memory)
    out[CONTACT] = min(1.0, max(0.0, 1 + world.melee_range - distance))


@builtin_rule
def sector_of(right: float, forward: float) -> int:
    slope = 0.41421356  # of the border between two sectors
    if abs(right) <= slope * abs(forward):
        return 0 if forward >= 0 else 4
    if abs(forward) <= slope * abs(right):
        sector = 2
    elif forward > 0:
        sector = 1
    else:
        sector = 3
    return sector if right > 0 else SECTORS - sector


@builtin_rule
def features(me: Unit, world: World, out: np.ndarray) -> None:
    if me[KIND] == GONE:
        return
    describe_self(me, world, out)
    ahead = facing(me)
    nobody = (np.inf, -1)
    first = second = third = nobody
    for slot in range(int(me[KNOWN])):
        memory = me[memory_span(slot)]
        role = role_of(me, memory)
        right, forward = turned(memory, ahead)
        closeness = 2 / (2 + gap(memory))
        sector = out[OWN + PER_SECTOR * sector_of(right, forward) :]
        weight = closeness * freshness(memory)
        if role == ENEMY:
            sector[ENEMY_NEAREST] = max(sector[ENEMY_NEAREST], weight)
            sector[ENEMY_WEIGHT] = min(1.0, sector[ENEMY_WEIGHT] + weight * closeness)
            sector[ENEMY_FAR_WEIGHT] = min(1.0, sector[ENEMY_FAR_WEIGHT] + (1 - memory[AGE] / 60) / 5)
            enemy = (guessed_gap(me, world, memory), slot)
            if enemy < first:
                first, second, third = enemy, first, second
            elif enemy < second:
                second, third = enemy, second
            elif enemy < third:
                third = enemy
            continue
        if role <= SICK:
            sector[FRIEND_WEIGHT] = min(1.0, sector[FRIEND_WEIGHT] + weight / 2)
        thing = out[THINGS + (TRACKED_ENEMIES + role - 1) * PER_THING :]
        if closeness > thing[CLOSENESS]:
            describe_thing(memory, world, ahead, thing)
    for rank, (_, slot) in enumerate((first, second, third)):
        if slot >= 0:
            describe_thing(me[memory_span(slot)], world, ahead, out[THINGS + rank * PER_THING :])


@builtin_rule
def image(me: Unit, world: World, out: np.ndarray) -> None:
    """Older memories are dimmer, and those beyond its sight land on the border."""
    if me[KIND] == GONE:
        return
    ahead = facing(me)
    middle = SIDE // 2
    for slot in range(int(me[KNOWN])):
        memory = me[memory_span(slot)]
        right, forward = turned(memory, ahead)
        role = role_of(me, memory)
        x = min(SIDE - 1, max(0, middle + round(right * middle / world.sight)))
        y = min(SIDE - 1, max(0, middle - round(forward * middle / world.sight)))
        out[role, y, x] = max(int(out[role, y, x]), int(BRIGHT * freshness(memory)))
    for plane, level in enumerate((me[HEALTH] / world.health, me[ROUNDS] / 8.0, me[NEAR] / 8.0)):
        for y in range(SIDE):
            for x in range(SIDE):
                out[ROLES + plane, y, x] = int(BRIGHT * min(1.0, level))


@builtin_rule
def entities(me: Unit, world: World, out: np.ndarray) -> None:
    """The unit itself, then the nearest things that it remembers."""
    if me[KIND] == GONE:
        return
    out[0, 0] = out[0, ITSELF] = 1
    describe_self(me, world, out[0, ITSELF + 1 + PER_THING :])
    ahead = facing(me)
    for slot in range(int(me[KNOWN])):
        memory = me[memory_span(slot)]
        rank = 1
        for other in range(int(me[KNOWN])):
            rank += (gap(me[memory_span(other)]), other) < (gap(memory), slot)
        if rank < len(out):
            out[rank, 0] = out[rank, 1 + role_of(me, memory)] = 1
            describe_thing(memory, world, ahead, out[rank, ITSELF + 1 :])
