"""Masked DQN (Mnih et al., 2015): n-step, double or Munchausen and, if asked, dueling and prioritised."""

from math import ceil, log2, sqrt
from typing import Literal, Self

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from sparring.checkpoints.checkpoint import OutputKind
from sparring.checkpoints.files import Arrays
from sparring.checkpoints.traces import Traces
from sparring.configs.loader import merged
from sparring.envs.core.contract import PLAYING
from sparring.envs.core.interface.env import Env
from sparring.envs.core.interface.needs import discrete_actions
from sparring.errors import UserError
from sparring.models.distributions import Categorical
from sparring.models.network import q_values
from sparring.train.algorithms import defaults
from sparring.train.algorithms.algorithm import Algorithm, AlgorithmOptions, Schedule
from sparring.train.hardware.graphs import graphed
from sparring.train.job import Job
from sparring.train.learner import Config, Hook
from sparring.train.rollouts.replay_buffer import ReplayBuffer
from sparring.train.rollouts.rollout_buffer import take
from sparring.train.updates.backprop import Backward, PlainMLP
from sparring.train.updates.losses import double_q_targets, munchausen_targets, q_loss, soft_maximum, td_targets
from sparring.train.updates.muon import WEIGHT_DECAY
from sparring.train.updates.optimiser import flatten_parameters
from sparring.train.updates.scaling import update_standardisers

UPDATES_PER_ROLLOUT = 4
STEPS_PER_FIT = 64
TINY = 1e-20  # in place of a draw of 0
SCREEN_REPLAY = {"buffer_size": 50_000, "batch_size": 64, "train_freq": 16}

# With `defaults: auto`. They were tuned on part of benchmarks/dqn.py.
MUNCHAUSEN = {"optimiser": "muon", "dueling": True, "exploration_final_eps": 0.01}
ON_VECTORS = {"learning_rate": 4e-3, "munchausen_tau": 0.01, "exploration_fraction": 0.1, "exploration_repeat": 8}
ON_IMAGES = {
    "learning_rate": 1e-2,
    "munchausen_tau": 0.03,
    "n_steps": 2,  # Asterix learns sooner with 1, but Freeway far later
    "exploration_fraction": 0.05,
    "exploration_repeat": 4,
}
SMALL_CNN = {"channels": (16,), "hidden": (64,)}
IMAGE_DECAY = 0.3  # with much less, a network learns its buffer by heart, and not what a neighbouring cell means
REPLAYS = 4  # of each step
FEWEST_UPDATES = 3000
SMALLEST_BATCH, LARGEST_BATCH = 64, 512
UPDATES_PER_TARGET = 8
ROLLOUT_STEPS = 8


class DQNOptions(AlgorithmOptions):
    """Every count is of steps in all games together, so `n_envs` changes no cadence."""

    n_envs: int = Field(256, ge=1, le=2**20)
    """Games played at once, or units if a side has many."""
    defaults: Literal["adam", "auto"] = "adam"
    """The settings that fill its unset keys: those of double DQN with Adam or, with auto, those of Munchausen DQN with
    Muon where that suits the game."""
    learning_rate: float = Field(1e-3, ge=0)
    """The optimiser's rate at the start."""
    max_grad_norm: float = Field(10.0, gt=0)
    """Longer gradients are shortened to this length."""
    weight_decay: float = Field(WEIGHT_DECAY, ge=0, le=10)
    """With Muon, an update shrinks the hidden layers by this times the rate. They then forget the noise they replay."""
    buffer_size: int = Field(200_000, ge=1)
    """Steps that the replay buffer holds. A run's traces go into it first."""
    learning_starts: int = Field(5000, ge=0)
    """Steps played before the first update. By default, at most a quarter of the run."""
    batch_size: int = Field(512, ge=1, le=2**20)
    """Transitions in an update."""
    train_freq: int = Field(256, ge=1)
    """Steps played for each update."""
    rollout_steps: int | None = Field(None, ge=1, le=2**20)
    """Steps of each game, not of all together, between rounds of updates. By default, enough for four updates."""
    gradient_steps: int | None = Field(None, ge=-1)
    """Updates in each round, in place of train_freq. With -1, one for each step played."""
    huber: bool = False
    """An error of over one point counts in proportion, and not squared, as in SB3. Rare large losses count less."""
    target_update_interval: int = Field(10_000, ge=1)
    """Steps between copies of the network to its target."""
    n_steps: int = Field(3, ge=1, le=100)
    """Real rewards in a target, before it turns to the target network."""
    double: bool = True
    """The network picks the next action, and its target values it."""
    munchausen_tau: float = Field(0.0, ge=0)
    """Above 0, it is Munchausen DQN in place of double: it plays, and values, the softmax of Q at this temperature."""
    munchausen_alpha: float = Field(0.9, ge=0, lt=1)
    """A target then also has this share of its action's advantage, which widens the gaps between actions."""
    dueling: bool | None = None
    """Q is the state's value plus an advantage. By default only from a checkpoint: from scratch it starts slowly."""
    prioritised_alpha: float = Field(0.0, ge=0, le=1)
    """Transitions are replayed in proportion to their error to this power. 0 is uniform; 0.5 is usual."""
    prioritised_beta: float = Field(0.4, ge=0, le=1)
    """How far weights undo that bias at the start. It rises to 1."""
    exploration_initial_eps: float | None = Field(None, ge=0, le=1)
    """Each game's first chance of a random move. By default 1, or from a checkpoint the final chance."""
    exploration_final_eps: float = Field(0.02, ge=0, le=1)
    """That chance in the end."""
    exploration_fraction: float = Field(0.2, ge=0)
    """The share of the run over which it falls. Too short a fall can leave it stuck on its first habits."""
    exploration_repeat: int = Field(1, ge=1, le=1000)
    """Each game holds a random move for its own number of steps, from 1 to this, within a rollout."""

    @property
    def passes(self) -> float:
        is_double = self.double and not self.munchausen_tau
        per_example = 5 if is_double else 4  # three to learn, and one for each network that its target asks
        return 1 + per_example * self.batch_size / self.train_freq

    def for_trial(self) -> Self:
        return self.model_copy(update={"learning_starts": 0, "n_steps": min(self.n_steps, 3)})


def _suits_munchausen(game: Env) -> bool:
    """One player of an outside environment, whose steps are worth replaying often. Muon is too slow for a screen."""
    return not (defaults.is_compiled(game) or defaults.shows_screen(game) or game.lineup.is_self_play)


def _munchausen_defaults(game: Env, steps: int) -> Config:
    """Minibatches are as large as they can be, while the run still makes enough updates."""
    size = 2 ** round(log2(max(steps, 1) * REPLAYS / FEWEST_UPDATES))
    size = min(max(size, SMALLEST_BATCH), LARGEST_BATCH)
    train_freq = size // REPLAYS
    own: Config = MUNCHAUSEN | {"batch_size": size, "train_freq": train_freq}
    own["target_update_interval"] = UPDATES_PER_TARGET * train_freq
    if not defaults.is_costly(game):
        own["n_envs"] = UPDATES_PER_ROLLOUT * train_freq // ROLLOUT_STEPS

    sides = [max(spec.shape[1:]) for spec in game.select(()) if len(spec.shape) == 3]
    if not sides:
        return {DQN.name: own | ON_VECTORS}
    # The more updates a run makes, the longer its weights should remember.
    updates = max(steps / train_freq, FEWEST_UPDATES)
    own["weight_decay"] = round(IMAGE_DECAY * sqrt(FEWEST_UPDATES / updates), 2)
    return {DQN.name: own | ON_IMAGES, "network": SMALL_CNN if max(sides) <= defaults.SMALL_IMAGE else {}}


class DQN(Algorithm):
    name = "dqn"
    summary = "DQN, with a replay buffer."
    title = "DQN"
    Options = DQNOptions
    needs = (discrete_actions,)
    has_policy = False
    traces = "used"
    update_metrics = ("loss", "q_mean")

    @classmethod
    def defaults(cls, game: Env, steps: int, options: DQNOptions) -> Config:
        own = {"learning_starts": min(DQNOptions().learning_starts, steps // 4)}
        if not defaults.is_compiled(game):
            own["n_envs"] = 8 if defaults.is_costly(game) else 64
        if defaults.shows_screen(game):
            own |= SCREEN_REPLAY
        settings = merged(super().defaults(game, steps, options), {cls.name: own})
        if options.defaults == "auto" and _suits_munchausen(game):
            return merged(settings, _munchausen_defaults(game, steps))
        return settings

    @classmethod
    def check(cls, job: Job, options: DQNOptions) -> None:
        if job.has_memory:
            raise UserError("DQN replays single steps, so its network can't have an LSTM; use ppo, vtrace or soft_q")
        super().check(job, options)
        if 0 < job.steps <= options.learning_starts:
            raise UserError(
                f"steps={job.steps:,} ends before DQN learns, at dqn.learning_starts={options.learning_starts:,}"
            )

    @property
    def rollout_length(self) -> int:
        return self.options.rollout_steps or ceil(UPDATES_PER_ROLLOUT * self.options.train_freq / self._acting)

    @property
    def _acting(self) -> int:
        """The steps that one step of every game adds."""
        return self.envs.batch.acting * self.team.size

    @property
    def outputs(self) -> OutputKind:
        has_value = self.job.start is not None and self.job.start.header.outputs != "q"
        is_dueling = has_value if self.options.dueling is None else self.options.dueling
        return "dueling" if is_dueling else "q"

    @property
    def buffer_bytes(self) -> int:
        return sum(column.nbytes for column in self.replay_buffer.tensors().values())

    def _setup_model(self) -> None:
        options = self.options
        self.replay_buffer = ReplayBuffer(
            self.envs, options.buffer_size, options.n_steps, options.prioritised_alpha > 0
        )
        if self.optimiser.muon:
            self.optimiser.muon.weight_decay = options.weight_decay
        self.target = self.network.frozen_copy()
        self.target_weights = flatten_parameters(self.target)
        has_fast_path = self.device.type == "cpu" and PlainMLP.suits(self.network)
        self.mlp = PlainMLP(self.network) if has_fast_path else None
        self.online_outputs = self.mlp.outputs if self.mlp else self.network
        self.target_outputs = PlainMLP(self.target).outputs if self.mlp else self.target
        self.n_updates = self.target_copies = 0
        self.exploration_rate = torch.zeros((), device=self.device)
        self.exploration_schedule: Schedule = self.planned_exploration
        self.play = graphed(self._play, self.graphs_steps)
        self.update = graphed(self._update, self.graphs_updates)

    def start_games(self, seed: int) -> None:
        super().start_games(seed)
        self.replay_buffer.cut_short()

    def set_steps(self, steps: int) -> None:
        super().set_steps(steps)
        options = self.options
        if options.gradient_steps is None:
            self.n_updates = max(0, steps - options.learning_starts) // options.train_freq
            self.target_copies = self.n_updates * options.train_freq // options.target_update_interval

    def planned_exploration(self, remaining: float) -> float:
        """The chance of a random move that the options give, with that share of the run left."""
        options = self.options
        final = options.exploration_final_eps
        first = options.exploration_initial_eps
        if first is None:
            first = final if self.job.start else 1.0
        if 1 - remaining >= options.exploration_fraction:
            return final
        return first + (1 - remaining) / options.exploration_fraction * (final - first)

    @torch.no_grad()
    def collect_rollouts(self, hook: Hook | None) -> bool:
        if self.job.traces and not self.replay_buffer.written:
            for traces in Traces.by_expert(self.job.traces).values():
                self.replay_buffer.fill(traces, self.team)
            self._adapt(self.replay_buffer.written)
        for time, draws in enumerate(self._draws()):
            if hook or not time:  # a hook may change the schedule
                self.exploration_rate.fill_(self.exploration_schedule(self.progress_remaining))
            actions = self.replay_buffer.add()
            actions.copy_(self.play(draws))
            self.episode_stats.write(time)
            if not self._stepped(hook, actions):
                return False
        return True

    def _draws(self) -> Tensor:
        """Shaped [time, 1 + action, game]: a row that decides which games explore, then a random logit for each action.

        Moves that are held reach places that a jitter never does (Dabney et al., 2021).
        """
        shape = (self.rollout_length, 1 + self.game.action_space.size, self.n_envs)
        draws = torch.rand(shape, generator=self.generator, device=self.device)
        if (longest := self.options.exploration_repeat) == 1:
            return draws
        games = self.team.rank * self.n_envs + torch.arange(self.n_envs, device=self.device)
        holds = 1 + games % longest
        times = torch.arange(self.rollout_length, device=self.device)[:, None, None]
        return draws.gather(0, (times - times % holds).expand(shape))

    def _play(self, draws: Tensor) -> Tensor:
        envs = self.envs
        values = self.online_outputs(envs.observations)[0].T
        if tau := self.options.munchausen_tau:
            gumbel_noise = -(-draws[1:].clamp(min=TINY).log()).log()
            values = values + tau * gumbel_noise
        logits = torch.where(draws[0] < self.exploration_rate, draws[1:], values)
        actions = self.network.distribution(logits.T, envs.masks).mode()
        envs.step(actions)
        return actions

    def train(self) -> None:
        options = self.options
        # Fitting the scales to each of a script's tiny rollouts would take longer than the updates.
        rollouts = ceil(STEPS_PER_FIT / (self.rollout_length * self._acting)) if options.rollout_steps else 1
        if self.replay_buffer.written // self.rollout_length % rollouts == 0:
            self._adapt(rollouts * self.rollout_length)
        if options.gradient_steps is not None:  # a whole round has one target
            self._refresh_target(self.replay_buffer.written // max(1, options.target_update_interval // self._acting))
        due = self._updates_due()
        if due <= 0 or self.replay_buffer.ready <= 0:
            return
        self.replay_buffer.link_new_times(self.reward)
        beta = 1 - (1 - options.prioritised_beta) * self.progress_remaining
        rows, weights = self.replay_buffer.sample((due, options.batch_size), self.generator, beta)
        # Soft targets need only the target network, so several minibatches share the fixed cost of making them.
        together = UPDATES_PER_ROLLOUT if options.munchausen_tau else 1
        for some_rows, their_weights in zip(rows.split(together), weights.split(together), strict=True):
            self.update(some_rows, their_weights)
            self.n_updates += len(some_rows)
            if options.gradient_steps is None:
                self._refresh_target(self.n_updates * options.train_freq // options.target_update_interval)

    def _updates_due(self) -> int:
        options = self.options
        if options.gradient_steps is None:
            return (self.num_timesteps - options.learning_starts) // options.train_freq - self.n_updates
        if self.num_timesteps <= options.learning_starts:
            return 0
        return options.gradient_steps if options.gradient_steps >= 0 else self.rollout_length * self._acting

    def _refresh_target(self, copies_due: int) -> None:
        if copies_due != self.target_copies:
            self.copy_to_target()
            self.target_copies = copies_due

    def _adapt(self, times: int) -> None:
        """Fits the scales of inputs and rewards to that many of the buffer's newest times."""
        replay = self.replay_buffer
        for stretch in replay.newest(times):
            results = replay.results[stretch]
            if self.adapts_inputs:
                seen = {name: column[stretch].flatten(0, 1) for name, column in replay.observations.items()}
                update_standardisers(self.network, seen, results.flatten() == PLAYING, self.team)
            if self.return_scale:
                rewards = self.reward.shaped(replay.as_paid(replay.points(stretch)), results)
                factor = self.return_scale.update(rewards, results)
                for network in (self.network, self.target):
                    network.rescale_values(factor, q_values_too=True)

    def copy_to_target(self) -> None:
        self.target_weights.copy_(self.optimiser.flat)

    @torch.no_grad()
    def targets(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        """What each row's Q-value should be, and whether the row starts a transition."""
        n_step = self.replay_buffer.n_step(rows, self.reward)
        rewards = self._scaled(n_step.rewards)
        observations, masks = self._positions(n_step.next_index)
        outputs = self.target_outputs(observations)
        if self.options.munchausen_tau:
            return td_targets(rewards, n_step.discounts, self._soft_values(outputs, masks)), n_step.valid
        values = q_values(outputs, masks, self.outputs == "dueling")
        preferences = self.online_outputs(observations)[0] if self.options.double else values
        chooser = self.network.distribution(preferences, masks)
        return double_q_targets(rewards, n_step.discounts, values, chooser), n_step.valid

    def _soft_values(self, outputs: tuple[Tensor, Tensor], masks: Tensor) -> Tensor:
        logits, values = outputs
        return values if self.outputs == "dueling" else soft_maximum(logits, masks, self.options.munchausen_tau)

    def _positions(self, rows: Tensor) -> tuple[dict[str, Tensor], Tensor]:
        return self.replay_buffer.observe(rows), take(self.replay_buffer.masks, rows)

    def _update(self, rows: Tensor, weights: Tensor) -> None:
        """Takes one or more minibatches, shaped [minibatch, transition]."""
        targets, valid = (each.view_as(rows) for each in self.targets(rows.flatten()))
        for minibatch in zip(rows, weights, targets, valid, strict=True):
            self._learn_from(*minibatch)

    def _learn_from(self, rows: Tensor, weights: Tensor, targets: Tensor, valid: Tensor) -> None:
        observations, masks = self._positions(rows)
        outputs, gradient_of = self._differentiable(observations)
        actions = take(self.replay_buffer.actions, rows)
        if tau := self.options.munchausen_tau:
            advantages = tau * Categorical(outputs[0] / tau, masks).log_prob(actions)
            played = self._soft_values(outputs, masks) + advantages
            targets = munchausen_targets(targets, advantages, self.options.munchausen_alpha)
        else:
            played = q_values(outputs, masks, self.outputs == "dueling").gather(1, actions[:, None])[:, 0]
        played = played.where(valid > 0, targets)
        loss = self._loss(played, targets, weights)
        self._step(gradient_of(loss), torch.stack([loss, played.mean()]).detach())
        if alpha := self.options.prioritised_alpha:
            is_valid = take(self.replay_buffer.results, rows) == PLAYING
            errors = (played.detach() - targets).abs()
            self.replay_buffer.prioritise(rows, is_valid * (errors + 1e-3) ** alpha)

    def _differentiable(self, observations: dict[str, Tensor]) -> tuple[tuple[Tensor, Tensor], Backward]:
        """The network's outputs, and what takes a loss of them to the weights' gradient."""
        if not self.mlp:
            return self.network(observations), self.optimiser.gradient_of
        rows, backward = self.mlp(observations)
        rows.requires_grad_()
        return self.mlp.split(rows), lambda loss: backward(*torch.autograd.grad(loss, rows))

    def _loss(self, values: Tensor, targets: Tensor, weights: Tensor) -> Tensor:
        if not self.options.huber:
            return q_loss(values, targets, weights)
        point = self.value_scale
        losses = torch.nn.functional.smooth_l1_loss(values / point, targets / point, reduction="none")
        return (weights * losses).mean() * self.loss_scale

    @property
    def loss_scale(self) -> Tensor:
        """The loss, as a multiple of that in the game's points. It keeps the gradient near 1, whatever their size."""
        point = self.value_scale
        return point * (point.clamp(min=1) if self.options.huber else point)

    def drain_metrics(self) -> dict[str, float]:
        own = {"rollout/exploration_rate": self.exploration_rate.item(), "train/n_updates": self.n_updates}
        return super().drain_metrics() | own

    def _tensors(self) -> dict[str, dict[str, Tensor]]:
        return super()._tensors() | {"target": {"weights": self.target_weights}, "replay": self.replay_buffer.tensors()}

    def arrays(self) -> Arrays:
        return super().arrays() | {"counts": np.array([self.replay_buffer.written, self.n_updates, self.target_copies])}

    def restore(self, arrays: Arrays, steps: int) -> None:
        self.replay_buffer.written, self.n_updates, self.target_copies = arrays["counts"].tolist()
        super().restore(arrays, steps)
