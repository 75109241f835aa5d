"""What PPO and the V-trace learner share: rollouts of the current policy, and a reference policy to stay near."""

from collections.abc import Iterator, Sequence
from copy import deepcopy
from math import inf
from typing import Self

import torch
from pydantic import Field
from stable_baselines3.common.callbacks import BaseCallback
from torch import Tensor

from sparring.envs.core.contract import PLAYING
from sparring.models.distributions import Distribution
from sparring.models.network import Outputs
from sparring.train.algorithms.algorithm import Algorithm, AlgorithmOptions
from sparring.train.hardware import distributed
from sparring.train.hardware.graphs import graphed
from sparring.train.rollouts.rollout_buffer import RolloutBuffer, take
from sparring.train.updates.scaling import update_standardisers


class OnPolicyOptions(AlgorithmOptions):
    n_steps: int = Field(32, ge=1, le=2**16)
    """Steps of each game in a rollout."""
    batch_size: int = Field(2048, ge=1)
    """Steps in a minibatch. A rollout is cut into equal parts of about this size."""
    n_epochs: int = Field(2, ge=1, le=1000)
    """Passes over each rollout."""
    ent_coef: float = Field(0.01, ge=0)
    """The weight of the entropy bonus."""
    ent_fraction: float | None = Field(None, gt=0)
    """The share of the run over which that weight falls to 0. By default it stays."""
    vf_coef: float = Field(0.5, ge=0)
    """The weight of the value loss."""
    bound_coef: float = Field(0.3, ge=0)
    """For continuous actions: the weight of the loss that keeps the policy's mean within reach of the bounds."""
    kl_coef: float = Field(0.0, ge=0)
    """The first weight of KL(starting policy || policy), which keeps early updates from erasing a clone."""
    kl_fraction: float = Field(0.5, gt=0)
    """The share of the run over which that weight falls to 0."""
    fear_fraction: float = Field(0.0, ge=0)
    """The share of the run over which reward.loss grows from 0. Without this warm-up, a player may never risk a win."""

    def for_trial(self) -> Self:
        return self.model_copy(update={"n_steps": min(self.n_steps, max(8, self.batch_size // self.n_envs))})


class OnPolicy(Algorithm):
    @property
    def rollout_length(self) -> int:
        return self.options.n_steps

    @property
    def epochs(self) -> int:
        return self.options.n_epochs

    @property
    def has_reference(self) -> bool:
        return self.options.kl_coef > 0

    def _setup_model(self) -> None:
        steps, rows = self.rollout_length, self.n_envs
        self.rollout = RolloutBuffer(self.envs, steps + 1, f"{self.name}.n_envs x {self.name}.n_steps")
        self.values = torch.zeros((steps + 1, rows), device=self.device)
        self.logits = torch.zeros((steps, rows, self.network.distribution.width), device=self.device)
        self.noise, self.reference_logits = torch.zeros_like(self.logits), torch.zeros_like(self.logits)
        self.reference = deepcopy(self.network).requires_grad_(False) if self.has_reference else None
        # LSTM states: the current one, that at the rollout's start, and the reference policy's.
        self.hidden_state, self.first_state, self.reference_state = (self.network.initial_state(rows) for _ in range(3))
        self.kl_weight = torch.zeros((), device=self.device)
        self.entropy_weight = torch.zeros((), device=self.device)
        self.loss_weight = torch.ones((), device=self.device)
        self.play = graphed(self._play, self.graphs_steps)

    def start_games(self, seed: int) -> None:
        super().start_games(seed)
        self.hidden_state.zero_()
        self.reference_state.zero_()

    @torch.no_grad()
    def collect_rollouts(self, callback: BaseCallback | None) -> bool:
        self.network.distribution.draw_noise(self.noise, self.generator)
        self.first_state.copy_(self.hidden_state)
        for time in range(self.rollout_length):
            self.play(time)
            if not self._stepped(callback, self.rollout.actions[time]):
                return False
        self.rollout.write(self.rollout_length)
        self.values[-1] = self.network.unroll(self.envs.observations, self.hidden_state).values[0]
        return True

    def _play(self, time: int) -> None:
        envs, actions = self.envs, self.rollout.actions[time]
        self.rollout.write(time)
        continues = envs.results == PLAYING if self.network.core else None
        logits, values, self.hidden_state[:] = self._unroll(envs.observations, self.hidden_state, continues)
        self.logits[time], self.values[time] = logits, values[0]
        if self.reference:
            outputs = self.reference.unroll(envs.observations, self.reference_state, (envs.results == PLAYING)[None])
            self.reference_logits[time], _, self.reference_state[:] = outputs
        self._choose(time, actions)
        envs.step(actions)
        self.episode_stats.write(time)

    def _choose(self, time: int, actions: Tensor) -> None:
        actions.copy_(self.network.distribution(self.logits[time], self.envs.masks).sample(self.noise[time]))

    def _set_schedules(self) -> None:
        options, progress = self.options, 1 - self.progress_remaining
        self.kl_weight.fill_(options.kl_coef * max(0, 1 - progress / options.kl_fraction))
        self.entropy_weight.fill_(options.ent_coef * max(0, 1 - progress / (options.ent_fraction or inf)))
        self.loss_weight.fill_(progress / options.fear_fraction if progress < options.fear_fraction else 1)

    def _adapt(self, points: Tensor) -> None:
        """Fits the scales of inputs and rewards to the rollout, whose steps paid these points."""
        rollout = self.rollout
        seen = {name: column[:-1].flatten(0, 1) for name, column in rollout.observations.items()}
        if self.network.standardisers:
            update_standardisers(self.network, seen, rollout.results[:-1].flatten() == PLAYING)
        if self.return_scale:
            factor = self.return_scale.update(self.reward.shaped(points, rollout.results[1:]), rollout.results[1:])
            self.network.rescale_values(factor)
            self.values *= factor

    def _played_log_probs(self) -> Tensor:
        """The log-probability that each action had when it was played."""
        policy = self.network.distribution(self.logits.flatten(0, 1), self.rollout.masks[:-1].flatten(0, 1))
        return policy.log_prob(self.rollout.actions[:-1].flatten(0, 1)).view(self.rollout_length, -1)

    def _minibatches(self) -> Iterator[Tensor]:
        """Of every epoch, as indices of the rollout."""
        for _ in range(self.epochs):
            yield from self._sequences(self.rollout_length) if self.network.core else self._single_steps()

    def _single_steps(self) -> Sequence[Tensor]:
        order = torch.randperm(self.rollout_length * self.n_envs, generator=self.generator, device=self.device)
        if self.n_envs > self.envs.batch.size and distributed.size() == 1:  # many units may be out of play
            order = order[take(self.rollout.results, order) == PLAYING]
        return order.tensor_split(max(1, round(len(order) / self.options.batch_size))) if len(order) else ()

    def _sequences(self, length: int) -> list[Tensor]:
        """Minibatches of whole rows, each as indices shaped [time, row]. `length` may include the last position."""
        order = torch.randperm(self.n_envs, generator=self.generator, device=self.device)
        parts = min(self.n_envs, max(1, round(self.n_envs * self.rollout_length / self.options.batch_size)))
        starts = self.n_envs * torch.arange(length, device=self.device)[:, None]
        return [starts + rows for rows in order.tensor_split(parts)]

    def _replayed(self, indices: Tensor) -> Outputs:
        """The current outputs at those indices of the rollout. With an LSTM, they must be sequences."""
        observations = self.rollout.observe(indices.flatten())
        if not self.network.core:
            return self.network.unroll(observations, self.hidden_state)
        continues = take(self.rollout.results, indices.flatten()).view_as(indices) == PLAYING
        return self.network.unroll(observations, self.first_state.index_select(0, indices[0]), continues)

    def _reference_policy(self, indices: Tensor, masks: Tensor) -> Distribution | None:
        return self.network.distribution(take(self.reference_logits, indices), masks) if self.reference else None

    def drain_metrics(self) -> dict[str, float]:
        return super().drain_metrics() | {"train/kl_coef": self.kl_weight.item()}

    def _tensors(self) -> dict[str, dict[str, Tensor]]:
        states = {"network": self.hidden_state, "anchor": self.reference_state} if self.network.core else {}
        return super()._tensors() | {"anchor": self.reference.state_dict() if self.reference else {}, "memory": states}
