"""The world as a picture, with north up."""

from itertools import product

import numpy as np
from PIL.Image import Image

from sparring.envs.core.canvas import BLUE, GOLD, GREEN, INK, RED, Canvas, Scene, Spot
from sparring.envs.games.zombies.positions import memories_of, parts
from sparring.envs.games.zombies.world import GONE, HEADING, HEALTH, INCUBATION, KIND, ROUNDS, ZOMBIE, Unit, World, X, Y

GROUND = "#14171c"
SICK = "#c77dff"


def draw(scene: Scene, world: World) -> Image:
    """Humans are blue, or violet when infected, and zombies green. Food is white, flesh red, and ammunition gold."""
    canvas = Canvas(world.width, world.height, scene.zoom, GROUND)
    units, piles = parts(scene.state, world)
    if scene.is_bare:
        return canvas.picture()
    living = [(number, me, *_place(me, world)) for number, me in enumerate(units) if me[KIND] != GONE]
    for number, me, x, y in living:
        tint = _colour(me) + ("50" if number == scene.focus else "14")
        for across, down in product((-world.width, 0, world.width), (-world.height, 0, world.height)):
            overlaps = -world.sight < x + across < world.width + world.sight
            if overlaps and -world.sight < y + down < world.height + world.sight and np.isfinite(me[HEADING]):
                canvas.wedge(x + across, y + down, world.sight, me[HEADING] - 90, world.cone, tint)
    for row, column, kind in np.argwhere(piles).tolist():
        canvas.box(column + 0.1 + 0.2 * kind, world.height - row - 0.7, 0.4, 0.4, (INK, RED, GOLD)[kind], 0.08)
    for number, me, x, y in living:
        canvas.disc(x, y, 0.3, _colour(me))
        if me[ROUNDS]:
            canvas.disc(x, y, 0.11, GOLD)
        if 0 < me[HEALTH] < world.health:
            canvas.box(x - 0.35, y - 0.55, 0.7 * me[HEALTH] / world.health, 0.1, _colour(me))
        if (
            scene.before is not None
            and parts(scene.before, world)[0][number, HEALTH] > me[HEALTH] + 2 * world.decay > 0
        ):
            canvas.ring(x, y, 0.45, RED, 0.1)
        if number == scene.focus:
            canvas.ring(x, y, world.sense, INK + "90", 0.06)
            for _, _, dx, dy, _ in memories_of(me):
                canvas.ring((x + dx) % world.width, (y - dy) % world.height, 0.42, INK + "70", 0.05)
    return canvas.picture()


def _place(me: Unit, world: World) -> tuple[float, float]:
    return (me[X] + 0.5) % world.width, world.height - (me[Y] + 0.5) % world.height


def _colour(me: Unit) -> str:
    if me[KIND] == ZOMBIE:
        return GREEN
    return SICK if me[INCUBATION] else BLUE


def spot(world: World, me: Unit) -> Spot:
    x, y = _place(me, world)
    return Spot(x / world.width, y / world.height)
