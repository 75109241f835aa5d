"""What is around Pac-Man, as a list: himself, the nearest dot each way, and the nearest ghosts and capsules."""

import numpy as np

from sparring.envs.core.contract import State
from sparring.envs.core.jit.compiling import builtin_rule
from sparring.envs.games.pacman.maze import (
    CAPSULE,
    DOT,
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
from sparring.envs.games.pacman.observations.features import LAST_MOMENTS, nearness
from sparring.envs.games.pacman.rules import SCARED_STEPS, ghost_moves

PRESENT, IS_PACMAN, IS_DOT, IS_CAPSULE, IS_DANGER, IS_PREY, NEARNESS, FRIGHT, COMING, WAYS = range(10)
SHAPE = (12, WAYS + STOP)  # the last columns are the entity's nearness in each direction that leads to it


@builtin_rule
def entities(state: State, mazes: Maze, out: np.ndarray) -> None:
    maze = maze_of(state, mazes)
    pacman = state[PACMAN]
    here = maze.distances[pacman]
    items = state[item_span(maze)]
    out[0, PRESENT] = out[0, IS_PACMAN] = out[0, NEARNESS] = 1
    for direction in range(STOP):
        there = maze.distances[maze.neighbours[pacman, direction]]
        nearest = WALL
        out[0, WAYS + direction] = maze.neighbours[pacman, direction] != WALL
        for cell in range(len(items)):
            if items[cell] == DOT and there[cell] < here[cell] < here[nearest]:
                nearest = cell
        add(out, maze, pacman, nearest, IS_DOT)
    for cell in range(len(items)):
        if items[cell] == CAPSULE:
            add(out, maze, pacman, cell, IS_CAPSULE)
    for index in range(maze.ghosts):
        ghost = state[ghost_span(maze, index)]
        cell = ghost_cell(ghost, maze)
        moves = ghost_moves(ghost, maze)
        row = add(out, maze, pacman, cell, IS_DANGER if ghost[TIMER] <= LAST_MOMENTS else IS_PREY)
        for move in range(STOP if row else 0):
            out[row, FRIGHT] = ghost[TIMER] / SCARED_STEPS
            if moves[move] > 0 and here[maze.neighbours[cell, move]] < here[cell]:
                out[row, COMING] = 1


@builtin_rule
def add(out: np.ndarray, maze: Maze, pacman: int, cell: int, kind: int) -> int:
    """Takes an empty row, or that of something farther off. Returns it, or 0 if the thing is left out."""
    distance = maze.distances[pacman, cell]
    row = 1
    for other in range(2, len(out)):
        if out[other, NEARNESS] < out[row, NEARNESS]:
            row = other
    if distance == FAR or distance > maze.sight or nearness(distance) < out[row, NEARNESS]:
        return 0
    for column in range(out.shape[1]):
        out[row, column] = 0
    out[row, PRESENT] = out[row, kind] = 1
    out[row, NEARNESS] = nearness(distance)
    for direction in range(STOP):
        if maze.distances[maze.neighbours[pacman, direction], cell] < distance:
            out[row, WAYS + direction] = nearness(distance - 1)
    return row
