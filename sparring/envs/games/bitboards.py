"""Sets of cells as the bits of a signed 64-bit number."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from sparring.envs.core.jit.compiling import builtin_rule
from sparring.errors import UserError

ONE: Any = np.int64(1)


def bits_of(cells: Iterable[int]) -> int:
    """The set of these cells. Cell 63 makes it negative."""
    return int(np.array(sum(1 << cell for cell in cells), np.uint64).view(np.int64))


def parse_board(rows: Sequence[str], width: int, height: int) -> tuple[int, int]:
    """The cells of X and those of O, numbered row by row from the top left."""
    cells = "".join(row.strip() for row in rows).upper()
    if [len(row.strip()) for row in rows] != [width] * height or set(cells) - set("XO."):
        raise UserError(f"position: the board must be {height} rows of {width} characters, each X, O or a dot")
    first, second = (bits_of(cell for cell, mark in enumerate(cells) if mark == own) for own in "XO")
    return first, second


def board_rows(first: int, second: int, width: int, height: int) -> list[str]:
    """The inverse of `parse_board`."""

    def mark(cell: int) -> str:
        if first >> cell & 1:
            return "X"
        return "O" if second >> cell & 1 else "."

    marks = list(map(mark, range(width * height)))
    return ["".join(marks[start : start + width]) for start in range(0, len(marks), width)]


@builtin_rule
def count_cells(cells: int) -> int:
    """The compiler makes one instruction of this loop."""
    count = 0
    while cells:
        cells &= cells - 1
        count += 1
    return count


@builtin_rule
def write_plane(cells: int, out: np.ndarray) -> None:
    """Writes 1 or 0 for each cell into an array of any shape."""
    for cell in range(out.size):
        out.flat[cell] = cells >> cell & 1


@builtin_rule
def moved(cells: int, targets: np.ndarray) -> int:
    """Each cell moved to its target."""
    image = np.int64(0)
    for cell in range(len(targets)):
        image |= (cells >> cell & 1) << targets[cell]
    return int(image)
