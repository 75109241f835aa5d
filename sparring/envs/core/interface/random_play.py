"""Quick, repeatable games of random moves, to find out what a game is like."""

from collections.abc import Iterator

import numpy as np

from sparring.envs.core.dice import Purpose
from sparring.envs.core.interface.env import Batch, Env


def started_batch(game: Env, games: int) -> Batch:
    """That many, as far as the game allows."""
    batch = game.batch(min(games, game.batch_limit))
    batch.start(0, Purpose.TRAIN)
    return batch


def random_moves(batch: Batch, steps: int) -> Iterator[np.ndarray]:
    """For each step, a legal action in every row as the batch then stands. The caller plays them."""
    random = np.random.default_rng(0)
    for _ in range(steps):
        yield (random.random(batch.masks.shape) * batch.masks).argmax(axis=1)
