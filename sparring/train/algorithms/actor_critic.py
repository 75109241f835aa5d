"""What PPO and the V-trace learner share: the weights of their losses, and a reference policy to stay near."""

from copy import deepcopy
from math import inf
from typing import Any

import torch
from pydantic import Field
from torch import Tensor

from sparring.envs.core.contract import PLAYING
from sparring.models.distributions import Distribution
from sparring.train.algorithms.on_policy import OnPolicy, OnPolicyOptions
from sparring.train.rollouts.rollout_buffer import take
from sparring.train.updates.optimiser import flatten_parameters


class ActorCriticOptions(OnPolicyOptions):
    ent_coef: float = Field(0.01, ge=0)
    """The weight of the entropy bonus."""
    ent_fraction: float | None = Field(None, gt=0)
    """The share of the run over which that weight falls to 0. By default it stays."""
    final_ent_coef: float | None = Field(None, gt=0)
    """Without that: a lower weight for the end, to which it falls by the same factor at every step."""
    vf_coef: float = Field(0.5, ge=0)
    """The weight of the value loss."""
    bound_coef: float = Field(0.3, ge=0)
    """For continuous actions: the weight of the loss that keeps the policy's mean within reach of the bounds."""
    kl_coef: float = Field(0.0, ge=0)
    """The first weight of KL(starting policy || policy), which keeps early updates from erasing a clone."""
    kl_fraction: float = Field(0.5, gt=0)
    """The share of the run over which that weight falls to 0."""
    magnet_coef: float = Field(0.0, ge=0)
    """The weight of KL(magnet || policy), where the magnet is a moving average of the network. It damps the circling of
    self-play in a hidden game (Sokota et al., 2023)."""
    magnet_rate: float = Field(0.1, gt=0, le=1)
    """How far the magnet moves towards the network after each rollout, once `kl_coef` has ended."""
    fear_fraction: float = Field(0.0, ge=0)
    """The share of the run over which reward.loss grows from 0. Without this warm-up, a player may never risk a win."""


class ActorCritic(OnPolicy):
    @classmethod
    def check_config(cls, config: Any) -> None:
        if config.stages[cls.name].kl_coef and not config.has_first_policy:
            raise ValueError(f"{cls.name}.kl_coef needs a policy to stay near: give `start` or a `clone` section")

    def _setup_model(self) -> None:
        super()._setup_model()
        self.reference = None
        if self.options.kl_coef:  # the first policy keeps its own scales of inputs
            self.reference = deepcopy(self.network).requires_grad_(False)
        elif self.options.magnet_coef:
            self.reference = self.network.frozen_copy()
        self.magnet = flatten_parameters(self.reference) if self.reference and self.options.magnet_coef else None
        self.reference_logits = torch.zeros_like(self.logits)
        self.reference_state = torch.zeros_like(self.hidden_state)  # of its LSTM
        self.kl_weight = torch.zeros((), device=self.device)
        self.entropy_weight = torch.zeros((), device=self.device)
        self.loss_weight = torch.ones((), device=self.device)

    def start_games(self, seed: int) -> None:
        super().start_games(seed)
        self.reference_state.zero_()

    def _play(self, time: int) -> None:
        if self.reference:
            envs = self.envs
            continues = envs.results == PLAYING
            outputs = self.reference.unroll(envs.observations, self.reference_state, continues[None], envs.movers)
            self.reference_logits[time] = outputs.logits
            self.reference_state[:] = outputs.hidden_state
        super()._play(time)

    def _set_schedules(self) -> None:
        options = self.options
        progress = 1 - self.progress_remaining
        anchor_weight = options.kl_coef * max(0, 1 - progress / options.kl_fraction)
        self.kl_weight.fill_(anchor_weight + options.magnet_coef)
        if self.magnet is not None and not anchor_weight:
            self._move_magnet(self.magnet)
        if options.final_ent_coef and not options.ent_fraction:
            final = min(options.ent_coef, options.final_ent_coef)
            self.entropy_weight.fill_(options.ent_coef ** (1 - progress) * final**progress)
        else:
            self.entropy_weight.fill_(options.ent_coef * max(0, 1 - progress / (options.ent_fraction or inf)))
        self.entropy_weight += self.warmup_entropy
        self.loss_weight.fill_(progress / options.fear_fraction if progress < options.fear_fraction else 1)

    def _move_magnet(self, magnet: Tensor) -> None:
        assert self.reference
        magnet.lerp_(self.optimiser.flat, self.options.magnet_rate)
        self.reference.standardisers.load_state_dict(self.network.standardisers.state_dict())

    def _reference_policy(self, indices: Tensor, masks: Tensor) -> Distribution | None:
        return self.network.distribution(take(self.reference_logits, indices), masks) if self.reference else None

    def drain_metrics(self) -> dict[str, float]:
        return super().drain_metrics() | {"train/kl_coef": self.kl_weight.item()}

    def _tensors(self) -> dict[str, dict[str, Tensor]]:
        tensors = super()._tensors()
        if self.reference:
            tensors["anchor"] = self.reference.state_dict()
        if self.network.core:
            tensors["memory"]["anchor"] = self.reference_state
        return tensors
