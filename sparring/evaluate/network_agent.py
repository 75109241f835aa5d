"""Plays a checkpoint of any deep learner."""

import numpy as np
import torch

from sparring.baselines.agent import Turn, ValueAgent
from sparring.checkpoints.checkpoint import Checkpoint
from sparring.configs.options import Options
from sparring.envs.playable import Playable
from sparring.errors import UserError
from sparring.models.device import pick_device
from sparring.models.network import Network, NetworkOptions, q_values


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
        self.sample, self.device = options.sample, pick_device(device)
        self.is_dueling = checkpoint.header.outputs == "dueling"
        if self.sample and checkpoint.header.outputs != "policy":
            raise UserError("sample=true needs a policy, and this checkpoint holds Q-values")
        self.network = load_network(checkpoint).to(self.device)
        torch.set_num_threads(threads)

    @torch.inference_mode()
    def values(self, turn: Turn) -> np.ndarray:
        observations = {
            view.name: torch.from_numpy(self.game.observe(view.name, turn.positions)).to(self.device)
            for view in self.network.observations
        }
        masks = torch.from_numpy(turn.masks).to(self.device)
        return q_values(self.network(observations), masks, self.is_dueling).cpu().numpy()

    def act(self, turn: Turn) -> np.ndarray:
        values = np.where(turn.masks, self.values(turn), -np.inf)
        if self.sample:
            return turn.choose(np.exp(values - values.max(axis=1, keepdims=True)))
        return values.argmax(axis=1)
