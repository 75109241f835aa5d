"""Streams traces as supervised examples, a bounded amount at a time."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from math import ceil
from pathlib import Path

import numpy as np

from sparring.checkpoints.files import Arrays
from sparring.checkpoints.traces import PERSON, UNLABELLED, Shard, Traces, recorded_game
from sparring.envs.core.contract import DRAW, LOSS, PLAYING, TIMEOUT, WIN
from sparring.envs.core.interface.env import Env
from sparring.envs.core.payoffs import MOST_PLAYERS
from sparring.envs.core.styles import STYLE, Styles
from sparring.envs.returns import discounted_returns, returns_by_player
from sparring.envs.rewards import Reward
from sparring.errors import UserError
from sparring.train.imitation.quality import Weighting, weighting_for
from sparring.train.updates.scaling import are_tame

BUFFER_BYTES = 2**27  # shards that fit in this are shuffled together
STYLE_EXAMPLES = 64  # of each expert
PADDING = -1


@dataclass(frozen=True)
class ShuffleBuffer:
    """Some shards in memory."""

    positions: Arrays
    masks: np.ndarray
    labels: np.ndarray
    returns: np.ndarray  # NaN in an episode that the step limit cut short, whose return is unknown
    ends: np.ndarray  # the number of the last row of each row's episode
    memory_ends: np.ndarray  # the row after its mover's last decision in that episode
    training: np.ndarray  # whether the row is a decision to train on
    held_out: np.ndarray  # or one to validate on
    weights: np.ndarray  # by how well the row's episode went for its mover
    z: np.ndarray | None  # of the episode so far

    def sequences(self, chosen: np.ndarray, slots: int, length: int, random: np.random.Generator) -> np.ndarray:
        """The chosen rows as whole episodes, shuffled into slots. Each `length` x `slots` is a minibatch [time, slot].

        Each player's part in an episode is a sequence of its own, so that no player recalls what another has seen.
        A slot goes on in the next minibatch, and when it has run out it holds PADDING.
        """
        rows = np.flatnonzero(chosen)
        if not len(rows):
            return rows
        rows = rows[np.argsort(random.permutation(len(chosen))[self.memory_ends[rows]], kind="stable")]
        places = np.arange(len(rows))
        starts = np.maximum.accumulate(places * (np.diff(self.memory_ends[rows], prepend=-1) != 0))
        slot = starts * slots // len(rows)
        times = places - np.searchsorted(slot, slot)
        table = np.full((length * (times.max() // length + 1), slots), PADDING)
        table[times, slot] = rows
        return table.ravel()


class TraceDataset:
    """Whole episodes are held out, because the steps of one episode are too alike to test each other."""

    def __init__(
        self,
        experts: Mapping[str, Traces],
        game: Env,
        observations: tuple[str, ...],
        reward: Reward,
        validation: float,
        won_only: bool,
        quality: float = 0.0,
        earlier: Sequence[Traces] = (),
    ) -> None:
        """`earlier` traces are pooled with the experts'."""
        self.experts = experts
        self.reward = reward
        self.validation = validation
        self.won_only = won_only
        first = next(iter(experts.values()))
        self.game = recorded_game(first, game, observations)
        simulator = self.game.simulator
        self.statistic = simulator.statistic if simulator and STYLE in observations else None
        self.every = every = [*earlier, *experts.values()]
        self.paths = [path for traces in every for path in traces.written()]
        self.unrewarded = {path for traces in every if not traces.header.has_rewards for path in traces.written()}
        self.discount = game.discount
        self.pays_each = game.pays_each
        self.weighting = Weighting()
        if quality and _are_mixed(every) and not (self.statistic or self.unrewarded):
            self.weighting = weighting_for(game, self._each_return(self.paths), quality)
        if len(self.paths) == 1:
            self._load = lru_cache(1)(self._load)  # type: ignore[method-assign]
        self.training_size = sum(int(self._split(Shard.load(path, positions=False))[0].sum()) for path in self.paths)
        if not self.training_size:
            raise UserError(f"{first.folder} holds no {'won' if won_only else 'finished'} episode to train on")

    def typical_returns(self) -> np.ndarray:
        """Each shard's root mean square return, before scaling. An episode cut short counts as far as it went."""
        sizes = []
        reward = self.reward.scaled(1)
        for shard in (Shard.load(path, positions=False) for path in self.paths):
            returns = self._movers_returns(shard, reward, _as_ended(shard.results))
            starts = _starts(shard.results)
            peaks = np.maximum.reduceat(np.abs(returns), starts)
            is_counted = np.repeat(are_tame(peaks), np.diff(starts, append=len(returns)))
            sizes.append(np.sqrt(np.mean(returns[is_counted] ** 2)))
        return np.array(sizes)

    def buffers(self, random: np.random.Generator | None = None) -> Iterator[ShuffleBuffer]:
        """Every shard once, in order or shuffled."""
        paths = [self.paths[index] for index in random.permutation(len(self.paths))] if random else self.paths
        count = min(len(paths), ceil(sum(path.stat().st_size for path in paths) / BUFFER_BYTES))
        return (self._load(tuple(paths[first::count])) for first in range(count))

    def styles(self) -> Styles:
        """The z of some of each expert's games, won ones if it has any. The commonest comes first."""
        if not self.statistic:
            return {}
        styles = {}
        for name, traces in self.experts.items():
            for shard in map(Shard.load, list(traces.written())[:1]):
                finals = shard.results == WIN if WIN in shard.results else shard.results != PLAYING
                found = self._z(shard.positions, shard.results)[finals].tolist()
                styles[name] = [list(Counter(map(tuple, found)).most_common(1)[0][0]), *found[: STYLE_EXAMPLES - 1]]
        return styles

    def _z(self, positions: Arrays, results: np.ndarray) -> np.ndarray:
        assert self.statistic
        states = positions["states"]
        events = self.statistic.events(self.game.simulator, np.roll(states, 1, axis=0), states)
        return self.statistic.running(events, np.roll(results != PLAYING, 1))

    def _load(self, paths: tuple[Path, ...]) -> ShuffleBuffer:
        shards = [Shard.load(path) for path in paths]
        results = np.concatenate([shard.results for shard in shards])
        positions = {name: np.concatenate([shard.positions[name] for shard in shards]) for name in shards[0].positions}
        training, held_out = np.concatenate([self._split(shard) for shard in shards], axis=1)
        labels = np.concatenate([shard.labels for shard in shards])
        return ShuffleBuffer(
            positions,
            np.concatenate([shard.masks for shard in shards]),
            labels.astype(np.float32) if labels.dtype.kind == "f" else labels.astype(np.int64).clip(0),
            np.concatenate(list(map(self._returns, shards, paths))),
            _ends(results),
            _memory_ends(results, [shard.movers for shard in shards if shard.movers is not None]),
            training,
            held_out,
            np.concatenate(list(map(self._weights, shards))).astype(np.float32),
            self._z(positions, results) if self.statistic else None,
        )

    def _episode_returns(self, shard: Shard, discount: float) -> np.ndarray:
        """For each row, what its whole episode paid its mover."""
        if shard.payoffs is not None:
            totals = returns_by_player(shard.payoffs, _as_ended(shard.results), discount)[_starts(shard.results)]
            return shard.of_movers(totals[shard.episodes - shard.first_episode])
        signs = shard.signs
        returns = discounted_returns(shard.rewards.astype(float), _as_ended(shard.results), signs, discount)
        starts = _starts(shard.results)
        return signs * np.repeat((returns * signs)[starts], np.diff(starts, append=len(signs)))

    def _each_return(self, paths: Sequence[Path], discount: float | None = None) -> np.ndarray:
        """Of each episode, and in a turn-based game of each one's part in it."""
        found = []
        for shard in (Shard.load(path, positions=False) for path in paths):
            starts = _starts(shard.results)
            if shard.payoffs is None:
                returns = self._episode_returns(shard, discount or self.discount)[starts]
                found += [returns] if shard.movers is None else [returns, -returns]
            else:
                found += list(
                    returns_by_player(shard.payoffs, _as_ended(shard.results), discount or self.discount)[starts].T
                )
        return np.concatenate(found)

    def scores(self) -> tuple[float, float] | None:
        """The mean score of the traces that an expert has played alone, plain and as they are weighted."""
        own = [traces for traces in self.every if traces.header.has_rewards and not traces.header.player]
        if not own or self.game.players or self.game.units > 1:
            return None
        paths = [path for traces in own for path in traces.written()]
        scores = self._each_return(paths, discount=1.0)
        return float(scores.mean()), float(np.average(scores, weights=self.weighting.weights(self._each_return(paths))))

    def _weights(self, shard: Shard) -> np.ndarray:
        if not self.weighting.steepness:
            return np.ones(len(shard.results))
        return self.weighting.weights(self._episode_returns(shard, self.discount))

    def _returns(self, shard: Shard, path: Path) -> np.ndarray:
        if path in self.unrewarded:
            return np.full(len(shard.results), np.nan, np.float32)
        return self._movers_returns(shard, self.reward, shard.results).astype(np.float32)

    def _movers_returns(self, shard: Shard, reward: Reward, endings: np.ndarray) -> np.ndarray:
        """From each row on. They are NaN in an episode that `endings` give as cut short."""
        if shard.payoffs is None:
            return discounted_returns(
                reward.shaped(shard.rewards, shard.results), endings, shard.signs, reward.discount
            )
        results = np.full(shard.payoffs.shape, PLAYING)
        results[shard.results != PLAYING] = shard.standings(self.pays_each)[0]
        return shard.of_movers(returns_by_player(reward.shaped(shard.payoffs, results), endings, reward.discount))

    def _has_won(self, shard: Shard) -> np.ndarray:
        """Whether each row's mover has won its episode."""
        if shard.payoffs is not None:
            return shard.of_movers(shard.standings(self.pays_each)[0][shard.episodes - shard.first_episode]) == WIN
        signs = shard.signs
        ends = _ends(shard.results)
        return shard.results[ends] == np.where(signs == signs[ends], WIN, LOSS)

    def _split(self, shard: Shard) -> np.ndarray:
        """Which rows are to train on, and which to validate on."""
        episodes = shard.episodes
        results = shard.results
        is_labelled = shard.labels.ndim > 1 or shard.labels != UNLABELLED
        counts = (results == PLAYING) & is_labelled & (self._weights(shard) > 0)
        if self.won_only:
            counts &= self._has_won(shard)
        held_out = np.floor((episodes + 1) * self.validation) > np.floor(episodes * self.validation)
        return np.stack([counts & ~held_out, counts & held_out])


def _are_mixed(every: Sequence[Traces]) -> bool:
    """One program's games differ only by luck, and its unlucky ones teach as much as the rest."""
    agents = {traces.header.agent for traces in every}
    return len(agents) > 1 or PERSON in agents or any(traces.header.is_imported for traces in every)


def _as_ended(results: np.ndarray) -> np.ndarray:
    """So that an episode that was cut short counts as far as it went."""
    return np.where(results == TIMEOUT, DRAW, results).astype(np.int8)


def _starts(results: np.ndarray) -> np.ndarray:
    return np.flatnonzero(np.roll(results != PLAYING, 1))


def _memory_ends(results: np.ndarray, movers: Sequence[np.ndarray]) -> np.ndarray:
    ends = _ends(results)
    if not movers:
        return ends
    _, parts = np.unique(ends * MOST_PLAYERS + np.concatenate(movers), return_inverse=True)
    decisions = np.flatnonzero(results == PLAYING)
    lasts = np.zeros(len(results), np.int64)
    np.maximum.at(lasts, parts[decisions], decisions)
    return lasts[parts] + 1


def _ends(results: np.ndarray) -> np.ndarray:
    finals = np.flatnonzero(results != PLAYING)
    return np.repeat(finals, np.diff(finals, prepend=-1))
