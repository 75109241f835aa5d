"""The battle as a picture."""

from PIL.Image import Image

from sparring.envs.core.canvas import BLUE, DIM, GOLD, GREEN, INK, RED, Canvas, Scene
from sparring.envs.games.battle.rules import DEMON, HERO, NAMES, Duel


def draw(scene: Scene, duel: Duel) -> Image:
    canvas = Canvas(16, 10, scene.zoom)
    canvas.box(0, 6.4, 16, 3.6, "#161a2b")
    _draw_hero(canvas, BLUE if scene.state[HERO] else DIM)
    _draw_demon(canvas, "#8d3fc4" if scene.state[DEMON] else DIM)
    for fighter, left in ((HERO, 0.8), (DEMON, 8.8)):
        hp = scene.state[fighter]
        full = duel.full[fighter]
        was = hp if scene.before is None else scene.before[fighter]
        canvas.text(left, 7.5, NAMES[fighter], 0.6, anchor="lm")
        canvas.text(left + 6.4, 7.5, f"{hp}/{full}", 0.6, anchor="rm")
        for amount, colour in ((full, "#30364d"), (was, INK + "80"), (hp, GREEN if 3 * hp > full else RED)):
            if amount:
                canvas.box(left, 8.2, 6.4 * amount / full, 0.7, colour, 0.1)
        if hp != was:
            canvas.text(left + 3.2, 0.8, f"{hp - was:+}", 0.9, GREEN if hp > was else RED)
    return canvas.picture()


def _draw_hero(canvas: Canvas, colour: str) -> None:
    canvas.polygon([(3.4, 3.9), (4.6, 3.9), (5, 6.4), (3, 6.4)], colour)
    canvas.disc(4, 3.3, 0.65, "#f3d2b3")
    canvas.wedge(4, 3.2, 0.72, 270, 180, DIM)
    canvas.disc(4.3, 3.4, 0.08, "#222222")
    canvas.line([(4.9, 5), (6.3, 2.8)], INK, 0.18)
    canvas.line([(4.8, 4.4), (5.5, 4.85)], GOLD, 0.16)
    canvas.disc(3.3, 5, 0.6, GOLD)


def _draw_demon(canvas: Canvas, colour: str) -> None:
    for side in (-1, 1):
        canvas.polygon([(12, 4), (12 + 3 * side, 2), (12 + 2.5 * side, 5), (12 + 1.7 * side, 4.5)], colour + "80")
        canvas.polygon([(12 + 0.3 * side, 2.4), (12 + 1.1 * side, 1.3), (12 + 0.85 * side, 2.8)], INK)
    canvas.polygon([(11, 3.6), (13, 3.6), (13.7, 6.4), (10.3, 6.4)], colour)
    canvas.disc(12, 3, 0.95, colour)
    for side in (-1, 1):
        canvas.polygon([(12 + 0.15 * side, 3.1), (12 + 0.65 * side, 2.75), (12 + 0.55 * side, 3.2)], GOLD)
