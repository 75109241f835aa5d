"""What units see, sense, remember and are told. Nothing else writes to their memories."""

import math

import numpy as np

from sparring.envs.core.contract import State, copy_state
from sparring.envs.core.jit.compiling import builtin_rule
from sparring.envs.games.zombies.world import (
    AGE,
    AMMO,
    DX,
    DY,
    FLESH,
    FOOD,
    GONE,
    INCUBATION,
    INFECTED,
    KIND,
    KNOWN,
    MAX_AGE,
    MOVED_X,
    MOVED_Y,
    NEAR,
    WHAT,
    WHO,
    ZOMBIE,
    Unit,
    World,
    X,
    Y,
    clear,
    diet,
    facing,
    gap,
    in_cone,
    memory_span,
    pile_at,
    shortest,
    unit_span,
)

NUMBER, SEEN_AS, AT_X, AT_Y = range(4)  # an entry of the roster
ENTRY_SIZE = 4


@builtin_rule
def sense_all(state: State, world: World) -> None:
    """Sorts the units into blocks, so that each looks only through the nine around it, however large the world."""
    scratch = state[world.scratch_at :]
    blocks = world.columns * world.rows
    starts = scratch[: blocks + 2]
    roster = scratch[blocks + 2 :]
    for number in range(world.population):
        me = state[unit_span(world, number)]
        if me[KIND] != GONE:
            starts[block_of(me, world) + 2] += 1
    for block in range(blocks):
        starts[block + 2] += starts[block + 1]
    for number in range(world.population):
        me = state[unit_span(world, number)]
        if me[KIND] != GONE:
            block = block_of(me, world)
            entry = roster[ENTRY_SIZE * int(starts[block + 1]) :]
            entry[NUMBER] = number
            entry[AT_X] = me[X]
            entry[AT_Y] = me[Y]
            entry[SEEN_AS] = INFECTED if me[INCUBATION] > 0 else me[KIND]
            starts[block + 1] += 1
    for number in range(world.population):
        me = state[unit_span(world, number)]
        if me[KIND] != GONE:
            ahead = facing(me)
            age_memories(me, world, ahead)
            see_units(me, number, world, ahead, starts, roster)
            see_piles(me, state, world, ahead)
    clear(scratch)


@builtin_rule
def block_of(me: Unit, world: World) -> int:
    return int(me[Y] * world.rows / world.height) * world.columns + int(me[X] * world.columns / world.width)


@builtin_rule
def age_memories(me: Unit, world: World, ahead: tuple[float, float]) -> None:
    """A pile in view is forgotten here, and seen afresh if it is still there."""
    for slot in range(int(me[KNOWN]) - 1, -1, -1):
        memory = me[memory_span(slot)]
        dx = shortest(np.float64(memory[DX] - me[MOVED_X]), world.width)
        dy = shortest(np.float64(memory[DY] - me[MOVED_Y]), world.height)
        memory[DX], memory[DY] = dx, dy
        memory[AGE] += 1
        if memory[AGE] > MAX_AGE or (memory[WHAT] >= FOOD and in_cone(world, ahead, dx, dy)):
            forget(me, slot)
    me[MOVED_X] = me[MOVED_Y] = 0


@builtin_rule
def see_units(
    me: Unit, number: int, world: World, ahead: tuple[float, float], starts: np.ndarray, roster: np.ndarray
) -> None:
    home = block_of(me, world)
    near = 0
    x = np.float64(me[X])
    y = np.float64(me[Y])
    home_row = home // world.columns
    home_column = home % world.columns
    is_zombie = me[KIND] == ZOMBIE
    for down in range(min(3, world.rows)):
        row = wrapped(home_row + down - 1, world.rows)
        for across in range(min(3, world.columns)):
            block = row * world.columns + wrapped(home_column + across - 1, world.columns)
            for at in range(ENTRY_SIZE * int(starts[block]), ENTRY_SIZE * int(starts[block + 1]), ENTRY_SIZE):
                entry = roster[at : at + ENTRY_SIZE]
                dx, dy = shortest(entry[AT_X] - x, world.width), shortest(entry[AT_Y] - y, world.height)
                near += (dx * dx + dy * dy <= world.sense**2) & ((entry[SEEN_AS] == ZOMBIE) != is_zombie)
                if in_cone(world, ahead, dx, dy) and entry[NUMBER] != number:
                    remember(me, world, slot_of(me, entry[NUMBER]), entry[NUMBER], entry[SEEN_AS], dx, dy)
    me[NEAR] = near


@builtin_rule
def see_piles(me: Unit, state: State, world: World, ahead: tuple[float, float]) -> None:
    """Looks through the cells of the box around the cone."""
    x = np.float64(me[X])
    y = np.float64(me[Y])
    east, north = ahead
    left, right = math.ceil(x - extent(world, -east, north)), math.floor(x + extent(world, east, north))
    first, last = diet(me), FLESH if me[KIND] == ZOMBIE else AMMO
    for row in range(math.ceil(y - extent(world, -north, east)), math.floor(y + extent(world, north, east)) + 1):
        for column in range(left, right + 1):
            cell = pile_at(world, 0, wrapped(column, world.width), wrapped(row, world.height))
            if state[cell + first] + state[cell + last] > 0 and in_cone(world, ahead, column - x, row - y):
                if state[cell + first] > 0:
                    remember(me, world, int(me[KNOWN]), -1.0, np.float64(first), column - x, row - y)
                if last == AMMO and state[cell + AMMO] > 0:
                    remember(me, world, int(me[KNOWN]), -1.0, float(AMMO), column - x, row - y)


@builtin_rule
def extent(world: World, along: float, across: float) -> float:
    """How far the cone reaches along an axis, given the heading's parts along it and across it."""
    edge = max(0.0, along * world.cone_cosine + abs(across) * world.cone_sine)
    return world.sight * (1.0 if along >= world.cone_cosine else edge) + 1e-4


@builtin_rule
def wrapped(index: int, count: int) -> int:
    if index < 0:
        return index + count
    return index - count if index >= count else index


@builtin_rule
def slot_of(me: Unit, who: float) -> int:
    """The slot of the memory of that unit, or else the first free one."""
    for slot in range(int(me[KNOWN])):
        if me[memory_span(slot)][WHO] == who:
            return slot
    return int(me[KNOWN])


@builtin_rule
def remember(me: Unit, world: World, slot: int, who: float, what: float, dx: float, dy: float) -> None:
    """A full memory keeps the newest, and among equals the nearest."""
    if slot == world.memory:
        worst = (0.0, math.sqrt(dx * dx + dy * dy))
        for other in range(world.memory):
            staleness = (np.float64(me[memory_span(other)][AGE]), gap(me[memory_span(other)]))
            if staleness > worst:
                worst = staleness
                slot = other
    if slot < world.memory:
        memory = me[memory_span(slot)]
        memory[WHO] = who
        memory[WHAT] = what
        memory[DX] = dx
        memory[DY] = dy
        memory[AGE] = 0
        me[KNOWN] = max(me[KNOWN], slot + 1)


@builtin_rule
def forget(me: Unit, slot: int) -> None:
    me[KNOWN] -= 1
    last = me[memory_span(int(me[KNOWN]))]
    copy_state(last, me[memory_span(slot)])
    clear(last)


@builtin_rule
def tell_witnesses(state: State, world: World, number: int, has_turned: bool) -> None:
    """Those who face a death forget the dead, and those who face a turning know the new zombie."""
    subject = state[unit_span(world, number)]
    for other in range(world.population):
        me = state[unit_span(world, other)]
        dx, dy = (
            shortest(np.float64(subject[X] - me[X]), world.width),
            shortest(np.float64(subject[Y] - me[Y]), world.height),
        )
        is_close = me[KIND] != GONE and dx * dx + dy * dy <= world.sight**2
        if not (is_close and in_cone(world, facing(me), dx, dy)):
            continue
        slot = slot_of(me, number)
        if slot < me[KNOWN] and has_turned:
            me[memory_span(slot)][WHAT] = ZOMBIE
        elif slot < me[KNOWN]:
            forget(me, slot)
