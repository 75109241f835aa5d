"""The simple brains: lists of rules, of which the first that applies gives the order."""

import math

import numpy as np

from sparring.envs.core.dice import Dice, roll, uniform
from sparring.envs.core.jit.compiling import builtin_rule
from sparring.envs.games.zombies.actions import NONE, give, guessed_gap, nearest_action, nearest_enemy, turn_either_way
from sparring.envs.games.zombies.world import (
    AGE,
    ATTACK,
    DX,
    DY,
    HEADING,
    KNOWN,
    MOVE,
    NEAR,
    ROTATE,
    WHAT,
    WHO,
    ZOMBIE,
    Unit,
    World,
    gap,
    is_enemy,
    memory_span,
    shortest,
    turn_towards,
)

AHEAD = 20.0  # degrees to either side that count as straight ahead


@builtin_rule
def seen_in_reach(me: Unit, world: World) -> int:
    """The slot of the nearest enemy in view that a blow would reach, or NONE."""
    nearest = NONE
    least = world.melee_range
    for slot in range(int(me[KNOWN])):
        memory = me[memory_span(slot)]
        if memory[AGE] == 0 and is_enemy(me, memory[WHAT]) and gap(memory) <= least:
            nearest = slot
            least = gap(memory)
    return nearest


@builtin_rule
def sees_enemy_ahead(me: Unit, distance: float) -> bool:
    for slot in range(int(me[KNOWN])):
        memory = me[memory_span(slot)]
        is_seen = memory[AGE] == 0 and is_enemy(me, memory[WHAT]) and gap(memory) <= distance
        if is_seen and abs(turn_towards(me, memory[DX], memory[DY])) <= AHEAD:
            return True
    return False


@builtin_rule
def basic_human(me: Unit, world: World, weights: np.ndarray, dice: Dice, order: np.ndarray, scores: np.ndarray) -> int:
    """Hits a zombie that it sees beside it, and otherwise edges away."""
    slot = seen_in_reach(me, world)
    if slot != NONE:
        give(order, ATTACK, 0.0, me[memory_span(slot)][WHO])
    elif me[NEAR] == 0:
        give(order, ROTATE)
    elif sees_enemy_ahead(me, 6.0):
        give(order, ROTATE, AHEAD)
    else:
        give(order, MOVE)
    return nearest_action(me, world, order)


@builtin_rule
def basic_zombie(me: Unit, world: World, weights: np.ndarray, dice: Dice, order: np.ndarray, scores: np.ndarray) -> int:
    """Hits a human that it sees beside it, and otherwise edges towards one."""
    slot = seen_in_reach(me, world)
    if slot != NONE:
        give(order, ATTACK, 0.0, me[memory_span(slot)][WHO])
    elif sees_enemy_ahead(me, 5.0):
        give(order, MOVE)
    elif me[NEAR] > 0:
        give(order, ROTATE, AHEAD)
    else:
        give(order, MOVE, roll(dice, 41) - 20.0 if roll(dice, 3) == 0 else 0.0)
    return nearest_action(me, world, order)


@builtin_rule
def menace(me: Unit, world: World, turn: float) -> float:
    """Of the remembered zombies, one step away after that turn."""
    angle = math.radians(me[HEADING] + turn)
    scale = 1 / world.zombie_speed
    total = 0.0
    x, y = world.human_speed * math.sin(angle), world.human_speed * math.cos(angle)
    for slot in range(int(me[KNOWN])):
        memory = me[memory_span(slot)]
        if memory[WHAT] == ZOMBIE:
            distance = math.sqrt((memory[DX] - x) ** 2 + (memory[DY] - y) ** 2)
            total += 20 / (20 + memory[AGE]) * scale / (scale + distance)
    return total


@builtin_rule
def memory_human(me: Unit, world: World, weights: np.ndarray, dice: Dice, order: np.ndarray, scores: np.ndarray) -> int:
    """Flees from the zombies that it remembers, and never fights."""
    if me[NEAR] == 0:
        give(order, ROTATE, 90.0)
        return nearest_action(me, world, order)
    stride = 5.0 if menace(me, world, 5.0) <= menace(me, world, -5.0) else -5.0
    turn = 0.0
    least = menace(me, world, 0.0)
    further = menace(me, world, stride)
    while further < least:
        least = further
        further = menace(me, world, turn + 2 * stride)
        turn += stride
    give(order, MOVE, shortest(turn, 360))
    return nearest_action(me, world, order)


@builtin_rule
def search(me: Unit, dice: Dice, order: np.ndarray) -> None:
    if me[NEAR] > 0:
        give(order, ROTATE, 90.0)
    else:
        give(order, MOVE, turn_either_way(dice, 30.0) if uniform(dice) < 1 / 4 else 0.0)


@builtin_rule
def chase_zombie(me: Unit, world: World, weights: np.ndarray, dice: Dice, order: np.ndarray, scores: np.ndarray) -> int:
    """Hunts the nearest human that it remembers, and never eats."""
    slot = nearest_enemy(me, world)
    if slot == NONE:
        search(me, dice, order)
        return nearest_action(me, world, order)
    prey = me[memory_span(slot)]
    distance = guessed_gap(me, world, prey)
    if distance <= world.melee_range:
        give(order, ATTACK, 0.0, prey[WHO])
    elif me[NEAR] > 0 and distance > world.sense + world.zombie_speed * 360 / world.cone:
        give(order, ROTATE, 90.0)
    else:
        give(order, MOVE, turn_towards(me, prey[DX], prey[DY]))
    return nearest_action(me, world, order)
