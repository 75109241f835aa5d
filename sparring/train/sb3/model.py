"""Stable-Baselines3's interface, as a thin face on a learner. Each method does what SB3 documents, or raises."""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.callbacks import BaseCallback, CheckpointCallback, EvalCallback
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.type_aliases import MaybeCallback
from stable_baselines3.common.vec_env import VecEnv

from sparring.configs.text import completed, user_path
from sparring.envs.external.outside_game import OutsideGame
from sparring.envs.external.vectors import VecEnvGame
from sparring.envs.sb3_env import GameVecEnv
from sparring.errors import UserError
from sparring.train.learner import Job
from sparring.train.sb3.policy import ModelPolicy


class Model(BaseAlgorithm):
    """A run's learner, as its callbacks see it. What this class lacks is looked up on the learner and its options."""

    def __init__(self, learner: Any, job: Job, env: VecEnv | None = None, **settings: Any) -> None:
        self.learner, self.job, steps = learner, job, learner.num_timesteps
        settings = {"learning_rate": 0.0, "seed": job.seed} | settings
        super().__init__(ModelPolicy, env, device=job.device, support_multi_env=True, **settings)
        self.num_timesteps = steps

    def __getattr__(self, name: str) -> Any:
        learner = self.__getattribute__("learner")
        if not hasattr(learner, name) and name in getattr(type(learner.options), "model_fields", ()):
            return getattr(learner.options, name)
        return self.job.reward.discount if name == "gamma" else getattr(learner, name)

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
        """An outside `VecEnv` itself, or else copies of its games, whose play doesn't disturb training."""
        if self.env is None and type(self.job.game) is not OutsideGame:
            names = [spec.name for spec in self.learner.checkpoint().header.observations]
            self.env = GameVecEnv(self.job.game, 1, [name for name in names if name in self.job.game.observations])
        return self.env

    @cached_property
    def policy(self) -> ModelPolicy:  # type: ignore[override]
        if not hasattr(self.learner, "network"):
            raise UserError("only a network can predict from an observation")
        return ModelPolicy(
            self.job.game, self.learner.network, getattr(self.learner, "outputs", "policy"), self.job.seed
        )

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
        self.learner.checkpoint().save(checkpoint_file(path, existing=False))

    def with_callbacks(self, total: int, callback: MaybeCallback, progress_bar: bool = False) -> Iterator[None]:
        """The learner's iterations. Without a callback, a GPU never waits for one."""
        self._total_timesteps, watcher = total, None
        if callback or progress_bar or isinstance(self.job.game, VecEnvGame):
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
        self.model._episode_num += int(np.sum(self.locals.get("dones", 0)))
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


def checkpoint_file(path: Any, existing: bool = True) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise UserError(f"a checkpoint is named by its path, not by a {type(path).__name__}")
    # SB3 takes a name with or without its own suffix, and scripts mix the two.
    file = user_path(Path(path))
    others = (file.with_suffix("") if file.suffix == ".zip" else Path(f"{file}.zip"),) if existing else ()
    return next((each for each in (file, *others) if completed(each).exists()), file)
