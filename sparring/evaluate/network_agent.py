"""Plays a checkpoint of any deep learner."""

import numpy as np
import torch
from torch import Tensor

from sparring.baselines.agent import Turn, ValueAgent
from sparring.checkpoints.checkpoint import Checkpoint
from sparring.configs.options import Options
from sparring.envs.playable import Playable, Positions
from sparring.errors import UserError
from sparring.models.device import pick_device, plain_matrix_products
from sparring.models.network import Network, NetworkOptions, log_policy, q_values, sees_images


class PlayOptions(Options):
    sample: bool = False
    """Draw each action from the policy, instead of playing the likeliest."""


def load_network(checkpoint: Checkpoint) -> Network:
    header = checkpoint.header
    if header.model != "network":
        raise UserError(f"this checkpoint holds a {header.model}, not a network")
    options = NetworkOptions.parse(header.options, "the checkpoint's network")
    return Network.loaded(header.observations, len(header.game.actions), options, checkpoint.arrays)


class NetworkAgent(ValueAgent):
    """Its action values are a policy's logits, or a Q-network's values in the units of its reward."""

    Options = PlayOptions

    def __init__(self, game: Playable, options: PlayOptions, threads: int, checkpoint: Checkpoint, device: str) -> None:
        super().__init__(game, options, threads)
        self.sample, self.reward, self.outputs = options.sample, checkpoint.header.reward, checkpoint.header.outputs
        weights = sum(array.size for array in checkpoint.arrays.values())
        self.device = pick_device(device, gpu_pays=weights > 10**6 or sees_images(checkpoint.header.observations))
        if self.sample and checkpoint.header.outputs != "policy":
            raise UserError("sample=true needs a policy, and this checkpoint holds Q-values")
        self.network = load_network(checkpoint).to(self.device)
        torch.set_num_threads(threads)

    @plain_matrix_products()
    def _outputs(self, positions: Positions) -> tuple[Tensor, Tensor]:
        seen = {name: self.game.observe(name, positions, threads=1) for name in self.network.options.observation}
        return self.network({name: torch.from_numpy(array).to(self.device) for name, array in seen.items()})

    @torch.inference_mode()
    def values(self, turn: Turn) -> np.ndarray:
        masks = torch.from_numpy(turn.masks).to(self.device)
        return q_values(self._outputs(turn.positions), masks, self.outputs == "dueling").cpu().numpy()

    @torch.inference_mode()
    def judge(self, states: np.ndarray, masks: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        """Makes it a search's `Guide`. A dueling network's policy is the softmax of its advantages."""
        preferences, values = self._outputs({"states": states})
        policy = preferences if masks is None else log_policy(preferences, torch.from_numpy(masks).to(self.device))
        return values.cpu().numpy() / self.reward.scale, policy.cpu().numpy()

    def pick(self, turn: Turn, values: np.ndarray) -> np.ndarray:
        if self.sample:
            return turn.choose(np.exp(values - values.max(axis=1, keepdims=True)))
        return values.argmax(axis=1)
