"""Q-learning (Watkins, 1989): one update a step. `tabular` and `approximate` say how Q is stored."""

from abc import abstractmethod
from collections.abc import Iterator
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from pydantic import Field

from sparring.checkpoints.checkpoint import Checkpoint, CheckpointHeader
from sparring.checkpoints.files import Arrays, prefixed, under
from sparring.configs.options import Options
from sparring.envs.core.contract import PLAYING
from sparring.envs.core.dice import Purpose, Stream, episode_dice, rng_key
from sparring.envs.core.interface.env import Env, ObservationSpec
from sparring.envs.core.interface.needs import Need, discrete_actions
from sparring.errors import UserError
from sparring.models.tiling import Tiling
from sparring.train.job import Job
from sparring.train.learner import Learner
from sparring.train.q_learning.feeds import ITERATION_STEPS, Feed, ObservationFeed, StateFeed
from sparring.train.q_learning.kernels import (
    Schedule,
    Steps,
    Waiting,
    between,
    choose_actions,
    learn_alone,
    learn_from_own_turn,
    learn_steps,
)
from sparring.train.rollouts.episode_stats import episode_metrics, episode_terms

UNLIMITED = 2**62


class QOptions(Options):
    learning_rate: float = Field(0.2, ge=0)
    """The share of each error that is corrected, at the start."""
    final_learning_rate: float | None = Field(None, ge=0)
    """The rate at the end, reached in a straight line. By default it stays the same."""
    exploration: float = Field(0.05, ge=0, le=1)
    """The chance of a random legal action, at the start."""
    final_exploration: float | None = Field(None, ge=0, le=1)
    """That chance at the end, reached in a straight line. By default it stays the same."""
    episodes: int | None = Field(None, ge=1)
    """Stop after this many episodes, unless the run's `steps` come first."""


class QLearner(Learner):
    needs: ClassVar[tuple[Need, ...]] = (discrete_actions,)
    has_policy = False
    ended_by = "episodes"

    model: Any
    bindings: dict[str, Any]
    tiling: Tiling | None = None

    def __init__(self, job: Job, options: QOptions) -> None:
        super().__init__(job, options)
        self.game = job.game
        self.reward = job.reward
        self.dice = episode_dice(rng_key(job.seed, Purpose.TRAIN, Stream.AGENT), np.arange(1))
        self.episode_limit = options.episodes or UNLIMITED
        self.sums = np.zeros(5)
        self.specs = self.observations()
        self.feed: Feed
        if self.reads_states(self.game):
            self.feed = StateFeed(job)
            self.build_for_states()
        else:
            self.feed = feed = ObservationFeed(job, self.specs, self._code)
            self.build_for_observations(feed.sample())
        self.takes_own_turns = self.game.lineup.is_self_play and not self.game.values_mirror
        if self.takes_own_turns:
            self.bindings |= {"learn_step": learn_from_own_turn, "BY_PLAYER": self.game.has_general_payoffs}
        if job.start:
            self._start_from(job.start)

    def _start_from(self, start: Checkpoint) -> None:
        seen = ", ".join(repr(spec.name) for spec in self.specs)
        if (start.header.model, start.header.observations) != (self.model_kind, self.specs):
            raise UserError(f"{self.name} can only start from a {self.model_kind} checkpoint that sees {seen}")
        self._load(start.arrays)

    @classmethod
    def reads_states(cls, game: Env) -> bool:
        """Whether its kernels get the game's own states, which is far faster than to get observations."""
        return game.is_lone_player

    @abstractmethod
    def observations(self) -> tuple[ObservationSpec, ...]:
        """What Q depends on."""

    @abstractmethod
    def build_for_states(self) -> None:
        """Sets `model` and `bindings`."""

    @abstractmethod
    def build_for_observations(self, sample: np.ndarray) -> None:
        """Sets those and any `tiling`, to suit these rows of numbers from random play."""

    def _code(self, numbers: np.ndarray) -> np.ndarray:
        return self.tiling.cells(numbers) if self.tiling else numbers.astype(np.float32)

    @abstractmethod
    def learnt(self) -> Arrays:
        """The arrays of a checkpoint, apart from those of the tiling."""

    @abstractmethod
    def load(self, arrays: Arrays) -> None:
        """The inverse of `learnt`."""

    @abstractmethod
    def model_metrics(self) -> dict[str, float]:
        """What to log about the model."""

    @property
    def episodes(self) -> int:
        """How many have ended."""
        return self.feed.episodes

    def model_options(self) -> dict[str, Any]:
        return {}

    def _iterations(self, total: int) -> Iterator[None]:
        game = self.game
        options = self.options

        def ends(first: float, final: float | None) -> tuple[float, float]:
            return first, first if final is None else final

        schedule = Schedule(
            ends(options.learning_rate, options.final_learning_rate),
            ends(options.exploration, options.final_exploration),
            total,
            self.episode_limit,
            game.max_steps,
            self.reward.discount,
            self.reward.scale,
            self.reward.win,
            self.reward.loss,
        )
        q = np.zeros(game.action_space.size)
        while self._goes_on(schedule):
            last = min(total, self.num_timesteps + min(ITERATION_STEPS[game.speed], max(1, total // 100)))
            steps = self._begin_iteration()
            if self.feed.plays_in_kernel:
                learn = self.feed.compile(learn_alone, **self.bindings)
                arguments = (self.model, steps, self.feed.data, schedule, self.dice[0], q, self.feed.batch.games)
                self.num_timesteps = learn(self.num_timesteps, last, *arguments)
            else:
                self._learn_in_batch(last, steps, schedule, q)
            yield

    def _goes_on(self, schedule: Schedule) -> bool:
        return self.num_timesteps < schedule.steps and self.episodes < schedule.episodes

    def _begin_iteration(self) -> Steps:
        feed = self.feed
        batch = self.feed.batch
        feed.begin(self.num_timesteps)
        actions = np.zeros(batch.rows, np.int64)
        columns = (feed.states, batch.masks, feed.rewards, batch.results, self.sums, batch.payoffs)
        return Steps(feed.states.copy(), actions, *columns, self._waiting)

    @cached_property
    def _waiting(self) -> Waiting:
        states = self.feed.states
        shape = (len(states), len(self.game.players) if self.takes_own_turns else 0)
        return Waiting(
            np.zeros((*shape, states.shape[1]), states.dtype), np.zeros(shape, np.int64), *np.zeros((2, *shape))
        )

    def _unfinished(self) -> Arrays:
        """Only games that are played in a kernel pause within an episode."""
        is_needed = self.takes_own_turns and self.feed.plays_in_kernel
        return prefixed("waiting", self._waiting._asdict()) if is_needed else {}

    def _learn_in_batch(self, last: int, steps: Steps, schedule: Schedule, q: np.ndarray) -> None:
        feed = self.feed
        batch = self.feed.batch
        choose, learn = (feed.compile(kernel, **self.bindings) for kernel in (choose_actions, learn_steps))
        while self._goes_on(schedule) and (self.num_timesteps < last or not feed.can_pause):
            progress = max(self.num_timesteps / schedule.steps, self.episodes / schedule.episodes)
            rows = np.flatnonzero(batch.results == PLAYING)
            games = np.flatnonzero(batch.outcomes == PLAYING)
            shared = (self.model, steps, feed.data, rows)
            choose(*shared, between(schedule.exploration, progress), self.dice[0], q)
            feed.step(steps.actions)
            learn(*shared, schedule, progress, self.dice[0], q)
            self.sums += np.sum(episode_terms(batch.outcomes[games], batch.scores[games], batch.steps[games]), axis=1)
            self.num_timesteps += len(rows)
            feed.restart(wants_pause=self.num_timesteps >= last)

    def drain_metrics(self) -> dict[str, float]:
        metrics = episode_metrics(self.sums, self.game) | {"train/episodes": self.episodes}
        self.sums[:] = 0
        return metrics | self.model_metrics()

    def checkpoint(self) -> Checkpoint:
        header = CheckpointHeader(
            model=self.model_kind,
            options=self.model_options(),
            outputs="q",
            observations=self.specs,
            game=self.game.record(),
            reward=self.reward.scaled(self.reward.scale),
            learner=self.name,
            steps=self.num_timesteps,
        )
        return Checkpoint(header, self._model_arrays())

    def _model_arrays(self) -> Arrays:
        return self.learnt() | (self.tiling._asdict() if self.tiling else {})

    def _load(self, arrays: Arrays) -> None:
        """What was learnt means something only with the tiling that it was learnt with."""
        stored = Tiling.stored(arrays)
        if (stored and stored.columns.shape) != (self.tiling and self.tiling.columns.shape):
            raise UserError(f"{self.name} can't go on from a checkpoint with other bins or tiles")
        self.tiling = stored
        self.load(arrays)

    def arrays(self) -> Arrays:
        games = prefixed("games", self.feed.arrays())
        return prefixed("model", self._model_arrays()) | games | self._unfinished() | {"dice": self.dice["stream"]}

    def restore(self, arrays: Arrays, steps: int) -> None:
        self.num_timesteps = steps
        self._load(under("model", arrays))
        self.feed.restore(under("games", arrays))
        self.dice["stream"] = arrays["dice"]
        for name, column in self._unfinished().items():
            column[:] = arrays.get(name, 0)  # a run of format 2 has none
