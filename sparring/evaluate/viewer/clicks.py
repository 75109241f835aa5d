"""What can be clicked in a window: the board, and buttons for the actions that have no place on it."""

from collections import Counter
from functools import lru_cache
from math import ceil, dist
from pathlib import Path

from PIL import Image, ImageDraw

from sparring.envs.core.canvas import BLUE, INK, NIGHT, Point, Spot, font
from sparring.envs.core.side import Side
from sparring.envs.custom.user_errors import user_code_errors
from sparring.evaluate.viewer.frame import Prompt

# Pixels, at a zoom of 1:
HEIGHT = 30
GAP = 6
LETTER = 14

MOST_ROWS = 6
NEXT_GAME = "next game"
MORE = "more…"


@lru_cache(maxsize=2)
def _spots(game: Side) -> dict[str, Spot]:
    with user_code_errors(Path(game.name)):
        spots = game.definition.action_spots() if game.is_lone_player else {}
        return {name: Spot(*spot) for name, spot in spots.items()}


def action_at(game: Side, prompt: Prompt, point: Point, size: tuple[int, int]) -> str | None:
    """The action nearest to a point in a picture of that size. Of several in one place, a legal one."""
    width, height = size
    spots = _spots(game)
    legal = set(prompt.choices)
    if not (0 <= point[0] < width and 0 <= point[1] < height):
        return None
    distances = {name: dist(point, (spot.x * width, spot.y * height)) for name, spot in spots.items()}
    return min(spots, key=lambda name: (distances[name], name not in legal), default=None)


class Buttons:
    """A strip whose size depends only on the game, so that the window keeps its own. A last button turns the page."""

    def __init__(self, game: Side, prompt: Prompt, width: int, zoom: float) -> None:
        spots = _spots(game)
        self.zoom = zoom
        sharing = Counter(spots.values())
        placed = {name for name, spot in spots.items() if sharing[spot] == 1}
        unplaced = [name for name in game.actions if name not in placed]
        widest = zoom * (0.62 * LETTER * max(map(len, [NEXT_GAME, *unplaced])) + 3 * GAP)
        columns = max(1, int((width - GAP * zoom) // widest))
        rows = min(MOST_ROWS, max(ceil(len(unplaced) / columns), ceil(2 / columns)))
        names = [name for name in prompt.choices if name not in placed]
        if len(names) > (room := rows * columns):
            first = prompt.page % ceil(len(names) / (room - 1)) * (room - 1)
            names = [*names[first : first + room - 1], MORE]
        across = (width - GAP * zoom) / columns
        down = (HEIGHT + GAP) * zoom
        gap = GAP * zoom
        self.size = (width, round(rows * down + gap))
        places = {name: divmod(index, columns) for index, name in enumerate(names)}
        self.boxes = {
            name: (gap + column * across, gap + row * down, (column + 1) * across, (row + 1) * down)
            for name, (row, column) in places.items()
        }

    def at(self, x: float, y: float) -> str | None:
        hits = (name for name, box in self.boxes.items() if box[0] <= x <= box[2] and box[1] <= y <= box[3])
        return next(hits, None)

    def picture(self) -> Image.Image:
        image = Image.new("RGB", self.size, NIGHT)
        pen = ImageDraw.Draw(image, "RGBA")
        letters = font(round(LETTER * self.zoom))
        for name, (left, top, right, bottom) in self.boxes.items():
            pen.rounded_rectangle((left, top, right, bottom), GAP * self.zoom, BLUE + "78")
            pen.text(((left + right) / 2, (top + bottom) / 2), name, INK, letters, "mm")
        return image
