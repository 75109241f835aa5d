"""A frame as a picture with a panel beside it, and many of them as a GIF."""

import textwrap
from collections.abc import Iterable
from io import BytesIO
from math import ceil

from PIL import Image, ImageDraw

from sparring.envs.core.canvas import BLUE, BOX, DIM, GOLD, INK, NIGHT, RED, font
from sparring.evaluate.viewer.frame import Frame

# Pixels, at a zoom of 1:
PANEL = 250
LETTER = 13
LINE = 18
MARGIN = 12

COLUMNS = 29
FASTEST = 25  # frames a second; browsers slow down a GIF that asks for many more


def render(frame: Frame, zoom: float, overlay: bool) -> Image.Image:
    picture = frame.picture(zoom)
    return with_panel(picture, frame, zoom) if overlay else picture


def with_panel(picture: Image.Image, frame: Frame, zoom: float) -> Image.Image:
    """The picture is at the left, and halfway down."""
    height = max(picture.height, round(0.8 * BOX[1] * zoom))
    image = Image.new("RGB", (picture.width + round(PANEL * zoom), height), NIGHT)
    image.paste(picture, (0, (height - picture.height) // 2))
    panel = _Panel(image, picture.width, zoom)
    panel.write(frame.headline, INK)
    for line in frame.players:
        panel.write(line, INK)
    panel.write(frame.ending or frame.choice, GOLD)
    if frame.prompt:
        panel.write(frame.prompt.line, INK)
        panel.write(frame.prompt.notice, RED)
    if isinstance(frame.reasons, str):
        panel.write(frame.reasons, INK)
    else:
        panel.bars(frame.values(), frame.chosen)
    if frame.unlisted:
        panel.write(frame.unlisted, DIM)
    panel.write("", DIM)
    room = int((height / zoom - panel.top - MARGIN) // LINE)
    log = _wrapped(frame.log)
    panel.write("\n".join(log[max(0, len(log) - room) :]), DIM)
    return image


def _wrapped(paragraphs: Iterable[str]) -> list[str]:
    return [line for paragraph in paragraphs for line in textwrap.wrap(paragraph, COLUMNS) or [""]]


class _Panel:
    def __init__(self, image: Image.Image, left: int, zoom: float) -> None:
        self.pen = ImageDraw.Draw(image, "RGBA")
        self.left = left + MARGIN * zoom
        self.top = MARGIN
        self.zoom = zoom

    def write(self, text: str, colour: str) -> None:
        for line in _wrapped(text.split("\n")):
            self.pen.text((self.left, self.top * self.zoom), line, colour, font(round(LETTER * self.zoom)))
            self.top += LINE

    def bars(self, values: dict[str, float], chosen: str) -> None:
        """They run from the worst value to the best."""
        low, high = (pick(values.values(), default=0) for pick in (min, max))
        for name in values:
            length = (PANEL - 2 * MARGIN) * (0.03 + 0.97 * (values[name] - low) / (high - low or 1))
            corners = (
                self.left,
                self.top * self.zoom,
                self.left + length * self.zoom,
                (self.top + LINE - 3) * self.zoom,
            )
            self.pen.rectangle(corners, (GOLD if name == chosen else BLUE) + "58")
            self.write(f"{name[:18]:<18}{values[name]:>11.4g}", INK)


def gif_of(moments: Iterable[Frame], speed: float, zoom: float, overlay: bool, most_frames: int) -> bytes:
    """At `speed` steps a second. A long episode is sped up by leaving out steps, and its end always shows."""
    kept: list[Frame] = []
    stride = least_stride = ceil(speed / FASTEST)
    for frame in moments:
        if frame.step % stride == 0 or frame.result:
            kept.append(frame)
        if len(kept) > most_frames and not frame.result:
            kept = kept[::2]
            stride = 2 * stride
    images = [
        render(frame, zoom, overlay).quantize(96, Image.Quantize.FASTOCTREE, dither=Image.Dither.NONE) for frame in kept
    ]
    pauses = [1000 * least_stride / speed] * (len(images) - 1) + [2000]
    file = BytesIO()
    images[0].save(file, "gif", save_all=True, append_images=images[1:], duration=pauses, loop=0)
    return file.getvalue()
