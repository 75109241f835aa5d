"""The battle's options, and its parts put together."""

from collections.abc import Mapping
from typing import Any, Literal

import numpy as np
from PIL.Image import Image
from pydantic import Field

from sparring.envs.core.canvas import Scene
from sparring.envs.core.contract import Rules, State
from sparring.envs.core.game import Game, GameOptions
from sparring.envs.core.rules import Encoder
from sparring.envs.games.battle import drawing
from sparring.envs.games.battle.rules import (
    BAR,
    BINS,
    DEMON,
    FIRST,
    HEAL,
    HERO,
    NAMES,
    Duel,
    act,
    features,
    heuristic,
    image,
    levels,
    reset,
    step,
)
from sparring.errors import UserError


def chance_of_lower_draw(agility: float, other: float) -> float:
    """The chance that agility x U is below other x U', with U and U' uniform from 0.5 to 1.5."""

    def area(x: float) -> float:  # the integral, up to x, of a ramp from 0 at 0 to 1 at 1
        return min(max(x, 0), 1) ** 2 / 2 + max(x - 1, 0)

    ratio = other / agility
    return min(1.0, (area(1.5 * ratio - 0.5) - area(0.5 * ratio - 0.5)) / ratio)


def _stat(default: int, text: str, least: int = 0) -> Any:
    return Field(default, ge=least, le=1_000_000, description=text)


class BattleOptions(GameOptions):
    observing = ("hp",)
    redefining = observing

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


class Battle(Game):
    """Attack or heal until one fighter falls: +1 for a win, -1 for a loss."""

    name = "battle"
    actions = ("attack", "heal")
    scripted_opponent = "the demon lord, as scripted in the game's rules"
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
        return drawing.draw(scene, self.data)

    def narrate(self, before: State, action: int, after: State) -> str:
        state = before.copy()
        lines = [f"Command: {self.actions[action]}"]
        for fighter in (int(after[FIRST]), 1 - int(after[FIRST])):
            earlier = state.copy()
            act(state, self.data, fighter, action)
            deed = "heals" if (fighter, action) == (HERO, HEAL) else "strikes for"
            lines.append(f"{NAMES[fighter]} {deed} {np.abs(state - earlier).sum()} HP.")
            if state[1 - fighter] == 0:
                lines.append(f"{NAMES[1 - fighter]} falls.")
                break
        return "\n".join(lines)
