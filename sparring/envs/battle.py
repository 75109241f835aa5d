"""A role-playing game's duel: a hero who attacks or heals, against a demon lord who always attacks."""

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

import numpy as np
from PIL.Image import Image
from pydantic import Field

from sparring.envs.canvas import BLUE, DIM, GOLD, GREEN, INK, RED, Canvas, Scene
from sparring.envs.compiled import Encoder
from sparring.envs.compiling import lean_rule
from sparring.envs.contract import LOSS, PLAYING, WIN, Rules, State
from sparring.envs.dice import Dice, choose
from sparring.envs.game import Game, GameOptions
from sparring.errors import UserError

HERO, DEMON, FIRST = range(3)  # the state: each fighter's HP, and who acted first in the last turn
ATTACK, HEAL = range(2)
NAMES = ("Hero", "Demon lord")
BINS = 10
BAR = 20


class Duel(NamedTuple):
    full: tuple[int, int]  # HP, by fighter
    damage: tuple[int, int]  # dealt, by fighter
    healing: int
    hero_first: float
    binned: bool


@lean_rule
def reset(state: State, duel: Duel, dice: Dice) -> None:
    state[HERO], state[DEMON] = duel.full


@lean_rule
def act(state: State, duel: Duel, fighter: int, command: int) -> None:
    if fighter == HERO and command == HEAL:
        state[HERO] = min(duel.full[HERO], state[HERO] + duel.healing)
    else:
        state[1 - fighter] = max(0, state[1 - fighter] - duel.damage[fighter])


@lean_rule
def step(state: State, duel: Duel, action: int, dice: Dice) -> tuple[float, int]:
    first = choose(dice, (duel.hero_first, 1 - duel.hero_first))
    state[FIRST] = first
    for fighter in (first, 1 - first):
        act(state, duel, fighter, action)
        if state[DEMON] == 0:
            return 1.0, WIN
        if state[HERO] == 0:
            return -1.0, LOSS
    return 0.0, PLAYING


@lean_rule
def heuristic(state: State, duel: Duel) -> float:
    """Damage done counts for far more than health kept, or a search would heal for ever."""
    return 0.9 * (1 - state[DEMON] / duel.full[DEMON]) + 0.001 * state[HERO] / duel.full[HERO]


@lean_rule
def level(state: State, duel: Duel, fighter: int) -> float:
    """A fighter's HP as a learner sees it, from 0 to 1."""
    if duel.binned:
        return min(BINS - 1, state[fighter] * BINS // duel.full[fighter]) / (BINS - 1)
    return state[fighter] / duel.full[fighter]


@lean_rule
def levels(state: State, duel: Duel, out: np.ndarray) -> None:
    out[HERO], out[DEMON] = level(state, duel, HERO), level(state, duel, DEMON)


@lean_rule
def features(state: State, duel: Duel, out: np.ndarray) -> None:
    """How full each tenth of each fighter's bar is, which makes thresholds easy to learn."""
    for fighter in range(2):
        for tenth in range(BINS):
            out[fighter * BINS + tenth] = min(1.0, max(0.0, BINS * level(state, duel, fighter) - tenth))


@lean_rule
def image(state: State, duel: Duel, out: np.ndarray) -> None:
    for fighter in range(2):
        for x in range(BAR):
            out[0, fighter, x] = x + 1e-9 < BAR * level(state, duel, fighter)


def chance_of_lower_draw(agility: float, other: float) -> float:
    """The chance that agility x U is below other x U', with U and U' uniform from 0.5 to 1.5."""

    def area(x: float) -> float:  # the integral, up to x, of a ramp from 0 at 0 to 1 at 1
        return min(max(x, 0), 1) ** 2 / 2 + max(x - 1, 0)

    ratio = other / agility
    return min(1.0, (area(1.5 * ratio - 0.5) - area(0.5 * ratio - 0.5)) / ratio)


def _stat(default: int, text: str, least: int = 0) -> Any:
    return Field(default, ge=least, le=1_000_000, description=text)


class BattleOptions(GameOptions):
    hero_hp: int = _stat(20, "The hero's full HP.", 1)
    hero_attack: int = _stat(4, "A blow takes this, less the target's defence.")
    hero_defence: int = _stat(1, "Taken off the demon lord's attack.")
    hero_agility: int = _stat(5, "Times a draw from 0.5 to 1.5, it decides who acts first.", 1)
    hero_intelligence: int = _stat(7, "The HP that healing restores.")
    demon_hp: int = _stat(50, "The demon lord's full HP.", 1)
    demon_attack: int = _stat(5, "As the hero's.")
    demon_defence: int = _stat(2, "As the hero's.")
    demon_agility: int = _stat(6, "As the hero's.", 1)
    first: Literal["slower", "faster"] = "slower"
    """Who acts first: the slower draw, as in the published figures, or the faster."""
    hp: Literal["exact", "binned"] = "exact"
    """What learners see of HP: exact, or binned into 10 equal parts."""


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


class Battle(Game):
    """Attack or heal until one fighter falls: +1 for a win, -1 for a loss."""

    name = "battle"
    actions = ("attack", "heal")
    colours = {"#": "green"}
    state_size = 3
    rules = Rules(reset, step, heuristic=heuristic)
    encoders = {
        "features": Encoder(features, (2 * BINS,)),
        "image": Encoder(image, (1, 2, BAR), "uint8"),
        "table": Encoder(levels, (2,), labels=NAMES),
    }
    Options = BattleOptions

    def setup(self) -> None:
        stats = self.options
        slower = chance_of_lower_draw(stats.hero_agility, stats.demon_agility)
        self.data = Duel(
            full=(stats.hero_hp, stats.demon_hp),
            damage=(max(0, stats.hero_attack - stats.demon_defence), max(0, stats.demon_attack - stats.hero_defence)),
            healing=stats.hero_intelligence,
            hero_first=slower if stats.first == "slower" else 1 - slower,
            binned=stats.hp == "binned",
        )

    def to_dict(self, state: State) -> dict[str, Any]:
        return {"hero": int(state[HERO]), "demon": int(state[DEMON]), "hero_was_first": bool(state[FIRST] == HERO)}

    def from_dict(self, position: Mapping[str, Any]) -> State:
        hp = (position["hero"], position["demon"])
        if not all(0 <= left <= full for left, full in zip(hp, self.data.full, strict=True)):
            raise UserError(f"position: the fighters' HP must be from 0 to {self.data.full}, not {hp}")
        return np.array([*hp, HERO if position.get("hero_was_first", True) else DEMON], self.state_dtype)

    def text(self, state: State) -> str:
        return "\n".join(
            f"{name:<10} [{'#' * -(-BAR * int(hp) // full):<{BAR}}] {hp}/{full}"
            for name, hp, full in zip(NAMES, state, self.data.full, strict=False)
        )

    def draw(self, scene: Scene) -> Image:
        canvas = Canvas(16, 10, scene.zoom)
        canvas.box(0, 6.4, 16, 3.6, "#161a2b")
        _draw_hero(canvas, BLUE if scene.state[HERO] else DIM)
        _draw_demon(canvas, "#8d3fc4" if scene.state[DEMON] else DIM)
        for fighter, left in ((HERO, 0.8), (DEMON, 8.8)):
            hp, full = scene.state[fighter], self.data.full[fighter]
            was = hp if scene.before is None else scene.before[fighter]
            canvas.text(left, 7.5, NAMES[fighter], 0.6, anchor="lm")
            canvas.text(left + 6.4, 7.5, f"{hp}/{full}", 0.6, anchor="rm")
            for amount, colour in ((full, "#30364d"), (was, INK + "80"), (hp, GREEN if 3 * hp > full else RED)):
                if amount:
                    canvas.box(left, 8.2, 6.4 * amount / full, 0.7, colour, 0.1)
            if hp != was:
                canvas.text(left + 3.2, 0.8, f"{hp - was:+}", 0.9, GREEN if hp > was else RED)
        return canvas.picture()

    def narrate(self, before: State, action: int, after: State) -> str:
        state, lines = before.copy(), [f"Command: {self.actions[action]}"]
        for fighter in (int(after[FIRST]), 1 - int(after[FIRST])):
            earlier = state.copy()
            act(state, self.data, fighter, action)
            deed = "heals" if (fighter, action) == (HERO, HEAL) else "strikes for"
            lines.append(f"{NAMES[fighter]} {deed} {np.abs(state - earlier).sum()} HP.")
            if state[1 - fighter] == 0:
                lines.append(f"{NAMES[1 - fighter]} falls.")
                break
        return "\n".join(lines)
