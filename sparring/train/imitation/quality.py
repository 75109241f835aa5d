"""Weighs the episodes of logs by how well they went, so that a few good games are not drowned by many poor ones."""

from typing import NamedTuple, Self

import numpy as np
from scipy.optimize import brentq

from sparring.agents.scripted import Random
from sparring.envs.core.dice import Purpose
from sparring.envs.core.interface.env import Env
from sparring.evaluate.matches.episodes import play

BEST = 0.95  # the quantile of the returns that counts as the best play
RANDOM_EPISODES = 32
STEEPEST = 50.0
LEAST_WEIGHT = 0.02  # a network with time to spare would learn lighter episodes by heart all the same


class Weighting(NamedTuple):
    """An episode's quality is 0 at `floor` and 1 at `top`, and its weight falls exponentially with its shortfall."""

    floor: float = 0.0
    top: float = 1.0
    steepness: float = 0.0

    @classmethod
    def fitted(cls, returns: np.ndarray, floor: float, quality: float) -> Self:
        """The flattest that gives the episodes that mean quality. Logs that are all good keep equal weights."""
        top = float(np.quantile(returns, BEST))
        if top <= max(floor, np.median(returns)):  # good games are rarer still
            top = float(returns.max())
        if top <= floor:
            return cls()
        qualities = cls(floor, top).qualities(returns)

        def excess(steepness: float) -> float:
            return float(np.average(qualities, weights=np.exp(steepness * (qualities - 1)))) - quality

        if excess(0) >= 0:
            return cls()
        return cls(floor, top, brentq(excess, 0, STEEPEST) if excess(STEEPEST) > 0 else STEEPEST)

    def qualities(self, returns: np.ndarray) -> np.ndarray:
        return ((returns - self.floor) / (self.top - self.floor)).clip(0, 1)

    def weights(self, returns: np.ndarray) -> np.ndarray:
        weights = np.exp(self.steepness * (self.qualities(returns) - 1))
        return np.where(weights < LEAST_WEIGHT, 0, weights)


def weighting_for(game: Env, returns: np.ndarray, quality: float) -> Weighting:
    """Where several play, one's return says less about one's play, so the weights go only half as far."""
    if game.players or game.units > 1:
        return Weighting.fitted(returns, float(returns.min()), (0.5 + quality) / 2)
    random = play(game, Random(game), RANDOM_EPISODES, 0, Purpose.SELECT)
    return Weighting.fitted(
        returns, float(np.mean(random.scores if random.returns is None else random.returns)), quality
    )
