"""Pac-Man's images: planes of zeros and ones, centred on him or showing the whole board."""

import numpy as np

from sparring.envs.core.contract import State
from sparring.envs.core.jit.compiling import builtin_rule
from sparring.envs.games.pacman.maze import (
    DOT,
    EMPTY,
    HEADING,
    OPPOSITE,
    PACMAN,
    TIMER,
    WALL,
    Maze,
    X,
    Y,
    ghost_cell,
    ghost_span,
    item_span,
    maze_of,
)
from sparring.envs.games.pacman.observations.features import LAST_MOMENTS

(
    FLOOR,
    DOTS,
    CAPSULES,
    DANGER,
    TRAIL,  # the cell behind each ghost, which shows its heading
    SCARED,
    LONG_SCARED,
    HOMES,  # where the scared ghosts would come back to life
    HERO,  # only on the whole board
) = range(9)
VIEW_PLANES = HERO
BOARD_PLANES = HERO + 1
REACH = 5
VIEW = 2 * REACH + 1
LONG_FRIGHT = 12


@builtin_rule
def centred_image(state: State, mazes: Maze, out: np.ndarray) -> None:
    maze = maze_of(state, mazes)
    centre = maze.places[state[PACMAN]]
    paint(state, maze, centre[X] - REACH, centre[Y] - REACH, out)


@builtin_rule
def board_image(state: State, mazes: Maze, out: np.ndarray) -> None:
    maze = maze_of(state, mazes)
    paint(state, maze, 0, 0, out)
    mark(out[HERO], maze.places[state[PACMAN]], 0, 0)


@builtin_rule
def paint(state: State, maze: Maze, left: int, top: int, out: np.ndarray) -> None:
    """Paints the part of the maze whose top left corner is (left, top)."""
    height, width = maze.cell_at.shape
    for y in range(max(top, 0), min(top + out.shape[1], height)):
        for x in range(max(left, 0), min(left + out.shape[2], width)):
            out[FLOOR, y - top, x - left] = maze.cell_at[y, x] != WALL
    items = state[item_span(maze)]
    here = maze.distances[state[PACMAN]]
    for cell in range(len(items)):
        if items[cell] != EMPTY and here[cell] <= maze.sight:
            mark(out[DOTS if items[cell] == DOT else CAPSULES], maze.places[cell], left, top)
    for index in range(maze.ghosts):
        ghost = state[ghost_span(maze, index)]
        cell = ghost_cell(ghost, maze)
        if here[cell] > maze.sight:
            continue
        mark(out[DANGER if ghost[TIMER] <= LAST_MOMENTS else SCARED], maze.places[cell], left, top)
        if ghost[TIMER] > LONG_FRIGHT:
            mark(out[LONG_SCARED], maze.places[cell], left, top)
        if ghost[TIMER] > 0:
            mark(out[HOMES], maze.places[maze.homes[index]], left, top)
        behind = maze.neighbours[cell, OPPOSITE[ghost[HEADING]]]
        if behind != WALL:
            mark(out[TRAIL], maze.places[behind], left, top)


@builtin_rule
def mark(plane: np.ndarray, place: np.ndarray, left: int, top: int) -> None:
    """Marks a place. One that is out of view lands on the nearest cell of the border."""
    height, width = plane.shape
    plane[min(max(place[Y] - top, 0), height - 1), min(max(place[X] - left, 0), width - 1)] = 1
