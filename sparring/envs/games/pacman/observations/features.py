"""Pac-Man's feature vector: what lies each way, by walking distance. It has one size for every maze."""

import numpy as np

from sparring.envs.core.contract import State
from sparring.envs.core.jit.compiling import builtin_rule
from sparring.envs.games.pacman.maze import (
    CAPSULE,
    DOT,
    DOTS_LEFT,
    FAR,
    PACMAN,
    STOP,
    TIMER,
    WALL,
    Maze,
    ghost_cell,
    ghost_span,
    item_span,
    maze_of,
)
from sparring.envs.games.pacman.rules import SCARED_STEPS, ghost_moves

# For each of north, south, east and west. A cell lies "that way" if a shortest walk to it starts so.
(
    OPEN,
    DOT_NEAR,
    DOT_NEAREST,  # no other way has a nearer dot
    SAFE_DOT_NEAR,  # safe: Pac-Man gets there before any dangerous ghost
    CAPSULE_NEAR,
    CAPSULE_SAFE,
    ROOM,  # how many cells that way are safe; a low count shows a trap
    WIDE_ROOM,
    ESCAPE,  # whether a junction that way is safe; with none, two ghosts can close the corridor
    ESCAPES,
    LEAD,  # his best lead over the ghosts to a junction that way, from 0 for 6 behind to 1 for 6 ahead
    PREY_NEAR,
    PREY_TIME,  # how much of its fright would be left on reaching it
    DANGER_NEAR,
    DANGER_COMING,  # as DANGER_NEAR, for ghosts that can move towards Pac-Man
    DEADLY,  # the chance that a random ghost is on that cell after its next move
    HOME_NEAR,  # the cell where a scared ghost would come back to life
) = range(17)
PER_WAY = 17
(DOTS_SHARE, LAST_DOTS, CAPSULES, FRIGHT, SCARED_SHARE, NEAREST_DANGER, SECOND_DANGER, DEADLY_HERE) = range(
    STOP * PER_WAY, STOP * PER_WAY + 8
)
SIZE = DEADLY_HERE + 1

LAST_MOMENTS = 2  # a ghost with no more fright than this counts as dangerous


@builtin_rule
def nearness(distance: int) -> float:
    """1 on the spot, a half at three cells, and next to nothing for FAR."""
    return 3 / (3 + distance)


@builtin_rule
def features(state: State, mazes: Maze, out: np.ndarray) -> None:
    maze = maze_of(state, mazes)
    here = maze.distances[state[PACMAN]]
    items = state[item_span(maze)]
    first, second, third = nearest_dangers(state, maze)
    threats = (maze.distances[first], maze.distances[second], maze.distances[third])
    nearest_dot = 0.0
    for direction in range(STOP):
        cell = maze.neighbours[state[PACMAN], direction]
        if cell != WALL:
            way = out[direction * PER_WAY : (direction + 1) * PER_WAY]
            survey(items, maze.junctions, here, maze.distances[cell], threats, maze.sight, way)
            nearest_dot = max(nearest_dot, way[DOT_NEAR])
    for direction in range(STOP):
        out[direction * PER_WAY + DOT_NEAREST] = out[direction * PER_WAY + DOT_NEAR] == nearest_dot
    for index in range(maze.ghosts):
        watch_ghost(state, maze, index, out)
    capsules = np.int16(0)
    for cell in range(len(items)):
        capsules = np.int16(capsules + (items[cell] == CAPSULE))
    out[DOTS_SHARE] = min(1.0, state[DOTS_LEFT] / maze.dots)
    out[LAST_DOTS] = nearness(state[DOTS_LEFT])
    out[CAPSULES] = 1 - nearness(int(capsules))
    out[NEAREST_DANGER] = nearness(here[first])
    out[SECOND_DANGER] = nearness(here[second])


@builtin_rule
def nearest_dangers(state: State, maze: Maze) -> tuple[int, int, int]:
    """The cells of the three nearest dangerous ghosts, with WALL for any that is missing."""
    here = maze.distances[state[PACMAN]]
    first = second = third = WALL
    for index in range(maze.ghosts):
        ghost = state[ghost_span(maze, index)]
        cell = ghost_cell(ghost, maze)
        if ghost[TIMER] <= LAST_MOMENTS and here[cell] <= maze.sight:
            if here[cell] < here[first]:
                first, second, third = cell, first, second
            elif here[cell] < here[second]:
                second, third = cell, second
            elif here[cell] < here[third]:
                third = cell
    return first, second, third


@builtin_rule
def survey(
    items: np.ndarray,
    junctions: np.ndarray,
    here: np.ndarray,
    there: np.ndarray,
    threats: tuple[np.ndarray, ...],
    sight: int,
    way: np.ndarray,
) -> None:
    """Fills in the items and the room that lie one way. `there` holds the distances from the next cell."""
    # Narrow integers and no branches, so that the loop runs in vector registers.
    far = np.int16(FAR)
    dot = safe_dot = capsule = safe_capsule = far
    room = escapes = np.int16(0)
    lead = np.int16(-FAR)
    for cell in range(len(here)):
        distance = there[cell]
        ahead = distance < here[cell]
        margin = np.int16(min(threats[0][cell], min(threats[1][cell], threats[2][cell])) - here[cell])
        safe = ahead & (margin > 0)
        is_junction = junctions[cell] != 0
        in_sight = here[cell] <= sight
        is_dot = in_sight & (items[cell] == DOT)
        is_capsule = in_sight & (items[cell] == CAPSULE)
        dot = min(dot, distance if ahead & is_dot else far)
        safe_dot = min(safe_dot, distance if safe & is_dot else far)
        capsule = min(capsule, distance if ahead & is_capsule else far)
        safe_capsule = min(safe_capsule, distance if safe & is_capsule else far)
        room = np.int16(room + safe)
        escapes = np.int16(escapes + (safe & is_junction))
        lead = max(lead, margin if ahead & is_junction else np.int16(-FAR))
    way[OPEN] = 1
    way[DOT_NEAR] = nearness(int(dot))
    way[SAFE_DOT_NEAR] = nearness(int(safe_dot))
    way[CAPSULE_NEAR] = nearness(int(capsule))
    way[CAPSULE_SAFE] = safe_capsule < far
    way[ROOM] = min(1.0, room * (1 / 10))
    way[WIDE_ROOM] = min(1.0, room * (1 / 50))
    way[ESCAPE] = escapes > 0
    way[ESCAPES] = min(1.0, escapes * (1 / 5))
    way[LEAD] = min(1.0, max(0.0, 0.5 + lead * (1 / 12)))


@builtin_rule
def watch_ghost(state: State, maze: Maze, index: int, out: np.ndarray) -> None:
    ghost = state[ghost_span(maze, index)]
    pacman = state[PACMAN]
    cell = ghost_cell(ghost, maze)
    here = maze.distances[pacman]
    gap = here[cell]
    exits = maze.neighbours[cell]
    if gap > maze.sight:
        return
    moves = ghost_moves(ghost, maze)
    each_move = 1 / (moves[0] + moves[1] + moves[2] + moves[3])
    dangerous = ghost[TIMER] <= LAST_MOMENTS
    coming = can_approach(moves, exits, here, gap)
    if not dangerous:
        raise_to(out, FRIGHT, ghost[TIMER] / SCARED_STEPS)
        out[SCARED_SHARE] = min(1.0, out[SCARED_SHARE] + 1 / maze.ghosts)
    elif gap <= 1 and coming:
        raise_to(out, DEADLY_HERE, each_move)

    for direction in range(STOP):
        target = maze.neighbours[pacman, direction]
        way = direction * PER_WAY
        distance = maze.distances[target, cell]
        if not dangerous:
            if maze.distances[target, maze.homes[index]] <= 3:
                raise_to(out, way + HOME_NEAR, nearness(maze.distances[target, maze.homes[index]]))
            if distance < gap:
                raise_to(out, way + PREY_NEAR, nearness(distance))
                raise_to(out, way + PREY_TIME, (ghost[TIMER] - distance) / SCARED_STEPS)
            continue
        if distance < gap:
            raise_to(out, way + DANGER_NEAR, nearness(distance))
            raise_to(out, way + DANGER_COMING, coming * nearness(distance))
        if distance == 0:
            out[way + DEADLY] = 1
        elif distance == 1:
            for move in range(STOP):
                raise_to(out, way + DEADLY, moves[move] * each_move * (exits[move] == target))


@builtin_rule
def can_approach(moves: tuple[float, ...], exits: np.ndarray, distances: np.ndarray, gap: int) -> bool:
    """Whether any of a ghost's moves leads to a cell that is nearer than `gap`."""
    found = False
    for move in range(STOP):
        found |= (moves[move] > 0) & (distances[exits[move]] < gap)
    return found


@builtin_rule
def raise_to(out: np.ndarray, index: int, value: float) -> None:
    out[index] = max(out[index], value)
