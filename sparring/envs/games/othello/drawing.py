"""Othello as a picture."""

from itertools import product

import numpy as np
from PIL.Image import Image

from sparring.envs.core.canvas import DIM, INK, RED, Canvas, Spot

FILES = "abcdefgh"
MARGIN = 0.6
DISCS = {"X": "#14161c", "O": INK}


def cell_spot(cell: int, size: int) -> Spot:
    y, x = ((MARGIN + place + 0.5) / (size + 2 * MARGIN) for place in divmod(cell, size))
    return Spot(x, y)


def draw(rows: list[str], before: list[str], mask: np.ndarray, zoom: float) -> Image:
    """The last disc has a red dot, and each legal move a faint one."""
    size = len(rows)
    centre = MARGIN + 0.5
    canvas = Canvas(size + 2 * MARGIN, size + 2 * MARGIN, zoom)
    canvas.box(MARGIN - 0.04, MARGIN - 0.04, size + 0.08, size + 0.08, "#123f28", 0.08)
    for x, y in product(range(size), repeat=2):
        canvas.box(MARGIN + x + 0.025, MARGIN + y + 0.025, 0.95, 0.95, "#238553")
        if mark := DISCS.get(rows[y][x]):
            canvas.disc(centre + x + 0.02, centre + y + 0.04, 0.4, "#00000050")
            canvas.disc(centre + x, centre + y, 0.4, mark)
            if before[y][x] == ".":
                canvas.disc(centre + x, centre + y, 0.08, RED)
        elif mask[y * size + x]:
            canvas.disc(centre + x, centre + y, 0.1, "#00000040")
    for place in range(size):
        canvas.text(centre + place, MARGIN / 2, FILES[place], 0.36, DIM)
        canvas.text(MARGIN / 2, centre + place, str(place + 1), 0.36, DIM)
    black, white = ("".join(rows).count(mark) for mark in "XO")
    canvas.text(MARGIN + size / 2, size + 1.5 * MARGIN, f"black {black}   white {white}", 0.04 * size)
    return canvas.picture()
