"""Masked PPO (Schulman et al., 2017), optionally recurrent, and kept near the policy that it starts from."""

from math import ceil
from typing import Any, Literal

import torch
from pydantic import Field
from torch import Tensor

from sparring.checkpoints.files import Arrays
from sparring.configs.loader import load_config, merged
from sparring.envs.core.interface import needs
from sparring.envs.core.interface.env import Env
from sparring.errors import UserError
from sparring.models.functions import array
from sparring.models.network import Network
from sparring.train.algorithms import defaults
from sparring.train.algorithms.actor_critic import ActorCritic, ActorCriticOptions
from sparring.train.algorithms.self_play import settings as self_play
from sparring.train.algorithms.self_play.averaging import AveragePolicy
from sparring.train.algorithms.self_play.variety import PastVersions, RandomOpenings
from sparring.train.hardware.graphs import graphed
from sparring.train.job import Job
from sparring.train.learner import Config, Hook
from sparring.train.rollouts.rollout_buffer import take
from sparring.train.updates.losses import barrier_loss, kl_loss, ppo_loss
from sparring.train.updates.ppo_kernel import Coefficients, Played, ppo_loss_gradient
from sparring.train.updates.returns import gae

WITH_MUON = {"gae_lambda": 0.8, "ent_coef": 0.05, "ent_fraction": 1.0}


class PPOOptions(ActorCriticOptions):
    n_envs: int = Field(256, ge=1, le=2**20)
    """Games played at once, or units if a side has many. This and others are fitted to the game."""
    batch_size: int = Field(1024, ge=1)
    """Steps in a minibatch. A rollout is cut into equal parts of about this size."""
    defaults: Literal["adam", "auto", "selfplay"] = "adam"
    """The settings that fill its unset keys: those tuned for Adam; with auto, for Muon where that suits the game; or
    those of the preset selfplay. Self-play in a hidden game has its own in any case."""
    gae_lambda: float = Field(0.9, ge=0, le=1)
    """How far advantages look ahead, from one step (0) to the whole rollout (1)."""
    clip_range: float = Field(0.2, gt=0)
    """How far an update may change an action's probability, as a ratio."""
    normalize_advantage: bool | Literal["rollout"] = "rollout"
    """Advantages get a mean of 0 and a deviation of 1 over the rollout or, with true, in each minibatch, as in SB3."""
    random_opening: int = Field(0, ge=0, le=10_000)
    """Each game begins with up to this many random moves, so that the network meets positions that it would avoid."""
    past_share: float = Field(0.0, ge=0, le=1)
    """In self-play, the share of games in which an earlier version of the network plays the others."""
    barrier: float = Field(0.0, ge=0)
    """The weight of KL(uniform || policy), as a share of the entropy bonus's. No move then dies out, so the others keep
    an answer to it."""
    average: bool = False
    """Its checkpoints hold the average of its policies, which a second network learns. That is far harder to exploit
    than any one of them. It needs discrete actions, and an LSTM has none."""


def _with_adam(game: Env) -> Config:
    if defaults.is_compiled(game):
        return {}
    settings = defaults.actor_critic_rollouts(game) | {"gae_lambda": 0.95}
    if game.lineup.is_self_play:  # a player that only ever meets its own favourite lines learns little
        settings |= {"gae_lambda": 0.75, "random_opening": 8, "past_share": 0.2}
    if game.lineup.is_self_play and game.has_general_payoffs:
        settings |= self_play.AT_A_TABLE | {"n_envs": 48}
    if defaults.shows_screen(game):
        settings |= {"clip_range": 0.1}
    return settings


class PPO(ActorCritic):
    name = "ppo"
    summary = "PPO."
    title = "PPO"
    Options = PPOOptions
    update_metrics = ("policy_loss", "value_loss", "entropy", "approx_kl", "clip_fraction", "anchor_kl")

    @classmethod
    def defaults(cls, game: Env, steps: int, options: PPOOptions) -> Config:
        if game.lineup.is_self_play and game.hidden and game.action_space.is_discrete:
            own = self_play.towards_equilibrium(game)
        elif options.defaults == "selfplay":
            own = self_play.in_open_game(game)
        elif options.defaults == "auto" and defaults.suits_muon(game):
            own = {cls.name: defaults.muon_rollouts(game, steps) | WITH_MUON, "network": defaults.muon_network(game)}
        else:
            own = {cls.name: _with_adam(game)}
        if options.defaults == "auto":
            own[cls.name] |= defaults.warmup(game, steps, own[cls.name])
        return cls._with_room_to_wait(game, merged(super().defaults(game, steps, options), own))

    @classmethod
    def usual_steps(cls, game: Env, options: PPOOptions) -> int | None:
        return self_play.usual_steps(game) if options.defaults == "selfplay" else None

    @classmethod
    def variants(cls, game: Env, options: PPOOptions) -> list[Config]:
        """It is the quickest learner, so it tries every observation."""
        observations = defaults.other_observations(game)
        own: list[Config] = [{"learning_rate": defaults.rounded(options.learning_rate / 3)}]
        if options.defaults == "auto" and defaults.suits_muon(game):
            own.insert(0, {"defaults": "adam"})
        own.append({"ent_coef": defaults.rounded(options.ent_coef / 3 if options.ent_coef > 0.02 else 0.05)})
        settings = [{cls.name: each} for each in own] + defaults.far_sighted(game)
        return [*observations[:1], *settings[:1], *observations[1:], *settings[1:]]

    @classmethod
    def check(cls, job: Job, options: PPOOptions) -> None:
        super().check(job, options)
        if options.past_share and not job.game.players:
            raise UserError(
                f"self-play needs a turn-based game, and {job.game.name} has no `players`; use the preset ppo"
            )
        for key in ("random_opening", "barrier", "average"):
            if getattr(options, key):
                needs.require(job.game, f"ppo.{key}", needs.discrete_actions)

    @classmethod
    def entry(cls, game: Env) -> tuple[str, Config]:
        if not game.lineup.is_self_play:
            return super().entry(game)
        return "PPO by self-play", load_config("selfplay" if defaults.is_compiled(game) else cls.name)

    def _setup_model(self) -> None:
        super()._setup_model()
        self.targets = torch.zeros((self.rollout_length, self.n_envs, 4), device=self.device)
        self.advantages = torch.zeros_like(self.values[:-1])  # in the game's own points
        self.explained_variance = torch.zeros((), device=self.device)
        self.past = None
        sharers = self.team.sharers
        if self.game.lineup.is_self_play and (games := round(self.options.past_share * self.n_envs * sharers)):
            self.past = PastVersions(self.network, self.envs, ceil(games / sharers), self.team)
        self.openings = None
        if self.options.random_opening:
            # Two games in a row have an opening of one length, since a past version takes each place in turn.
            self.openings = RandomOpenings(self.envs, self.options.random_opening, self.team, games_per_length=2)
        self.average = None
        if self.options.average and not self.network.core:
            self.average = AveragePolicy(self.network, self.rollout, self.options.max_grad_norm, self.job)
        self.overruled = torch.zeros_like(self.values[:-1], dtype=torch.bool)  # moves that were not the policy's own
        self.played: Any = None  # the rollout as the compiled loss reads it, where that applies
        if self.choices:
            columns = self.rollout.masks, self.rollout.actions, self.targets, self.reference_logits
            self.played = Played(*(column.flatten(0, 1).numpy() for column in columns))
        self.set_targets = graphed(self._set_targets, self.graphs_updates)
        self.update = graphed(self._update, self.graphs_updates)

    @property
    def player(self) -> Network:
        return self.average.network if self.average else self.network

    def collect_rollouts(self, hook: Hook | None) -> bool:
        if self.past:
            self.past.draw(self.optimiser.flat, 1 - self.progress_remaining, self.generator)
        self.overruled.zero_()
        return super().collect_rollouts(hook)

    def _choose(self, time: int, actions: Tensor) -> None:
        super()._choose(time, actions)
        if self.past:
            self.past.overrule(actions, self.overruled[time], self.noise[time])
        if self.openings:
            at_random = self.network.distribution(self.noise[time], self.envs.masks).mode()
            is_opening = self.openings.under_way()
            actions.copy_(torch.where(is_opening, at_random, actions))
            self.overruled[time] |= is_opening

    def train(self) -> None:
        self._set_schedules()
        self._adapt(self.rollout.points(slice(1, None)))
        self.set_targets()
        if self.learns_only_values:
            self.advantages.zero_()
            self.targets[..., 1].zero_()
        for indices in self._minibatches():
            self.update(indices)
        if self.average:
            _, _, returns, weights = self.targets.unbind(-1)
            # Early policies are poor. A policy also counts by the step that leaves it, or the last would count most.
            weight = (1 - self.progress_remaining + 1e-6) ** 2 * (self.lr_schedule(self.progress_remaining) + 1e-9)
            self.average.add(self.logits, returns / self.value_scale, weights > 0, weight, self.generator)
            self.average.update(self.progress_remaining, self.value_scale, self.generator)

    def _set_targets(self) -> None:
        """For each step: its log-probability when played, advantage, return, and weight in a mean."""
        values = self.values[:-1]
        steps = self._transitions(self.loss_weight)
        lambda_ = self.options.gae_lambda
        advantages = gae(steps.rewards, self.values, steps.results, steps.discounts, lambda_, steps.following)
        valid = steps.counts & ~self.overruled
        weights = valid / self.team.average(valid.float().mean()).clamp(min=1e-9)
        returns = values + advantages

        def centred(numbers: Tensor) -> tuple[Tensor, Tensor]:
            deviations = numbers - self.team.average((weights * numbers).mean())
            return deviations, self.team.average((weights * deviations.square()).mean())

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
        gradient = self._compiled_gradient if self.played else self._gradient
        self._step(*gradient(total, indices))

    def _compiled_gradient(self, total: Tensor, indices: Tensor) -> tuple[Tensor, Tensor]:
        """`_gradient`, with the loss in a compiled kernel for the CPU."""
        outputs, backward = self._differentiable(indices)
        entropy = self.entropy_weight.item()
        coefs = Coefficients(
            total=total.item(),
            clip_range=self.options.clip_range,
            value=self.options.vf_coef,
            entropy=entropy,
            barrier=self.options.barrier * entropy,
            reference=self.kl_weight.item(),
            has_reference=bool(self.reference),
        )
        grad_outputs, metrics = ppo_loss_gradient(array(outputs), array(indices.flatten()), self.played, coefs)
        return backward(torch.from_numpy(grad_outputs)), torch.from_numpy(metrics)

    def _gradient(self, total: Tensor, indices: Tensor) -> tuple[Tensor, Tensor]:
        """A minibatch's gradient and metrics. `total` is the sum of its weights."""
        options = self.options
        rows = indices.flatten()
        (logits, values, _) = self._replayed(indices)
        old, advantages, returns, weights = take(self.targets, rows).T.contiguous()
        weights = weights / total
        masks = take(self.rollout.masks, rows)
        policy = self.network.distribution(logits, masks)
        reference = self._reference_policy(rows, masks)
        log_ratios = policy.log_prob(take(self.rollout.actions, rows)) - old
        policy_loss, approx_kl, clip_fraction = ppo_loss(log_ratios, advantages, weights, options.clip_range)
        value_loss = weights @ (values[0] - returns).square()
        entropy = weights @ policy.entropy()
        reference_kl = weights @ kl_loss(policy, reference)
        loss = policy_loss + options.vf_coef * value_loss
        loss = loss - self.entropy_weight * entropy
        loss = loss + self.kl_weight * reference_kl
        if options.barrier:
            loss = loss + options.barrier * self.entropy_weight * weights @ barrier_loss(policy)
        loss = loss + options.bound_coef * weights @ policy.overshoot()
        return self._differentiate(loss, policy_loss, value_loss, entropy, approx_kl, clip_fraction, reference_kl)

    def _tensors(self) -> dict[str, dict[str, Tensor]]:
        parts = {"past": self.past, "average": self.average}
        return super()._tensors() | {name: part.tensors() for name, part in parts.items() if part}

    def restore(self, arrays: Arrays, steps: int) -> None:
        if self.average:  # the run may have been extended since its size was chosen
            self.average.make_reservoir(len(arrays["average.returns"]))
        super().restore(arrays, steps)

    def drain_metrics(self) -> dict[str, float]:
        return super().drain_metrics() | {"train/explained_variance": self.explained_variance.item()}
