"""Pig as a picture."""

from math import ceil

from PIL.Image import Image

from sparring.envs.core.canvas import BLUE, DIM, GOLD, INK, NIGHT, RED, Canvas

PAIRS = ((1, -1), (1, 1), (1, 0))  # a die's pips, each with its opposite
ROW = 2.4  # the height of a player's name and bar


def draw(
    standings: list[tuple[str, int, int]], mover: int, pips: int, is_wasted: bool, goal: int, zoom: float
) -> Image:
    """A bar for each player, with the turn's total in gold, under a die that is red if a turn came to nothing."""
    canvas = Canvas(16, 10 + ceil(ROW * (len(standings) - 2)), zoom)
    face = INK if pips else "#30364d"
    canvas.box(6.5, 0.7, 3, 3, RED if is_wasted else face, 0.45)
    spots = [(side * x, side * y) for x, y in PAIRS[: pips // 2] for side in (-1, 1)] + [(0, 0)] * (pips % 2)
    for x, y in spots:
        canvas.disc(8 + 0.8 * x, 2.2 + 0.8 * y, 0.27, NIGHT)
    for player, (name, score, total) in enumerate(standings):
        top = 5.4 + ROW * player
        ink = INK if player == mover else DIM
        canvas.text(1, top - 0.55, name, 0.65, ink, "lm")
        canvas.text(15, top - 0.55, f"{score}{f' + {total}' if total else ''} of {goal}", 0.65, ink, "rm")
        for points, colour in ((goal, "#30364d"), (score + total, GOLD), (score, BLUE)):
            if points:
                canvas.box(1, top, 14 * min(1, points / goal), 0.9, colour, 0.1)
    return canvas.picture()
