"""Whether a PettingZoo game is a duel, a co-operation or neither, which PettingZoo doesn't say."""

import random
from collections.abc import Iterator, Sequence
from contextlib import suppress
from enum import Enum, auto
from typing import Any

import numpy as np

from sparring.envs.core.contract import PLAYING
from sparring.envs.external.instance import Instance

EPISODES = 16
ROUNDING = 1e-5  # of rewards in float32, as a share of the totals


class Stakes(Enum):
    DUEL = auto()  # on the user's word. A score is half of the player's lead
    PRESUMED_DUEL = auto()  # the same, for as long as the totals sum to zero
    SHARED = auto()  # all get the same, so nobody wins
    GENERAL = auto()


def sum_to_zero(totals: Sequence[float]) -> bool:
    return abs(sum(totals)) <= ROUNDING * max(1.0, *map(abs, totals))


def stakes_of(instance: Instance, most_steps: int, may_be_duel: bool) -> Stakes:
    """As far as a few random games show."""
    games: list[list[float]] = []
    with suppress(Exception):  # real play will report it, unless only random moves provoke it
        for totals in _random_totals(instance, most_steps):
            games.append(totals)
    if may_be_duel and all(map(sum_to_zero, games)):
        return Stakes.PRESUMED_DUEL
    are_level = all(min(totals) == max(totals) for totals in games)
    return Stakes.SHARED if are_level and np.any(games) else Stakes.GENERAL


def _random_totals(instance: Instance, steps_left: int) -> Iterator[list[float]]:
    """A game that is cut short counts only if none has ended, since its accounts may not be settled yet."""
    env: Any = instance.env
    chooser = random.Random(0)
    for seed in range(EPISODES):
        step = instance.reset(seed)
        while step.result == PLAYING and steps_left:
            step = instance.step(instance.actions.first + chooser.choice(np.flatnonzero(step.mask).tolist()))
            steps_left -= 1
        if step.result != PLAYING or not seed:
            yield env.totals
        if not steps_left:
            return
