"""The battle's rules, and what its players see."""

from typing import NamedTuple

import numpy as np

from sparring.envs.core.contract import LOSS, PLAYING, WIN, State
from sparring.envs.core.dice import Dice, choose
from sparring.envs.core.jit.compiling import builtin_rule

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


@builtin_rule
def reset(state: State, duel: Duel, dice: Dice) -> None:
    state[HERO], state[DEMON] = duel.full


@builtin_rule
def act(state: State, duel: Duel, fighter: int, command: int) -> None:
    if fighter == HERO and command == HEAL:
        state[HERO] = min(duel.full[HERO], state[HERO] + duel.healing)
    else:
        state[1 - fighter] = max(0, state[1 - fighter] - duel.damage[fighter])


@builtin_rule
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


@builtin_rule
def heuristic(state: State, duel: Duel) -> float:
    """Damage done counts for far more than health kept, or a search would heal for ever."""
    return 0.9 * (1 - state[DEMON] / duel.full[DEMON]) + 0.001 * state[HERO] / duel.full[HERO]


@builtin_rule
def level(state: State, duel: Duel, fighter: int) -> float:
    """A fighter's HP as a learner sees it, from 0 to 1."""
    if duel.binned:
        return min(BINS - 1, state[fighter] * BINS // duel.full[fighter]) / (BINS - 1)
    return state[fighter] / duel.full[fighter]


@builtin_rule
def levels(state: State, duel: Duel, out: np.ndarray) -> None:
    out[HERO] = level(state, duel, HERO)
    out[DEMON] = level(state, duel, DEMON)


@builtin_rule
def features(state: State, duel: Duel, out: np.ndarray) -> None:
    """How full each tenth of each fighter's bar is, which makes thresholds easy to learn."""
    for fighter in range(2):
        for tenth in range(BINS):
            out[fighter * BINS + tenth] = min(1.0, max(0.0, BINS * level(state, duel, fighter) - tenth))


@builtin_rule
def image(state: State, duel: Duel, out: np.ndarray) -> None:
    for fighter in range(2):
        for x in range(BAR):
            out[0, fighter, x] = x + 1e-9 < BAR * level(state, duel, fighter)
