"""Pac-Man's states as plain data and as text."""

from collections.abc import Mapping
from typing import Any, Literal

import numpy as np
from pydantic import Field

from sparring.configs.options import Options
from sparring.envs.core.contract import State
from sparring.envs.games.pacman.maze import (
    CAPSULE,
    DIRECTIONS,
    DOT,
    DOTS_LEFT,
    DX,
    DY,
    GHOST_SIZE,
    ITEMS,
    MAZE,
    PACMAN,
    STOP,
    WALL,
    Maze,
    state_size,
)
from sparring.envs.games.pacman.rules import SCARED_STEPS
from sparring.errors import UserError


class GhostPosition(Options):
    at: tuple[float, float]
    heading: Literal["north", "south", "east", "west", "stop"] = "stop"
    scared: int = Field(0, ge=0, le=SCARED_STEPS)


class Position(Options):
    pacman: tuple[int, int]
    ghosts: list[GhostPosition]
    food: str = Field(pattern="^[0-9a-fA-F]+$")
    capsules: list[tuple[int, int]]
    maze: int = Field(0, ge=0)


def parts(state: State, mazes: Maze) -> tuple[Maze, np.ndarray, np.ndarray]:
    """The state's maze, and views of its items and its ghosts."""
    maze = Maze(*(table[state[MAZE]] for table in mazes))
    items, ghosts = np.split(state[ITEMS:], [len(maze.items)])
    return maze, items, ghosts.reshape(-1, GHOST_SIZE)[: maze.ghosts]


def to_dict(state: State, mazes: Maze) -> dict[str, Any]:
    maze, items, ghosts = parts(state, mazes)
    width = maze.cell_at.shape[1]
    return {
        "pacman": maze.places[state[PACMAN]].tolist(),
        "ghosts": [
            {"at": [n / 2 if n % 2 else n // 2 for n in (x, y)], "heading": DIRECTIONS[heading], "scared": timer}
            for x, y, heading, timer in ghosts.tolist()
        ],
        "food": f"{sum(1 << (y * width + x) for x, y in maze.places[items == DOT].tolist()):x}",
        "capsules": maze.places[items == CAPSULE].tolist(),
    } | ({"maze": int(state[MAZE])} if len(mazes.start) > 1 else {})


def from_dict(values: Mapping[str, Any], mazes: Maze) -> State:
    position = Position.parse(values, "position")
    if position.maze >= len(mazes.start):
        raise UserError(f"position: there is no maze number {position.maze}")
    state = np.zeros(state_size(mazes), np.int16)
    state[MAZE] = position.maze
    maze, items, ghosts = parts(state, mazes)
    height, width = maze.cell_at.shape

    def cell(what: str, x: float, y: float) -> int:
        if x % 1 or y % 1 or not (0 <= x < width and 0 <= y < height) or maze.cell_at[int(y), int(x)] == WALL:
            raise UserError(f"position: {what} at ({x:g}, {y:g}) is not on the floor of this maze")
        return int(maze.cell_at[int(y), int(x)])

    state[PACMAN] = cell("Pac-Man", *position.pacman)
    for bit, digit in enumerate(reversed(f"{int(position.food, 16):b}")):
        if digit == "1":
            items[cell("a dot", bit % width, bit // width)] = DOT
    for place in position.capsules:
        items[cell("a capsule", *place)] = CAPSULE
    state[DOTS_LEFT] = (items == DOT).sum()
    if len(position.ghosts) != maze.ghosts:
        raise UserError(f"position: it has {len(position.ghosts)} ghosts, and this game has {maze.ghosts}")
    for row, ghost in zip(ghosts, position.ghosts, strict=True):
        x, y = ghost.at
        heading = DIRECTIONS.index(ghost.heading)
        reach = 0.5 if ghost.scared and (x % 1 or y % 1) else 0.0  # only a scared ghost is between cells
        for sign in (-reach, reach):
            if not maze.neighbours[cell("a ghost", x + sign * DX[heading], y + sign * DY[heading]), :STOP].any():
                raise UserError(f"position: the ghost at ({x:g}, {y:g}) is walled in")
        row[:] = 2 * x, 2 * y, heading, ghost.scared
    return state


def text(state: State, mazes: Maze) -> str:
    """The maze in the characters of a `.lay` file, with `s` for a scared ghost."""
    maze, items, ghosts = parts(state, mazes)
    marks = np.where(maze.cell_at == WALL, "%", np.array([" ", ".", "o"])[items[maze.cell_at]])
    marks[maze.cell_at == state[PACMAN]] = "P"
    for x, y, _, timer in ghosts:
        marks[y // 2, (x + 1) // 2] = "s" if timer else "G"
    return "\n".join("".join(row) for row in marks)
