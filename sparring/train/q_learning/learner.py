"""Q-learning (Watkins, 1989): one update a step. `tabular` and `approximate` say how Q is stored."""

from abc import abstractmethod
from collections.abc import Iterator
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np
from pydantic import Field

from sparring.checkpoints.checkpoint import Checkpoint, CheckpointHeader
from sparring.checkpoints.files import Arrays, prefixed, under
from sparring.configs.options import Options
from sparring.envs.core.contract import NO_BEST, PLAYING, TIMEOUT, State, copy_state, keep_best, to_move, turn_sign
from sparring.envs.core.dice import Dice, Purpose, Stream, episode_dice, rng_key, uniform
from sparring.envs.core.interface.env import Env, ObservationSpec
from sparring.envs.core.interface.needs import Need, discrete_actions
from sparring.envs.core.jit.compiling import builtin_rule, template
from sparring.envs.core.kernels import Games, restart_one, step_one
from sparring.envs.rewards import with_bonus
from sparring.errors import UserError
from sparring.models.tiling import Tiling
from sparring.train.job import Job
from sparring.train.learner import Learner
from sparring.train.q_learning.feeds import ITERATION_STEPS, Feed, ObservationFeed, StateFeed
from sparring.train.rollouts.episode_stats import episode_metrics, episode_terms

UNLIMITED = 2**62
BY_PLAYER = False  # a placeholder: whether a step's `payoffs` are filled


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


class Schedule(NamedTuple):
    rate: tuple[float, float]  # at the start and at the end
    exploration: tuple[float, float]
    steps: int
    episodes: int
    max_steps: int
    discount: float
    scale: float
    win: float
    loss: float


class Waiting(NamedTuple):
    """Shaped [game, player]: the last move, until its player moves again, and what has come of it so far."""

    states: np.ndarray
    actions: np.ndarray
    earned: np.ndarray
    discounts: np.ndarray  # 0 if no move waits


class Steps(NamedTuple):
    """The last step of each game. The arrays of where it led are the batch's own."""

    before: np.ndarray
    actions: np.ndarray
    after: np.ndarray
    masks: np.ndarray
    rewards: np.ndarray
    results: np.ndarray
    sums: np.ndarray  # of `episode_terms`
    payoffs: np.ndarray
    waiting: Waiting


def q_values(model: Any, state: State, data: Any, q: np.ndarray) -> None:
    """A placeholder: writes Q(state, action) for each action into `q`."""
    raise NotImplementedError


@template
def exploration_bonus(model: Any, state: State, data: Any, q: np.ndarray) -> None:
    """Adds any bonus for trying each action to `q`. A learner that has one binds its own."""


def update_q(model: Any, state: State, data: Any, action: int, change: float) -> None:
    """A placeholder: moves Q(state, action) by `change`, the error times the learning rate."""
    raise NotImplementedError


@builtin_rule
def pick(q: np.ndarray, mask: np.ndarray, explores: bool, dice: Dice) -> int:
    """Any legal action when exploring, and otherwise any of the best."""
    best = NO_BEST
    for action in range(len(q)):
        if mask[action]:
            best = keep_best(best, action, 0.0 if explores else q[action], dice)
    return best[0]


@builtin_rule
def between(ends: tuple[float, float], progress: float) -> float:
    return ends[0] + progress * (ends[1] - ends[0])


@template
def choose_action(model: Any, state: State, data: Any, mask: np.ndarray, chance: float, dice: Dice, q: Any) -> int:
    """Epsilon-greedy, with that chance of exploring."""
    q_values(model, state, data, q)
    exploration_bonus(model, state, data, q)
    return pick(q, mask, uniform(dice) < chance, dice)


@template
def move_q(
    model: Any, state: State, data: Any, action: int, target: float, schedule: Schedule, progress: float, q: Any
) -> None:
    q_values(model, state, data, q)
    update_q(model, state, data, action, between(schedule.rate, progress) * (target - q[action]))


@template
def learn_step(
    model: Any, steps: Steps, row: int, data: Any, schedule: Schedule, progress: float, dice: Dice, q: np.ndarray
) -> None:
    before, after, action, result = steps.before[row], steps.after[row], steps.actions[row], steps.results[row]
    target = schedule.scale * with_bonus(steps.rewards[row], result, schedule.win, schedule.loss)
    if result in (PLAYING, TIMEOUT):  # the step limit is no real ending
        q_values(model, after, data, q)
        discount = schedule.discount * turn_sign(to_move(before, data), to_move(after, data))
        target += discount * q[pick(q, steps.masks[row], False, dice)]
    move_q(model, before, data, action, target, schedule, progress, q)


@template
def learn_from_own_turn(
    model: Any, steps: Steps, row: int, data: Any, schedule: Schedule, progress: float, dice: Dice, q: np.ndarray
) -> None:
    """`learn_step` where the next player's value doesn't tell the mover's. A move waits for its player's next turn."""
    waiting, result = steps.waiting, steps.results[row]
    mover, next_mover = to_move(steps.before[row], data), to_move(steps.after[row], data)
    copy_state(steps.before[row], waiting.states[row, mover])
    waiting.actions[row, mover] = steps.actions[row]
    waiting.earned[row, mover] = 0.0
    waiting.discounts[row, mover] = 1.0
    for player in range(waiting.actions.shape[1]):
        reward = turn_sign(mover, player) * with_bonus(steps.rewards[row], result, schedule.win, schedule.loss)
        reward = steps.payoffs[row, player] if BY_PLAYER else reward
        waiting.earned[row, player] += waiting.discounts[row, player] * schedule.scale * reward
        waiting.discounts[row, player] *= schedule.discount
        has_future = result in (PLAYING, TIMEOUT) and player == next_mover
        if waiting.discounts[row, player] and (has_future or result != PLAYING):
            target = waiting.earned[row, player]
            if has_future:
                q_values(model, steps.after[row], data, q)
                target += waiting.discounts[row, player] * q[pick(q, steps.masks[row], False, dice)]
            move_q(
                model, waiting.states[row, player], data, waiting.actions[row, player], target, schedule, progress, q
            )
        if result != PLAYING:
            waiting.discounts[row, player] = 0.0


@template
def learn_alone(
    first: int, last: int, model: Any, steps: Steps, data: Any, schedule: Schedule, dice: Dice, q: Any, games: Games
) -> int:
    """Plays and learns from step `first` to `last`, or to the plan's last episode. Returns the step reached."""
    for now in range(first, last):
        if games.episodes[0] >= schedule.episodes:
            return now
        progress = max(now / schedule.steps, games.episodes[0] / schedule.episodes)
        chance = between(schedule.exploration, progress)
        copy_state(steps.after[0], steps.before[0])
        steps.actions[0] = choose_action(model, steps.before[0], data, steps.masks[0], chance, dice, q)
        step_one(0, games, data, steps.actions, 0, schedule.max_steps, False)
        learn_step(model, steps, 0, data, schedule, progress, dice, q)
        if games.results[0] != PLAYING:
            for index, term in enumerate(episode_terms(games.results[0], games.scores[0], games.steps[0])):
                steps.sums[index] += term
            restart_one(0, games, data)
    return last


@template
def choose_actions(model: Any, steps: Steps, data: Any, rows: np.ndarray, chance: float, dice: Dice, q: Any) -> None:
    for row in rows:
        copy_state(steps.after[row], steps.before[row])
        steps.actions[row] = choose_action(model, steps.before[row], data, steps.masks[row], chance, dice, q)


@template
def learn_steps(
    model: Any, steps: Steps, data: Any, rows: np.ndarray, schedule: Schedule, progress: float, dice: Dice, q: Any
) -> None:
    for row in rows:
        learn_step(model, steps, row, data, schedule, progress, dice, q)


class QLearner(Learner):
    needs: ClassVar[tuple[Need, ...]] = (discrete_actions,)
    has_policy = False
    ends_by_itself = True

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
        game, options = self.game, self.options

        def ends(first: float, final: float | None) -> tuple[float, float]:
            return first, first if final is None else final

        schedule = Schedule(
            ends(options.learning_rate, options.final_learning_rate),
            ends(options.exploration, options.final_exploration),
            total,
            self.episode_limit,
            game.max_steps,
            **{key: value for key, value in self.reward if key != "clip"},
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
        feed, batch = self.feed, self.feed.batch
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
        feed, batch = self.feed, self.feed.batch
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
