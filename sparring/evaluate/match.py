"""Plays a fixed set of episodes with one agent."""

import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from sparring.baselines.agent import Agent, Turn
from sparring.envs.contract import PLAYING
from sparring.envs.dice import Purpose, Stream, episode_dice, luck_key
from sparring.envs.playable import Playable


class Match:
    """Some episodes, all played at once and each to its end, so that short ones count no more than long."""

    def __init__(self, game: Playable, agent: Agent, seed: int, purpose: Purpose, episodes: range) -> None:
        self.batch = game.batch(len(episodes))
        self.batch.start(seed, purpose, episodes.start)
        self._dice = episode_dice(luck_key(seed, purpose, Stream.AGENT), np.array(episodes))
        agent.begin(len(episodes))

    def turn(self, rows: np.ndarray) -> Turn:
        positions = {name: array[rows] for name, array in self.batch.positions().items()}
        return Turn(positions, self.batch.masks[rows], rows, self._dice)

    def waiting(self) -> np.ndarray:
        """The rows whose games go on."""
        return np.flatnonzero(self.batch.results == PLAYING)

    def step(self, rows: np.ndarray, actions: np.ndarray) -> None:
        everyone = np.zeros(self.batch.size, np.int64)
        everyone[rows] = actions
        self.batch.step(everyone)


@dataclass(frozen=True)
class Episodes:
    """How each episode went, and how long the agent thought in all."""

    results: np.ndarray
    scores: np.ndarray
    steps: np.ndarray
    seconds: float


def play(
    game: Playable,
    agent: Agent,
    episodes: int,
    seed: int,
    purpose: Purpose = Purpose.EVALUATE,
    on_finished: Callable[[int], object] = lambda count: None,
) -> Episodes:
    """Plays episodes 0 to `episodes - 1` of the seed."""
    rehearsal = Match(game, agent, seed, purpose, range(1))
    agent.act(rehearsal.turn(rehearsal.waiting()))  # compiling is not thinking
    columns, seconds = [], 0.0
    for first in range(0, episodes, game.batch_limit):
        match = Match(game, agent, seed, purpose, range(first, min(first + game.batch_limit, episodes)))
        rows = match.waiting()
        while playing := len(rows):
            turn = match.turn(rows)
            began = time.perf_counter()
            actions = agent.act(turn)
            seconds += time.perf_counter() - began
            match.step(rows, actions)
            rows = match.waiting()
            on_finished(playing - len(rows))
        columns.append((match.batch.results, match.batch.scores, match.batch.steps))
    results, scores, steps = map(np.concatenate, zip(*columns, strict=True))
    return Episodes(results, scores, steps, seconds)
