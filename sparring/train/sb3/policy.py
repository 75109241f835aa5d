"""A network as the `policy` of a Stable-Baselines3 model."""

from typing import Any

import torch
from stable_baselines3.common.policies import BasePolicy
from torch import Tensor

from sparring.agents.policy import Policy
from sparring.checkpoints.checkpoint import OutputKind
from sparring.envs.core.env import Env
from sparring.envs.external.outside_game import OutsideGame
from sparring.models.network import Network


class ModelPolicy(BasePolicy):
    def __init__(self, game: Env, network: Network, outputs: OutputKind, seed: int) -> None:
        player = Policy(network, game.parts if isinstance(game, OutsideGame) else None, outputs == "policy", True, seed)
        super().__init__(player.observation_space, player.action_space)
        self.network, self.player = network, player

    def _predict(self, observation: Any, deterministic: bool = False) -> Tensor:
        arrays = torch.utils._pytree.tree_map(lambda tensor: tensor.cpu().numpy(), observation)
        return torch.as_tensor(self.predict(arrays, deterministic=deterministic)[0])

    @property
    def predict(self) -> Any:
        return self.player.predict
