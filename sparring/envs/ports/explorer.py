"""The policy that plays both versions of a game."""

from collections.abc import Sequence

import numpy as np

from sparring.envs.ports.playing import ACTION, MOVER, REWARD, Steps, Version
from sparring.envs.returns import back_up

MOST_WEIGHTS = 2**14
RANDOM_EVERY = 4  # of so many episodes, one is played at random
DISCOUNT = 0.9
STEP_SIZE = 0.5  # by how much an update changes a usual logit


class Explorer:
    """A linear policy that learns by REINFORCE, since random play seldom reaches a game's later parts.

    It learns from both versions alike, and gives an episode the same noise in each. So it takes the same actions for
    as long as they show it the same, and nothing in its play favours either.
    """

    def __init__(self, version: Version, seed: int) -> None:
        self.seed = seed
        self.seen = version.seen
        self.version = version
        actions = len(version.game.actions)
        self.inputs = np.random.default_rng(seed).permutation(self.seen)[: MOST_WEIGHTS // actions]
        self.weights = np.zeros((len(self.inputs) + 1, actions))
        self.mean = np.zeros(len(self.inputs))
        self.spread = np.ones(len(self.inputs))
        self.noise: dict[int, np.random.Generator] = {}  # by episode

    def __call__(self, episodes: np.ndarray, time: int, seen: np.ndarray, masks: np.ndarray) -> np.ndarray:
        if time == 0:
            self.noise = {episode: np.random.default_rng([self.seed, episode]) for episode in episodes.tolist()}
        noise = np.array([random.gumbel(size=masks.shape[1]) for random in self.noise.values()])
        logits = self._features(seen) @ self.weights
        logits[episodes % RANDOM_EVERY == 0] = 0
        return np.where(masks, logits + noise, -np.inf).argmax(axis=1)

    def _features(self, seen: np.ndarray) -> np.ndarray:
        scaled = (seen[:, self.inputs] - self.mean) / self.spread
        return np.column_stack([scaled.clip(-3, 3), np.ones(len(seen))])

    def learn(self, played: Sequence[Steps]) -> None:
        steps = Steps.joined(played)
        is_own = steps.episodes % RANDOM_EVERY != 0
        facts = steps.facts[is_own].astype(np.float64)
        if not self.weights.any():
            self.mean = facts[:, self.inputs].mean(axis=0)
            self.spread = np.maximum(facts[:, self.inputs].std(axis=0), 0.1)
        features = self._features(facts)
        returns = _returns(self.version, steps)[is_own]
        advantages = returns - features @ np.linalg.lstsq(features, returns)[0]

        logits = np.where(facts[:, self.version.masks], features @ self.weights, -np.inf)
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        scores = -odds / odds.sum(axis=1, keepdims=True)
        scores[np.arange(len(facts)), facts[:, ACTION].astype(np.int64)] += 1
        gradient = features.T @ (scores * advantages[:, None])
        if size := (features @ gradient).std():
            self.weights += STEP_SIZE * gradient / size


def _returns(version: Version, steps: Steps) -> np.ndarray:
    """Each step's, to its mover."""
    movers = steps.facts[:, MOVER]
    goes_on = np.roll(steps.times, -1) > 0
    times = np.arange(len(movers))[::-1].copy()
    if version.paid:
        returns = np.ascontiguousarray(steps.facts[:, version.payoffs], np.float64)
        back_up(times, returns, np.outer(DISCOUNT * goes_on, np.ones(version.paid)), returns)
        return returns[np.arange(len(movers)), movers.astype(np.int64)]
    discounts = DISCOUNT * goes_on * np.where(np.roll(movers, -1) == movers, 1, -1)
    returns = steps.facts[:, [REWARD]].astype(np.float64)
    back_up(times, returns, discounts[:, None], returns)
    return returns.ravel()
