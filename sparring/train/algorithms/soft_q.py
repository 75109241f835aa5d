"""Q-learning without a replay buffer or a target network, as in PQN (Gallici et al., 2024): soft, dueling Q(lambda)."""

from functools import partial

import torch
from torch import Tensor

from sparring.envs.core.contract import PLAYING
from sparring.envs.core.interface import needs
from sparring.errors import UserError
from sparring.train.algorithms.algorithm import Algorithm
from sparring.train.algorithms.dqn import DQN, REPLAY_KEYS, SOFT_Q_KEYS, DQNOptions
from sparring.train.algorithms.on_policy import OnPolicy
from sparring.train.hardware.graphs import graphed
from sparring.train.learner import Job
from sparring.train.rollouts.rollout_buffer import take
from sparring.train.updates.losses import soft_q_errors
from sparring.train.updates.returns import gae


def q_learner(job: Job, options: DQNOptions) -> Algorithm:
    """The learner of the section `dqn`."""
    for key in sorted(SOFT_Q_KEYS if options.replay else REPLAY_KEYS):
        if getattr(options, key) != DQNOptions.model_fields[key].default:
            raise UserError(f"dqn.{key} has no effect with dqn.replay={str(options.replay).lower()}")
    return DQN(job, options) if options.replay else SoftQ(job, options)


class SoftQ(OnPolicy):
    """Q is the state's value plus the temperature times the action's logit, centred, and it plays their softmax.

    So it explores among the actions that look nearly as good, and hardly ever tries one that it knows to be fatal. The
    gradient of its error is close to a policy gradient with an entropy bonus (Schulman et al., 2017).
    """

    name = "dqn"
    Options = DQNOptions
    update_metrics = ("loss", "q_mean", "entropy")

    @property
    def epochs(self) -> int:
        return max(1, round(self.options.batch_size / self.options.train_freq))

    @property
    def has_reference(self) -> bool:
        return False

    def _setup_model(self) -> None:
        needs.require(self.game, "DQN", needs.discrete_actions)
        super()._setup_model()
        self.targets = torch.zeros((self.rollout_length, self.n_envs, 3), device=self.device)
        self.advantage_rms, self.temperature = torch.zeros(2, device=self.device)
        self.update = graphed(self._update, self.graphs_updates)

    def train(self) -> None:
        rollout = self.rollout
        self._adapt(rollout.rewards[1:])
        rewards = self._scaled(self.reward.shaped(rollout.rewards[1:], rollout.results[1:]))
        advantages = gae(
            rewards, self.values, rollout.results[1:], self.reward.discount * rollout.signs(), self.options.td_lambda
        )
        valid = (rollout.results[:-1] == PLAYING).float()
        torch.stack([self.values[:-1] + advantages, self._played_log_probs(), valid], -1, out=self.targets)
        self.advantage_rms.copy_(((valid * advantages.square()).sum() / valid.sum().clamp(min=1)).sqrt() + 1e-8)
        self.temperature.copy_(self.advantage_rms * self.options.temperature * self.progress_remaining)
        for indices in self._minibatches():
            self.update(indices)

    def _update(self, indices: Tensor) -> None:
        self._learn(partial(self._gradient, indices.numel()), indices, axis=-1)

    def _gradient(self, total: int, indices: Tensor) -> tuple[Tensor, Tensor]:
        rows, (logits, (values, *_), _) = indices.flatten(), self._replayed(indices)
        returns, old_log_probs, valid = take(self.targets, rows).T
        policy = self.network.distribution(logits, take(self.rollout.masks, rows))
        log_probs, weights = policy.log_prob(take(self.rollout.actions, rows)), valid / total
        with torch.no_grad():
            entropies = policy.entropy()
            errors = soft_q_errors(returns, values, log_probs, entropies, self.temperature)
            # As in Munchausen DQN, a logit is also pulled back to where it was, which keeps further passes steady.
            logit_errors = errors / self.advantage_rms - (log_probs - old_log_probs)
        loss = -weights @ (errors * values + logit_errors * log_probs)
        return self._differentiate(loss, weights @ errors.square(), weights @ (returns - errors), weights @ entropies)
