"""What the Gymnasium and Stable-Baselines3 adapters share."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from gymnasium import spaces

from sparring.envs.core.contract import PLAYING, TIMEOUT
from sparring.envs.core.fixed_opponent import RandomReplies
from sparring.envs.core.interface.env import Batch, Env, Positions, observation_space
from sparring.envs.registry import GameLike, make_game


class Adapter:
    """A batch of games, with each row seen through one observation (an array) or several (a dict of arrays)."""

    def __init__(self, game: Env, batch: Batch, observation: str | Sequence[str], threads: int = 1) -> None:
        self.game = game
        self.batch = batch
        self.threads = threads
        self.specs = self.game.select((observation,) if isinstance(observation, str) else tuple(observation))
        self.observation_space = observation_space(self.specs)
        space = game.action_space
        self.action_space: spaces.Space = spaces.Discrete(space.size) if space.is_discrete else space.for_gymnasium()

    @classmethod
    def of(cls, game: GameLike, size: int, observation: str | Sequence[str], threads: int, /, **options: Any) -> Self:
        made = make_game(game, **options)
        if made.lineup.is_self_play:  # outside learners know of one player only
            made = made.against(RandomReplies())
        return cls(made, made.batch(size, threads), observation, threads)

    def observe(self, positions: Positions | None = None) -> Any:
        """New arrays on every call, because callers keep them."""
        positions = self.batch.positions() if positions is None else positions
        arrays = {spec.name: self.game.observe(spec.name, positions, threads=self.threads) for spec in self.specs}
        return arrays[self.specs[0].name] if len(arrays) == 1 else arrays

    def endings(self) -> tuple[np.ndarray, np.ndarray]:
        """Which games have really ended, and which have only run out of steps."""
        results = self.batch.results if self.game.units == 1 else self.batch.outcomes
        truncated = results == TIMEOUT
        return (results != PLAYING) & ~truncated, truncated


def row_of(observations: Any, row: int | np.ndarray) -> Any:
    if isinstance(observations, dict):
        return {name: array[row] for name, array in observations.items()}
    return observations[row]
