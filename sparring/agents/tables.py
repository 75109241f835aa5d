"""Plays the checkpoints of the tabular and the approximate Q-learner."""

import numpy as np

from sparring.agents.agent import Decision, Temperature, ValueAgent
from sparring.checkpoints.checkpoint import Checkpoint
from sparring.configs.options import Options
from sparring.envs.core.interface.env import Env, Positions
from sparring.models.index import ABSENT, Index, find_each
from sparring.models.tiling import Tiling, numbers_of


class QPlayOptions(Options):
    temperature: Temperature = 0.0
    """Draw from the softmax of its Q-values, in points, over this. Higher is weaker; 0 is its best."""


class QAgent(ValueAgent):
    Options = QPlayOptions

    def __init__(self, game: Env, options: QPlayOptions, threads: int, checkpoint: Checkpoint, device: str) -> None:
        super().__init__(game, options, threads)
        self.temperature = options.temperature
        self.specs = checkpoint.header.observations
        self.tiling = Tiling.stored(checkpoint.arrays)


class TableAgent(QAgent):
    """Values every action at 0 in a state that it has never seen, and so plays at random there."""

    def __init__(self, game: Env, options: QPlayOptions, threads: int, checkpoint: Checkpoint, device: str) -> None:
        super().__init__(game, options, threads, checkpoint, device)
        self.index = Index.of(checkpoint.arrays["keys"])
        self.q = checkpoint.arrays["q"]

    def values(self, turn: Decision) -> np.ndarray:
        numbers = find_each(self.index, self._keys(turn.positions))
        values = np.zeros(turn.masks.shape)
        values[numbers != ABSENT] = self.q[numbers[numbers != ABSENT]]
        return values

    def _keys(self, positions: Positions) -> np.ndarray:
        if self.specs[0].name not in self.game.observations:
            return positions["states"]
        seen = numbers_of(self.game, self.specs, positions)
        return self.tiling.cells(seen) if self.tiling else seen


class LinearAgent(QAgent):
    def __init__(self, game: Env, options: QPlayOptions, threads: int, checkpoint: Checkpoint, device: str) -> None:
        super().__init__(game, options, threads, checkpoint, device)
        self.weights = checkpoint.arrays["weights"]

    def values(self, turn: Decision) -> np.ndarray:
        features = numbers_of(self.game, self.specs, turn.positions)
        if self.tiling:
            grids, tiles, _ = self.weights.shape
            return self.weights[np.arange(grids), self.tiling.cells(features) % tiles].sum(axis=1)
        if self.weights.ndim == 1:
            return features.reshape(*turn.masks.shape, -1) @ self.weights
        return features @ self.weights[:, :-1].T + self.weights[:, -1]


def named_weights(checkpoint: Checkpoint) -> dict[str, float]:
    """A linear checkpoint's weights by name. Those of tiles have none."""
    if Tiling.stored(checkpoint.arrays):
        return {}
    labels = checkpoint.header.options["labels"]
    weights = checkpoint.arrays["weights"]
    if weights.ndim == 2:
        labels = [f"{action}: {label}" for action in checkpoint.header.game.actions for label in labels]
    return dict(zip(labels, weights.ravel().tolist(), strict=True))
