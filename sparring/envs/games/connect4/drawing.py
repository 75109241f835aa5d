"""Connect Four as a picture."""

from itertools import product

from PIL.Image import Image

from sparring.envs.core.canvas import DIM, GOLD, INK, NIGHT, RED, Canvas, Spot
from sparring.envs.games.connect4.rules import WAYS

MARGIN = 0.3
STONES = {"X": RED, "O": GOLD, ".": NIGHT}


def column_spot(column: int, width: int) -> Spot:
    return Spot((MARGIN + column + 0.5) / (width + 2 * MARGIN), 0.5)


def draw(rows: list[str], before: list[str], zoom: float) -> Image:
    """The last stone has a dot, and a line of four is struck through."""
    width = len(rows[0])
    height = len(rows)
    centre = MARGIN + 0.5
    marks = {(x, y): rows[y][x] for x, y in product(range(width), range(height))}
    foot = height + 2 * MARGIN
    letter = 0.045 * max(height + 1, 0.6 * width)  # the same pixels on any board
    canvas = Canvas(width + 2 * MARGIN, foot + 3.2 * letter, zoom)
    canvas.box(MARGIN / 2, MARGIN / 2, width + MARGIN, height + MARGIN, "#2353b8", 0.3)
    for (x, y), mark in marks.items():
        canvas.disc(centre + x, centre + y, 0.41, STONES[mark])
        canvas.ring(centre + x, centre + y, 0.3, "#00000028", 0.05)
        if mark != before[y][x]:
            canvas.disc(centre + x, centre + y, 0.09, INK)
    for ((x, y), mark), (dx, dy) in product(marks.items(), WAYS):
        if mark != "." and all(marks.get((x + step * dx, y + step * dy)) == mark for step in range(4)):
            canvas.line([(centre + x, centre + y), (centre + x + 3 * dx, centre + y + 3 * dy)], INK, 0.1)
    for x in range(width):
        canvas.text(centre + x, foot + 0.5 * letter, str(x + 1), letter, DIM)
    key = min(0.8 * letter, width / 11)
    middle = MARGIN + width / 2
    line = foot + 2.1 * letter
    for name, mark, left in (("first", "X", middle - 4.9 * key), ("second", "O", middle + 0.6 * key)):
        canvas.disc(left + 0.2 * key, line, 0.4 * key, STONES[mark])
        canvas.text(left + 0.9 * key, line, name, key, INK, "lm")
    return canvas.picture()
