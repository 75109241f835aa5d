"""Builds a Gymnasium environment from its id and the options that were typed."""

import json
import sys
from collections.abc import Mapping
from contextlib import suppress
from importlib import import_module
from inspect import signature
from typing import Any

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec, find_highest_version, load_env_creator, parse_env_id
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import iterate

from sparring.envs.external.global_generators import Streams, lent, loaded_generators
from sparring.errors import UserError

MASK = "action_mask"
WORDS = {"true": True, "false": False, "none": None, "null": None}
SWITCHES = {"yes": True, "on": True, "no": False, "off": False}


def make_environment(env_id: str, options: Mapping[str, Any], max_steps: int | None) -> gymnasium.Env:
    try:
        spec = _spec(env_id)
        defaults = _defaults(spec) if spec else {}
        keywords = {key: _literal(env_id, key, value, defaults.get(key)) for key, value in options.items()}
        if keywords.get("render_mode") == "human":
            raise UserError(f"gym:{env_id}: render_mode=human would open a window for each of many games at once")
        if max_steps:  # the environment may keep a limit of its own
            keywords = dict.fromkeys(defaults.keys() & {"max_steps", "max_episode_steps"}, max_steps) | keywords
        with lent():
            Streams(loaded_generators()).seed(0)  # a world that is drawn now is then the same in every instance
            if spec and not spec.entry_point:
                return SingleFromVector(gymnasium.make_vec(spec.id, 1, **keywords))
            env = gymnasium.make(env_id, disable_env_checker=True, **{"max_episode_steps": max_steps} | keywords)
    except gymnasium.error.Error as error:
        raise UserError(f"gym:{env_id}: {error}") from None
    except TypeError as error:  # Gymnasium raises these again, without the user's line
        raise (error.__cause__ or error) from None
    if max_steps:
        _lift_inner_limits(env)
    return env


def _spec(env_id: str) -> EnvSpec | None:
    module, _, env_id = env_id.rpartition(":")
    if module:
        import_module(module)
    namespace, name, version = parse_env_id(env_id)
    latest = find_highest_version(namespace, name) if version is None else None
    return gymnasium.registry.get(env_id if latest is None else f"{env_id}-v{latest}")


def _defaults(spec: EnvSpec) -> dict[str, Any]:
    """The keywords that the environment is known to take, each with its usual value."""
    creator: Any = spec.entry_point or spec.vector_entry_point
    creator = load_env_creator(creator) if isinstance(creator, str) else creator
    with suppress(ValueError):  # compiled code may have no signature
        return {name: parameter.default for name, parameter in signature(creator).parameters.items()} | spec.kwargs
    return spec.kwargs


def _literal(env_id: str, key: str, value: Any, default: Any) -> Any:
    """Text as the number, truth value or null that it spells, if it does. The default settles what is in doubt."""
    if not isinstance(value, str):
        return value
    words = WORDS if isinstance(default, str) else WORDS | SWITCHES
    if value.lower() in words:
        return words[value.lower()]
    with suppress(ValueError):
        return json.loads(value, parse_float=lambda text: _number(text, default))
    with suppress(ValueError):
        return _number(value, default) if isinstance(default, int | float) or value.startswith((".", "-.")) else value
    if isinstance(default, bool):
        raise UserError(f"gym:{env_id}: {key}={value} must be true or false")
    return value


def _number(text: str, default: Any) -> float:
    return int(float(text)) if isinstance(default, int) and float(text).is_integer() else float(text)


def _lift_inner_limits(env: gymnasium.Env) -> None:
    """An environment that wraps another registered one would still end at that one's limit."""
    limits = []
    while isinstance(env, gymnasium.Wrapper):
        limits += [env] if isinstance(env, gymnasium.wrappers.TimeLimit) else []
        env = env.env
    for limit in limits[1:]:
        limit._max_episode_steps = sys.maxsize


class SingleFromVector(gymnasium.Env):
    """An environment that exists only as a vector, in either autoreset mode. Its episodes are reset by us."""

    def __init__(self, vector: VectorEnv) -> None:
        self.vector, self.spec = vector, vector.spec
        self.observation_space, self.action_space = vector.single_observation_space, vector.single_action_space

    def _only(self, observations: Any, info: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
        return next(iterate(self.vector.observation_space, observations)), {MASK: info[MASK][0]} if MASK in info else {}

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        return self._only(*self.vector.reset(seed=seed))

    def step(self, action: int) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        observations, rewards, terminated, truncated, info = self.vector.step(np.array([action]))
        observation, own = self._only(observations, info)
        if self.vector.metadata.get("autoreset_mode") == AutoresetMode.SAME_STEP and (terminated | truncated)[0]:
            observation, own = info["final_obs"][0], self._only(observations, info["final_info"])[1]
        return observation, rewards[0], terminated[0], truncated[0], own

    def close(self) -> None:
        self.vector.close()
