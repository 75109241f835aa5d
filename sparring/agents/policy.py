"""A network that plays from an environment's own observations, with Stable-Baselines3's `predict`."""

from typing import Any

import numpy as np
import torch
from gymnasium import spaces

from sparring.checkpoints.checkpoint import Checkpoint
from sparring.checkpoints.networks import load_network
from sparring.envs.core.env import Env, observation_space
from sparring.envs.external.instance import MASK, checked_mask
from sparring.envs.external.outside_game import OutsideGame
from sparring.envs.external.spaces import SpaceAdapter
from sparring.envs.restoring import needs_naming, restore_game
from sparring.errors import UserError
from sparring.models.device import matrix_products
from sparring.models.network import Network
from sparring.models.user_module import ModuleLike, name_module

State = tuple[np.ndarray, ...] | None


class Policy:
    """A trained network that needs no game. `load_policy` makes one."""

    def __init__(
        self, network: Network, parts: SpaceAdapter | None, can_sample: bool, samples: bool, seed: int
    ) -> None:
        self.network, self.parts, self.can_sample, self.samples = network, parts, can_sample, samples
        self.observation_space = parts.own_space if parts else observation_space(network.observations)
        self.action_space, self.random = network.distribution.space.for_gymnasium(), np.random.default_rng(seed)

    def __repr__(self) -> str:
        return f"Policy({self.observation_space} -> {self.action_space})"

    @torch.no_grad()
    @matrix_products()
    def predict(
        self,
        observation: Any,
        state: State = None,
        episode_start: np.ndarray | None = None,
        deterministic: bool | None = None,
        action_masks: np.ndarray | None = None,
    ) -> tuple[Any, State]:
        """The action for an observation, or the actions for a batch of them, and an LSTM's next `state`.

        By default it plays as it did in its evaluations. It keeps to `action_masks`, or to a mask in the observation.
        A batch of dicts or tuples is one dict or tuple of arrays, as a vector environment gives it.
        """
        network, (arrays, is_batch) = self.network, self._named(observation)
        head, device, rows = network.distribution, network.head.bias.device, len(next(iter(arrays.values())))
        hidden_state = network.initial_state(rows)
        if state and network.core:
            kept = 1.0 if episode_start is None else 1.0 - np.reshape(episode_start, (-1, 1))
            hidden_state = torch.as_tensor(state[0] * kept, device=device).float()
        tensors = {name: torch.tensor(array, device=device) for name, array in arrays.items()}
        logits, _, hidden_state = network.unroll(tensors, hidden_state)
        given = observation.get(MASK) if action_masks is None and isinstance(observation, dict) else action_masks
        masks = np.ones((rows, head.space.size), np.bool_)
        for row, mask in enumerate(() if given is None else given if is_batch else [given]):
            masks[row] = checked_mask(mask, head.space, "predict") if np.any(np.hstack(list(mask))) else True
        policy = head(logits, torch.from_numpy(masks).to(device))
        if self.can_sample and (self.samples if deterministic is None else not deterministic):
            chosen = policy.sample(head.noise_from(torch.from_numpy(self.random.random(logits.shape))).to(logits))
        else:
            chosen = policy.mode()
        actions = head.space.to_outside(head.space.legalise(chosen.cpu().numpy(), masks))
        return actions if is_batch else actions[0], (hidden_state.cpu().numpy(),) if network.core else state

    def _named(self, observation: Any) -> tuple[dict[str, np.ndarray], bool]:
        """Batches of each of the network's inputs, from a GameVecEnv's observation or an outside environment's own."""
        specs = self.network.observations
        if (
            isinstance(observation, tuple)
            and len(observation) == 2
            and isinstance(observation[1], dict)
            and not isinstance(self.observation_space, spaces.Tuple)
        ):
            raise UserError(
                "predict takes an observation, and reset returns two things: observation, info = env.reset()"
            )
        given = observation if isinstance(observation, dict) else {specs[0].name: observation}
        is_own = self.parts is not None and self.parts.fits(observation)
        if not is_own and all(isinstance(given.get(spec.name), np.ndarray | list) for spec in specs):
            arrays = {spec.name: np.asarray(given[spec.name]) for spec in specs}
            for leading in (0, 1):
                if all(arrays[spec.name].shape[leading:] == spec.shape for spec in specs):
                    arrays = {spec.name: arrays[spec.name].astype(spec.dtype) for spec in specs}
                    return {name: array if leading else array[None] for name, array in arrays.items()}, bool(leading)
        if not self.parts:
            raise UserError(
                f"predict takes an observation of {self.observation_space}, or a batch of them. "
                "If an outside environment's checkpoint is from release 0.1.0, give load_policy its game="
            )
        positions, is_batch = self.parts.positions_of(observation)
        return {spec.name: self.parts.observe(spec.name, positions).astype(spec.dtype) for spec in specs}, is_batch


def policy_of(checkpoint: Checkpoint, game: Env | None, module: ModuleLike | None, seed: int) -> Policy:
    name_module(module)
    header = checkpoint.header
    if header.game.spaces:
        game = OutsideGame.described_by(header.game)
    elif not game and header.game.origin == "gym" and not needs_naming(header.game):
        game = restore_game(header.game)
    parts, network = game.parts if isinstance(game, OutsideGame) else None, load_network(checkpoint, bool(module))
    return Policy(network, parts, header.outputs == "policy", header.sample, seed)
