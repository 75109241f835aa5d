"""Streams traces as supervised examples, a bounded amount at a time."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import ceil
from pathlib import Path

import numba
import numpy as np

from sparring.checkpoints.files import Arrays
from sparring.checkpoints.traces import Shard, Traces
from sparring.envs.compiled import Compiled
from sparring.envs.contract import PLAYING, TIMEOUT
from sparring.envs.playable import Playable
from sparring.envs.registry import restore_game
from sparring.envs.rewards import Reward
from sparring.errors import UserError

WINDOW_BYTES = 2**27  # shards that fit in this are shuffled together


def recorded_game(traces: Traces, game: Playable, observations: tuple[str, ...]) -> Playable:
    """The game that makes sense of these traces' positions, if they can teach `game`."""
    record = traces.header.game
    own = game.record()
    if (record.name, record.seat, record.actions) != (own.name, own.seat, own.actions):
        theirs, ours = (f"{each.name}:side={each.seat}".removesuffix(":side=") for each in (record, own))
        raise UserError(f"{traces.folder} holds games of {theirs}, not {ours}")
    recorded = game if record == own else restore_game(record, game)
    if isinstance(recorded, Compiled):
        for path in list(traces.written())[:1]:
            recorded.checked(Shard.load(path).positions["states"][0])
    for name in observations:
        given, needed = recorded.observation(name).shape, game.observation(name).shape
        if given != needed:
            raise UserError(f"{traces.folder} gives {name!r} as {given}, and the game as {needed}")
    return recorded


@dataclass(frozen=True)
class Window:
    """Some shards in memory."""

    positions: Arrays
    masks: np.ndarray
    labels: np.ndarray
    returns: np.ndarray  # NaN in an episode that the step limit cut short, whose return is unknown
    held_out: np.ndarray
    decisions: np.ndarray


class Examples:
    """Whole episodes are held out, because the steps of one episode are too alike to test each other."""

    def __init__(self, traces: Traces, reward: Reward, validation: float) -> None:
        self.shards, self.reward, self.validation = traces.written(), reward, validation
        self.training_size = 0
        for path in self.shards:
            shard = Shard.load(path, positions=False)
            self.training_size += int(np.sum((shard.results == PLAYING) & ~self._held_out(shard.episodes)))
        if not self.training_size:
            raise UserError(f"{traces.folder} holds no finished episode to train on")

    def windows(self, random: np.random.Generator | None = None) -> Iterator[Window]:
        """Every shard once, in order or shuffled."""
        paths = list(self.shards)
        if random:
            paths = [paths[index] for index in random.permutation(len(paths))]
        count = min(len(paths), ceil(sum(path.stat().st_size for path in paths) / WINDOW_BYTES))
        return (self._load(paths[first::count]) for first in range(count))

    def _load(self, paths: list[Path]) -> Window:
        shards = [Shard.load(path) for path in paths]
        results = np.concatenate([shard.results for shard in shards])
        rewards = self.reward.shaped(np.concatenate([shard.rewards for shard in shards]), results)
        return Window(
            {name: np.concatenate([shard.positions[name] for shard in shards]) for name in shards[0].positions},
            np.concatenate([shard.masks for shard in shards]),
            np.concatenate([shard.labels for shard in shards]).astype(np.int64),
            discounted_returns(rewards, results, self.reward.discount).astype(np.float32),
            np.concatenate([self._held_out(shard.episodes) for shard in shards]),
            results == PLAYING,
        )

    def _held_out(self, episodes: np.ndarray) -> np.ndarray:
        return np.floor((episodes + 1) * self.validation) > np.floor(episodes * self.validation)


@numba.njit(cache=True)
def discounted_returns(rewards: np.ndarray, results: np.ndarray, discount: float) -> np.ndarray:
    """The return from each row of a shard on."""
    returns = np.zeros(len(results))
    for row in range(len(results) - 1, -1, -1):
        if results[row] == PLAYING:
            returns[row] = rewards[row + 1] + discount * returns[row + 1]
        elif results[row] == TIMEOUT:
            returns[row] = np.nan
    return returns
