"""The chase's rules, and what its players see."""

from typing import NamedTuple

import numpy as np

from sparring.envs.core.contract import LOSS, PLAYING, State, copy_state
from sparring.envs.core.dice import Dice, decide, roll
from sparring.envs.core.jit.compiling import builtin_rule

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


@builtin_rule
def inside(yard: Yard, x: int, y: int) -> bool:
    return 0 <= x < yard.size and 0 <= y < yard.size


@builtin_rule
def reset(state: State, yard: Yard, dice: Dice) -> None:
    state[STAMINA] = yard.stamina
    state[PREY + X] = state[PREY + Y] = yard.size // 2
    for chaser in range(CHASERS, len(state), 2):
        corner = roll(dice, 4)
        state[chaser + X], state[chaser + Y] = (yard.size - 1) * (corner % 2), (yard.size - 1) * (corner // 2)


@builtin_rule
def legal(state: State, yard: Yard, action: int) -> bool:
    if yard.stamina > 0 and state[STAMINA] == 0:
        return action == STAY
    return inside(yard, state[PREY + X] + action % 3 - 1, state[PREY + Y] + action // 3 - 1)


@builtin_rule
def gap(state: State, x: int, y: int) -> int:
    return abs(x - state[PREY + X]) + abs(y - state[PREY + Y])


@builtin_rule
def nearest_gap(state: State) -> int:
    least = 2**30
    for chaser in range(CHASERS, len(state), 2):
        least = min(least, gap(state, state[chaser + X], state[chaser + Y]))
    return least


@builtin_rule
def options_of(state: State, yard: Yard, chaser: int, direction: int) -> tuple[float, float]:
    """Whether a chaser may go that way, and whether that brings it nearer."""
    x, y = state[chaser + X], state[chaser + Y]
    to_x, to_y = x + DX[direction], y + DY[direction]
    return 1.0 * inside(yard, to_x, to_y), 1.0 * (gap(state, to_x, to_y) < gap(state, x, y))


@builtin_rule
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


@builtin_rule
def step(state: State, yard: Yard, action: int, dice: Dice) -> tuple[float, int]:
    state[PREY + X] += action % 3 - 1
    state[PREY + Y] += action // 3 - 1
    state[STAMINA] = min(yard.stamina, max(0, state[STAMINA] + (REST if action == STAY else -1)))
    for chaser in range(CHASERS, len(state), 2):
        if nearest_gap(state) > 0:
            move_chaser(state, yard, chaser, dice)
    return (1.0, PLAYING) if nearest_gap(state) > 0 else (0.0, LOSS)


@builtin_rule
def heuristic(state: State, yard: Yard) -> float:
    return 10.0 + 0.1 * min(nearest_gap(state), 4) + 0.1 * state[STAMINA] / max(1, yard.stamina)


@builtin_rule
def senses_chaser(state: State, yard: Yard, cell: int) -> bool:
    x, y = sensed_place(state, yard, cell)
    found = False
    for chaser in range(CHASERS, len(state), 2):
        found |= (state[chaser + X] == x) & (state[chaser + Y] == y)
    return found


@builtin_rule
def senses_wall(state: State, yard: Yard, cell: int) -> bool:
    x, y = sensed_place(state, yard, cell)
    return not inside(yard, x, y)


@builtin_rule
def sensed_place(state: State, yard: Yard, cell: int) -> tuple[int, int]:
    side = 2 * yard.radius + 1
    return state[PREY + X] + cell % side - yard.radius, state[PREY + Y] + cell // side - yard.radius


@builtin_rule
def energy(state: State, yard: Yard) -> float:
    return state[STAMINA] / yard.stamina if yard.stamina else 1.0


@builtin_rule
def sensor(state: State, yard: Yard, out: np.ndarray) -> None:
    for cell in range(len(out)):
        out[cell] = senses_chaser(state, yard, cell)


@builtin_rule
def features(state: State, yard: Yard, out: np.ndarray) -> None:
    cells = len(out) // 2
    for cell in range(cells):
        out[cell] = senses_chaser(state, yard, cell)
        out[cells + cell] = senses_wall(state, yard, cell)
    out[2 * cells] = energy(state, yard)


@builtin_rule
def image(state: State, yard: Yard, out: np.ndarray) -> None:
    side = out.shape[1]
    for cell in range(side * side):
        y, x = cell // side, cell % side
        out[0, y, x] = senses_chaser(state, yard, cell)
        out[1, y, x] = senses_wall(state, yard, cell)
        out[2, y, x] = energy(state, yard)


@builtin_rule
def reflex(state: State, yard: Yard, action: int) -> float:
    """Keeps as far from the nearest chaser as it can, and away from the walls."""
    state[PREY + X] += action % 3 - 1
    state[PREY + Y] += action // 3 - 1
    return nearest_gap(state) - 0.1 * gap(state, yard.size // 2, yard.size // 2)


@builtin_rule
def perceive(state: State, yard: Yard, unit: int, view: State) -> bool:
    """A chaser's view is the state, and then where in it the chaser stands."""
    copy_state(state, view)
    view[-1] = CHASERS + 2 * unit
    return True


@builtin_rule
def chaser_may(view: State, yard: Yard, action: int) -> bool:
    return options_of(view, yard, view[-1], action)[0] > 0


@builtin_rule
def chaser_features(view: State, yard: Yard, out: np.ndarray) -> None:
    for axis in (X, Y):
        offset = view[PREY + axis] - view[view[-1] + axis]
        out[axis] = offset / yard.size
        out[2 + axis] = max(-1, min(1, offset))
        out[4 + axis] = view[PREY + axis] / yard.size
