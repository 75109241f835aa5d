"""Quick, repeatable games of random moves, to find out what a game is like."""

from collections.abc import Iterator

import numpy as np

from sparring.envs.core.contract import PLAYING
from sparring.envs.core.dice import Purpose
from sparring.envs.core.interface.env import Batch, Env

# The sample in which `longest_wait` looks.
WAIT_GAMES = 8
WAIT_STEPS = 500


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


def longest_wait(game: Env) -> int:
    """The most steps from a player's move to its next turn, or to the end, in a turn-based game."""
    batch = started_batch(game, WAIT_GAMES)
    moved = np.full((batch.size, len(game.players)), WAIT_STEPS)
    longest = 0
    for step, actions in enumerate(random_moves(batch, WAIT_STEPS)):
        if not len(rows := np.flatnonzero(batch.results == PLAYING)):
            break
        moved[rows, batch.movers[rows]] = step
        longest = max(longest, step + 1 - int(moved[rows].min()))
        batch.step(actions)
    return longest
