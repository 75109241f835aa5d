"""A network as a checkpoint, and back."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import torch

from sparring.checkpoints.checkpoint import NORMALISERS, Checkpoint, CheckpointHeader
from sparring.checkpoints.files import under
from sparring.envs.core.interface.env import Env, ObservationSpec
from sparring.envs.core.styles import STYLE
from sparring.envs.rewards import Reward
from sparring.errors import UserError
from sparring.models.network import Network
from sparring.models.options import NetworkOptions
from sparring.models.scaling.normaliser import Normaliser
from sparring.models.user_module import UserModule, named

EXAMPLE = "module.example"


def value_heads(observations: Sequence[ObservationSpec]) -> int:
    """One for the game's reward and, in a network that sees a style, one for each of its two pseudo-rewards."""
    return 3 if any(spec.name == STYLE for spec in observations) else 1


def network_checkpoint(network: Network, game: Env, reward: Reward, **described: Any) -> Checkpoint:
    shape = {"options": network.options.model_dump(mode="json"), "observations": network.observations}
    trained_on = {"game": game.record(), "reward": reward.scaled(reward.scale)}
    return Checkpoint(CheckpointHeader(model="network", **shape | trained_on | described), network.weights())


def load_network(checkpoint: Checkpoint, just_named: bool = False) -> Network:
    """A user's module is the one just named, or else any of that name which computes what the stored one did."""
    header, specs = checkpoint.header, checkpoint.header.observations
    if header.model != "network":
        raise UserError(f"this checkpoint holds a {header.model}, not a network")
    options = NetworkOptions.parse(header.options, "the checkpoint's network")
    weights = {name: torch.tensor(array) for name, array in checkpoint.arrays.items()}
    for make in named(options.module)[: 1 if just_named else None] if options.module else [None]:
        with suppress(RuntimeError, UserError) if make else suppress(RuntimeError):
            module = make and UserModule(make, specs, 0, header.game, options.own_space)
            network = Network.blank(specs, header.game.action_space, options, value_heads(specs), module)
            for number, spec in enumerate(specs):
                if statistics := under(f"{NORMALISERS}.{number}", checkpoint.arrays):
                    network.normalisers[str(number)] = Normaliser(spec, statistics)
            network.load_state_dict(weights | ({EXAMPLE: module.example} if module else {}))
            if not module or module.gives(weights[EXAMPLE]):
                return network
    if options.module:
        raise UserError(f"the module {options.module} is not the one that was trained; restore its code and options")
    raise UserError("the checkpoint's weights don't fit the network that it describes")
