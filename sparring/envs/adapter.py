"""What the Gymnasium and Stable-Baselines3 adapters share."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from sparring.envs.contract import PLAYING, TIMEOUT
from sparring.envs.playable import Batch, Observation, Playable, Positions
from sparring.envs.registry import make_game


def observation_space(views: Sequence[Observation]) -> spaces.Space:
    boxes = {view.name: spaces.Box(view.low, view.high, view.shape, np.dtype(view.dtype).type) for view in views}
    return boxes[views[0].name] if len(boxes) == 1 else spaces.Dict(list(boxes.items()))


def action_space(game: Playable) -> spaces.Discrete:
    """A Gymnasium environment keeps the numbers of its own actions."""
    return spaces.Discrete(len(game.actions), start=getattr(game, "first_action", 0))


class Adapter:
    """A batch of games, with each row seen through one observation (an array) or several (a dict of arrays)."""

    def __init__(self, game: Playable, batch: Batch, observation: str | Sequence[str], threads: int = 1) -> None:
        self.game, self.batch, self.threads = game, batch, threads
        self.views = self.game.select((observation,) if isinstance(observation, str) else tuple(observation))
        self.observation_space = observation_space(self.views)
        self.action_space: spaces.Discrete = spaces.Discrete(len(self.game.actions))

    @classmethod
    def of(
        cls, game: str | Playable, size: int, observation: str | Sequence[str], threads: int, **options: Any
    ) -> "Adapter":
        made = make_game(game, **options)
        return cls(made, made.batch(size, threads), observation, threads)

    def observe(self, positions: Positions | None = None) -> Any:
        """New arrays on every call, because callers keep them."""
        positions = self.batch.positions() if positions is None else positions
        arrays = {view.name: self.game.observe(view.name, positions, threads=self.threads) for view in self.views}
        return arrays[self.views[0].name] if len(arrays) == 1 else arrays

    def endings(self) -> tuple[np.ndarray, np.ndarray]:
        """Which games have really ended, and which have only run out of steps."""
        truncated = self.batch.outcomes == TIMEOUT
        return (self.batch.outcomes != PLAYING) & ~truncated, truncated


def row_of(observations: Any, row: int | np.ndarray) -> Any:
    if isinstance(observations, dict):
        return {name: array[row] for name, array in observations.items()}
    return observations[row]
