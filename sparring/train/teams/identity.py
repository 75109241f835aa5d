"""Tells whether another process has made the same game."""

import hashlib
from typing import Any

import numpy as np

from sparring.agents.agent import Decision
from sparring.agents.scripted import Random
from sparring.envs.core.contract import PLAYING
from sparring.envs.core.dice import episode_dice
from sparring.envs.core.interface.env import Env, Speed
from sparring.envs.core.interface.random_play import started_batch

PROBED_GAMES = 2
PROBED_STEPS = {Speed.COMPILED: 200, Speed.PYTHON: 200, Speed.SLOW: 30}


def identity(game: Env) -> tuple[Any, ...]:
    """It includes some play, since another process lacks whatever a script has changed in a module of the game."""
    follows_seed = game.batch_limit > 1
    return game.record(), game.lineup.place, game.lineup.opponent_digest, follows_seed and _digest_of_play(game)


def _digest_of_play(game: Env) -> str:
    digest = hashlib.sha256()
    batch = started_batch(game, PROBED_GAMES)
    player = Random(game)
    dice = episode_dice(np.uint64(0), np.arange(batch.rows))
    for _ in range(PROBED_STEPS[game.speed]):
        actions = game.action_space.empty(batch.rows)
        if len(rows := np.flatnonzero(batch.results == PLAYING)):
            actions[rows] = player.choose_actions(Decision.of(batch, rows, dice))
        batch.step(actions, restart=True)
        for column in (*batch.positions().values(), batch.masks, batch.rewards, batch.results):
            digest.update(column.tobytes())
    return digest.hexdigest()
