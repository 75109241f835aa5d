"""A network behind Stable-Baselines3's `predict`."""

from typing import Any

import numpy as np
import torch
from stable_baselines3.common.policies import BasePolicy
from torch import Tensor

from sparring.checkpoints.checkpoint import Outputs
from sparring.envs.adapter import action_space, observation_space
from sparring.envs.foreign import GymGame
from sparring.envs.playable import Playable
from sparring.errors import UserError
from sparring.models.network import Network, masked


class Policy(BasePolicy):
    def __init__(self, game: Playable, network: Network, outputs: Outputs, seed: int) -> None:
        super().__init__(observation_space(network.observations), action_space(game))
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
        arrays, is_batch = self._named(observation)
        tensors = {name: torch.tensor(array, device=self.device) for name, array in arrays.items()}
        memory = self.network.blank_memory(len(next(iter(arrays.values()))))
        if state and self.network.core:
            kept = 1.0 if episode_start is None else 1.0 - np.reshape(episode_start, (-1, 1))
            memory = torch.as_tensor(state[0] * kept, device=self.device).float()
        preferences, _, memory = self.network.unroll(tensors, memory)
        preferences = preferences.cpu()
        if self.is_stochastic and not deterministic:
            preferences = preferences + torch.from_numpy(self.random.gumbel(size=preferences.shape))
        if action_masks is not None:
            preferences = masked(preferences, torch.tensor(np.asarray(action_masks, bool)).view(preferences.shape))
        actions = preferences.argmax(1).numpy() + self.action_space.start  # type: ignore[attr-defined]
        return actions if is_batch else actions.squeeze(0), (memory.cpu().numpy(),) if self.network.core else state

    def _named(self, observation: Any) -> tuple[dict[str, np.ndarray], bool]:
        """Batches of each of the network's inputs, from a GameVecEnv's observation or a Gymnasium environment's own."""
        views = self.network.observations
        given = observation if isinstance(observation, dict) else {views[0].name: observation}
        if all(isinstance(given.get(view.name), np.ndarray | list) for view in views):
            arrays = {view.name: np.asarray(given[view.name]) for view in views}
            # Three whole numbers are a batch of Discrete(3), not one of our one-hot vectors.
            may_be_ours = not isinstance(self.game, GymGame) or all(arrays[v.name].dtype == v.dtype for v in views)
            for leading in (0, 1) if may_be_ours else ():
                if all(arrays[view.name].shape[leading:] == view.shape for view in views):
                    return {name: array if leading else array[None] for name, array in arrays.items()}, bool(leading)
        if isinstance(self.game, GymGame):
            positions, is_batch = self.game.positions_of(observation)
            return {view.name: self.game.observe(view.name, positions) for view in views}, is_batch
        raise UserError(f"predict takes an observation of {self.observation_space}, or a batch of them")
