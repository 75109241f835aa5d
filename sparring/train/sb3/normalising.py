"""A script's `VecNormalize`: its statistics go into checkpoints, and a replay buffer applies the newest of them."""

from collections.abc import Callable
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np
import torch
from gymnasium import spaces
from pydantic import BaseModel
from stable_baselines3.common.vec_env import VecEnv, VecEnvWrapper, VecFrameStack, VecTransposeImage
from stable_baselines3.common.vec_env import unwrap_vec_normalize as vec_normalize_of
from torch import Tensor

from sparring.checkpoints.checkpoint import Checkpoint
from sparring.envs.core.interface.env import ObservationSpec
from sparring.envs.core.interface.stored_spaces import stored
from sparring.envs.external.outside_game import OutsideGame
from sparring.envs.external.spaces import SpaceAdapter
from sparring.envs.external.vectors import PASSIVE_WRAPPERS
from sparring.system.progress import console

Statistics: TypeAlias = dict[str, tuple[np.ndarray, np.ndarray]]  # the mean and deviation of each of our observations


class Observed(BaseModel):
    """The part of a game's record that differs between raw and normalised observations."""

    space: dict[str, Any]
    wrappers: tuple[str, ...]

    @classmethod
    def by(cls, checkpoint: Checkpoint) -> Self:
        record = checkpoint.header.game
        return cls(space=record.spaces["observation"], wrappers=record.wrappers)

    def game_of(self, checkpoint: Checkpoint) -> OutsideGame:
        record = checkpoint.header.game
        changes = {"wrappers": self.wrappers, "spaces": record.spaces | {"observation": self.space}}
        return OutsideGame.described_by(record.model_copy(update=changes))

    def written_into(self, checkpoint: Checkpoint) -> Checkpoint:
        game = self.game_of(checkpoint)
        specs = game.select(tuple(spec.name for spec in checkpoint.header.observations))
        return checkpoint.with_header(game=game.record(), observations=specs)


class RawInputs(NamedTuple):
    """What turns a checkpoint of normalised observations into one of raw observations."""

    observed: Observed
    statistics: Statistics
    clip: float

    def added_to(self, checkpoint: Checkpoint) -> Checkpoint:
        return self.observed.written_into(checkpoint).with_normaliser(self.statistics, self.clip)


def seen_space(env: VecEnv) -> spaces.Space:
    """The space of what a model is given, with the environment's own layout of images.

    `VecNormalize` leaves a space of integers as it is, though it gives fractions.
    """
    own = env.venv.observation_space if isinstance(env, VecTransposeImage) else env.observation_space

    def as_fractions(_: Any, part: Any) -> spaces.Space:
        return part if part.dtype.kind == "f" else spaces.Box(-np.inf, np.inf, part.shape)

    return _with_normalised_parts(env, own, as_fractions) if _is_affine(env) else own


def raw_inputs(env: Any, game: Any, checkpoint: Checkpoint) -> RawInputs | None:
    """None if the environment doesn't normalise its observations, or does so in a way that a network can't."""
    if not _running_statistics(env):
        return None
    normalise: Any = vec_normalize_of(env)
    if _is_affine(env) and not checkpoint.normaliser():
        raw = _raw(env, game)
        offered = raw.game_of(checkpoint).observations
        has_module = bool(checkpoint.header.options.get("module"))
        if all(_reads_alike(offered.get(spec.name), spec, game, has_module) for spec in checkpoint.header.observations):
            return RawInputs(raw, statistics(env, game.parts), normalise.clip_obs)
    console.print(
        "This model's file can't hold the statistics of its VecNormalize, so it takes normalised observations"
    )
    return None


def _reads_alike(raw: ObservationSpec | None, trained: ObservationSpec, game: Any, has_module: bool) -> bool:
    """A features extractor gets bytes with their channels first, and other numbers as the environment has them."""
    if raw is None or raw.shape != trained.shape:
        return False
    if raw.dtype == trained.dtype or not has_module:
        return True
    return game.parts.whole_entry(trained.name).space.shape == trained.shape


def _raw(env: VecEnv, game: OutsideGame) -> Observed:
    normalise: Any = vec_normalize_of(env)
    # In a Dict, VecNormalize overwrites the spaces of images, so only an observation tells that they held bytes.
    example = getattr(normalise, "old_obs", normalise.venv.observation_space)

    def as_given(key: Any, part: Any) -> spaces.Space:
        is_bytes = _part(example, key).dtype == np.uint8
        return spaces.Box(0, 255, part.shape, np.uint8) if is_bytes else part

    wrappers = list(game.record().wrappers)
    del wrappers[len(wrappers) - 1 - wrappers[::-1].index(type(normalise).__name__)]
    space = _with_normalised_parts(env, game.parts.own_space, as_given)
    return Observed(space=stored(space), wrappers=tuple(wrappers))


def statistics(env: VecEnv, parts: SpaceAdapter) -> Statistics:
    """As they stand, for each frame of a stack."""
    normalise: Any = vec_normalize_of(env)
    by_key = {}
    for key, running in _running_statistics(env).items():
        both = np.stack([running.mean, np.sqrt(running.var + normalise.epsilon)])
        for wrapper in reversed(_outside_of_normalise(env)):
            if isinstance(wrapper, VecFrameStack):
                stack = wrapper.stacked_obs if key is None else wrapper.stacked_obs.sub_stacked_observations[key]
                both = np.concatenate([both] * stack.n_stack, stack.stack_dimension)
        by_key[() if key is None else (key,)] = both.reshape(2, -1)
    positions = {
        name: entry.leaves[0].planes(by_key[entry.keys]) if entry.is_image else by_key[entry.keys]
        for name, entry in parts.entries.items()
        if entry.keys in by_key
    }
    names = [name for name in parts.observations if (entry := parts.whole_entry(name)) and entry.keys in by_key]
    return {name: tuple(parts.observe(name, positions)) for name in names}


def _running_statistics(env: VecEnv) -> dict[Any, Any]:
    """By the key in a Dict, or else under None."""
    normalise = vec_normalize_of(env)
    if not (normalise and normalise.norm_obs):
        return {}
    return normalise.obs_rms if isinstance(normalise.obs_rms, dict) else {None: normalise.obs_rms}


def _part(whole: Any, key: Any) -> Any:
    return whole if key is None else whole[key]


def _with_normalised_parts(env: VecEnv, space: Any, change: Callable[[Any, Any], spaces.Space]) -> spaces.Space:
    keys = _running_statistics(env)
    if isinstance(space, spaces.Dict):
        return spaces.Dict([(key, change(key, part) if key in keys else part) for key, part in space.items()])
    return change(None, space) if keys else space


def _outside_of_normalise(env: VecEnv) -> list[VecEnv]:
    """The wrappers that change what it gives, the outermost first."""
    normalise = vec_normalize_of(env)
    wrappers: list[VecEnv] = []
    while isinstance(env, VecEnvWrapper) and env is not normalise:
        if type(env).__name__ not in PASSIVE_WRAPPERS:
            wrappers.append(env)
        env = env.venv
    return wrappers


def _is_affine(env: VecEnv) -> bool:
    """Whether each number that the model sees is still one raw number, normalised."""
    return all(isinstance(wrapper, VecFrameStack) for wrapper in _outside_of_normalise(env))


class ReplayNormaliser:
    """Gives a replay buffer the raw values of each step, and normalises those that it samples."""

    def __init__(self, env: VecEnv, envs: Any) -> None:
        self.env = env
        self.envs = envs
        self.normalise: Any = vec_normalize_of(env)
        self.raw_observations: dict[str, Tensor] = {}
        self.raw_rewards = torch.zeros_like(envs.rewards)

    @staticmethod
    def suits(env: VecEnv) -> bool:
        return vec_normalize_of(env) is not None and not _outside_of_normalise(env)

    def note_positions(self) -> None:
        batch = self.envs.batch
        parts = batch.game.parts
        originals = parts.split_batch(self.normalise.old_obs, batch.size)
        for name, (mean, deviation) in self._statistics().items():
            raw = self.envs.observations[name] * deviation + mean  # an episode's last position has no original
            raw[batch.current] = self._tensor(parts.observe(name, originals))
            self.raw_observations[name] = raw
        self.raw_rewards.zero_()

    def note_step(self) -> None:
        self.note_positions()
        self.raw_rewards[self.envs.batch.stepped] = self._tensor(self.normalise.old_reward).to(self.raw_rewards)

    def observations(self, raw: dict[str, Tensor]) -> dict[str, Tensor]:
        clip = self.normalise.clip_obs
        return raw | {
            name: ((raw[name] - mean) / deviation).clamp(-clip, clip)
            for name, (mean, deviation) in self._statistics().items()
        }

    def rewards(self, raw: Tensor) -> Tensor:
        return self._tensor(self.normalise.normalize_reward(raw.cpu().numpy()))

    def _statistics(self) -> dict[str, tuple[Tensor, Tensor]]:
        return {
            name: (self._tensor(mean), self._tensor(deviation))
            for name, (mean, deviation) in statistics(self.env, self.envs.game.parts).items()
            if name in self.envs.observations
        }

    def _tensor(self, array: np.ndarray) -> Tensor:
        return torch.as_tensor(array, dtype=torch.float32, device=self.envs.device)
