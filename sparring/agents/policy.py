"""A network that plays from an environment's own observations, with Stable-Baselines3's `predict`."""

from collections.abc import Mapping, Sized
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from torch import Tensor

from sparring.checkpoints.checkpoint import Checkpoint
from sparring.checkpoints.networks import load_network
from sparring.envs.core.interface.actions import ActionSpace
from sparring.envs.core.interface.env import Env, observation_space
from sparring.envs.external.instance import MASK, checked_mask
from sparring.envs.external.outside_game import OutsideGame
from sparring.envs.external.spaces import SpaceAdapter
from sparring.envs.restoring import needs_naming, restore_game
from sparring.errors import UserError
from sparring.models.device import matrix_products
from sparring.models.network import Network
from sparring.models.user_module import ModuleLike

State = tuple[np.ndarray, ...] | None


class Policy:
    """A trained network that needs no game. `load_policy` makes one."""

    def __init__(
        self, network: Network, parts: SpaceAdapter | None, can_sample: bool, samples: bool, seed: int
    ) -> None:
        self.network = network
        self.parts = parts
        self.can_sample = can_sample
        self.samples = samples
        self.observation_space = parts.own_space if parts else observation_space(network.observations)
        self.action_space = network.distribution.space.for_gymnasium()
        self.random = np.random.default_rng(seed)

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
        network = self.network
        arrays, is_batch = self._named(observation)
        head = network.distribution
        device = network.head.bias.device
        rows = len(next(iter(arrays.values())))
        _require_finite(arrays)
        hidden_state = self._hidden_state(state, episode_start, rows)
        tensors = {name: torch.tensor(array, device=device) for name, array in arrays.items()}
        logits, _, hidden_state = network.unroll(tensors, hidden_state)
        given = observation.get(MASK) if action_masks is None and isinstance(observation, dict) else action_masks
        masks = _masks(given, head.space, rows, is_batch)
        policy = head(logits, torch.from_numpy(masks).to(device))
        if self.can_sample and (self.samples if deterministic is None else not deterministic):
            chosen = policy.sample(head.noise_from(torch.from_numpy(self.random.random(logits.shape))).to(logits))
        else:
            chosen = policy.mode()
        actions = head.space.to_outside(head.space.legalise(chosen.cpu().numpy(), masks))
        if network.core:
            state = (hidden_state.cpu().numpy(),)
        return (actions if is_batch else actions[0]), state

    def _hidden_state(self, state: State, episode_start: np.ndarray | None, rows: int) -> Tensor:
        fresh = self.network.initial_state(rows)
        if state is None or not self.network.core:
            return fresh
        if not (isinstance(state, tuple | list) and len(state) == 1 and np.shape(state[0]) == fresh.shape):
            raise UserError(f"predict: state must be None, or what it last gave for a batch of {rows}")
        if episode_start is not None and np.size(episode_start) not in (1, rows):
            raise UserError(f"predict: episode_start has {np.size(episode_start)} values for {rows} observations")
        kept = 1.0 if episode_start is None else 1.0 - np.reshape(episode_start, (-1, 1))
        return torch.as_tensor(state[0] * kept).to(fresh)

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
        if _is_empty(observation):
            raise UserError("predict: the batch has no observations")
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


def _is_empty(observation: Any) -> bool:
    if isinstance(observation, dict):
        return all(map(_is_empty, observation.values()))
    if isinstance(observation, tuple):
        return all(map(_is_empty, observation))
    return _length(observation) == 0


def _length(value: Any) -> int | None:
    """None for a single number."""
    return len(value) if isinstance(value, Sized) and getattr(value, "ndim", 1) > 0 else None


def _require_finite(arrays: Mapping[str, np.ndarray]) -> None:
    for name, array in arrays.items():
        if array.dtype.kind == "f" and not np.isfinite(array).all():
            row, *place = np.argwhere(~np.isfinite(array))[0].tolist()
            raise UserError(f"predict: the observation {name!r} is {array[row, *place]} at {place}")


def _masks(given: Any, space: ActionSpace, rows: int, is_batch: bool) -> np.ndarray:
    """A row for each observation. A mask that allows nothing, as after an episode's end, stands for no mask."""
    masks = np.ones((rows, space.size), np.bool_)
    if given is None:
        return masks
    if isinstance(given, np.ndarray) and given.dtype == np.bool_ and given.shape == masks.shape and space.is_discrete:
        return given | ~given.any(axis=1, keepdims=True)
    if not _length(given):
        raise UserError(f"predict: the action mask is {given!r}, and needs a 0 or a 1 for each action")
    is_flat = _length(given[0]) is None
    each = [given] if is_flat or not is_batch else given
    if len(each) != rows:
        raise UserError(f"predict: {rows} observations need a row of action_masks each, not {len(each)} in all")
    for row, mask in enumerate(each):
        is_blank = bool(_length(mask)) and not any(map(np.any, mask))
        if not is_blank:
            masks[row] = checked_mask(mask, space, "predict")
    return masks


def policy_of(checkpoint: Checkpoint, game: Env | None, module: ModuleLike | None, seed: int) -> Policy:
    header = checkpoint.header
    if header.game.spaces:
        game = OutsideGame.described_by(header.game)
    elif not game and header.game.origin == "gym" and not needs_naming(header.game):
        game = restore_game(header.game)
    parts = game.parts if game else None
    network = load_network(checkpoint, module)
    return Policy(network, parts, header.outputs == "policy", header.sample, seed)
