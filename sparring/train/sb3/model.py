"""Stable-Baselines3's interface, as a thin face on our learners. Each method does what SB3 documents, or raises."""

import os
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from secrets import randbits
from typing import Any, ClassVar, Self

import numpy as np
import torch
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.callbacks import BaseCallback, CheckpointCallback, EvalCallback
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.type_aliases import MaybeCallback
from stable_baselines3.common.utils import LinearSchedule, check_for_correct_spaces, configure_logger, get_system_info

from sparring.checkpoints.checkpoint import Checkpoint
from sparring.checkpoints.files import prefixed
from sparring.checkpoints.networks import load_network
from sparring.configs.text import user_path
from sparring.envs.registry import make_game, restore_game
from sparring.envs.rewards import Reward
from sparring.envs.sb3_env import GameVecEnv
from sparring.errors import UserError, unknown
from sparring.models.device import matrix_products
from sparring.models.options import NetworkOptions
from sparring.system.progress import console
from sparring.system.turns import Turns
from sparring.train.algorithms import dqn, ppo, vtrace
from sparring.train.algorithms.algorithm import Algorithm
from sparring.train.algorithms.scaling import learnt_scale
from sparring.train.hardware.choice import choose_hardware
from sparring.train.learner import GPUOptions, Job
from sparring.train.sb3.policy import Policy

POLICY_NAMES = ("MlpPolicy", "CnnPolicy", "MultiInputPolicy")


class Model(BaseAlgorithm):
    """Any learner of a run, as its callbacks see it. What this class lacks is looked up on the learner."""

    def __init__(self, learner: Any, job: Job, env: GameVecEnv | None = None, **settings: Any) -> None:
        self.learner, self.job, steps = learner, job, learner.num_timesteps
        settings = {"learning_rate": 0.0, "seed": job.seed} | settings
        super().__init__(Policy, env, device=job.device, support_multi_env=True, **settings)
        self.num_timesteps = steps

    def __getattr__(self, name: str) -> Any:
        return getattr(self.__getattribute__("learner"), name)

    @property
    def num_timesteps(self) -> int:
        return self.learner.num_timesteps

    @num_timesteps.setter
    def num_timesteps(self, steps: int) -> None:
        self.learner.num_timesteps = steps

    @staticmethod
    def _wrap_env(env: Any, verbose: int = 0, monitor_wrapper: bool = True) -> Any:
        """SB3 would guess at an image's axes here. Ours are always [channel, y, x]."""
        return env

    def _setup_model(self) -> None:
        """The learner has set itself up."""

    def get_env(self) -> Any:
        """Games like those that it trains on. Playing them doesn't disturb training."""
        if self.env is None:
            names = [spec.name for spec in self.learner.checkpoint().header.observations]
            self.env = GameVecEnv(self.job.game, 1, [name for name in names if name in self.job.game.observations])
        return self.env

    @cached_property
    def policy(self) -> Policy:  # type: ignore[override]
        if not hasattr(self.learner, "network"):
            raise UserError("only a network can predict from an observation")
        return Policy(self.job.game, self.learner.network, getattr(self.learner, "outputs", "policy"), self.job.seed)

    @property
    def predict(self) -> Callable[..., Any]:
        return self.policy.predict

    def learn(self, *arguments: Any, **keywords: Any) -> Self:
        raise UserError("this model belongs to a run, which trains it")

    def set_env(self, env: Any, force_reset: bool = True) -> None:
        raise UserError("a run keeps its game; train a new one with start=RUN")

    def set_logger(self, logger: Logger) -> None:
        super().set_logger(logger)
        self.learner.set_logger(logger)

    def dump_logs(self) -> None:
        self.learner.dump_logs()

    def save(self, path: Any, exclude: Any = None, include: Any = None) -> None:
        """Writes an ordinary checkpoint, not SB3's zip of pickles."""
        if exclude or include:
            raise UserError("a checkpoint holds no attributes, so `save` takes neither exclude nor include")
        self.learner.checkpoint().save(_file(path))

    def with_callbacks(self, total: int, callback: MaybeCallback, progress_bar: bool = False) -> Iterator[None]:
        """The learner's iterations. Without a callback, a GPU never waits for one."""
        self._total_timesteps, watcher = total, None
        if callback or progress_bar:
            watcher = self._init_callback([_EpisodeInfos(), self._init_callback(callback, progress_bar)])
            watcher.on_training_start({"self": self, "total_timesteps": total}, {})
        yield from self.learner.iterate(total, watcher)
        if watcher:
            watcher.on_training_end()


class _EpisodeInfos(BaseCallback):
    """Fills the model's buffers of recent episodes, which other callbacks read."""

    def _on_training_start(self) -> None:
        if self.model.ep_info_buffer is None:
            size = self.model._stats_window_size
            self.model.ep_info_buffer, self.model.ep_success_buffer = deque(maxlen=size), deque(maxlen=size)

    def _on_step(self) -> bool:
        self.model._current_progress_remaining = 1 - self.num_timesteps / self.model._total_timesteps
        self.model._update_info_buffer(self.locals.get("infos", []), self.locals.get("dones"))
        return True


def check_callbacks(callbacks: Any, has_network: bool = True) -> None:
    """Refuses those of SB3's callbacks that would fail only after some training."""
    for callback in callbacks if isinstance(callbacks, Sequence) else filter(None, [callbacks]):
        if isinstance(callback, EvalCallback) and not has_network:
            raise UserError("EvalCallback needs a network; a run's own `evaluation` section serves Q-learners too")
        if isinstance(callback, CheckpointCallback) and callback.save_replay_buffer:
            raise UserError("save_replay_buffer would write a pickle; a run of `train` keeps its buffer for `resume`")
        for inner in ("callbacks", "callback"):
            check_callbacks(getattr(callback, inner, None), has_network)


class Standalone(Model):
    """An SB3 algorithm in its own right.

    `policy` is one of SB3's names (the observations decide the network), `NetworkOptions`, or a checkpoint to
    start from. Other keywords are the learner's options, and `learning_rate` may also be an SB3 schedule.
    """

    kind: ClassVar[type[Algorithm]]

    def __init__(
        self,
        policy: str | NetworkOptions | Checkpoint,
        env: GameVecEnv,
        *,
        reward: Reward = Reward(),  # noqa: B008 (frozen)
        gpu: GPUOptions = GPUOptions(),  # noqa: B008
        seed: int | None = 0,
        device: str | torch.device = "auto",
        verbose: int = 0,
        tensorboard_log: str | None = None,
        stats_window_size: int = 100,
        **options: Any,
    ) -> None:
        game, threads = self._checked(env).adapter.game, env.adapter.threads
        if isinstance(policy, str):
            if policy not in POLICY_NAMES:
                raise unknown("policy", policy, POLICY_NAMES)
            policy = NetworkOptions(observation=tuple(spec.name for spec in env.adapter.specs))
        network, start = (NetworkOptions(), policy) if isinstance(policy, Checkpoint) else (policy, None)
        if start and (reason := start.misfit(game)):
            raise UserError(f"the checkpoint can't play this game: {reason}")
        if callable(schedule := options.get("learning_rate")):  # a checkpoint can keep only its two ends
            options |= {"learning_rate": schedule(1.0), "final_learning_rate": schedule(0.0)}
        parsed = self.kind.Options.parse(options | {"n_envs": env.num_envs}, self.kind.name)
        if not callable(schedule):
            schedule = LinearSchedule(parsed.learning_rate, parsed.final_learning_rate, 1.0)

        self._wanted, self._resets = (_device_name(device), gpu), 0
        seed = randbits(32) if seed is None else seed
        learner = self._learner(Job(game, seed, 0, torch.device("cpu"), threads, network, reward, start, None), parsed)
        logging = {"verbose": verbose, "tensorboard_log": tensorboard_log, "stats_window_size": stats_window_size}
        super().__init__(learner, learner.job, env, learning_rate=schedule, **logging)
        self._setup_lr_schedule()

    def _checked(self, env: Any) -> GameVecEnv:
        if not isinstance(env, GameVecEnv):
            raise UserError(f"{type(self).__name__} trains on a GameVecEnv, such as GameVecEnv('pacman', 512)")
        return env

    def _learner(self, job: Job, options: Any) -> Algorithm:
        device, gpu = self._wanted
        hardware = choose_hardware(replace(job, gpu=gpu), [(self.kind, options)], device)
        for reason in hardware.reasons:
            console.print(reason)
        return self.kind(replace(job, gpu=gpu).on(hardware), options)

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
        with closing(Turns(torch.get_num_threads() if self.device.type == "cpu" else 1)) as turns:
            turns.take()
            for iteration, _ in enumerate(iterations, 1):
                if log_interval and iteration % log_interval == 0:
                    seconds = max(time.time_ns() - self.start_time, 1) / 1e9
                    self.logger.record("time/fps", int((self.num_timesteps - first) / seconds))
                    self.logger.record("time/total_timesteps", self.num_timesteps, exclude="tensorboard")
                    self.dump_logs()
                turns.take()
        return self

    def set_env(self, env: Any, force_reset: bool = True) -> None:
        """All that was learnt is kept. The new games always start afresh."""
        check_for_correct_spaces(self._checked(env), self.observation_space, self.action_space)
        if env.num_envs != self.n_envs:
            raise UserError(f"set_env needs {self.n_envs} games, not {env.num_envs}; to change that, use `load`")
        old = self.learner
        new = self._learner(replace(self.job, game=env.adapter.game, threads=env.adapter.threads), old.options)
        new.restore(old.arrays() | prefixed("games", new.envs.arrays()), old.num_timesteps)
        new.start_games((self.seed or 0) + self._resets)
        self.learner, self.job, self.env, self.device = new, new.job, env, new.device
        vars(self).pop("policy", None)

    def set_random_seed(self, seed: int | None = None) -> None:
        """The games take it up when `learn` next resets them."""
        if seed is not None:
            super().set_random_seed(seed)
            self.seed, self._resets = seed, 0
            self.learner.generator.manual_seed(seed)
            self.policy.random = np.random.default_rng(seed)

    def _get_torch_save_params(self) -> tuple[list[str], list[str]]:
        return ["policy", *["return_scale"] * bool(self.learner.return_scale)], []

    def set_parameters(self, load_path_or_dict: Any, exact_match: bool = True, device: Any = "auto") -> None:
        """From what `get_parameters` gives, or from a checkpoint."""
        parameters = load_path_or_dict
        if not isinstance(parameters, Mapping):
            checkpoint = Checkpoint.load(_file(parameters), self.job.game)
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
        named = options.pop("game", None)
        checkpoint = Checkpoint.load(_file(path))
        header, is_own = checkpoint.header, checkpoint.header.learner == cls.kind.name
        stored = {"reward": header.reward} | (header.hyperparameters if is_own else {})
        options = stored | (custom_objects or {}) | options
        if env is None:
            game = make_game(named) if named else restore_game(header.game)
            games = max(1, options.get("n_envs", 1) // game.units)
            env = GameVecEnv(game, games, [spec.name for spec in header.observations])
        model = cls(checkpoint, env, device=device, **options)
        model.learner.set_steps(header.steps if is_own else 0)
        return model


class PPO(Standalone):
    kind = ppo.PPO


class DQN(Standalone):
    kind = dqn.DQN


class VTrace(Standalone):
    kind = vtrace.VTrace


def _file(path: Any) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise UserError(f"a checkpoint is named by its path, not by a {type(path).__name__}")
    return user_path(Path(path))


def _device_name(device: str | torch.device) -> str:
    """A card's number, as in cuda:1, makes it torch's current one."""
    name, _, number = str(device).lower().partition(":")
    if name == "cuda" and number and torch.cuda.is_available():
        torch.cuda.set_device(int(number))
    return name
