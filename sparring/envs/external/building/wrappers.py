"""Wraps a vector environment as one `gymnasium.Env`, and looks inside other wrappers."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import iterate

from sparring.envs.external.instance import MASK, SUCCESS


class SingleFromVector(gymnasium.Env):
    """A vector environment of one game, in either autoreset mode. Its episodes are reset by us."""

    def __init__(self, vector: VectorEnv, seeds: int = 2**32) -> None:
        self.vector = vector
        self.spec = vector.spec
        self.seeds = seeds
        self.observation_space = vector.single_observation_space
        self.action_space = vector.single_action_space

    def _only(self, observations: Any, info: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
        own = {key: info[key][0] for key in (MASK, SUCCESS) if key in info}
        return next(iterate(self.vector.observation_space, observations)), own

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        return self._only(*self.vector.reset(seed=None if seed is None else seed % self.seeds))

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        observations, rewards, terminated, truncated, info = self.vector.step(np.array([action]))
        observation, own = self._only(observations, info)
        if self.vector.metadata.get("autoreset_mode") == AutoresetMode.SAME_STEP and (terminated | truncated)[0]:
            observation = info["final_obs"][0]
            own = self._only(observations, info["final_info"])[1]
        return observation, rewards[0], terminated[0], truncated[0], own

    def close(self) -> None:
        self.vector.close()


def layers_of(env: Any) -> list[Any]:
    """Its wrappers from the outside in, and then the environment itself. They may be Gymnasium's or PettingZoo's."""
    layers = [env]
    while layers[-1] is not layers[-1].unwrapped and hasattr(layers[-1], "env"):
        layers.append(layers[-1].env)
    return layers
