"""PPO, DQN and V-trace as Stable-Baselines3 algorithms in their own right."""

import time
from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import replace
from functools import partial
from secrets import randbits
from typing import Any, ClassVar, Literal, Self

import gymnasium
import numpy as np
import torch
from stable_baselines3.common.env_util import is_wrapped
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.type_aliases import MaybeCallback
from stable_baselines3.common.utils import LinearSchedule, check_for_correct_spaces, configure_logger, get_system_info
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv, unwrap_vec_normalize

from sparring.checkpoints.checkpoint import Checkpoint
from sparring.checkpoints.files import prefixed
from sparring.checkpoints.networks import load_network
from sparring.envs import BUILT_IN_GAMES
from sparring.envs.core.env import Env
from sparring.envs.external.outside_game import OutsideGame
from sparring.envs.external.sources import Registered
from sparring.envs.external.vectors import VecEnvGame
from sparring.envs.registry import make_game
from sparring.envs.restoring import needs_naming, restore_game
from sparring.envs.rewards import Reward
from sparring.envs.sb3_env import GameVecEnv
from sparring.errors import UserError, unknown
from sparring.models.device import matrix_products
from sparring.models.options import NetworkOptions
from sparring.models.user_module import name_module
from sparring.system.cpu_lock import CpuLock
from sparring.system.progress import console
from sparring.train.algorithms import dqn, ppo, vtrace
from sparring.train.algorithms.algorithm import Algorithm
from sparring.train.algorithms.scaling import learnt_scale
from sparring.train.algorithms.soft_q import q_learner
from sparring.train.hardware.choice import choose_hardware
from sparring.train.learner import GPUOptions, Job
from sparring.train.sb3.keywords import extractor_of, learner_options, network_options
from sparring.train.sb3.model import Model, check_callbacks, checkpoint_file

POLICY_NAMES = ("MlpPolicy", "CnnPolicy", "MultiInputPolicy")


class Standalone(Model):
    """An SB3 algorithm in its own right.

    `policy` is one of SB3's names (the observations decide the network), `NetworkOptions`, or a checkpoint to start
    from. `env` is an ID, an environment or a `VecEnv`. Other keywords are SB3's, or the learner's own options.
    """

    kind: ClassVar[type[Algorithm]]
    _loaded_with: tuple[str | torch.device, dict[str, Any]]

    def __init__(
        self,
        policy: str | NetworkOptions | Checkpoint,
        env: str | gymnasium.Env | VecEnv,
        learning_rate: float | Callable[[float], float] | None = None,
        *,
        gamma: float | None = None,
        policy_kwargs: dict[str, Any] | None = None,
        reward: Reward = Reward(),  # noqa: B008 (frozen)
        gpu: GPUOptions = GPUOptions(),  # noqa: B008
        seed: int | Literal["usual"] | None = "usual",
        device: str | torch.device = "auto",
        verbose: int = 0,
        tensorboard_log: str | None = None,
        stats_window_size: int = 100,
        **options: Any,
    ) -> None:
        env, game, threads = _environment(env, options.get("n_envs", 1))
        if seed == "usual":  # as in SB3, unless the games are ours
            seed = 0 if isinstance(env, GameVecEnv) else None
        policy = _name_of(policy) if isinstance(policy, type) else policy
        if isinstance(policy, str):
            if policy not in POLICY_NAMES:
                raise unknown("policy", policy, POLICY_NAMES)
            names = tuple(spec.name for spec in (env.adapter.specs if isinstance(env, GameVecEnv) else game.select(())))
            policy = network_options(
                self.kind.name, policy, game, names, policy_kwargs or {}, isinstance(env, GameVecEnv)
            )
        elif policy_kwargs:
            raise UserError("policy_kwargs describes a new network, so it needs a policy's name, such as MlpPolicy")
        network, start = (NetworkOptions(), policy) if isinstance(policy, Checkpoint) else (policy, None)
        network = network.model_copy(update={"module": name_module(network.module)})
        if start and isinstance(game, VecEnvGame):
            start = _moved_to(start, game)
        if start and (reason := start.misfit(game)):
            raise UserError(f"the checkpoint can't play this game: {reason}")
        if gamma is not None:
            reward = Reward.parse(reward.model_dump() | {"discount": gamma}, "gamma")
        options |= {} if learning_rate is None else {"learning_rate": learning_rate}
        stored = options.pop("stored", {})  # by `load`, in our own terms
        options = learner_options(
            self.kind.name, options, stored, env.num_envs if isinstance(game, VecEnvGame) else None
        )
        if callable(schedule := options.get("learning_rate")):  # a checkpoint can keep only its two ends
            options |= {"learning_rate": schedule(1.0), "final_learning_rate": schedule(0.0)}
        parsed = self.kind.Options.parse(options | {"n_envs": env.num_envs if env else 1}, self.kind.name)
        for key in ("optimiser", "replay"):
            if getattr(parsed, key, None) == "auto":
                raise UserError(f"{key}=auto is for `train`, which fits its defaults to the game; choose one here")
        if not callable(schedule):
            schedule = LinearSchedule(parsed.learning_rate, parsed.final_learning_rate, 1.0)

        self._wanted, self._resets = (_device_name(device), gpu), 0
        learner = self._learner(
            Job(
                game,
                randbits(32) if seed is None else seed,
                0,
                torch.device("cpu"),
                threads,
                network,
                reward,
                start,
                None,
            ),
            parsed,
        )
        logging = {"verbose": verbose, "tensorboard_log": tensorboard_log, "stats_window_size": stats_window_size}
        super().__init__(learner, learner.job, env, learning_rate=schedule, **logging)
        self._setup_lr_schedule()
        if isinstance(game, VecEnvGame) and seed is not None:
            env.seed(seed)
        self._is_built = True

    def __setattr__(self, name: str, value: Any) -> None:
        if "_is_built" in vars(self) and name in {"gamma", *self.kind.Options.model_fields} - {"learning_rate"}:
            raise UserError(f"changing {name} on a model is not supported; save it, and give `load` the new value")
        super().__setattr__(name, value)

    def _learner(self, job: Job, options: Any) -> Algorithm:
        (device, gpu), make = self._wanted, q_learner if self.kind is dqn.DQN else self.kind
        hardware = choose_hardware(replace(job, gpu=gpu), [(make, options)], device)
        for reason in hardware.reasons:
            console.print(reason)
        return make(replace(job, gpu=gpu).on(hardware), options)

    @matrix_products()
    def learn(
        self,
        total_timesteps: int,
        callback: MaybeCallback = None,
        log_interval: int | None = 1,
        tb_log_name: str = "",
        reset_num_timesteps: bool = True,
        progress_bar: bool = False,
    ) -> Self:
        check_callbacks(callback)
        if not self.env:
            raise UserError("this model was loaded without an environment; give it one with env= or set_env")
        learner, self.start_time = self.learner, time.time_ns()
        if reset_num_timesteps:
            learner.set_steps(0)
            learner.start_games((self.seed or 0) + self._resets)
            self._resets, self.ep_info_buffer = self._resets + 1, None
        if not self._custom_logger:
            name = tb_log_name or type(self).__name__
            self._logger = configure_logger(self.verbose, self.tensorboard_log, name, reset_num_timesteps)
        learner.set_logger(self.logger)
        learner.lr_schedule, first = lambda remaining: self.lr_schedule(remaining), self.num_timesteps
        iterations = self.with_callbacks(first + int(total_timesteps), callback, progress_bar)
        with closing(CpuLock(torch.get_num_threads() if self.device.type == "cpu" else 1)) as cpu_lock:
            cpu_lock.take()
            by_episodes = isinstance(learner, dqn.DQN) and isinstance(self.job.game, VecEnvGame)  # as in SB3
            logged = self._episode_num * by_episodes
            for iteration, _ in enumerate(iterations, 1):
                done = self._episode_num if by_episodes else iteration
                if log_interval and done >= logged + log_interval:
                    logged = done
                    seconds = max(time.time_ns() - self.start_time, 1) / 1e9
                    self.logger.record("time/fps", int((self.num_timesteps - first) / seconds))
                    self.logger.record("time/total_timesteps", self.num_timesteps, exclude="tensorboard")
                    self.dump_logs()
                cpu_lock.take()
        return self

    def set_env(self, env: Any, force_reset: bool = True) -> None:
        """All that was learnt is kept. The new games always start afresh."""
        env, game, threads = _environment(env)
        if not self.env:  # it was loaded, and has learnt nothing since
            logger = {key: vars(self)[key] for key in ("_logger", "_custom_logger") if key in vars(self)}
            vars(self).update(vars(self._from(self.learner.checkpoint(), env, *self._loaded_with)) | logger)
            vars(self).pop("policy", None)
            return
        check_for_correct_spaces(env, self.observation_space, self.action_space)
        if env.num_envs != self.n_envs:
            raise UserError(f"set_env needs {self.n_envs} games, not {env.num_envs}; to change that, use `load`")
        old = self.learner
        new = self._learner(replace(self.job, game=game, threads=threads), old.options)
        new.restore(old.arrays() | prefixed("games", new.envs.arrays()), old.num_timesteps)
        new.start_games((self.seed or 0) + self._resets)
        self.learner, self.job, self.env, self.device = new, new.job, env, new.device
        self._vec_normalize_env = unwrap_vec_normalize(env)
        vars(self).pop("policy", None)

    def set_random_seed(self, seed: int | None = None) -> None:
        """The games take it up when `learn` next resets them."""
        if seed is not None:
            super().set_random_seed(seed)
            self.seed, self._resets = seed, 0
            self.learner.generator.manual_seed(seed)
            self.policy.player.random = np.random.default_rng(seed)

    def _get_torch_save_params(self) -> tuple[list[str], list[str]]:
        return ["policy", *["return_scale"] * bool(self.learner.return_scale)], []

    def set_parameters(self, load_path_or_dict: Any, exact_match: bool = True, device: Any = "auto") -> None:
        """From what `get_parameters` gives, or from a checkpoint."""
        parameters = load_path_or_dict
        if not isinstance(parameters, Mapping):
            checkpoint = Checkpoint.load(checkpoint_file(parameters), self.job.game)
            parameters = {"policy": prefixed("network", load_network(checkpoint).state_dict())}
            if self.learner.return_scale:
                parameters["return_scale"] = {"scale": torch.tensor(learnt_scale(checkpoint))}
        super().set_parameters(dict(parameters), exact_match, device)
        if isinstance(self.learner, dqn.DQN):
            self.learner.copy_to_target()

    @classmethod
    def load(
        cls,
        path: Any,
        env: Any = None,
        device: str | torch.device = "auto",
        custom_objects: dict[str, Any] | None = None,
        print_system_info: bool = False,
        force_reset: bool = True,
        **options: Any,
    ) -> Self:
        """With its weights, options and step count, and by default on its own game. `game=` names another."""
        if print_system_info:
            get_system_info()
        named, extractor = options.pop("game", None), options.pop("policy_kwargs", {})
        name_module(options.pop("module", None) or extractor_of(extractor))
        checkpoint = Checkpoint.load(checkpoint_file(path))
        header = checkpoint.header
        if env is None and not named and header.game.spaces and needs_naming(header.game):
            env = OutsideGame.described_by(header.game)
        elif env is None:
            game = make_game(named) if named else restore_game(header.game)
            stored = header.hyperparameters if header.learner == cls.kind.name else {}
            games = max(1, (stored | options).get("n_envs", 1) // game.units)
            env = GameVecEnv(game, games, [spec.name for spec in header.observations])
        return cls._from(checkpoint, env, device, (custom_objects or {}) | options)

    @classmethod
    def _from(cls, checkpoint: Checkpoint, env: Any, device: str | torch.device, options: dict[str, Any]) -> Self:
        header, is_own = checkpoint.header, checkpoint.header.learner == cls.kind.name
        own: dict[str, Any] = {"reward": header.reward, "stored": header.hyperparameters if is_own else {}}
        model = cls(checkpoint, env, device=device, **own | options)
        model.learner.set_steps(header.steps if is_own else 0)
        model._loaded_with = device, options
        return model


class PPO(Standalone):
    """Masked PPO with Stable-Baselines3's interface. Further keywords are SB3's, or the keys of the section `ppo`."""

    kind = ppo.PPO


class DQN(Standalone):
    """Masked DQN with Stable-Baselines3's interface. Further keywords are SB3's, or the keys of the section `dqn`."""

    kind = dqn.DQN


class VTrace(Standalone):
    """AlphaStar's actor-critic, with the same interface. Further keywords are the keys of the section `vtrace`."""

    kind = vtrace.VTrace


def _name_of(policy: type) -> str:
    if not policy.__module__.startswith("stable_baselines3."):
        raise UserError(f"the policy class {policy.__name__} is not supported; give a features_extractor_class")
    return next((name for name in POLICY_NAMES if name.removesuffix("Policy") in policy.__name__), "MlpPolicy")


def _watched(env: gymnasium.Env) -> gymnasium.Env:
    """With a Monitor, and without any entry that a VecEnv can't hold."""
    if isinstance(space := env.observation_space, gymnasium.spaces.Dict):
        kept = [key for key, part in space.items() if part.shape is not None]
        env = env if len(kept) == len(space) else gymnasium.wrappers.FilterObservation(env, kept)
    return env if is_wrapped(env, Monitor) else Monitor(env)


def _environment(env: Any, copies: int = 1) -> tuple[Any, Env, int]:
    """A `VecEnv`, wrapped as SB3 would; the game that it is to a learner; and its threads."""
    if isinstance(env, GameVecEnv):
        return env, env.adapter.game, env.adapter.threads
    if type(env) is OutsideGame:  # all that a checkpoint tells
        return None, env, 1
    if isinstance(env, str) and env.partition(":")[0].lower() in BUILT_IN_GAMES:
        raise UserError(f"our own games come as a GameVecEnv, such as GameVecEnv({env!r}, 512)")
    if isinstance(env, str):
        source = Registered(env.removeprefix("gym:"))
        keywords = {"render_mode": "rgb_array"} if "render_mode" in source.defaults else {}
        env = DummyVecEnv([lambda: _watched(source.build(keywords, None))] * copies)
    if isinstance(env, gymnasium.Env):
        env = DummyVecEnv([partial(_watched, env)])
    if not isinstance(env, VecEnv):
        raise UserError(f"a model trains on an ID, a gymnasium.Env or a VecEnv, and not on a {type(env).__name__}")
    return env, VecEnvGame(env), torch.get_num_threads()


def _moved_to(checkpoint: Checkpoint, game: VecEnvGame) -> Checkpoint:
    """As in SB3, a model may go on in any environment with the same spaces."""
    then, now = checkpoint.header.game, game.record()
    is_alike = (
        then.spaces["action"] == now.spaces["action"] if then.spaces else then.action_space.size == len(now.actions)
    )
    return checkpoint.with_header(game=now) if is_alike else checkpoint


def _device_name(device: str | torch.device) -> str:
    """A card's number, as in cuda:1, makes it torch's current one."""
    name, _, number = str(device).lower().partition(":")
    if name == "cuda" and number and torch.cuda.is_available():
        torch.cuda.set_device(int(number))
    return name
