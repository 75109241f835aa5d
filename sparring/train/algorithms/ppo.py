"""Masked PPO (Schulman et al., 2017), optionally recurrent, and kept near the policy that it starts from."""

from functools import partial
from typing import Any, Literal

import torch
from pydantic import Field
from stable_baselines3.common.callbacks import BaseCallback
from torch import Tensor

from sparring.envs.core.contract import PLAYING
from sparring.envs.core.interface import needs
from sparring.models.functions import array
from sparring.train.algorithms.on_policy import OnPolicy, OnPolicyOptions
from sparring.train.algorithms.variety import PastVersions, RandomOpenings
from sparring.train.hardware.graphs import graphed
from sparring.train.rollouts.rollout_buffer import take
from sparring.train.updates.backprop import PlainMLP
from sparring.train.updates.losses import kl_loss, ppo_loss
from sparring.train.updates.ppo_kernel import Coefficients, Played, ppo_loss_gradient
from sparring.train.updates.returns import gae


class PPOOptions(OnPolicyOptions):
    n_envs: int = Field(256, ge=1, le=2**20)
    """Games played at once, or units if a side has many. This and others are fitted to an outside environment."""
    batch_size: int = Field(1024, ge=1)
    """Steps in a minibatch. A rollout is cut into equal parts of about this size."""
    optimiser: Literal["adam", "muon", "auto"] = "adam"  # type: ignore[assignment]
    """Muon takes over the hidden layers from Adam. With auto, where it suits the game, and with defaults to match."""
    gae_lambda: float = Field(0.9, ge=0, le=1)
    """How far advantages look ahead, from one step (0) to the whole rollout (1)."""
    clip_range: float = Field(0.2, gt=0)
    """How far an update may change an action's probability, as a ratio."""
    normalize_advantage: bool | Literal["rollout"] = "rollout"
    """Advantages get a mean of 0 and a deviation of 1 over the rollout or, with true, in each minibatch, as in SB3."""
    random_opening: int = Field(0, ge=0, le=10_000)
    """Each game begins with up to this many random moves, so that the network meets positions that it would avoid."""
    past_share: float = Field(0.0, ge=0, le=1)
    """In self-play, the share of games in which an earlier version of the network plays one colour."""


class PPO(OnPolicy):
    name = "ppo"
    Options = PPOOptions
    update_metrics = ("policy_loss", "value_loss", "entropy", "approx_kl", "clip_fraction", "anchor_kl")

    def _setup_model(self) -> None:
        super()._setup_model()
        self.targets = torch.zeros((self.rollout_length, self.n_envs, 4), device=self.device)
        self.advantages = torch.zeros_like(self.values[:-1])  # in the game's own points
        self.explained_variance = torch.zeros((), device=self.device)
        options, self.past, self.openings = self.options, None, None
        if self.game.lineup.is_self_play and (games := round(options.past_share * self.n_envs)):
            self.past = PastVersions(self.network, self.envs, games)
        if options.random_opening:
            needs.require(self.game, "ppo.random_opening", needs.discrete_actions)
            self.openings = RandomOpenings(self.network, self.envs, options.random_opening)
        self.overruled = torch.zeros_like(self.values[:-1], dtype=torch.bool)  # moves that were not the policy's own
        self.played: Any = None  # the rollout as the compiled loss reads it, where that applies
        if self.device.type == "cpu" and self.game.action_space.is_discrete:
            columns = self.rollout.masks, self.rollout.actions, self.targets, self.reference_logits
            self.played = Played(*(column.flatten(0, 1).numpy() for column in columns))
        self.mlp = PlainMLP(self.network) if self.played and PlainMLP.suits(self.network) else None
        self.set_targets = graphed(self._set_targets, self.graphs_updates)
        self.update = graphed(self._update, self.graphs_updates)

    def collect_rollouts(self, callback: BaseCallback | None) -> bool:
        if self.past:
            self.past.draw(self.optimiser.flat, 1 - self.progress_remaining, self.generator)
        self.overruled.zero_()
        return super().collect_rollouts(callback)

    def _choose(self, time: int, actions: Tensor) -> None:
        super()._choose(time, actions)
        for other in (self.past, self.openings):
            if other:
                other.overrule(actions, self.overruled[time], self.noise[time])

    def train(self) -> None:
        self._set_schedules()
        self._adapt(self.rollout.rewards[1:])
        self.set_targets()
        for indices in self._minibatches():
            self.update(indices)

    def _set_targets(self) -> None:
        """For each step: its log-probability when played, advantage, return, and weight in a mean."""
        rollout, values = self.rollout, self.values[:-1]
        rewards = self._scaled(self.reward.shaped(rollout.rewards[1:], rollout.results[1:], self.loss_weight))
        discounts = self.reward.discount * rollout.signs()
        advantages = gae(rewards, self.values, rollout.results[1:], discounts, self.options.gae_lambda)
        valid = (rollout.results[:-1] == PLAYING) & ~self.overruled
        weights = valid / valid.float().mean().clamp(min=1e-9)
        returns = values + advantages

        def centred(numbers: Tensor) -> tuple[Tensor, Tensor]:
            deviations = numbers - (weights * numbers).mean()
            return deviations, (weights * deviations.square()).mean()

        self.advantages.copy_(advantages / self.value_scale)
        deviations, variance = centred(advantages)
        self.explained_variance.copy_(1 - variance / centred(returns)[1].clamp(min=1e-12))
        advantages = deviations / (variance.sqrt() + 1e-8) if self.options.normalize_advantage else self.advantages
        torch.stack([self._played_log_probs(), advantages, returns, weights], -1, out=self.targets)

    def _normalise_minibatch(self, rows: Tensor) -> None:
        advantages = take(self.advantages, rows)
        counts = take(self.targets[..., -1], rows) > 0
        size = counts.sum()
        deviations = counts * (advantages - (counts * advantages).sum() / size)
        normalised = deviations / (deviations.norm() / (size - 1).sqrt() + 1e-8)
        self.targets.flatten(0, 1)[:, 1].index_copy_(0, rows, normalised.where(size > 1, advantages))

    def _update(self, indices: Tensor) -> None:
        if self.options.normalize_advantage is True:
            self._normalise_minibatch(indices.flatten())
        total = take(self.targets[..., -1], indices.flatten()).sum().clamp(min=1e-9)
        self._learn(partial(self._compiled_gradient if self.played else self._gradient, total), indices, axis=-1)

    def _compiled_gradient(self, total: Tensor, indices: Tensor) -> tuple[Tensor, Tensor]:
        """`_gradient`, with the loss in a compiled kernel for the CPU."""
        if self.mlp:
            outputs, backward = self.mlp(self.rollout.observe(indices))
        else:
            logits, values, _ = self._replayed(indices)
            outputs = torch.cat([logits.T, values])
            backward = partial(self.optimiser.gradient_of, outputs)
        options, anchor = self.options, (self.kl_weight.item(), bool(self.reference))
        weigh = Coefficients(total.item(), options.clip_range, options.vf_coef, self.entropy_weight.item(), *anchor)
        grad_outputs, metrics = map(
            torch.from_numpy, ppo_loss_gradient(array(outputs), array(indices.flatten()), self.played, weigh)
        )
        return backward(grad_outputs), metrics

    def _gradient(self, total: Tensor, indices: Tensor) -> tuple[Tensor, Tensor]:
        """A part of a minibatch's gradient and metrics. `total` is the weight of the whole minibatch."""
        options, rows, (logits, values, _) = self.options, indices.flatten(), self._replayed(indices)
        old, advantages, returns, weights = take(self.targets, rows).T.contiguous()
        weights, masks = weights / total, take(self.rollout.masks, rows)
        policy, reference = self.network.distribution(logits, masks), self._reference_policy(rows, masks)
        log_ratios = policy.log_prob(take(self.rollout.actions, rows)) - old
        policy_loss, approx_kl, clip_fraction = ppo_loss(log_ratios, advantages, weights, options.clip_range)
        value_loss = weights @ (values[0] - returns).square()
        entropy, reference_kl = weights @ policy.entropy(), weights @ kl_loss(policy, reference)
        loss = (
            policy_loss + options.vf_coef * value_loss - self.entropy_weight * entropy + self.kl_weight * reference_kl
        )
        loss = loss + options.bound_coef * weights @ policy.overshoot()
        return self._differentiate(loss, policy_loss, value_loss, entropy, approx_kl, clip_fraction, reference_kl)

    def _tensors(self) -> dict[str, dict[str, Tensor]]:
        return super()._tensors() | {"past": {"weights": self.past.kept} if self.past else {}}

    def drain_metrics(self) -> dict[str, float]:
        return super().drain_metrics() | {"train/explained_variance": self.explained_variance.item()}
