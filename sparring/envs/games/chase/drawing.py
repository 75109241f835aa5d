"""The chase as a picture."""

import numpy as np
from PIL.Image import Image

from sparring.envs.core.canvas import GOLD, GREEN, INK, NIGHT, RED, Canvas, Scene
from sparring.envs.games.chase.rules import PREY, X, Y, Yard, energy


def draw(scene: Scene, yard: Yard) -> Image:
    prey, *chasers = scene.state[PREY:].reshape(-1, 2) + 0.5
    canvas = Canvas(yard.size, yard.size, scene.zoom)
    for x, y in np.ndindex(yard.size, yard.size):
        is_sensed = max(abs(prey - (x + 0.5, y + 0.5))) <= yard.radius and not scene.is_bare
        canvas.box(x + 0.03, y + 0.03, 0.94, 0.94, "#24403a" if is_sensed else "#1b2032", 0.08)
    if scene.is_bare:
        return canvas.picture()
    for index, (x, y) in enumerate([prey, *chasers]):
        canvas.disc(x, y, 0.36, RED if index else GREEN)
        look_x, look_y = 0.04 * np.sign((prey if index else chasers[0]) - (x, y))
        for eye in (x - 0.13, x + 0.13):
            canvas.disc(eye, y - 0.07, 0.1, INK)
            canvas.disc(eye + look_x, y - 0.07 + look_y, 0.05, NIGHT)
        if index - 1 == scene.focus:
            canvas.ring(x, y, 0.46, INK, 0.04)
    if yard.stamina:
        canvas.box(prey[X] - 0.36, prey[Y] + 0.39, 0.72 * energy(scene.state, yard), 0.07, GOLD)
    return canvas.picture()
