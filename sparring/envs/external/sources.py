"""Where an outside environment comes from: an ID, a PettingZoo module, a user's file, or an object."""

import sys
import warnings
from collections.abc import Callable, Mapping
from copy import deepcopy
from functools import cached_property, partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import gymnasium
from gymnasium.envs.registration import EnvSpec, find_highest_version, load_env_creator, parse_env_id
from gymnasium.vector import VectorEnv

from sparring.configs.keywords import defaults_of
from sparring.envs.custom.loading import load_named, rules_digest_of
from sparring.envs.external.spaces import brief
from sparring.envs.external.wrappers import AecAsGymEnv, SingleFromVector
from sparring.errors import UserError, require_extra

# Packages that register their IDs only when imported or called, by a part of those IDs.
REGISTRARS = {
    "ALE/": "ale_py", "NoFrameskip-": "ale_py", "MiniGrid-": "minigrid", "BabyAI-": "minigrid",
    "MinAtar/": "minatar.gym:register_envs",
}  # fmt: skip
LIMITS = {"max_steps", "max_episode_steps"}  # keywords with which an environment keeps a step limit of its own


class Source:
    """A class, or a function that returns an environment with its wrappers. Another process can be sent one."""

    name = ""  # if it has one before an environment is built

    def __init__(self, creator: Callable[..., Any]) -> None:
        self.creator = creator

    @property
    def digest(self) -> str:
        return rules_digest_of(self.creator)

    @property
    def defaults(self) -> dict[str, Any]:
        return defaults_of(self.creator)

    def build(self, keywords: Mapping[str, Any], max_steps: int | None) -> gymnasium.Env:
        env = self.creator(**keywords)
        if hasattr(env, "agent_iter"):
            return AecAsGymEnv(env)
        if isinstance(env, VectorEnv) and env.num_envs == 1:
            return SingleFromVector(env)
        if hasattr(env, "possible_agents"):
            raise UserError(f"the players of {env} move at once; only PettingZoo's turn-based (AEC) games work")
        if not isinstance(env, gymnasium.Env):
            raise UserError(
                f"{getattr(self.creator, '__name__', 'the function')} gives {brief(env)}, which is neither a "
                "sparring.Game, one gymnasium.Env nor a PettingZoo AECEnv"
            )
        if max_steps:
            _lift_limits(env, kept=0)
        return env

    def vector(self, keywords: Mapping[str, Any], max_steps: int | None) -> Callable[[int, int], VectorEnv] | None:
        """What makes its own vector version for a number of games and of threads, if it has one for these options."""
        return None


def copies_of(env: Any) -> Source:
    """One object can't play many games, so each gets a copy."""
    try:
        return Source(partial(deepcopy, deepcopy(env)))
    except Exception as error:
        raise UserError(f"{env} can't be copied ({error}); give a function that makes it instead") from None


class InFile(Source):
    def __init__(self, path: Path, key: str) -> None:
        super().__init__(load_named(path, key, "game, environment or function"))
        self.place = path.resolve(), key

    def __reduce__(self) -> tuple[Any, ...]:
        return InFile, self.place


class InPettingZoo(Source):
    def __init__(self, module: str) -> None:
        require_extra("pettingzoo", "pettingzoo")
        self.module, self.name = module, f"pettingzoo:{module}"
        try:
            with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
                super().__init__(import_module(f"pettingzoo.{module.removeprefix('pettingzoo.')}").env)
        except (ImportError, AttributeError) as error:
            lacks_package = isinstance(error, ModuleNotFoundError) and not str(error.name).startswith("pettingzoo")
            advice = "Install it" if lacks_package else "A module is named as in pettingzoo:classic.tictactoe_v3"
            raise UserError(f"{self.name}: {error}. {advice}") from None

    def __reduce__(self) -> tuple[Any, ...]:
        return InPettingZoo, (self.module,)


class Registered(Source):
    def __init__(self, env_id: str, spec: EnvSpec | None = None) -> None:
        self.env_id, self.name = env_id, f"gym:{env_id}"
        module, _, self.bare_id = env_id.rpartition(":")
        if module:
            import_module(module)
        if spec:  # the user's script may have registered it in another process
            gymnasium.registry[spec.id] = spec
        try:
            self.spec = self._spec() or self._after_registering()
        except gymnasium.error.Error as error:
            raise UserError(f"{self.name}: {error}") from None

    def __reduce__(self) -> tuple[Any, ...]:
        return Registered, (self.env_id, self.spec)

    def _spec(self) -> EnvSpec | None:
        namespace, name, version = parse_env_id(self.bare_id)
        latest = find_highest_version(namespace, name) if version is None else None
        return gymnasium.registry.get(self.bare_id if latest is None else f"{self.bare_id}-v{latest}")

    def _after_registering(self) -> EnvSpec | None:
        for registrar in (registrar for part, registrar in REGISTRARS.items() if part in self.bare_id):
            if not find_spec(package := registrar.partition(".")[0]):
                raise UserError(f"{self.name} needs another package; run: pip install {package.replace('_', '-')}")
            if callable(register := resolve_name(registrar)):
                register()
        return self._spec()

    @property
    def digest(self) -> str:
        return ""

    @cached_property
    def defaults(self) -> dict[str, Any]:
        return self._defaults(self.spec.entry_point or self.spec.vector_entry_point) if self.spec else {}

    def _defaults(self, creator: Any) -> dict[str, Any]:
        assert self.spec
        return defaults_of(load_env_creator(creator) if isinstance(creator, str) else creator) | self.spec.kwargs

    def build(self, keywords: Mapping[str, Any], max_steps: int | None) -> gymnasium.Env:
        try:
            if self.spec and not self.spec.entry_point:
                return SingleFromVector(gymnasium.make_vec(self.spec.id, 1, **keywords))
            env = gymnasium.make(self.env_id, disable_env_checker=True, **{"max_episode_steps": max_steps, **keywords})
        except gymnasium.error.Error as error:
            raise UserError(f"{self.name}: {error}") from None
        except TypeError as error:  # Gymnasium raises these again, without the user's line
            raise (error.__cause__ or error) from None
        if max_steps:
            _lift_limits(env, kept=1)
        return env

    def vector(self, keywords: Mapping[str, Any], max_steps: int | None) -> Callable[[int, int], VectorEnv] | None:
        if not (self.spec and self.spec.vector_entry_point) or self.spec.additional_wrappers:
            return None
        spec, taken = self.spec, self._defaults(self.spec.vector_entry_point)
        keywords = {key: value for key, value in keywords.items() if key != "render_mode"}
        if max_steps and "max_num_frames_per_episode" in taken:  # ale-py's
            keywords["max_num_frames_per_episode"] = max_steps * keywords.get("frameskip", taken["frameskip"])
        elif max_steps:
            keywords["max_episode_steps"] = max_steps
        if keywords.keys() - taken.keys():
            return None

        def make(size: int, threads: int) -> VectorEnv:
            own: dict[str, Any] = {
                "num_threads": threads,
                "reward_clipping": False,
            }  # ale-py's, which would hide the real score
            usual = {key: value for key, value in own.items() if key in taken}
            return gymnasium.make_vec(spec.id, size, "vector_entry_point", **usual | keywords)

        return make


def _lift_limits(env: gymnasium.Env, kept: int) -> None:
    """An environment that wraps a registered one would still end at that one's limit. The outermost may be ours."""
    limits = []
    while isinstance(env, gymnasium.Wrapper):
        limits += [env] if isinstance(env, gymnasium.wrappers.TimeLimit) else []
        env = env.env
    for limit in limits[kept:]:
        limit._max_episode_steps = sys.maxsize
