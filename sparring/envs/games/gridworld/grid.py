"""Reads and checks grid files."""

import re
from statistics import mode
from typing import NamedTuple

import numpy as np

from sparring.errors import UserError

FLOOR, WALL, EXIT = range(3)
MAX_SIDE = 128
NUMBER = re.compile(r"[-+]?(\d{1,15}\.?\d*|\.\d+)(e[-+]?\d{1,2})?", re.IGNORECASE)


class Grid(NamedTuple):
    kinds: np.ndarray  # [y, x]: FLOOR, WALL or EXIT
    payoffs: np.ndarray
    start: tuple[int, int]  # x, y


def parse_grid(text: str, source: str) -> Grid:
    """Rows end at a line break or `/`, and cells are separated by blanks."""
    rows = [
        (number, row.split())
        for number, line in enumerate(text.splitlines(), 1)
        for row in line.split("/")
        if row.strip()
    ]
    if not rows:
        raise UserError(f"{source}: the grid is empty")
    width, height = mode(len(cells) for _, cells in rows), len(rows)
    if max(width, height) > MAX_SIDE:
        raise UserError(f"{source}: the grid is {width}x{height}; the limit is {MAX_SIDE}x{MAX_SIDE}")
    kinds = np.zeros((height, width), np.int8)
    payoffs = np.zeros((height, width))
    start = None
    for y, (line, cells) in enumerate(rows):
        if len(cells) != width:
            raise UserError(f"{source}, line {line}: this row has {len(cells)} cells, and the grid is {width} wide")
        for x, cell in enumerate(cells):
            place = f"{source}, line {line}, cell {x + 1}"
            if NUMBER.fullmatch(cell):
                kinds[y, x] = EXIT
                payoffs[y, x] = float(cell)
            elif cell == "#":
                kinds[y, x] = WALL
            elif cell.upper() == "S":
                if start:
                    raise UserError(f"{place}: a second start")
                start = (x, y)
            elif cell != ".":
                raise UserError(f"{place}: unknown cell {cell!r}; use . # S or a number, with blanks between")
    if start is None:
        raise UserError(f"{source}: the grid has no start (S)")
    return Grid(kinds, payoffs, start)
