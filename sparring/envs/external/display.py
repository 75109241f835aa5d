"""Shows an outside environment by its own `render`. What a viewer holds as a state is a picture, or a text."""

import os
import re
import sys
from typing import Any

import numpy as np
from PIL import Image

from sparring.envs.core.canvas import BOX, Scene, text_picture
from sparring.envs.core.contract import PLAYING, TIMEOUT
from sparring.envs.core.interface.env import Positions
from sparring.envs.external.instance import Instance
from sparring.envs.external.objects.as_gym_env import PythonGameEnv

SHADES = np.array(list(" .:-=+*#%@"))
COLUMNS = 72
WORDS = np.dtype([("text", object), ("story", object)])  # a position, and the move that led to it


def render_mode(modes: list[str], as_text: bool) -> str | None:
    preferred = ("ansi", "rgb_array") if as_text else ("rgb_array", "ansi")
    return next((mode for mode in preferred if mode in modes), None)


def snapshot(instance: Instance, positions: Positions, person: int | None = None) -> np.ndarray:
    """Of a batch's only game, in which a person may be that player. One that can't render shows what it observes."""
    if sys.platform == "linux" and not os.environ.keys() & {"DISPLAY", "WAYLAND_DISPLAY"}:
        os.environ.setdefault("SDL_VIDEODRIVER", "offscreen")  # or pygame prints an error on its way to that
    env = instance.env.unwrapped
    story = env.story if isinstance(env, PythonGameEnv) else ""
    if isinstance(env, PythonGameEnv) and person is not None and instance.last.result not in (PLAYING, TIMEOUT):
        shown: Any = env.game.final_text(person)
    else:
        shown = instance.env.render() if instance.env.render_mode else None
    if isinstance(shown, str):  # colours are lost, so a mark takes the place of a highlighted character
        return _words(re.sub(r"\x1b\[4\d(?:;\d+)*m[^\x1b]", "@", shown).expandtabs(), story)
    if shown is not None:
        return _pixels(np.asarray(shown))
    seen = {name: array[0] for name, array in positions.items()}
    for image in (array for array in seen.values() if array.ndim == 3):
        return _pixels(np.moveaxis(image, 0, 2) if len(image) == 3 else image[-1])
    return _words("\n".join(f"{name}: {np.array2string(array, 60, 3, threshold=60)}" for name, array in seen.items()))


def _words(text: str, story: str = "") -> np.ndarray:
    return np.array((text, story), WORDS)


def _pixels(values: np.ndarray) -> np.ndarray:
    values = values * 255.0 if values.max() <= 1 else values
    image = Image.fromarray(values.astype(np.uint8).squeeze()).convert("RGB")
    image.thumbnail(BOX)
    return np.asarray(image)


class Display:
    """The part of a `Game` that viewers use."""

    colours: dict[str, str] = {}

    def text(self, state: np.ndarray) -> str:
        if not state.ndim:
            return re.sub(r"\x1b\[[\d;]*m", "", state["text"].item()).strip("\n")
        rows = max(1, COLUMNS * len(state) // state.shape[1] // 2)  # a character is twice as high as it is wide
        shades = np.asarray(Image.fromarray(state).convert("L").resize((COLUMNS, rows)), float)
        contrast = np.abs(shades - np.median(shades))  # to the background
        return "\n".join(map("".join, SHADES[np.rint(9 * contrast / max(1, contrast.max())).astype(int)]))

    def draw(self, scene: Scene) -> Image.Image:
        if not scene.state.ndim:
            return text_picture(self.text(scene.state), scene.zoom)
        image = Image.fromarray(scene.state)
        scale = scene.zoom * min(BOX[0] / image.width, BOX[1] / image.height)
        size = (max(1, round(image.width * scale)), max(1, round(image.height * scale)))
        return image.resize(size, Image.Resampling.NEAREST if scale > 1.5 else Image.Resampling.LANCZOS)

    def narrate(self, before: np.ndarray, action: int, after: np.ndarray) -> str:
        return "" if after.ndim else after["story"].item()
