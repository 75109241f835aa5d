"""A network behind Stable-Baselines3's `predict`."""

from typing import Any

import numpy as np
import torch
from stable_baselines3.common.policies import BasePolicy
from torch import Tensor

from sparring.checkpoints.checkpoint import OutputKind
from sparring.envs.adapter import observation_space
from sparring.envs.core.env import Env
from sparring.envs.external.gym_game import GymGame
from sparring.errors import UserError
from sparring.models.network import Network


class Policy(BasePolicy):
    def __init__(self, game: Env, network: Network, outputs: OutputKind, seed: int) -> None:
        super().__init__(observation_space(network.observations), game.action_space.for_gymnasium())
        self.game, self.network, self.is_stochastic = game, network, outputs == "policy"
        self.random = np.random.default_rng(seed)

    def _predict(self, observation: Any, deterministic: bool = False) -> Tensor:
        arrays = torch.utils._pytree.tree_map(lambda tensor: tensor.cpu().numpy(), observation)
        return torch.as_tensor(self.predict(arrays, deterministic=deterministic)[0])

    @torch.no_grad()
    def predict(
        self,
        observation: Any,
        state: tuple[np.ndarray, ...] | None = None,
        episode_start: np.ndarray | None = None,
        deterministic: bool = False,
        action_masks: np.ndarray | None = None,
    ) -> tuple[np.ndarray, tuple[np.ndarray, ...] | None]:
        """As in sb3-contrib: with `action_masks`, only legal actions. `state` is an LSTM's hidden state."""
        arrays, is_batch = self._named(observation)
        tensors = {name: torch.tensor(array, device=self.device) for name, array in arrays.items()}
        hidden_state = self.network.initial_state(len(next(iter(arrays.values()))))
        if state and self.network.core:
            kept = 1.0 if episode_start is None else 1.0 - np.reshape(episode_start, (-1, 1))
            hidden_state = torch.as_tensor(state[0] * kept, device=self.device).float()
        logits, _, hidden_state = self.network.unroll(tensors, hidden_state)
        masks = None if action_masks is None else torch.tensor(np.asarray(action_masks, bool)).view(logits.shape)
        policy = self.network.distribution(logits.cpu(), masks)
        samples = self.is_stochastic and not deterministic
        chosen = policy.sample(torch.from_numpy(self.random.gumbel(size=logits.shape))) if samples else policy.mode()
        actions = chosen.numpy() + self.game.action_space.first
        state = (hidden_state.cpu().numpy(),) if self.network.core else state
        return actions if is_batch else actions.squeeze(0), state

    def _named(self, observation: Any) -> tuple[dict[str, np.ndarray], bool]:
        """Batches of each of the network's inputs, from a GameVecEnv's observation or a Gymnasium environment's own."""
        specs = self.network.observations
        given = observation if isinstance(observation, dict) else {specs[0].name: observation}
        if all(isinstance(given.get(spec.name), np.ndarray | list) for spec in specs):
            arrays = {spec.name: np.asarray(given[spec.name]) for spec in specs}
            # Three whole numbers are a batch of Discrete(3), not one of our one-hot vectors.
            may_be_ours = not isinstance(self.game, GymGame) or all(arrays[s.name].dtype == s.dtype for s in specs)
            for leading in (0, 1) if may_be_ours else ():
                if all(arrays[spec.name].shape[leading:] == spec.shape for spec in specs):
                    return {name: array if leading else array[None] for name, array in arrays.items()}, bool(leading)
        if isinstance(self.game, GymGame):
            positions, is_batch = self.game.positions_of(observation)
            return {spec.name: self.game.observe(spec.name, positions) for spec in specs}, is_batch
        raise UserError(f"predict takes an observation of {self.observation_space}, or a batch of them")
