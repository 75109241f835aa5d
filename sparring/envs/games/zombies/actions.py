"""The discrete actions of learners, and how they translate to and from free orders."""

import math

import numpy as np

from sparring.envs.core.contract import State, copy_state
from sparring.envs.core.dice import Dice, uniform
from sparring.envs.core.jit.compiling import builtin_rule
from sparring.envs.games.zombies.world import (
    AGE,
    ATTACK,
    DEED,
    DX,
    DY,
    EAT,
    KIND,
    KNOWN,
    MEMORIES,
    MOVE,
    NEAR,
    ORDER,
    ROTATE,
    ROUNDS,
    SHOOT,
    TARGET,
    TURN,
    WHAT,
    WHO,
    ZOMBIE,
    Unit,
    World,
    diet,
    gap,
    is_enemy,
    memory_span,
    reach,
    shortest,
    turn_towards,
    unit_span,
)

TURNS = np.array((0.0, -20, 20, -90, 90, 0, -20, 20, -60, 60, -120, 120, 180))
FIRST_STEP = 5  # the turns from here on come with a step
EAT_HERE, ATTACK_NEAREST, SHOOT_NEAREST = range(len(TURNS), len(TURNS) + 3)
ACTIONS = (
    "wait",
    *(f"turn {turn:+g}" for turn in TURNS[1:FIRST_STEP]),
    *(f"step {turn:+g}" if turn else "step" for turn in TURNS[FIRST_STEP:]),
    "eat",
    "attack",
    "shoot",
)
NONE = -1


@builtin_rule
def give(order: np.ndarray, deed: int, turn: float = 0.0, target: float = 0.0) -> None:
    order[DEED] = deed
    order[TURN] = turn
    order[TARGET] = target


@builtin_rule
def walk_towards(me: Unit, dx: float, dy: float, order: np.ndarray) -> None:
    give(order, MOVE, float(int(turn_towards(me, dx, dy))))


@builtin_rule
def guessed_gap(me: Unit, world: World, memory: np.ndarray) -> float:
    """How far an enemy may have got since it was seen."""
    return gap(memory) + memory[AGE] * (world.human_speed if me[KIND] == ZOMBIE else world.zombie_speed)


@builtin_rule
def nearest_enemy(me: Unit, world: World) -> int:
    """The slot of the enemy with the least guessed gap, or NONE."""
    nearest = NONE
    least = math.inf
    for slot in range(int(me[KNOWN])):
        memory = me[memory_span(slot)]
        if is_enemy(me, memory[WHAT]) and guessed_gap(me, world, memory) < least:
            nearest = slot
            least = guessed_gap(me, world, memory)
    return nearest


@builtin_rule
def nearest_of(me: Unit, what: int) -> int:
    nearest = NONE
    least = math.inf
    for slot in range(int(me[KNOWN])):
        memory = me[memory_span(slot)]
        if memory[WHAT] == what and gap(memory) < least:
            nearest = slot
            least = gap(memory)
    return nearest


@builtin_rule
def unplaced_enemies(me: Unit, world: World) -> float:
    """How many more enemies it senses than it can account for."""
    placed = 0
    for slot in range(int(me[KNOWN])):
        memory = me[memory_span(slot)]
        placed += is_enemy(me, memory[WHAT]) and guessed_gap(me, world, memory) <= world.sense
    return max(0.0, me[NEAR] - placed)


@builtin_rule
def legal(me: Unit, world: World, action: int) -> bool:
    """By what the unit believes, so that the mask tells it nothing new."""
    if action < EAT_HERE:
        return True
    slot = nearest_of(me, diet(me)) if action == EAT_HERE else nearest_enemy(me, world)
    if slot == NONE:
        return False
    memory = me[memory_span(slot)]
    if action == EAT_HERE:
        return max(abs(memory[DX]), abs(memory[DY])) <= 0.5
    return gap(memory) <= reach(me, world) and (action == ATTACK_NEAREST or me[ROUNDS] > 0)


@builtin_rule
def command(state: State, world: World, dice: Dice, unit: int, action: int, order: np.ndarray) -> None:
    me = state[unit_span(world, unit)]
    own = me[ORDER:MEMORIES]
    if not math.isnan(order[DEED]):
        copy_state(order, own)
    elif action < EAT_HERE:
        give(own, ROTATE if action < FIRST_STEP else MOVE, TURNS[action])
    elif action == EAT_HERE:
        give(own, EAT)
    else:
        give(own, ATTACK if action == ATTACK_NEAREST else SHOOT, 0.0, me[memory_span(nearest_enemy(me, world))][WHO])


@builtin_rule
def nearest_action(me: Unit, world: World, order: np.ndarray) -> int:
    """What an order is recorded as. One that no legal action resembles is a wait."""
    if order[DEED] > MOVE:
        action = EAT_HERE + int(order[DEED]) - EAT
        return action if legal(me, world, action) else 0
    nearest = 0
    least = math.inf
    for action in range(len(TURNS)):
        error = abs(shortest(order[TURN] - TURNS[action], 360))
        if (action >= FIRST_STEP) == (order[DEED] == MOVE) and error < least:
            nearest = action
            least = error
    return nearest


@builtin_rule
def turn_either_way(dice: Dice, most: float) -> float:
    return most * (2 * uniform(dice) - 1)
