"""Finds and lifts the limits that an outside environment sets to the length of its episodes."""

import sys
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from numbers import Real
from typing import Any

import gymnasium
import numpy as np

from sparring.envs.core.declarations import MAX_STEPS
from sparring.envs.external.building.aec import AecAsGymEnv
from sparring.envs.external.building.wrappers import SingleFromVector, layers_of

USUAL_LIMIT = 10_000  # for an environment that shows no limit of its own
KEYWORDS = ("max_steps", "max_episode_steps")  # with which an environment keeps a step limit of its own
FRAMES = "max_num_frames_per_episode"  # ale-py's
ROUNDS = "max_cycles"  # PettingZoo's
NAMES = (*KEYWORDS, "max_episode_length", "episode_length", "max_timesteps", "horizon", "time_limit", "step_limit")


def declared_limit(env: gymnasium.Env) -> int | None:
    """The one that Gymnasium enforces."""
    if env.has_wrapper_attr("_max_episode_steps") and (limit := env.get_wrapper_attr("_max_episode_steps")):
        return int(min(limit, MAX_STEPS))
    return env.spec.max_episode_steps if env.spec else None


def longest_episode(env: gymnasium.Env, settings: Mapping[str, Any]) -> int:
    """Enough steps for the environment to reach any limit that its keywords, `settings`, or its attributes show.

    A name is only a hint, so it never shortens an episode.
    """
    limits = [limit for limit in _hinted_limits(env, settings) if limit <= MAX_STEPS]
    return int(np.ceil(max([USUAL_LIMIT, *limits])))


def _hinted_limits(env: gymnasium.Env, settings: Mapping[str, Any]) -> Iterator[float]:
    holders = layers_of(env)
    if isinstance(env, SingleFromVector):
        holders.append(env.vector.unwrapped)
    if isinstance(env, AecAsGymEnv):
        holders += layers_of(env.game)
    for name in (*NAMES, ROUNDS):
        values = [_attribute(holder, each) for holder in holders for each in (name, f"_{name}")]
        steps_each = len(env.agents) if isinstance(env, AecAsGymEnv) and name == ROUNDS else 1
        yield from (steps_each * float(value) for value in (settings.get(name), *values) if isinstance(value, Real))
    if settings.get(FRAMES):
        yield settings[FRAMES] / np.min(settings.get("frameskip", 1))
    elif hasattr(_attribute(env.unwrapped, "ale"), "getInt"):
        atari: Any = env.unwrapped
        yield atari.ale.getInt(FRAMES) / np.min(getattr(atari, "_frameskip", 1))


def _attribute(holder: Any, name: str) -> Any:
    with suppress(Exception):  # a property may fail before the first reset
        return getattr(holder, name)
    return None


def limit_keywords(taken: Collection[str], limit: int | None) -> dict[str, Any]:
    """Those of the keywords that an environment takes which replace its own limit."""
    if not limit:
        return {}
    replacements = dict.fromkeys(KEYWORDS, limit) | {FRAMES: 0}  # to ale-py, 0 is no limit
    return {key: value for key, value in replacements.items() if key in taken}


def lift_limits(env: gymnasium.Env, kept: int) -> None:
    """An environment that wraps a registered one would still end at that one's limit. The outermost may be ours."""
    limits = [layer for layer in layers_of(env) if isinstance(layer, gymnasium.wrappers.TimeLimit)]
    for limit in limits[kept:]:
        limit._max_episode_steps = sys.maxsize
