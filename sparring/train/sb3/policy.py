"""A network as the `policy` of a Stable-Baselines3 model, in the environment's own units."""

from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common import distributions
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.preprocessing import is_image_space, is_image_space_channels_first
from stable_baselines3.common.vec_env import VecTransposeImage
from torch import Tensor, nn
from torch.nn.functional import one_hot

from sparring.agents.policy import Policy
from sparring.envs.external.instance import MASK
from sparring.envs.external.spaces import Leaf
from sparring.envs.external.vectors import laid_out
from sparring.errors import UserError
from sparring.models.network import Network, q_values
from sparring.train.algorithms.algorithm import Algorithm
from sparring.train.job import Job

# What to use in place of the parts of SB3's policies that ours lack.
INSTEAD = {
    "mlp_extractor": "the layers are policy.network.trunk and policy.network.value_trunk",
    "action_net": "call get_distribution, or use the layer policy.network.head",
    "value_net": "call predict_values, or use the layer policy.network.value_head",
    "features_extractor": "without a features_extractor_class, the first layers are policy.network.inputs",
    "log_std": "only continuous actions have deviations",
    "q_net": "only DQN with replay has Q-values",
    "q_net_target": "only DQN with replay has a target network",
}


class _Live(NamedTuple):
    """The parts of a learner that its policy follows. Scripts copy a policy, so it must not reach the environments."""

    scale: Tensor  # of its values, or 0 before the first reward
    first_rate: float
    rate: Tensor
    target: Network | None

    @classmethod
    def of(cls, learner: Any) -> Self:
        if not isinstance(learner, Algorithm):
            return cls(torch.tensor(learner.checkpoint().header.reward.scale), 0.0, torch.zeros(()), None)
        scale = learner.return_scale.scale if learner.return_scale else learner.value_scale
        return cls(scale, learner.options.learning_rate, learner.optimiser.rate, getattr(learner, "target", None))


class QNetwork(nn.Module):
    def __init__(self, network: Network, values: Callable[[Network, Any], Tensor]) -> None:
        super().__init__()
        self.network = network
        self.values = values

    def forward(self, obs: Any) -> Tensor:
        return self.values(self.network, obs)


class ModelPolicy(BasePolicy):
    """Like SB3's, its methods on tensors know nothing of masks."""

    def __init__(self, learner: Any, job: Job) -> None:
        parts = job.game.parts
        outputs = getattr(learner, "outputs", "policy")
        player = Policy(learner.network, parts, outputs == "policy", True, job.seed)
        space = channels_first(player.observation_space) if parts else player.observation_space
        super().__init__(space, player.action_space)
        del self.features_extractor  # as an attribute, its weights would be listed twice
        self.network: Network = learner.network
        self.outputs = outputs
        self.player = player
        self.live = _Live.of(learner)
        self._optimizer: torch.optim.Adam | None = None
        self._last_rate = 0.0  # of the learner's updates

    def __getattr__(self, name: str) -> Any:
        if name == "features_extractor" and self.network.module:
            return self.network.module.inner
        if name in INSTEAD:
            raise AttributeError(f"this policy has no {name}: {INSTEAD[name]}")
        return super().__getattr__(name)

    def predict(
        self,
        observation: Any,
        state: Any = None,
        episode_start: np.ndarray | None = None,
        deterministic: bool | None = False,
        action_masks: np.ndarray | None = None,
    ) -> tuple[Any, Any]:
        observation = laid_out(observation, self.player.observation_space)
        return self.player.predict(observation, state, episode_start, deterministic, action_masks)

    def random_actions(self, observation: Any, action_masks: np.ndarray | None) -> Any:
        """Legal ones, shaped as `predict` shapes its discrete actions."""
        shape = np.shape(self.predict(observation, action_masks=action_masks)[0])
        if action_masks is None and isinstance(observation, dict):
            action_masks = observation.get(MASK)
        space = self.network.distribution.space
        draws = np.random.random((*shape, space.size))
        legal = 0 if action_masks is None else np.reshape(action_masks, draws.shape) != 0
        return space.to_outside((draws + legal).argmax(-1))

    def _predict(self, observation: Any, deterministic: bool = False) -> Tensor:
        if self.outputs != "policy":
            return self.q_net(observation).argmax(1)
        return self.get_distribution(observation).get_actions(deterministic)

    def forward(self, obs: Any, deterministic: bool = False) -> Any:
        """Actions, values and log-probabilities or, for DQN, the greedy actions alone."""
        if self.outputs != "policy":
            return self._predict(obs)
        distribution, values = self._distribution_and_values(obs)
        actions = distribution.get_actions(deterministic)
        return actions.reshape(-1, *self.action_space.shape or ()), values, distribution.log_prob(actions)

    def get_distribution(self, obs: Any) -> distributions.Distribution:
        return self._distribution_and_values(obs)[0]

    def predict_values(self, obs: Any) -> Tensor:
        return self._distribution_and_values(obs)[1]

    def evaluate_actions(self, obs: Any, actions: Tensor) -> tuple[Tensor, Tensor, Tensor | None]:
        distribution, values = self._distribution_and_values(obs)
        return values, distribution.log_prob(actions), distribution.entropy()

    def _distribution_and_values(self, obs: Any) -> tuple[distributions.Distribution, Tensor]:
        if self.outputs != "policy":
            raise UserError("DQN's policy has no distribution and no value of a state; call q_net")
        logits, values = self.network(self._inputs(obs))
        head = self.network.distribution
        distribution: Any = distributions.make_proba_distribution(self.action_space)
        if head.is_continuous:
            ours = head(logits, None)
            means = ours.centre + ours.half_range * ours.mean
            distribution.proba_distribution(means, ours.log_std + ours.half_range.log())
        elif isinstance(self.action_space, spaces.MultiBinary):  # we have a logit for off and one for on
            distribution.proba_distribution(logits[:, 1::2] - logits[:, ::2])
        else:
            distribution.proba_distribution(logits)
        return distribution, self._in_points(values[:, None])

    @property
    def log_std(self) -> Tensor:
        return self.network.distribution.log_std

    @property
    def q_net(self) -> QNetwork:
        if self.outputs == "policy":
            raise AttributeError  # `__getattr__` gives the reason
        return QNetwork(self.network, self._q_values)

    @property
    def q_net_target(self) -> QNetwork:
        if not self.live.target:
            raise AttributeError
        return QNetwork(self.live.target, self._q_values)

    def _q_values(self, network: Network, obs: Any) -> Tensor:
        outputs = network(self._inputs(obs))
        masks = torch.ones_like(outputs[0], dtype=torch.bool)
        return self._in_points(q_values(outputs, masks, self.outputs == "dueling"))

    def _in_points(self, values: Tensor) -> Tensor:
        return values / self.live.scale.where(self.live.scale > 0, 1)

    def _inputs(self, obs: Any) -> dict[str, Tensor]:
        """The network's inputs for a batch of tensors. It stays in torch, so that gradients reach the observations."""
        if self.network.core:
            raise UserError("a network with an LSTM needs its state; call predict")
        specs = self.network.observations
        parts = self.player.parts
        if not parts:
            return obs if isinstance(obs, dict) else {specs[0].name: obs}
        obs = laid_out(obs, parts.own_space)
        inputs: dict[str, Any] = {}
        for spec in specs:
            entry = parts.whole_entry(spec.name)
            if not entry or len(entry.leaves) > 1:
                raise UserError("a Tuple or an inner Dict is not supported as tensors; call predict")
            flat: Any = _flattened(entry.leaves[0], entry.leaves[0].find(obs))
            inputs[spec.name] = entry.leaves[0].planes(flat) if len(spec.shape) == 3 else flat
        return inputs

    @property
    def optimizer(self) -> torch.optim.Optimizer:
        """For a script's own updates, and to read the rate. It has moments of its own, apart from those of `learn`."""
        if self._optimizer is None:
            self._optimizer = torch.optim.Adam(self.parameters(), self.live.first_rate, eps=1e-5)
        if (rate := self.live.rate.item()) != self._last_rate:
            self._last_rate = self._optimizer.param_groups[0]["lr"] = rate
        return self._optimizer

    @optimizer.setter
    def optimizer(self, _: Any) -> None:
        raise UserError("replacing policy.optimizer is not supported; `learn` has its own")

    def require_no_edits(self) -> None:
        """Refuses those that SB3's updates would follow and ours would not."""
        if not all(parameter.requires_grad for parameter in self.parameters()):
            raise UserError("freezing a model's weights is not supported; freeze them in a features_extractor_class")
        if self._optimizer:
            for key, value in self._optimizer.defaults.items():
                if key != "lr" and self._optimizer.param_groups[0][key] != value:
                    raise UserError(f"changing {key} in policy.optimizer is not supported; `learn` has its own")

    def save(self, path: str) -> None:
        raise UserError("policy.save would write a pickle; use model.save, and sparring.load_policy to play the file")


def _flattened(leaf: Leaf, values: Tensor) -> Tensor:
    """A row of floats for each observation, with choices one-hot."""
    if not leaf.is_choice:
        return values.reshape(-1, leaf.size).float()
    counts = np.ravel(leaf.space.n if leaf.is_discrete else leaf.space.nvec).tolist()
    starts = torch.as_tensor(np.ravel(leaf.space.start), device=values.device)
    choices = values.reshape(-1, len(counts)).long() - starts
    return torch.cat([one_hot(choices[:, index], count) for index, count in enumerate(counts)], 1).float()


def as_tensors(observation: Any, device: torch.device) -> Any:
    if isinstance(observation, dict):
        return {key: as_tensors(part, device) for key, part in observation.items()}
    if isinstance(observation, tuple):
        return tuple(as_tensors(part, device) for part in observation)
    return torch.as_tensor(observation, device=device)


def channels_first(space: spaces.Space) -> spaces.Space:
    """The space as SB3 shows it to a model."""
    if isinstance(space, spaces.Dict):
        return spaces.Dict([(key, channels_first(part)) for key, part in space.items()])
    if isinstance(space, spaces.Box) and is_image_space(space) and not is_image_space_channels_first(space):
        return VecTransposeImage.transpose_space(space)
    return space
