"""Plays a checkpoint of any deep learner."""

import numpy as np
import torch

from sparring.baselines.agent import Turn, ValueAgent
from sparring.checkpoints.checkpoint import Checkpoint
from sparring.configs.options import Options
from sparring.envs.playable import Playable
from sparring.errors import UserError
from sparring.models.device import pick_device
from sparring.models.network import Network, NetworkOptions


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
    """Its action values are the network's preferences: the logits of its policy."""

    Options = PlayOptions

    def __init__(
        self, game: Playable, options: PlayOptions, threads: int, checkpoint: Checkpoint, device: str
    ) -> None:
        super().__init__(game, options, threads)
        self.sample, self.device = options.sample, pick_device(device)
        self.network = load_network(checkpoint).to(self.device)
        torch.set_num_threads(threads)

    @torch.inference_mode()
    def values(self, turn: Turn) -> np.ndarray:
        observations = {
            view.name: torch.from_numpy(self.game.observe(view.name, turn.positions)).to(self.device)
            for view in self.network.observations
        }
        return self.network(observations)[0].cpu().numpy()

    def act(self, turn: Turn) -> np.ndarray:
        values = np.where(turn.masks, self.values(turn), -np.inf)
        if self.sample:
            return turn.choose(np.exp(values - values.max(axis=1, keepdims=True)))
        return values.argmax(axis=1)
