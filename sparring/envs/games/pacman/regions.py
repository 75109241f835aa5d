"""The four quarters of a maze, and the way to the dots in each."""

import numpy as np

from sparring.envs.core.contract import State
from sparring.envs.core.jit.compiling import builtin_rule
from sparring.envs.games.pacman.maze import DOT, FAR, PACMAN, STOP, WALL, Maze, item_span, maze_of
from sparring.envs.games.pacman.observations.features import nearness

NAMES = ("northwest", "northeast", "southwest", "southeast")
COUNT = len(NAMES)
LEFT = COUNT * STOP  # where the observation tells how many dots each has left
SIZE = LEFT + COUNT


@builtin_rule
def regions(state: State, mazes: Maze, out: np.ndarray) -> None:
    """For each quarter: which ways lead to its nearest dot, and how near that is."""
    maze = maze_of(state, mazes)
    items = state[item_span(maze)]
    here = maze.distances[state[PACMAN]]
    for region in range(COUNT):
        # The distance and the cell in one number, so that the loop runs in vector registers.
        nearest = np.int32(FAR << 16)
        dots = np.int32(0)
        for cell in range(len(items)):
            counts = (items[cell] == DOT) & (maze.regions[cell] == region) & (here[cell] <= maze.sight)
            nearest = min(nearest, np.int32(np.int32(here[cell]) << 16 | cell) if counts else np.int32(FAR << 16))
            dots = np.int32(dots + counts)
        distance = nearest >> 16
        to_dot = maze.distances[nearest & 0xFFFF]
        out[LEFT + region] = 1 - nearness(int(dots))
        for direction in range(STOP if dots else 0):
            cell = maze.neighbours[state[PACMAN], direction]
            if cell != WALL and to_dot[cell] < distance:
                out[region * STOP + direction] = (1 + nearness(int(distance) - 1)) / 2
