"""What Pac-Man knows about good play: the heuristic for searches, and the reflex player."""

import numpy as np

from sparring.envs.core.contract import PLAYING, State
from sparring.envs.core.jit.compiling import builtin_rule
from sparring.envs.games.pacman.maze import (
    CAPSULE,
    DOT,
    FAR,
    PACMAN,
    STOP,
    TIMER,
    Maze,
    ghost_cell,
    ghost_span,
    item_span,
    maze_of,
)
from sparring.envs.games.pacman.rules import DOT_POINTS, GHOST_POINTS, SCARED_STEPS, move_pacman

CAPSULE_PULL = 2.0  # for each ghost
CATCH_RANGE = SCARED_STEPS * 3 // 2  # the most that Pac-Man and a ghost can close in while it is scared
CHASE_COST = 7.0  # for each cell between Pac-Man and a scared ghost
DANGER_RANGE = 4
DANGER_COST = 12.0
HOME_COST = 250.0  # an eaten ghost comes back at once, so its home is deadly while it is scared


@builtin_rule
def nearest(item: int, items: np.ndarray, distances: np.ndarray) -> int:
    """The walking distance to the nearest such item, or FAR."""
    least = np.int16(FAR)
    for cell in range(len(distances)):
        least = min(least, max(distances[cell], np.int16(0 if items[cell] == item else FAR)))
    return int(least)


@builtin_rule
def ghosts_within(reach: int, state: State, maze: Maze) -> int:
    count = 0
    for index in range(maze.ghosts):
        count += maze.distances[state[PACMAN], ghost_cell(state[ghost_span(maze, index)], maze)] <= reach
    return count


@builtin_rule
def heuristic(state: State, mazes: Maze) -> float:
    maze = maze_of(state, mazes)
    return prospects(state, maze, ghosts_within(FAR - 1, state, maze))


@builtin_rule
def prospects(state: State, maze: Maze, prey: int) -> float:
    """Capsules draw Pac-Man to wait beside one for his `prey`, so a ghost that may never come must not count."""
    items = state[item_span(maze)]
    distances = maze.distances[state[PACMAN]]
    # Worth less than a dot, so that eating one always beats standing next to it.
    to_dot = nearest(DOT, items, distances)
    value = -0.9 * DOT_POINTS * to_dot / (to_dot + 8)
    to_capsule = nearest(CAPSULE, items, distances)
    if to_capsule < FAR:
        value -= CAPSULE_PULL * prey * to_capsule / (to_capsule + 8)
    for index in range(maze.ghosts):
        ghost = state[ghost_span(maze, index)]
        gap = distances[ghost_cell(ghost, maze)]
        if ghost[TIMER] > gap:
            value += max(0.0, GHOST_POINTS - CHASE_COST * (gap + 1))
            if distances[maze.homes[index]] <= 1 and gap <= 2:
                value -= HOME_COST
        elif gap < DANGER_RANGE:
            value -= DANGER_COST * (DANGER_RANGE - gap)
    return value


@builtin_rule
def reflex(state: State, mazes: Maze, action: int) -> float:
    """Judges Pac-Man's own next move, as if the ghosts stood still, and keeps out of their reach."""
    maze = maze_of(state, mazes)
    prey = ghosts_within(CATCH_RANGE, state, maze)  # before the move, so that all moves are judged alike
    reward, result = move_pacman(state, maze, action)
    if result != PLAYING:
        return reward
    for index in range(maze.ghosts):
        ghost = state[ghost_span(maze, index)]
        if ghost[TIMER] <= 1 and maze.distances[state[PACMAN], ghost_cell(ghost, maze)] <= 1:
            reward -= GHOST_POINTS
    return reward + prospects(state, maze, prey) - (action == STOP)
