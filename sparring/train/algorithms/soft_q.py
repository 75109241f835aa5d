"""Q-learning without a replay buffer or a target network, as in PQN (Gallici et al., 2024): soft, dueling Q(lambda)."""

import torch
from pydantic import Field
from torch import Tensor

from sparring.configs.loader import merged
from sparring.envs.core.interface.env import Env
from sparring.envs.core.interface.needs import discrete_actions
from sparring.models.distributions import Categorical
from sparring.train.algorithms import defaults
from sparring.train.algorithms.on_policy import OnPolicy, OnPolicyOptions
from sparring.train.hardware.graphs import graphed
from sparring.train.learner import Config
from sparring.train.rollouts.rollout_buffer import take
from sparring.train.updates.losses import soft_q_errors
from sparring.train.updates.returns import gae

WITH_ADAM = defaults.PYTHON_ROLLOUTS | {"td_lambda": 0.95, "temperature": 0.02}


class SoftQOptions(OnPolicyOptions):
    n_envs: int = Field(256, ge=1, le=2**20)
    """Games played at once, or units if a side has many. This and others are fitted to the game."""
    batch_size: int = Field(512, ge=1)
    """Steps in a minibatch. A rollout is cut into equal parts of about this size."""
    learning_rate: float = Field(1e-3, ge=0)
    """The optimiser's rate at the start."""
    td_lambda: float = Field(0.8, ge=0, le=1)
    """How far targets look ahead, from one step (0) to n_steps (1)."""
    temperature: float = Field(0.06, ge=0)
    """The temperature of its softmax at the start, as a share of the typical error."""


class SoftQ(OnPolicy):
    """Q is the state's value plus the temperature times the action's logit, centred, and it plays their softmax.

    So it explores among the actions that look nearly as good, and hardly ever tries one that it knows to be fatal. The
    gradient of its error is close to a policy gradient with an entropy bonus (Schulman et al., 2017).
    """

    name = "soft_q"
    summary = "soft Q-learning from the newest rollout, with no replay buffer."
    title = "Soft Q"
    Options = SoftQOptions
    needs = (discrete_actions,)
    update_metrics = ("loss", "q_mean", "entropy")

    @classmethod
    def defaults(cls, game: Env, steps: int, options: SoftQOptions) -> Config:
        if defaults.suits_muon(game):
            own = {cls.name: defaults.muon_rollouts(game, steps), "network": defaults.muon_network(game)}
        else:
            own = {cls.name: WITH_ADAM | (defaults.COSTLY_ROLLOUTS if defaults.is_costly(game) else {})}
        own[cls.name] |= defaults.warmup(game, steps, own[cls.name])
        return cls._with_room_to_wait(game, merged(super().defaults(game, steps, options), own))

    def _setup_model(self) -> None:
        super()._setup_model()
        self.targets = torch.zeros((self.rollout_length, self.n_envs, 3), device=self.device)
        self.advantage_rms = torch.zeros((), device=self.device)
        self.temperature = torch.zeros((), device=self.device)
        self.update = graphed(self._update, self.graphs_updates)

    def train(self) -> None:
        self._adapt(self.rollout.points(slice(1, None)))
        steps = self._transitions()
        lambda_ = self.options.td_lambda
        advantages = gae(steps.rewards, self.values, steps.results, steps.discounts, lambda_, steps.following)
        valid = steps.counts.float()
        torch.stack([self.values[:-1] + advantages, self._played_log_probs(), valid], -1, out=self.targets)
        mean_square = (valid * advantages.square()).sum() / valid.sum().clamp(min=1)
        self.advantage_rms.copy_(self.team.average(mean_square).sqrt() + 1e-8)
        self.temperature.copy_(self.advantage_rms * self.options.temperature * self.progress_remaining)
        self.temperature += self.advantage_rms * self.warmup_entropy
        if self.learns_only_values:
            self.advantage_rms.fill_(torch.inf)  # no error then reaches the logits
        for indices in self._minibatches():
            self.update(indices)

    def _update(self, indices: Tensor) -> None:
        self._step(*self._gradient(indices))

    def _gradient(self, indices: Tensor) -> tuple[Tensor, Tensor]:
        rows = indices.flatten()
        outputs, backward = self._differentiable(indices)
        width = self.logits.shape[-1]
        returns, old_log_probs, valid = take(self.targets, rows).T.contiguous()
        actions = take(self.rollout.actions, rows)
        policy = Categorical(outputs[:width].T, take(self.rollout.masks, rows))
        log_probs = policy.log_prob(actions)
        entropies = policy.entropy()
        errors = soft_q_errors(returns, outputs[width], log_probs, entropies, self.temperature)
        # As in Munchausen DQN, a logit is also pulled back to where it was, which keeps further passes steady.
        logit_errors = errors / self.advantage_rms - (log_probs - old_log_probs)

        # The gradient of -(errors * values + logit_errors * log_probs), with both errors held fixed.
        weights = valid / len(rows)
        pulls = weights * logit_errors
        grad_outputs = torch.zeros_like(outputs)
        grad_outputs[:width] = (policy.log_probs.exp() * pulls).scatter_add_(0, actions[None], -pulls[None])
        grad_outputs[width] = -weights * errors
        return backward(grad_outputs), torch.stack([errors.square(), returns - errors, entropies]) @ weights
