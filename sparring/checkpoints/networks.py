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
from sparring.models.user_module import ModuleLike, UserModule, name_module, named

EXAMPLE = "module.example"


def value_heads(observations: Sequence[ObservationSpec]) -> int:
    """One for the game's reward and, in a network that sees a style, one for each of its two pseudo-rewards."""
    return 3 if any(spec.name == STYLE for spec in observations) else 1


def network_checkpoint(network: Network, game: Env, reward: Reward, **described: Any) -> Checkpoint:
    fields: dict[str, Any] = {
        "model": "network",
        "options": network.options.model_dump(mode="json"),
        "observations": network.observations,
        "other_values": network.other_values,
        "game": game.record(),
        "reward": reward.scaled(reward.scale),
    }
    return Checkpoint(CheckpointHeader(**fields | described), network.weights())


def load_network(checkpoint: Checkpoint, module: ModuleLike | None = None) -> Network:
    """A user's module is the one given, or else any that was named before and computes what the stored one did."""
    header = checkpoint.header
    if header.model != "network":
        raise UserError(f"this checkpoint holds a {header.model}, not a network")
    options = NetworkOptions.parse(header.options, "the checkpoint's network")
    name_module(module)
    if not options.module:
        try:
            return _with_weights(checkpoint, options, None)
        except RuntimeError:
            raise UserError("the checkpoint's weights don't fit the network that it describes") from None
    candidates = named(options.module)  # the latest first
    for make in candidates[:1] if module else candidates:
        with suppress(RuntimeError, UserError):
            trunk = UserModule(make, header.observations, 0, header.game, options.own_space)
            network = _with_weights(checkpoint, options, trunk)
            if trunk.gives(torch.tensor(checkpoint.arrays[EXAMPLE])):
                return network
    raise UserError(f"the module {options.module} is not the one that was trained; restore its code and options")


def _with_weights(checkpoint: Checkpoint, options: NetworkOptions, trunk: UserModule | None) -> Network:
    specs = checkpoint.header.observations
    network = Network.blank(specs, checkpoint.header.game.action_space, options, value_heads(specs), trunk)
    network.value_others(checkpoint.header.other_values)
    for number, spec in enumerate(specs):
        if statistics := under(f"{NORMALISERS}.{number}", checkpoint.arrays):
            network.normalisers[str(number)] = Normaliser(spec, statistics)
    weights = {name: torch.tensor(array) for name, array in checkpoint.arrays.items()}
    network.load_state_dict(weights | ({EXAMPLE: trunk.example} if trunk else {}))
    return network
