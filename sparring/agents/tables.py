"""Plays the checkpoints of the tabular and the approximate Q-learner."""

import numpy as np

from sparring.agents.agent import Decision, ValueAgent
from sparring.checkpoints.checkpoint import Checkpoint
from sparring.envs.core.interface.env import Env
from sparring.models.index import ABSENT, Index, find_each


class TableAgent(ValueAgent):
    """Values every action at 0 in a state that it has never seen, and so plays at random there."""

    def __init__(self, game: Env, options: object, threads: int, checkpoint: Checkpoint, device: str) -> None:
        super().__init__(game, options, threads)
        (self.spec,) = checkpoint.header.observations
        self.index, self.q = Index.of(checkpoint.arrays["keys"]), checkpoint.arrays["q"]

    def values(self, turn: Decision) -> np.ndarray:
        name = self.spec.name
        keys = self.game.observe(name, turn.positions) if name in self.game.observations else turn.positions["states"]
        numbers, values = find_each(self.index, keys.reshape(len(keys), -1)), np.zeros(turn.masks.shape)
        values[numbers != ABSENT] = self.q[numbers[numbers != ABSENT]]
        return values


class LinearAgent(ValueAgent):
    def __init__(self, game: Env, options: object, threads: int, checkpoint: Checkpoint, device: str) -> None:
        super().__init__(game, options, threads)
        (self.spec,) = checkpoint.header.observations
        self.weights = checkpoint.arrays["weights"]

    def values(self, turn: Decision) -> np.ndarray:
        features = self.game.observe(self.spec.name, turn.positions)
        if self.weights.ndim == 1:
            return features @ self.weights
        return features.reshape(len(features), -1) @ self.weights[:, :-1].T + self.weights[:, -1]


def named_weights(checkpoint: Checkpoint) -> dict[str, float]:
    """A linear checkpoint's weights by name."""
    labels, weights = checkpoint.header.options["labels"], checkpoint.arrays["weights"]
    if weights.ndim == 2:
        labels = [f"{action}: {label}" for action in checkpoint.header.game.actions for label in labels]
    return dict(zip(labels, weights.ravel().tolist(), strict=True))
