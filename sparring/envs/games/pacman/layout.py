"""Reads and checks `.lay` files."""

from dataclasses import dataclass
from functools import partial
from statistics import mode
from string import whitespace

import numpy as np
from scipy.ndimage import label

from sparring.errors import UserError

MAX_SIDE = 128
MAX_GHOSTS = 32
GHOST_MARKS = "G1234"
MARKS = "%.OP " + GHOST_MARKS

Place = tuple[int, int]  # x from the left, y from the top


@dataclass(frozen=True)
class Layout:
    marks: np.ndarray  # [y, x], in capitals
    pacman: Place
    ghosts: tuple[Place, ...]  # in the order in which they move


@dataclass(frozen=True)
class _Row:
    line: int
    indent: int
    text: str


def parse_layout(text: str, source: str) -> Layout:
    """The maze in `text`. An error names `source` and the line and column in it."""
    rows = [
        _Row(number, len(line) - len(line.lstrip()), line.strip())
        for number, line in enumerate(text.splitlines(), 1)
        if line.strip()
    ]

    if not rows:
        raise UserError(f"{source}: the maze is empty")
    width = mode(len(row.text) for row in rows)
    height = len(rows)
    if max(width, height) > MAX_SIDE:
        raise UserError(f"{source}: the maze is {width}x{height}; the limit is {MAX_SIDE}x{MAX_SIDE}")
    if _is_for_teams(set(text.upper())):
        raise UserError(
            f"{source}: this is a capture-the-flag maze, whose digits are the players of two teams, and that game is "
            "not supported. To play Pac-Man in it, mark his start with P and each ghost's with G"
        )
    return _layout(_marks(rows, width, source), rows, source)


def _fault(source: str, rows: list[_Row], place: Place, problem: str) -> UserError:
    x, y = place
    return UserError(f"{source}, line {rows[y].line}, column {rows[y].indent + x + 1}: {problem}")


def _marks(rows: list[_Row], width: int, source: str) -> np.ndarray:
    fault = partial(_fault, source, rows)
    for y, row in enumerate(rows):
        for x, mark in enumerate(row.text):
            if mark not in MARKS + MARKS.lower():
                raise fault((x, y), f"unknown character {mark!r}; use % . o P G 1-4 or a space")
        if len(row.text) < width or row.text[width:].strip("%"):
            problem = f"this row has {len(row.text)} characters, and the maze is {width} wide"
            raise fault((min(len(row.text), width), y), problem)
    return np.array([list(row.text[:width].upper()) for row in rows])


def _layout(marks: np.ndarray, rows: list[_Row], source: str) -> Layout:
    fault = partial(_fault, source, rows)
    floor = marks != "%"
    border = np.ones_like(floor)
    border[1:-1, 1:-1] = False
    if gaps := _places(floor & border):
        raise fault(gaps[0], "the border is open; it must be all wall (%)")
    starts = _places(marks == "P")
    if not starts:
        raise UserError(f"{source}: the maze has no Pac-Man (P)")
    if len(starts) > 1:
        raise fault(starts[1], f"a second Pac-Man; the first is on line {rows[starts[0][1]].line}")
    if not (marks == ".").any():
        raise UserError(f"{source}: the maze has no dots (.), so it can't be won")

    regions, _ = label(floor)
    if cut_off := _places((marks == ".") & (regions != regions[marks == "P"])):
        raise fault(cut_off[0], f"Pac-Man can't reach this dot ({len(cut_off)} unreachable in all)")
    ghosts = _places(np.isin(marks, list(GHOST_MARKS)))
    if len(ghosts) > MAX_GHOSTS:
        raise fault(ghosts[MAX_GHOSTS], f"too many ghosts; the limit is {MAX_GHOSTS}")
    for x, y in ghosts:
        if (regions == regions[y, x]).sum() == 1:
            raise fault((x, y), "this ghost is walled in, and a ghost must move")
    ghosts.sort(key=lambda place: (marks[place[1], place[0]].replace("G", "1"), place[0], -place[1]))
    return Layout(marks, starts[0], tuple(ghosts))


def _is_for_teams(marks: set[str]) -> bool:
    """Whether all players are numbered, or more are than Pac-Man's ghosts can be."""
    numbers = marks & set("123456789")
    is_maze = "%" in marks and marks <= {*MARKS, *numbers, *whitespace}
    return is_maze and (not numbers <= set(GHOST_MARKS) or (len(numbers) > 1 and "P" not in marks))


def _places(where: np.ndarray) -> list[Place]:
    return [(x, y) for y, x in np.argwhere(where).tolist()]
