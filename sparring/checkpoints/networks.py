"""A network as a checkpoint, and back."""

from collections.abc import Sequence
from typing import Any

import torch

from sparring.checkpoints.checkpoint import Checkpoint, CheckpointHeader
from sparring.envs.core.env import ActionSpace, Env, ObservationSpec
from sparring.envs.core.styles import STYLE
from sparring.envs.rewards import Reward
from sparring.errors import UserError
from sparring.models.network import Network
from sparring.models.options import NetworkOptions


def value_heads(observations: Sequence[ObservationSpec]) -> int:
    """One for the game's reward and, in a network that sees a style, one for each of its two pseudo-rewards."""
    return 3 if any(spec.name == STYLE for spec in observations) else 1


def network_checkpoint(network: Network, game: Env, reward: Reward, **described: Any) -> Checkpoint:
    shape = {"options": network.options.model_dump(mode="json"), "observations": network.observations}
    trained_on = {"game": game.record(), "reward": reward.scaled(reward.scale)}
    return Checkpoint(CheckpointHeader(model="network", **shape | trained_on | described), network.weights())


def load_network(checkpoint: Checkpoint) -> Network:
    header, specs = checkpoint.header, checkpoint.header.observations
    if header.model != "network":
        raise UserError(f"this checkpoint holds a {header.model}, not a network")
    options = NetworkOptions.parse(header.options, "the checkpoint's network")
    with torch.device("meta"):
        network = Network(specs, ActionSpace(len(header.game.actions)), options, value_heads(specs))
    try:
        network.load_state_dict({name: torch.tensor(array) for name, array in checkpoint.arrays.items()}, assign=True)
    except RuntimeError:
        raise UserError("the checkpoint's weights don't fit the network that it describes") from None
    return network
