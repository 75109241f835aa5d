"""Batches for learners that step a whole vector environment at once: Gymnasium's, or Stable-Baselines3's."""

import weakref
from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.vector import VectorEnv

from sparring.envs.core.contract import DRAW, LOSS, PLAYING, TIMEOUT, WIN
from sparring.envs.core.dice import Purpose, rng_key
from sparring.envs.core.interface.env import Batch
from sparring.envs.external.global_generators import GlobalRngState, loaded_generators
from sparring.envs.external.instance import MASK, SUCCESS, checked_mask, ending
from sparring.envs.external.outside_game import OutsideBatch, OutsideGame, changing_wrappers
from sparring.envs.external.pool import episode_seed
from sparring.errors import UserError

SEEDS = 2**30  # ale-py adds to a seed, in 32 bits with a sign
PASSIVE_WRAPPERS = ("VecMonitor", "VecCheckNan", "VecVideoRecorder", "VecTransposeImage")


def _require_finite(rewards: np.ndarray, owner: str) -> None:
    if not np.isfinite(rewards).all():
        raise UserError(f"{owner}: step returned a reward that is not a finite number")


class NativeBatch(OutsideBatch):
    """An environment's own vector version. Like our batches, it restarts a game on the step after its end."""

    def __init__(self, game: OutsideGame, vector: VectorEnv) -> None:
        super().__init__(game, vector.num_envs)
        self.vector = vector
        self.streams = GlobalRngState(loaded_generators())
        self.is_running = False
        weakref.finalize(self, vector.close)

    def start(self, seed: int, purpose: Purpose, first: int = 0, episodes_per_seed: int = 1) -> None:
        self.keys[:] = rng_key(seed, purpose)
        self.episodes[:] = first + np.arange(self.size)
        self._reset()

    def _reset(self) -> None:
        seed = episode_seed(int(self.keys[0]), int(self.episodes[0])) % SEEDS
        with self.game.running():
            self.streams.seed(seed)
            with self.streams:
                observations, info = self.vector.reset(seed=seed)
        self.is_running = True
        self.results[:] = self.outcomes[:] = self.rewards[:] = self.scores[:] = self.steps[:] = 0
        self._see(observations, info)

    def step(self, actions: np.ndarray, restart: bool = False) -> None:
        space = self.game.action_space
        ended = self.results != PLAYING
        self.episodes += self.size * ended
        if not self.is_running:
            return self._reset()
        chosen = space.to_outside(space.legalise(actions, self.masks))
        with self.game.running(), self.streams:
            observations, self.rewards[:], terminated, truncated, info = self.vector.step(chosen)
        _require_finite(self.rewards, self.game.name)
        self.steps[:] = (self.steps + 1) * ~ended
        self.scores[:] = (self.scores + self.rewards) * ~ended
        self.results[:] = self.outcomes[:] = np.where(terminated, DRAW, np.where(truncated, TIMEOUT, PLAYING))
        if SUCCESS in info:
            is_success = np.asarray(info[SUCCESS], np.bool_)
            self.results[self.results == DRAW] = np.where(is_success, WIN, LOSS)[self.results == DRAW]
            self.outcomes[:] = np.where(is_success & (self.results != PLAYING), WIN, self.results)
        return self._see(observations, info)

    def _see(self, observations: Any, info: Mapping[str, Any]) -> None:
        for name, array in self.game.parts.split_batch(observations, self.size).items():
            self.seen[name][:] = array
        masks = info.get(MASK, observations.get(MASK) if isinstance(observations, dict) else None)
        if masks is not None:
            for row in np.flatnonzero(self.results == PLAYING).tolist():
                self.masks[row] = checked_mask(masks[row], self.game.action_space, self.game.name)

    def restore(self, arrays: Mapping[str, np.ndarray]) -> None:
        super().restore(arrays)
        self.is_running = False


def laid_out(observation: Any, space: spaces.Space) -> Any:
    """With each image's channels where the space has them. SB3 moves them from last to first, and takes either."""
    if isinstance(space, spaces.Dict) and isinstance(observation, dict):
        return {key: laid_out(part, space[key]) if key in space.keys() else part for key, part in observation.items()}  # noqa: SIM118
    shape = tuple(getattr(observation, "shape", ()))[-3:]
    if space.dtype != np.uint8 or len(shape) < 3 or shape == space.shape:
        return observation
    if (*shape[1:], shape[0]) == space.shape:
        return observation.swapaxes(-3, -2).swapaxes(-2, -1)
    if (shape[2], *shape[:2]) == space.shape:
        return observation.swapaxes(-2, -1).swapaxes(-3, -2)
    return observation


class VecEnvGame(OutsideGame):
    """An SB3 `VecEnv`, which a learner steps itself, with all its wrappers. It may transpose the images of `seen`."""

    def __init__(self, venv: Any, seen: spaces.Space) -> None:
        self.venv = venv
        wrappers = list[str]()
        inner = venv
        while hasattr(type(inner), "getattr_recursive"):
            wrappers = [type(inner).__name__, *wrappers]
            inner = inner.venv
        first = inner.envs[0] if hasattr(inner, "envs") else None
        spec = inner.get_attr("spec", 0)[0] if inner.has_attr("spec") else None
        name = spec.id if spec else type(first.unwrapped if first else inner).__name__
        changing = (*changing_wrappers(first), *(name for name in wrappers if name not in PASSIVE_WRAPPERS))
        super().__init__(seen, venv.action_space, "auto", name=name, wrappers=changing)

    def training_batch(self, size: int, threads: int) -> Batch:
        return VecEnvBatch(self)


class VecEnvBatch(OutsideBatch):
    """SB3 gives an episode's last position and the next one's first in the same step, and a learner needs both.

    So each environment has two rows, which take turns to hold its episodes.
    """

    game: VecEnvGame

    def __init__(self, game: VecEnvGame) -> None:
        self.venv = game.venv
        super().__init__(game, self.venv.num_envs, 2)
        self.acting = self.size
        self.current = 2 * np.arange(self.size)  # the row of each one's episode
        self.stepped = self.current.copy()  # the rows from which the last step was played
        self.has_mask_method = self.venv.has_attr("action_masks")
        self.results[:] = DRAW
        self.locals: dict[str, Any] = {}  # of the last step, for callbacks

    def start(self, seed: int, purpose: Purpose, first: int = 0, episodes_per_seed: int = 1) -> None:
        """Only `reset` touches the environments, so that a model that only predicts leaves them alone."""

    def reset(self) -> Any:
        self.observations = self.venv.reset()
        self.infos = self.venv.unwrapped.reset_infos
        self.results[:] = DRAW
        self.outcomes[:] = PLAYING
        self.rewards[:] = self.scores[:] = self.steps[:] = 0
        self._see()
        return self.observations

    def step(self, actions: np.ndarray, restart: bool = False) -> None:
        space = self.game.action_space
        rows = self.stepped = self.current.copy()
        self.scores *= self.outcomes == PLAYING
        self.steps *= self.outcomes == PLAYING
        self.rewards[:] = self.outcomes[:] = 0
        chosen = space.to_outside(space.legalise(actions[rows], self.masks[rows]))
        self.observations, rewards, dones, infos = self.venv.step(chosen)
        self.locals = {
            "actions": chosen,
            "new_obs": self.observations,
            "rewards": rewards,
            "dones": dones,
            "infos": infos,
        }
        self.pay(rewards)
        self.infos = list(infos)
        self.scores += rewards
        self.steps += 1
        for index in np.flatnonzero(dones).tolist():
            self._end(index, infos[index])
        self._see()

    def pay(self, rewards: np.ndarray) -> None:
        """Sets the rewards of the last step."""
        _require_finite(rewards, self.game.name)
        self.rewards[self.stepped] = rewards

    def _end(self, index: int, info: Mapping[str, Any]) -> None:
        row = self.current[index]
        success = info.get(SUCCESS)
        is_cut_short = info.get("TimeLimit.truncated") and "terminal_observation" in info
        self.results[row] = TIMEOUT if is_cut_short else ending(success)
        self.outcomes[index] = WIN if success else self.results[row]
        self.game.has_wins |= success is not None
        if is_cut_short:
            parts = self.game.parts
            for name, array in parts.split(laid_out(info["terminal_observation"], parts.own_space)).items():
                self.seen[name][row] = array
        if episode := info.get("episode"):  # a Monitor's, from before any wrapper scaled the rewards
            self.scores[index] = episode["r"]
            self.steps[index] = episode["l"]
        self.current[index] ^= 1
        self.infos[index] = self.venv.unwrapped.reset_infos[index]

    def _see(self) -> None:
        game = self.game
        rows = self.current
        observations = laid_out(self.observations, game.parts.own_space)
        self.results[rows] = PLAYING
        for name, array in game.parts.split_batch(observations, self.size).items():
            self.seen[name][rows] = array
        if self.has_mask_method:
            masks = self.venv.env_method("action_masks")
        elif MASK in self.infos[0]:
            masks = [info.get(MASK, np.ones(game.action_space.size)) for info in self.infos]
        else:
            masks = observations.get(MASK, ()) if isinstance(observations, dict) else ()
        for row, mask in zip(rows, masks, strict=False):
            self.masks[row] = checked_mask(mask, game.action_space, game.name)

    def restore(self, arrays: Mapping[str, np.ndarray]) -> None:
        """An environment's insides can't be stored."""
