"""Where an outside environment comes from: an ID, PettingZoo, OpenSpiel, a user's file, or a function."""

import re
import sys
from collections.abc import Callable, Mapping
from functools import cached_property, partial
from importlib import import_module
from importlib.util import find_spec
from inspect import getmodule
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import gymnasium
from gymnasium.envs.registration import EnvSpec, find_highest_version, load_env_creator, parse_env_id
from gymnasium.vector import VectorEnv

from sparring.configs.keywords import Default, defaults_of, parameters_of
from sparring.envs.custom.loading import load_named, rules_digest_of
from sparring.envs.external.building.aec import AecAsGymEnv
from sparring.envs.external.building.limits import FRAMES, ROUNDS, lift_limits
from sparring.envs.external.building.wrappers import SingleFromVector
from sparring.envs.external.objects.as_gym_env import PythonGameEnv
from sparring.envs.external.objects.open_spiel import described
from sparring.envs.external.objects.python_game import PythonGame
from sparring.envs.external.spaces import brief
from sparring.errors import UserError, require_extra, unknown

# Packages that register their IDs only when imported or called, by a part of those IDs.
REGISTRARS = {
    "ALE/": "ale_py", "NoFrameskip-": "ale_py", "MiniGrid-": "minigrid", "BabyAI-": "minigrid",
    "MinAtar/": "minatar.gym:register_envs",
}  # fmt: skip


class Source:
    """A class, or a function that returns an environment with its wrappers. Another process can be sent one."""

    name = ""  # if it has one before an environment is built
    module = ""  # the one that registers its ID
    registered: Mapping[str, Any] = {}  # the keywords that its ID is registered with

    def __init__(self, creator: Callable[..., Any]) -> None:
        self.creator = creator

    @property
    def digest(self) -> str:
        return rules_digest_of(self.creator)

    @property
    def modules(self) -> list[str]:
        """Those that it is known to run before an environment is built."""
        creator = getattr(self.creator, "func", self.creator)
        return [self.module, getattr(creator, "__module__", None) or ""]

    @cached_property
    def taken(self) -> set[str]:
        """The keywords that it names itself. One that it only passes on, it may also set."""
        return {*parameters_of(self.creator), *self.registered}

    @property
    def is_python_game(self) -> bool:
        return isinstance(self.creator, type) and issubclass(self.creator, PythonGame)

    @property
    def defaults(self) -> dict[str, Default]:
        defaults = self._declared()
        return defaults | {key: defaults.get(key, Default()).replaced(value) for key, value in self.registered.items()}

    def _declared(self) -> dict[str, Default]:
        return defaults_of(self.creator)

    def build(self, keywords: Mapping[str, Any], max_steps: int | None) -> gymnasium.Env:
        takes_any = any(each.kind is each.VAR_KEYWORD for each in parameters_of(self.creator).values())
        if self.is_python_game and not takes_any and (strangers := keywords.keys() - self.taken):
            raise unknown(f"option of {self.creator.__name__}", min(strangers), self.taken)
        made = self.creator(**keywords)
        if isinstance(made, PythonGame):
            return PythonGameEnv(made, partial(self.creator, **keywords))
        env = as_gym_env(made, getattr(self.creator, "__name__", "the function"))
        if max_steps:
            lift_limits(env, kept=0)
        return env

    def vector(self, keywords: Mapping[str, Any], max_steps: int | None) -> Callable[[int, int], VectorEnv] | None:
        """What makes its own vector version for a number of games and of threads, if it has one for these options."""
        return None


def as_gym_env(env: Any, maker: str) -> gymnasium.Env:
    if hasattr(env, "agent_iter"):
        return AecAsGymEnv(env)
    if isinstance(env, VectorEnv) and env.num_envs == 1:
        return SingleFromVector(env)
    if hasattr(env, "possible_agents"):
        require_extra("pettingzoo", "pettingzoo")
        from sparring.envs.external.building.parallel import InTurns

        return AecAsGymEnv(InTurns(env))
    if not isinstance(env, gymnasium.Env):
        raise UserError(
            f"{maker} gives {brief(env)}, which is neither a sparring.Game or PythonGame, one gymnasium.Env "
            "nor a PettingZoo AECEnv or ParallelEnv with possible_agents"
        )
    return env


class InFile(Source):
    def __init__(self, path: Path, key: str) -> None:
        super().__init__(load_named(path, key, "game, environment or function"))
        self.place = path.resolve(), key

    def __reduce__(self) -> tuple[Any, ...]:
        return InFile, self.place


class InPettingZoo(Source):
    """`classic.chess_v6` and the registry's `classic/chess-v6` are one game. `MODULE:ID` imports that module first."""

    def __init__(self, env_id: str, entry: tuple[str, Any] | None = None) -> None:
        require_extra("pettingzoo", "pettingzoo")
        self.env_id = env_id
        self.name = f"pettingzoo:{env_id}"
        self.module, colon, bare_id = env_id.rpartition(":")
        if self.module:
            import_module(self.module)
        dotted = _dotted(bare_id).removeprefix("pettingzoo.")
        # The user's script may have registered it in another process.
        self.kind, self.spec = entry or _pettingzoo_entry(dotted)
        try:
            self.creator = _loaded(self.spec.entry_point) if self.spec else self._in_module(dotted)
        except ModuleNotFoundError as error:
            raise UserError(f"{self.name}: {error}. Install it") from None
        if self.spec:
            rounds = {ROUNDS: self.spec.max_cycles} if self.spec.max_cycles not in (None, -1) else {}
            self.registered = rounds | self.spec.kwargs
            dotted = _dotted(self.spec.id)
        if not bare_id.startswith("pettingzoo."):
            self.name = f"pettingzoo:{self.module}{colon}{dotted}"

    def __reduce__(self) -> tuple[Any, ...]:
        return InPettingZoo, (self.env_id, (self.kind, self.spec))

    def _in_module(self, dotted: str) -> Callable[..., Any]:
        """For a PettingZoo that has no registry yet, and for a game that is named by its inner module."""
        try:
            return import_module(f"pettingzoo.{dotted}").env
        except (ImportError, AttributeError) as error:
            if isinstance(error, ModuleNotFoundError) and not str(error.name).startswith("pettingzoo"):
                raise
            registry = getattr(sys.modules["pettingzoo"], "aec_registry", ())
            problem = unknown("PettingZoo game", dotted, map(_dotted, registry)) if registry else error
            raise UserError(f"{problem} (a game is named as in pettingzoo:classic.tictactoe_v3)") from None

    def _declared(self) -> dict[str, Default]:
        """PettingZoo's `env(**keywords)` passes them to the `raw_env` beside it."""
        raw_env = getattr(getmodule(self.creator), "raw_env", self.creator)
        return defaults_of(raw_env) | defaults_of(self.creator)

    def build(self, keywords: Mapping[str, Any], max_steps: int | None) -> gymnasium.Env:
        if not self.spec:
            return super().build(keywords, max_steps)
        return as_gym_env(import_module("pettingzoo").make(self.kind, self.spec, **keywords), self.name)


def _dotted(env_id: str) -> str:
    return re.sub(r"-v(?=\d+$)", "_v", env_id).replace("/", ".")


def _pettingzoo_entry(dotted: str) -> tuple[str, Any]:
    """Which registry has it, and its spec there if one does. A name without a version means the latest."""
    for kind in ("aec", "parallel"):
        specs = getattr(import_module("pettingzoo"), f"{kind}_registry", {}).values()
        if found := [spec for spec in specs if dotted in _names(spec)]:
            return kind, max(found, key=lambda spec: spec.version or 0)
    return "aec", None


def _names(spec: Any) -> tuple[str, str]:
    return _dotted(spec.id), _dotted(spec.id).removesuffix(f"_v{spec.version}")


class InOpenSpiel(Source):
    """Its keywords are the game's parameters, and `image`."""

    def __init__(self, short_name: str) -> None:
        require_extra("openspiel", "pyspiel")
        kinds = {kind.short_name: kind for kind in import_module("pyspiel").registered_games()}
        if short_name.lower() not in kinds:
            raise unknown("OpenSpiel game", short_name, kinds)
        self.short_name = short_name.lower()
        self.name = f"openspiel:{self.short_name}"
        self.registered = kinds[self.short_name].parameter_specification | {"image": False}
        self.creator = PythonGame
        self._classes: dict[str, type[PythonGame]] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return InOpenSpiel, (self.short_name,)

    def build(self, keywords: Mapping[str, Any], max_steps: int | None) -> gymnasium.Env:
        parameters = {key: value for key, value in keywords.items() if key != "render_mode"}
        if (key := repr(parameters)) not in self._classes:
            self._classes[key] = self._load(**parameters)
        return PythonGameEnv(self._classes[key](), self._classes[key])

    def _load(self, image: bool = False, **parameters: Any) -> type[PythonGame]:
        pyspiel = import_module("pyspiel")
        for key, value in parameters.items():
            if key not in self.registered:
                raise unknown(f"option of {self.name}", key, self.registered)
            if isinstance(self.registered[key], float) and isinstance(value, int):
                parameters[key] = float(value)
            if isinstance(self.registered[key], dict) and isinstance(value, str):  # a game within this one
                parameters[key] = pyspiel.game_parameters_from_string(value)
        return described(pyspiel.load_game(self.short_name, parameters), image)


class Registered(Source):
    def __init__(self, env_id: str, spec: EnvSpec | None = None) -> None:
        self.env_id = env_id
        self.name = f"gym:{env_id}"
        if "=" in env_id:
            raise UserError(f"{self.name}: the options of an environment follow a comma, as in gym:ID,key=value")
        self.module, _, self.bare_id = env_id.rpartition(":")
        if self.module:
            import_module(self.module)
        if spec:  # the user's script may have registered it in another process
            gymnasium.registry[spec.id] = spec
        try:
            self.spec = self._spec() or self._after_registering()
        except gymnasium.error.Error as error:
            raise UserError(f"{self.name}: {error}") from None
        if self.spec:
            self.creator = _loaded(self.spec.entry_point or self.spec.vector_entry_point)
            self.registered = self.spec.kwargs
        else:  # `build` has Gymnasium say what is wrong with the ID
            self.creator = gymnasium.Env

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

    def build(self, keywords: Mapping[str, Any], max_steps: int | None) -> gymnasium.Env:
        try:
            if self.spec and not self.spec.entry_point:
                return SingleFromVector(gymnasium.make_vec(self.spec.id, 1, **keywords))
            env = gymnasium.make(self.env_id, disable_env_checker=True, **{"max_episode_steps": max_steps, **keywords})
        except (gymnasium.error.NameNotFound, gymnasium.error.NamespaceNotFound) as error:
            advice = "" if self.module else f" If another package registers it, write gym:MODULE:{self.env_id}"
            raise UserError(f"{self.name}: {error}{advice}") from None
        except gymnasium.error.Error as error:
            raise UserError(f"{self.name}: {error}") from None
        except TypeError as error:  # Gymnasium raises these again, without the user's line
            raise (error.__cause__ or error) from None
        if max_steps:
            lift_limits(env, kept=1)
        return env

    def vector(self, keywords: Mapping[str, Any], max_steps: int | None) -> Callable[[int, int], VectorEnv] | None:
        if not (self.spec and self.spec.vector_entry_point) or self.spec.additional_wrappers:
            return None
        spec = self.spec
        taken = {name: each.default for name, each in parameters_of(_loaded(spec.vector_entry_point)).items()}
        taken |= spec.kwargs
        keywords = {key: value for key, value in keywords.items() if key != "render_mode"}
        if max_steps and FRAMES in taken:
            keywords[FRAMES] = max_steps * keywords.get("frameskip", taken["frameskip"])
        elif max_steps:
            keywords["max_episode_steps"] = max_steps
        if keywords.keys() - taken.keys():
            return None

        def make(size: int, threads: int) -> VectorEnv:
            # These are ale-py's, whose clipping would hide the real score.
            own: dict[str, Any] = {"num_threads": threads, "reward_clipping": False}
            usual = {key: value for key, value in own.items() if key in taken}
            return gymnasium.make_vec(spec.id, size, "vector_entry_point", **usual | keywords)

        return make


def _loaded(entry_point: Any) -> Callable[..., Any]:
    return load_env_creator(entry_point) if isinstance(entry_point, str) else entry_point
