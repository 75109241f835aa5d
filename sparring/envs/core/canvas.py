"""What games draw on."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import NamedTuple, TypeAlias

import numpy as np
from PIL import Image, ImageDraw, ImageFont

Point: TypeAlias = tuple[float, float]

NIGHT = "#0b0d17"
INK = "#eef1f8"
DIM = "#8a93a8"
GOLD = "#ffd23f"
RED = "#f2545b"
GREEN = "#4cc985"
BLUE = "#4f8ff7"
BOX = (720, 480)  # pixels that a picture fits into, at a zoom of 1
SMOOTH = 2  # it is drawn this much larger, and then shrunk


@dataclass(frozen=True)
class Scene:
    state: np.ndarray
    before: np.ndarray | None = None  # the state a step earlier
    step: int = 0
    zoom: float = 1.0
    focus: int | None = None  # the unit whose reasons are shown
    is_bare: bool = False  # only the board, with nobody on it


class Spot(NamedTuple):
    """A place in the picture, as shares of its width and height, on one of the game's boards."""

    x: float
    y: float
    board: int = 0


@cache
def font(pixels: int) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(str(files("matplotlib") / "mpl-data/fonts/ttf/DejaVuSansMono.ttf"), max(1, pixels))


class Canvas:
    """A picture in the game's own units, with y downwards. Colours may end in two hex digits of opacity."""

    def __init__(self, width: float, height: float, zoom: float, background: str = NIGHT) -> None:
        self.scale = SMOOTH * zoom * min(BOX[0] / width, BOX[1] / height)
        size = (max(SMOOTH, round(width * self.scale)), max(SMOOTH, round(height * self.scale)))
        self._image = Image.new("RGB", size, background)
        self._pen = ImageDraw.Draw(self._image, "RGBA")

    def copy(self) -> "Canvas":
        """What is drawn on it leaves this one alone."""
        other = copy(self)
        other._image = self._image.copy()
        other._pen = ImageDraw.Draw(other._image, "RGBA")
        return other

    def _pixels(self, *numbers: float) -> list[float]:
        return [float(number * self.scale) for number in numbers]

    def _thickness(self, width: float) -> int:
        return max(1, round(width * self.scale))

    def box(self, x: float, y: float, width: float, height: float, colour: str, rounding: float = 0) -> None:
        self._pen.rounded_rectangle(self._pixels(x, y, x + width, y + height), rounding * self.scale, colour)

    def disc(self, x: float, y: float, radius: float, colour: str) -> None:
        self._pen.ellipse(self._pixels(x - radius, y - radius, x + radius, y + radius), colour)

    def ring(self, x: float, y: float, radius: float, colour: str, width: float) -> None:
        corners = self._pixels(x - radius, y - radius, x + radius, y + radius)
        self._pen.ellipse(corners, outline=colour, width=self._thickness(width))

    def wedge(self, x: float, y: float, radius: float, middle: float, angle: float, colour: str) -> None:
        """A slice of a disc, `angle` degrees wide around the direction `middle`, counted clockwise from the right."""
        corners = self._pixels(x - radius, y - radius, x + radius, y + radius)
        self._pen.pieslice(corners, middle - angle / 2, middle + angle / 2, colour)

    def polygon(self, points: Sequence[Point], colour: str) -> None:
        self._pen.polygon(self._pixels(*np.ravel(points)), colour)

    def line(self, points: Sequence[Point], colour: str, width: float) -> None:
        self._pen.line(self._pixels(*np.ravel(points)), colour, self._thickness(width))

    def text(self, x: float, y: float, words: str, size: float, colour: str = INK, anchor: str = "mm") -> None:
        self._pen.text((x * self.scale, y * self.scale), words, colour, font(round(size * self.scale)), anchor)

    def picture(self) -> Image.Image:
        return self._image.reduce(SMOOTH)


def text_picture(text: str, zoom: float) -> Image.Image:
    """For a game that draws itself only in characters."""
    lines = [line[start : start + 160] for line in text.splitlines()[:100] for start in range(0, len(line) or 1, 160)]
    columns = max([0, *map(len, lines)])
    width, height = max(20, columns), max(8, len(lines))
    canvas = Canvas(0.6 * width + 2, 1.2 * height + 2, zoom)
    for row, line in enumerate(lines[:100]):
        canvas.text(1 + 0.3 * (width - columns), 1 + 0.6 * (height - len(lines)) + 1.2 * row, line, 1, anchor="la")
    return canvas.picture()
