"""A maze as the tables that the rules read, and the layout of the state."""

from typing import Any, NamedTuple

import numpy as np

from sparring.envs.core.contract import State
from sparring.envs.core.jit.compiling import builtin_rule, cached_jit
from sparring.envs.games.pacman.layout import Layout
from sparring.errors import UserError

DIRECTIONS = ("north", "south", "east", "west", "stop")
NORTH, SOUTH, EAST, WEST, STOP = range(5)
DX = np.array((0, 0, 1, -1, 0))
DY = np.array((-1, 1, 0, 0, 0))
OPPOSITE = np.array((SOUTH, NORTH, WEST, EAST, STOP))

# Floor cells are numbered from 1 in reading order. Cell 0 stands for every wall, and is FAR from all.
WALL = 0
FAR = 30_000
EMPTY, DOT, CAPSULE = range(3)

# The state: these three numbers, the item on each cell, then the four numbers of each ghost.
MAZE, PACMAN, DOTS_LEFT, ITEMS = range(4)
# A ghost's X and Y count half cells.
X, Y, HEADING, TIMER = range(4)
GHOST_SIZE = 4

MAX_TABLE_BYTES = 2**30
_VECTOR = 16  # loops over a multiple of this many cells run wholly in vector registers


class Maze(NamedTuple):
    """One maze or, with a leading axis on every field, all the mazes of a game."""

    cell_at: np.ndarray  # [y, x]
    places: np.ndarray  # [cell, X or Y]
    neighbours: np.ndarray  # [cell, direction]
    distances: np.ndarray  # [cell, cell], on foot
    junctions: np.ndarray  # [cell]: 1 where three or four ways meet
    regions: np.ndarray  # [cell]: its quarter of the maze, in reading order
    items: np.ndarray  # [cell], at the start
    homes: np.ndarray  # [ghost]: the cell it starts on
    start: Any  # Pac-Man's cell
    ghosts: Any
    dots: Any
    directional: Any
    sight: Any  # how far Pac-Man's observations reach, on foot


@builtin_rule
def maze_of(state: State, mazes: Maze) -> Maze:
    index = state[MAZE]
    return Maze(
        mazes.cell_at[index],
        mazes.places[index],
        mazes.neighbours[index],
        mazes.distances[index],
        mazes.junctions[index],
        mazes.regions[index],
        mazes.items[index],
        mazes.homes[index],
        mazes.start[index],
        mazes.ghosts[index],
        mazes.dots[index],
        mazes.directional[index],
        mazes.sight[index],
    )


@builtin_rule
def item_span(maze: Maze) -> slice:
    """Where the state holds the items. A slice, because a rule on a GPU can't return an array."""
    return slice(ITEMS, ITEMS + len(maze.items))


@builtin_rule
def ghost_span(maze: Maze, index: int) -> slice:
    first = ITEMS + len(maze.items) + GHOST_SIZE * index
    return slice(first, first + GHOST_SIZE)


@builtin_rule
def ghost_cell(ghost: np.ndarray, maze: Maze) -> int:
    """The cell a ghost is on. Between two, it counts as on the eastern or northern one."""
    return maze.cell_at[ghost[Y] >> 1, (ghost[X] + 1) >> 1]


def state_size(mazes: Maze) -> int:
    return ITEMS + mazes.items.shape[1] + GHOST_SIZE * mazes.homes.shape[1]


def build_mazes(layouts: list[Layout], max_ghosts: int | None, directional: np.ndarray, sight: int) -> Maze:
    """The tables of these mazes, padded to one size."""
    count = len(layouts)
    height, width = np.max([layout.marks.shape for layout in layouts], axis=0)
    cells = _VECTOR * (max(int((layout.marks != "%").sum()) for layout in layouts) // _VECTOR + 1)
    if 2 * count * cells**2 > MAX_TABLE_BYTES or count > np.iinfo(np.int16).max:
        raise UserError(f"the walking distances of these {count} mazes would take over 1 GiB; use fewer")
    ghosts = np.array([len(layout.ghosts[:max_ghosts]) for layout in layouts])
    mazes = Maze(
        cell_at=np.zeros((count, height, width), np.int16),
        places=np.zeros((count, cells, 2), np.int16),
        neighbours=np.zeros((count, cells, len(DIRECTIONS)), np.int16),
        distances=np.full((count, cells, cells), FAR, np.int16),
        junctions=np.zeros((count, cells), np.int16),
        regions=np.zeros((count, cells), np.int16),
        items=np.zeros((count, cells), np.int16),
        homes=np.zeros((count, ghosts.max()), np.int16),
        start=np.zeros(count, np.int64),
        ghosts=ghosts,
        dots=np.array([(layout.marks == ".").sum() for layout in layouts]),
        directional=directional,
        sight=np.full(count, sight, np.int16),
    )
    for index, layout in enumerate(layouts):
        ys, xs = np.nonzero(layout.marks != "%")
        floor = np.arange(1, len(xs) + 1)
        cell_at = mazes.cell_at[index]
        marks = layout.marks[ys, xs]
        cell_at[ys, xs] = floor
        mazes.places[index, floor] = np.column_stack([xs, ys])
        mazes.neighbours[index, floor] = cell_at[ys[:, None] + DY, xs[:, None] + DX]
        mazes.junctions[index] = np.count_nonzero(mazes.neighbours[index, :, :STOP], axis=1) > 2
        mazes.regions[index, floor] = 2 * (2 * ys >= layout.marks.shape[0]) + (2 * xs >= layout.marks.shape[1])
        mazes.items[index, floor] = DOT * (marks == ".") + CAPSULE * (marks == "O")
        mazes.homes[index, : ghosts[index]] = [cell_at[y, x] for x, y in layout.ghosts[:max_ghosts]]
        mazes.start[index] = cell_at[layout.pacman[::-1]]
        _walk(mazes.neighbours[index], len(floor), mazes.distances[index])
    return mazes


@cached_jit
def _walk(neighbours: np.ndarray, floor_cells: int, distances: np.ndarray) -> None:
    """A breadth-first search from every cell."""
    queue = np.empty(floor_cells, np.int16)
    for origin in range(1, floor_cells + 1):
        distances[origin, origin] = 0
        queue[0] = origin
        visited = 0
        queued = 1
        while visited < queued:
            cell = queue[visited]
            visited += 1
            for direction in range(STOP):
                neighbour = neighbours[cell, direction]
                if neighbour != WALL and distances[origin, neighbour] == FAR:
                    distances[origin, neighbour] = distances[origin, cell] + 1
                    queue[queued] = neighbour
                    queued += 1
