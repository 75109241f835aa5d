"""Masked PPO (Schulman et al., 2017), optionally anchored to the policy that it starts from."""

from copy import deepcopy

import torch
from pydantic import Field
from stable_baselines3.common.callbacks import BaseCallback
from torch import Tensor

from sparring.envs.contract import PLAYING
from sparring.models.network import log_policy, masked
from sparring.train import team
from sparring.train.algorithm import Algorithm, AlgorithmOptions
from sparring.train.arena import Timeline, take
from sparring.train.gpu import graphed
from sparring.train.returns import advantages


class PPOOptions(AlgorithmOptions):
    n_steps: int = Field(32, ge=1, le=2**16)
    """Steps of each game in a rollout."""
    batch_size: int = Field(2048, ge=1)
    """Steps in a minibatch. A rollout is cut into equal parts of about this size."""
    n_epochs: int = Field(2, ge=1, le=1000)
    """Passes over each rollout."""
    gae_lambda: float = Field(0.9, ge=0, le=1)
    """How far advantages look ahead, from one step (0) to the whole rollout (1)."""
    clip_range: float = Field(0.2, gt=0)
    """How far an update may change an action's probability, as a ratio."""
    ent_coef: float = Field(0.01, ge=0)
    """The weight of the entropy bonus."""
    vf_coef: float = Field(0.5, ge=0)
    """The weight of the value loss."""
    kl_coef: float = Field(0.0, ge=0)
    """The first weight of KL(starting policy || policy), which keeps early updates from erasing a clone."""
    kl_fraction: float = Field(0.5, gt=0)
    """The share of the run over which that weight falls to 0."""
    fear_fraction: float = Field(0.0, ge=0)
    """The share of the run over which reward.loss grows from 0. A player that fears at once may never dare to win."""


class PPO(Algorithm):
    name = "ppo"
    Options = PPOOptions
    figures = ("policy_loss", "value_loss", "entropy", "approx_kl", "clip_fraction", "anchor_kl")

    @property
    def rollout_length(self) -> int:
        return self.options.n_steps

    def _setup_model(self) -> None:
        steps, games = self.rollout_length, self.n_envs
        self.rollout = Timeline(self.arena, steps + 1, "ppo.n_envs x ppo.n_steps")
        self.values = torch.zeros((steps + 1, games), device=self.device)
        self.preferences = torch.zeros((steps, games, len(self.game.actions)), device=self.device)
        self.noise = torch.zeros_like(self.preferences)
        self.targets = torch.zeros((steps, games, 4), device=self.device)
        self.explained_variance = torch.zeros((), device=self.device)
        self.anchor = deepcopy(self.network).requires_grad_(False) if self.options.kl_coef else None
        self.kl_weight = torch.zeros((), device=self.device)
        self.fear = torch.ones((), device=self.device)
        self.play = graphed(self._play, self.graphs_steps)
        self.set_targets = graphed(self._set_targets, self.graphs_updates)
        self.update = graphed(self._update, self.graphs_updates)

    def _tensors(self) -> dict[str, dict[str, Tensor]]:
        return super()._tensors() | {"anchor": self.anchor.state_dict() if self.anchor else {}}

    @torch.no_grad()
    def collect_rollouts(self, callback: BaseCallback) -> bool:
        # The largest preference after adding Gumbel noise is a sample of the policy.
        self.noise.uniform_(1e-20, 1 - 1e-7, generator=self.generator).log_().neg_().log_().neg_()
        for time in range(self.rollout_length):
            self.play(time)
            if not self._stepped(callback, self.rollout.actions[time]):
                return False
        self.rollout.write(self.rollout_length, self.arena)
        self.values[-1] = self.network(self.arena.observations)[1]
        return True

    def _play(self, time: int) -> None:
        arena, actions = self.arena, self.rollout.actions[time]
        self.rollout.write(time, arena)
        self.preferences[time], self.values[time] = self.network(arena.observations)
        torch.argmax(masked(self.preferences[time] + self.noise[time], arena.masks), 1, out=actions)
        arena.step(actions)
        self.tally.write(time)

    def train(self) -> None:
        options, size = self.options, self.rollout_length * self.n_envs
        progress = 1 - self._current_progress_remaining
        self.kl_weight.fill_(options.kl_coef * max(0, 1 - progress / options.kl_fraction))
        self.fear.fill_(progress / options.fear_fraction if progress < options.fear_fraction else 1)
        self.set_targets()
        for _ in range(options.n_epochs):
            order = torch.randperm(size, generator=self.generator, device=self.device)
            if self.game.units > 1 and team.size() == 1:  # so many may be out of play that it pays to skip them
                order = order[take(self.rollout.results, order) == PLAYING]
            for rows in order.tensor_split(max(1, round(len(order) / options.batch_size))) if len(order) else ():
                self.update(rows)

    def _set_targets(self) -> None:
        """For each step: its log-probability when played, advantage, return, and weight in a mean."""
        rollout, values = self.rollout, self.values[:-1]
        rewards = self.reward.shaped(rollout.rewards[1:], rollout.results[1:], self.fear)
        gains = advantages(rewards, self.values, rollout.results[1:], self.reward.discount, self.options.gae_lambda)
        valid = rollout.results[:-1] == PLAYING
        weights = valid / valid.float().mean().clamp(min=1e-9)
        returns = values + gains

        def centred(numbers: Tensor) -> tuple[Tensor, Tensor]:
            deviations = numbers - (weights * numbers).mean()
            return deviations, (weights * deviations.square()).mean()

        gains, variance = centred(gains)
        self.explained_variance.copy_(1 - variance / centred(returns)[1].clamp(min=1e-12))
        policy = log_policy(self.preferences.flatten(0, 1), rollout.masks[:-1].flatten(0, 1))
        played = policy.gather(1, rollout.actions[:-1].reshape(-1, 1)).view_as(values)
        torch.stack([played, gains / (variance.sqrt() + 1e-8), returns, weights], -1, out=self.targets)

    def _update(self, rows: Tensor) -> None:
        options = self.options
        observations, masks = self.rollout.observe(rows)
        old, gains, returns, weights = take(self.targets, rows).T.contiguous()
        weights = weights / weights.sum().clamp(min=1e-9)

        preferences, values = self.network(observations)
        policy = log_policy(preferences, masks).T
        log_ratio = policy.gather(0, take(self.rollout.actions, rows)[None])[0] - old
        ratio = log_ratio.exp()
        clipped = ratio.clamp(1 - options.clip_range, 1 + options.clip_range)
        policy_loss = -weights @ torch.minimum(ratio * gains, clipped * gains)
        value_loss = weights @ (values - returns).square()
        entropy = -weights @ (policy.exp() * policy).sum(0)
        loss = policy_loss + options.vf_coef * value_loss - options.ent_coef * entropy
        anchor_kl = torch.zeros_like(loss)
        if self.anchor:
            anchor = log_policy(self.anchor(observations)[0], masks).T
            anchor_kl = weights @ (anchor.exp() * (anchor - policy)).sum(0)
            loss = loss + self.kl_weight * anchor_kl
        self.optimiser.descend(loss)

        with torch.no_grad():
            approx_kl, clip_fraction = weights @ (ratio - 1 - log_ratio), weights @ (ratio != clipped).float()
            self.averages.add(policy_loss, value_loss, entropy, approx_kl, clip_fraction, anchor_kl)

    def dump_logs(self) -> None:
        self.logger.record("train/explained_variance", self.explained_variance.item())
        self.logger.record("train/kl_coef", self.kl_weight.item())
        super().dump_logs()
