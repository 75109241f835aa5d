"""The games that a Q-learner plays, and the row of numbers that stands for each position: its state."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from math import prod
from typing import Any

import numpy as np

from sparring.checkpoints.files import Arrays
from sparring.envs.core.contract import PLAYING, State
from sparring.envs.core.dice import Purpose
from sparring.envs.core.interface.env import ObservationSpec, Speed
from sparring.envs.core.interface.random_play import random_moves
from sparring.envs.core.jit.compiling import builtin_rule, specialise
from sparring.models.tiling import numbers_of
from sparring.train.job import Job

OPPOSED_GAMES = 64  # an opponent answers many games in one call; with none, a single game is played in compiled code
OBSERVED_ROWS = {Speed.COMPILED: 64, Speed.PYTHON: 32, Speed.SLOW: 8}
ITERATION_STEPS = {Speed.COMPILED: 50_000, Speed.PYTHON: 10_000, Speed.SLOW: 1000}  # at most
SAMPLE_STEPS = 200
SAMPLE_NUMBERS = 2**22


class Feed(ABC):
    batch: Any
    states: np.ndarray  # a row for each of the batch's, overwritten in place like the rewards
    rewards: np.ndarray
    data: Any = 0  # what templates get beside a state
    plays_in_kernel = False

    @abstractmethod
    def compile(self, function: Callable[..., Any], **rules: Any) -> Callable[..., Any]:
        """The template, for these states."""

    @property
    @abstractmethod
    def episodes(self) -> int:
        """How many have ended."""

    @property
    def can_pause(self) -> bool:
        """Whether `arrays` holds all that is needed to go on."""
        return True

    def begin(self, steps: int) -> None:  # noqa: B027
        """Begins an iteration, after that many steps."""

    def step(self, actions: np.ndarray) -> None:
        self.batch.step(actions)

    def restart(self, wants_pause: bool) -> None:
        self.batch.restart()

    @abstractmethod
    def arrays(self) -> Arrays: ...

    @abstractmethod
    def restore(self, arrays: Arrays) -> None: ...


class StateFeed(Feed):
    """The states of compiled rules, which the learner's kernels encode."""

    def __init__(self, job: Job) -> None:
        self.rules = job.game.simulator
        self.data = self.rules.data
        self.plays_in_kernel = not job.game.lineup.opponent
        self.batch = job.game.batch(1 if self.plays_in_kernel else OPPOSED_GAMES)
        self.batch.start(job.seed, Purpose.TRAIN)
        self.states = self.batch.games.states
        self.rewards = self.batch.rewards

    def compile(self, function: Callable[..., Any], **rules: Any) -> Callable[..., Any]:
        return self.rules.compile(function, **rules)

    @property
    def episodes(self) -> int:
        return int((self.batch.games.episodes // self.batch.size).sum())

    def arrays(self) -> Arrays:
        return self.batch.arrays()

    def restore(self, arrays: Arrays) -> None:
        self.batch.restore(arrays)


@builtin_rule
def first_numbers(state: State, data: Any, out: np.ndarray) -> None:
    cells = out.flat
    for index in range(out.size):
        cells[index] = state[index]


@builtin_rule
def last_number(state: State, data: Any) -> int:
    return int(state[-1])


class ObservationFeed(Feed):
    """A state is what the learner's `code` makes of the observation, and then who is to move.

    It pauses only between episodes. So it resumes exactly, although a game's insides can't be stored.
    """

    def __init__(self, job: Job, specs: tuple[ObservationSpec, ...], code: Callable[[np.ndarray], np.ndarray]) -> None:
        self.game = job.game
        self.seed = job.seed
        self.clip = job.reward.clip or np.inf
        self.specs = specs
        self.code = code
        self.batch = self.game.batch(max(1, OBSERVED_ROWS[self.game.speed] // self.game.units))
        self.rewards = np.zeros(self.batch.rows)
        self.ended = np.zeros(1, np.int64)

    def sample(self) -> np.ndarray:
        """The numbers of some observations in random play, which is the same for every seed."""
        batch = self.batch
        numbers = batch.rows * sum(prod(spec.shape) for spec in self.specs)
        batch.start(0, Purpose.TRAIN)
        seen = []
        for actions in random_moves(batch, min(SAMPLE_STEPS, 2 + SAMPLE_NUMBERS // numbers)):
            seen.append(numbers_of(self.game, self.specs, batch.positions())[batch.results == PLAYING])
            batch.step(actions, restart=True)
        return np.concatenate(seen).astype(np.float32)

    def compile(self, function: Callable[..., Any], **rules: Any) -> Callable[..., Any]:
        return specialise(function, encode=first_numbers, to_move=last_number, **rules)

    @property
    def episodes(self) -> int:
        return int(self.ended[0])

    @property
    def can_pause(self) -> bool:
        return not (self.batch.outcomes == PLAYING).any()

    def begin(self, steps: int) -> None:
        self.batch.start(self.seed, Purpose.TRAIN, first=steps * self.batch.size)  # no episode has had these numbers
        self.states = self._states(np.ones(self.batch.rows, np.bool_))

    def step(self, actions: np.ndarray) -> None:
        batch = self.batch
        acting = batch.results == PLAYING
        unfinished = batch.outcomes == PLAYING
        batch.step(actions)
        self.ended += np.count_nonzero(batch.outcomes[unfinished] != PLAYING)
        np.clip(batch.rewards, -self.clip, self.clip, out=self.rewards)
        self._observe(acting | (batch.results == PLAYING))

    def restart(self, wants_pause: bool) -> None:
        batch = self.batch
        if not wants_pause and (batch.outcomes != PLAYING).any():
            idle = batch.results != PLAYING
            batch.restart()
            self._observe(idle & (batch.results == PLAYING))

    def _observe(self, rows: np.ndarray) -> None:
        if rows.any():
            self.states[rows] = self._states(rows)

    def _states(self, rows: np.ndarray) -> np.ndarray:
        positions = {name: array[rows] for name, array in self.batch.positions().items()}
        codes = self.code(numbers_of(self.game, self.specs, positions))
        return np.column_stack([codes, self.batch.movers[rows]])

    def arrays(self) -> Arrays:
        return {"ended": self.ended}

    def restore(self, arrays: Arrays) -> None:
        self.ended[:] = arrays["ended"]
