"""The events that make up a style of play."""

import numpy as np

from sparring.envs.core.contract import State
from sparring.envs.core.jit.compiling import builtin_rule
from sparring.envs.core.styles import Statistic
from sparring.envs.games.pacman.maze import CAPSULE, DOT, PACMAN, TIMER, Maze, X, Y, ghost_span, item_span, maze_of
from sparring.envs.games.pacman.regions import COUNT, NAMES
from sparring.envs.games.pacman.rules import half_cells_apart

GHOSTS = 2 * COUNT
CAPSULES = 2 * COUNT + 1


@builtin_rule
def note(before: State, after: State, mazes: Maze, out: np.ndarray) -> None:
    maze = maze_of(after, mazes)
    cell = after[PACMAN]
    eaten = before[item_span(maze)][cell]
    items = after[item_span(maze)]
    region = maze.regions[cell]
    if eaten == DOT:
        remains = False
        for other in range(len(items)):
            remains |= (items[other] == DOT) & (maze.regions[other] == region)
        out[region] = not remains
    out[COUNT + region] = out[CAPSULES] = eaten == CAPSULE
    for index in range(maze.ghosts):
        was = before[ghost_span(maze, index)]
        now = after[ghost_span(maze, index)]
        # On its last scared step, a ghost's fright ends anyway, and only Pac-Man's own move can catch it.
        is_caught = was[TIMER] == 1 and half_cells_apart(was[X], was[Y], maze.places[cell]) <= 1
        out[GHOSTS] += now[TIMER] == 0 and (was[TIMER] > 1 or eaten == CAPSULE or is_caught)


STATISTIC = Statistic(note, (*NAMES, *(f"{name}_capsule" for name in NAMES)), ("ghosts", "capsules"))
