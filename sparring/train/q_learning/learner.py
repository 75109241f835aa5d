"""Q-learning (Watkins, 1989): one update a step. `tabular` and `approximate` say how Q is stored."""

from abc import abstractmethod
from collections.abc import Iterator
from typing import Any, ClassVar, NamedTuple

import numpy as np
from pydantic import Field

from sparring.checkpoints.checkpoint import Checkpoint, CheckpointHeader
from sparring.checkpoints.files import Arrays, prefixed, under
from sparring.configs.options import Options
from sparring.envs.core.contract import NO_BEST, PLAYING, TIMEOUT, State, copy_state, keep_best, to_move, turn_sign
from sparring.envs.core.dice import Dice, Purpose, Stream, episode_dice, rng_key, uniform
from sparring.envs.core.interface.env import ObservationSpec
from sparring.envs.core.interface.needs import Need, whole_states
from sparring.envs.core.jit.compiling import builtin_rule, template
from sparring.envs.core.kernels import Games, restart_one, step_one
from sparring.envs.core.side import Side
from sparring.envs.rewards import with_bonus
from sparring.errors import UserError
from sparring.train.job import Job
from sparring.train.learner import Learner
from sparring.train.rollouts.episode_stats import episode_metrics, episode_terms

UNLIMITED = 2**62
FALLING = {"final_learning_rate": 0, "final_exploration": 0.02}  # as a comparison has them
OPPOSED_GAMES = 64  # an opponent answers many games in one call; with none, a single game is played in compiled code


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


class Steps(NamedTuple):
    """The last step of each game. The arrays of where it led are the batch's own."""

    before: np.ndarray
    actions: np.ndarray
    after: np.ndarray
    masks: np.ndarray
    rewards: np.ndarray
    results: np.ndarray
    sums: np.ndarray  # of `episode_terms`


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
def learn_step(
    model: Any, steps: Steps, row: int, data: Any, schedule: Schedule, progress: float, dice: Dice, q: np.ndarray
) -> None:
    before, after, action, result = steps.before[row], steps.after[row], steps.actions[row], steps.results[row]
    target = schedule.scale * with_bonus(steps.rewards[row], result, schedule.win, schedule.loss)
    if result in (PLAYING, TIMEOUT):  # the step limit is no real ending
        q_values(model, after, data, q)
        discount = schedule.discount * turn_sign(to_move(before, data), to_move(after, data))
        target += discount * q[pick(q, steps.masks[row], False, dice)]
    q_values(model, before, data, q)
    update_q(model, before, data, action, between(schedule.rate, progress) * (target - q[action]))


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
def choose_actions(model: Any, steps: Steps, data: Any, chance: float, dice: Dice, q: np.ndarray) -> None:
    for row in range(len(steps.actions)):
        copy_state(steps.after[row], steps.before[row])
        steps.actions[row] = choose_action(model, steps.before[row], data, steps.masks[row], chance, dice, q)


@template
def learn_steps(model: Any, steps: Steps, data: Any, schedule: Schedule, progress: float, dice: Dice, q: Any) -> None:
    for row in range(len(steps.actions)):
        learn_step(model, steps, row, data, schedule, progress, dice, q)


class QLearner(Learner):
    needs: ClassVar[tuple[Need, ...]] = (whole_states,)
    has_policy = False
    ends_by_itself = True

    model: Any
    spec: ObservationSpec
    bindings: dict[str, Any]

    def __init__(self, job: Job, options: QOptions) -> None:
        super().__init__(job, options)
        self.game: Side = job.game.simulator
        self.reward = job.reward
        self.batch = self.game.batch(OPPOSED_GAMES if self.game.lineup.opponent else 1)
        self.batch.start(job.seed, Purpose.TRAIN)
        self.dice = episode_dice(rng_key(job.seed, Purpose.TRAIN, Stream.AGENT), np.arange(1))
        self.episode_limit = options.episodes or UNLIMITED
        self.sums = np.zeros(5)
        self.build()
        if job.start:
            if (job.start.header.model, job.start.header.observations) != (self.model_kind, (self.spec,)):
                raise UserError(
                    f"{self.name} can only start from a {self.model_kind} checkpoint that sees {self.spec.name!r}"
                )
            self.load(job.start.arrays)

    @abstractmethod
    def build(self) -> None:
        """Sets `model`, `spec` and `bindings`."""

    @abstractmethod
    def learnt(self) -> Arrays:
        """The arrays of a checkpoint."""

    @abstractmethod
    def load(self, arrays: Arrays) -> None:
        """The inverse of `learnt`."""

    @abstractmethod
    def model_metrics(self) -> dict[str, float]:
        """What to log about the model."""

    @property
    def episodes(self) -> int:
        """How many have ended."""
        return int((self.batch.games.episodes // self.batch.size).sum())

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
        batch, states, q = self.batch, self.batch.games.states, np.zeros(game.action_space.size)
        actions = np.zeros(batch.size, np.int64)
        steps = Steps(states.copy(), actions, states, batch.masks, batch.rewards, batch.results, self.sums)
        while self.num_timesteps < total and self.episodes < schedule.episodes:
            last = min(total, self.num_timesteps + min(50_000, max(1, total // 100)))
            if game.lineup.opponent:
                self._learn_opposed(last, steps, schedule, q)
            else:
                arguments = (self.model, steps, game.data, schedule, self.dice[0], q, batch.games)
                self.num_timesteps = game.compile(learn_alone, **self.bindings)(self.num_timesteps, last, *arguments)
            yield

    def _learn_opposed(self, last: int, steps: Steps, schedule: Schedule, q: np.ndarray) -> None:
        batch, shared = self.batch, (self.model, steps, self.game.data)
        choose, learn = (self.game.compile(kernel, **self.bindings) for kernel in (choose_actions, learn_steps))
        while self.num_timesteps < last and self.episodes < schedule.episodes:
            progress = max(self.num_timesteps / schedule.steps, self.episodes / schedule.episodes)
            choose(*shared, between(schedule.exploration, progress), self.dice[0], q)
            batch.step(steps.actions)
            learn(*shared, schedule, progress, self.dice[0], q)
            self.sums += np.sum(episode_terms(batch.results, batch.scores, batch.steps), axis=1)
            batch.restart()
            self.num_timesteps += batch.size

    def drain_metrics(self) -> dict[str, float]:
        metrics = episode_metrics(self.sums, self.game) | {"train/episodes": self.episodes}
        self.sums[:] = 0
        return metrics | self.model_metrics()

    def checkpoint(self) -> Checkpoint:
        header = CheckpointHeader(
            model=self.model_kind,
            options=self.model_options(),
            outputs="q",
            observations=(self.spec,),
            game=self.game.record(),
            reward=self.reward.scaled(self.reward.scale),
            learner=self.name,
            steps=self.num_timesteps,
        )
        return Checkpoint(header, self.learnt())

    def arrays(self) -> Arrays:
        return prefixed("model", self.learnt()) | prefixed("games", self.batch.arrays()) | {"dice": self.dice["stream"]}

    def restore(self, arrays: Arrays, steps: int) -> None:
        self.num_timesteps = steps
        self.load(under("model", arrays))
        self.batch.restore(under("games", arrays))
        self.dice["stream"] = arrays["dice"]
