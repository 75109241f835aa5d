"""A few features of each action, for approximate Q-learning. All are divided by 10, as in the textbook."""

import numpy as np

from sparring.envs.core.contract import State
from sparring.envs.core.jit.compiling import builtin_rule
from sparring.envs.core.rules import Encoder
from sparring.envs.games.pacman.layout import MAX_GHOSTS
from sparring.envs.games.pacman.maze import (
    CAPSULE,
    DIRECTIONS,
    DOT,
    PACMAN,
    TIMER,
    WALL,
    Maze,
    ghost_cell,
    ghost_span,
    item_span,
    maze_of,
)
from sparring.envs.games.pacman.players import nearest

LABELS = ("bias", "nearby ghosts", "eats a dot", "nearest dot", "nearby scared ghosts", "eats a capsule")
BIAS, GHOSTS, EATS_DOT, NEAREST_DOT, SCARED_GHOSTS, EATS_CAPSULE = range(6)
UNIT = 0.1


@builtin_rule
def describe_actions(state: State, mazes: Maze, out: np.ndarray) -> None:
    """The simple set fears every ghost. The better one, with two more columns, tells the scared apart."""
    maze = maze_of(state, mazes)
    items = state[item_span(maze)]
    is_better = out.shape[1] > SCARED_GHOSTS
    for action in range(len(out)):
        cell = maze.neighbours[state[PACMAN], action]
        row = out[action]
        if cell == WALL:
            continue
        row[BIAS] = UNIT
        for index in range(maze.ghosts):
            ghost = state[ghost_span(maze, index)]
            to_ghost = maze.distances[ghost_cell(ghost, maze)]
            if to_ghost[cell] <= 1 and to_ghost[state[PACMAN]] <= maze.sight:
                row[SCARED_GHOSTS if is_better and ghost[TIMER] > 0 else GHOSTS] += UNIT
        if row[GHOSTS] == 0 and items[cell] == DOT:
            row[EATS_DOT] = UNIT
        if row[GHOSTS] == 0 and items[cell] == CAPSULE and is_better:
            row[EATS_CAPSULE] = UNIT
        distance = nearest(DOT, items, maze.distances[cell])
        if distance < maze.sight:
            row[NEAREST_DOT] = UNIT * distance / maze.cell_at.size


SIMPLE, BETTER = (
    Encoder(describe_actions, (len(DIRECTIONS), len(labels)), high=UNIT * (MAX_GHOSTS + 1), labels=labels)
    for labels in (LABELS[:SCARED_GHOSTS], LABELS)
)
