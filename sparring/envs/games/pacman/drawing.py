"""Pac-Man as a picture."""

from functools import lru_cache

import numpy as np
from PIL.Image import Image

from sparring.envs.core.canvas import GOLD, INK, RED, Canvas, Scene, Spot
from sparring.envs.core.contract import State
from sparring.envs.games.pacman.maze import CAPSULE, DOT, DX, DY, MAZE, PACMAN, WALL, Maze
from sparring.envs.games.pacman.positions import parts

BLACK = "#000000"
WALL_EDGE = "#2b46ff"
WALL_INSIDE = "#070b33"
PELLET = "#ffc9a8"
FRIGHTENED = "#2338e8"
GHOSTS = ("#ff3b30", "#ffa6dc", "#2ee6f0", "#ffab47")
FLASHING = 10  # steps of fright left


def draw(scene: Scene, mazes: Maze) -> Image:
    maze, items, ghosts = parts(scene.state, mazes)
    rows = tuple(map(tuple, (maze.cell_at == WALL).tolist()))
    canvas = _walls(rows, scene.zoom).copy()
    if scene.is_bare:
        return canvas.picture()
    here = scene.state[PACMAN]
    for cell in np.flatnonzero(items):
        x, y = maze.places[cell] + 0.5
        pulse = 0.26 + 0.04 * (scene.step // 2 % 2)
        is_hidden = maze.distances[here, cell] > maze.sight
        canvas.disc(x, y, {DOT: 0.1, CAPSULE: pulse}[items[cell]], PELLET + ("50" if is_hidden else ""))
    dx, dy = maze.places[here] - maze.places[here if scene.before is None else scene.before[PACMAN]]
    x, y = maze.places[here] + 0.5
    canvas.wedge(x, y, 0.48, np.degrees(np.arctan2(dy, dx)) + 180, 330 if scene.step % 2 else 280, GOLD)
    for index, (half_x, half_y, heading, timer) in enumerate(ghosts.tolist()):
        _ghost(canvas, half_x / 2 + 0.5, half_y / 2 + 0.5, heading, timer, GHOSTS[index % len(GHOSTS)])
        if index == scene.focus:
            canvas.ring(half_x / 2 + 0.5, half_y / 2 + 0.5, 0.7, INK, 0.05)
    return canvas.picture()


@lru_cache(maxsize=1)  # they take most of a frame's time
def _walls(rows: tuple[tuple[bool, ...], ...], zoom: float) -> Canvas:
    """Thick lines from each wall to its neighbours, and then thinner dark ones, leave only the outline."""
    walls = np.array(rows)
    height, width = walls.shape
    canvas = Canvas(width, height, zoom, BLACK)
    padded = np.pad(walls, ((0, 1), (0, 1)))
    for inset, colour in ((0.24, WALL_EDGE), (0.31, WALL_INSIDE)):
        side = 1 - 2 * inset
        for y, x in np.argwhere(walls).tolist():
            right, below = int(padded[y, x + 1]), int(padded[y + 1, x])
            spans = [(1, 1)] if right and below and padded[y + 1, x + 1] else {(right, 0), (0, below)}
            for across, down in spans:
                canvas.box(x + inset, y + inset, side + across, side + down, colour, side / 2.05)
    return canvas


def _ghost(canvas: Canvas, x: float, y: float, heading: int, timer: int, colour: str) -> None:
    is_white = 0 < timer <= FLASHING and timer % 2
    body = colour
    if timer:
        body = INK if is_white else FRIGHTENED
    hem = [(x + 0.44 - 0.88 * tooth / 6, y + (0.3 if tooth % 2 else 0.46)) for tooth in range(7)]
    canvas.wedge(x, y, 0.44, 270, 180, body)
    canvas.polygon([(x - 0.44, y - 0.01), (x + 0.44, y - 0.01), *hem], body)
    face = RED if is_white else PELLET
    look_x = 0.07 * DX[heading]
    look_y = 0.07 * DY[heading]
    for eye in (x - 0.17, x + 0.17):
        if timer:
            canvas.disc(eye + look_x, y - 0.1 + look_y, 0.07, face)
        else:
            canvas.disc(eye + look_x / 2, y - 0.08 + look_y / 2, 0.14, INK)
            canvas.disc(eye + 1.4 * look_x, y - 0.08 + 1.4 * look_y, 0.07, FRIGHTENED)
    if timer:
        canvas.line([(x - 0.27 + 0.09 * tooth, y + 0.19 - 0.08 * (tooth % 2)) for tooth in range(7)], face, 0.04)


def spot(state: State, mazes: Maze, layouts: int) -> Spot:
    x, y = mazes.places[state[MAZE], state[PACMAN]] + 0.5
    height, width = mazes.cell_at.shape[1:]
    return Spot(x / width, y / height, int(state[MAZE]) % layouts)
