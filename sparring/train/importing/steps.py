"""The rows of logs once they are checked, and how they become shards."""

from collections.abc import Iterable, Iterator
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from sparring.checkpoints.files import Arrays
from sparring.checkpoints.traces import Shard
from sparring.envs.core.contract import DRAW, LOSS, PLAYING, TIMEOUT, WIN, turn_sign
from sparring.envs.core.interface.env import Env
from sparring.envs.core.payoffs import LEVEL

SHARD_ROWS = 2**15
SHARD_BYTES = 2**24
UNKNOWN_MOVER = -1


class Ending(IntEnum):
    """What a row says of its episode's end. Of two that differ, the greater counts."""

    UNSAID = 0
    GOES_ON = 1
    DONE = 2  # in one of the two ways below
    TRUNCATED = 3
    TERMINATED = 4


class Steps(NamedTuple):
    """A row for each action, with its position and what it earned. An episode may also have a final row, with none."""

    positions: Arrays
    masks: np.ndarray
    actions: np.ndarray
    rewards: np.ndarray
    payoffs: np.ndarray  # [row, player] where a step pays each player; NaN where it gave one reward, to share out
    movers: np.ndarray  # or UNKNOWN_MOVER
    endings: np.ndarray
    outcomes: np.ndarray  # WIN, LOSS or DRAW, where the log says which, and otherwise PLAYING
    is_final: np.ndarray
    is_first: np.ndarray

    @property
    def rows(self) -> int:
        return len(self.actions)

    def take(self, rows: np.ndarray | slice) -> "Steps":
        positions = {name: array[rows] for name, array in self.positions.items()}
        _, *columns = self
        return Steps(positions, *(column[rows] for column in columns))

    @staticmethod
    def joined(parts: list["Steps"]) -> "Steps":
        positions = {name: np.concatenate([part.positions[name] for part in parts]) for name in parts[0].positions}
        _, *columns = zip(*parts, strict=True)
        return Steps(positions, *map(np.concatenate, columns))


def shards_of(game: Env, stream: Iterable[Steps]) -> Iterator[Shard]:
    episodes = 0
    for steps in _whole_episodes(stream):
        yield _shard(game, steps, episodes)
        episodes += int(steps.is_first.sum())


def _whole_episodes(stream: Iterable[Steps]) -> Iterator[Steps]:
    """A shard's worth at a time. The cuts don't depend on how rows arrive, so all formats give the same shards."""
    waiting: list[Steps] = []
    rows = 0
    for steps in stream:
        row_bytes = sum(array[0].nbytes for array in (*steps.positions.values(), steps.masks))
        enough = max(1, min(SHARD_ROWS, SHARD_BYTES // row_bytes))
        waiting.append(steps)
        rows += steps.rows
        if rows <= enough or not steps.is_first.any():
            continue
        rest = Steps.joined(waiting)
        while len(later := np.flatnonzero(rest.is_first[enough:])):
            cut = enough + int(later[0])
            yield rest.take(slice(cut))
            rest = rest.take(slice(cut, None))
        waiting = [rest]
        rows = rest.rows
    if waiting:
        yield Steps.joined(waiting)


def _shard(game: Env, steps: Steps, first_episode: int) -> Shard:
    """An episode without a final row repeats its last position."""
    firsts = np.flatnonzero(steps.is_first)
    lasts = np.append(firsts[1:], steps.rows) - 1
    has_final = steps.is_final[lasts]
    last_moves = lasts - has_final
    movers = _movers(steps, len(game.players))
    if game.has_general_payoffs:
        steps = _with_payoffs(steps, movers, len(game.players))
    results = _results(game, steps, movers, firsts, last_moves, lasts)

    copies = np.ones(steps.rows, np.int64)
    copies[lasts[~has_final]] = 2
    sources = np.repeat(np.arange(steps.rows), copies)
    ends = np.cumsum(copies)[lasts] - 1
    stored = steps.take(sources)
    stored.actions[ends] = 0
    stored.rewards[ends] = stored.payoffs[ends] = 0
    stored.masks[~stored.masks.any(axis=1)] = True  # a final row may allow nothing
    every_result = np.full(len(sources), PLAYING, np.int8)
    every_result[ends] = results
    every_mover = movers[sources]
    every_mover[ends] = np.where(results == TIMEOUT, movers[lasts], movers[last_moves])
    return Shard(
        first_episode,
        stored.positions,
        stored.masks,
        labels=stored.actions,
        actions=stored.actions,
        rewards=np.roll(stored.rewards, 1),
        results=every_result,
        movers=every_mover if game.players else None,
        payoffs=np.roll(stored.payoffs, 1, axis=0) if game.has_general_payoffs else None,
    )


def no_payoffs(game: Env, rows: int) -> np.ndarray:
    """The column of steps that have given none."""
    return np.full((rows, len(game.players) if game.has_general_payoffs else 0), np.nan)


def _with_payoffs(steps: Steps, movers: np.ndarray, players: int) -> Steps:
    is_mover = movers[:, None] == np.arange(players)
    shared = steps.rewards[:, None] * np.where(is_mover, 1.0, -1 / (players - 1)) + 0.0
    payoffs = np.where(np.isnan(steps.payoffs), shared, steps.payoffs)
    return steps._replace(rewards=payoffs[is_mover], payoffs=payoffs)


def _movers(steps: Steps, players: int) -> np.ndarray:
    """Where the log doesn't say, the players take turns."""
    rows = np.arange(steps.rows)
    anchors = np.maximum.accumulate(np.where(steps.is_first | (steps.movers != UNKNOWN_MOVER), rows, 0))
    return ((steps.movers[anchors].clip(0) + rows - anchors) % max(2, players)).astype(np.int8)


def _results(
    game: Env, steps: Steps, movers: np.ndarray, firsts: np.ndarray, last_moves: np.ndarray, lasts: np.ndarray
) -> np.ndarray:
    """Of each episode, for whoever moved last."""
    endings = np.maximum(steps.endings[last_moves], steps.endings[lasts])
    is_cut = (endings == Ending.GOES_ON) | (endings == Ending.TRUNCATED)
    if game.has_general_payoffs:
        totals = np.add.reduceat(steps.payoffs, firsts)
        is_top = totals >= totals.max(axis=1, keepdims=True) - LEVEL
        usual = np.select([is_top.all(axis=1), is_top[np.arange(len(firsts)), movers[last_moves]]], [DRAW, WIN], LOSS)
    elif game.players:
        leads = np.add.reduceat(steps.rewards * turn_sign(0, movers), firsts) * turn_sign(0, movers[last_moves])
        usual = np.select([leads > 0, leads < 0], [WIN, LOSS], DRAW)
    else:
        # A board game's limit is often the length of a full board, which is a real end.
        is_cut |= (endings != Ending.TERMINATED) & (last_moves - firsts + 1 == game.max_steps)
        usual = np.full(len(firsts), DRAW)
    said = np.where(steps.outcomes[lasts] != PLAYING, steps.outcomes[lasts], steps.outcomes[last_moves])
    is_cut &= (said != WIN) | (endings == Ending.TRUNCATED)
    return np.where(is_cut, TIMEOUT, np.where(said != PLAYING, said, usual))
