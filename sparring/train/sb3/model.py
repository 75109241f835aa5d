"""Stable-Baselines3's interface to a learner. Each method does what SB3 documents, or raises."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, Self

from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.type_aliases import MaybeCallback
from stable_baselines3.common.vec_env import VecEnv

from sparring.envs.sb3_env import GameVecEnv
from sparring.errors import UserError
from sparring.train.job import Job
from sparring.train.sb3.files import file_to_write
from sparring.train.sb3.loops import Loop
from sparring.train.sb3.policy import ModelPolicy, QNetwork

# What to use in place of the attributes of SB3's models that ours lack.
INSTEAD = {
    "rollout_buffer": "a callback's locals hold each step's observations, actions, values and rewards",
    "save_replay_buffer": "it would write a pickle; a run of `train` keeps its buffer for `resume`",
    "load_replay_buffer": "it would read a pickle; a run of `train` keeps its buffer for `resume`",
}


class Model(BaseAlgorithm):
    """A run's learner, as its callbacks see it. What this class lacks is looked up on the learner and its options."""

    def __init__(self, learner: Any, job: Job, env: VecEnv | None = None, **settings: Any) -> None:
        self.learner = learner
        self.job = job
        steps = learner.num_timesteps  # SB3's constructor sets them to 0
        settings = {"learning_rate": 0.0, "seed": job.seed} | settings
        super().__init__(ModelPolicy, env, device=job.device, support_multi_env=True, **settings)
        self.num_timesteps = steps

    def __getattr__(self, name: str) -> Any:
        learner = self.__getattribute__("learner")
        if name in INSTEAD:
            raise AttributeError(f"{name} is not supported: {INSTEAD[name]}")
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
        if self.env is None and self.job.game.is_copyable:
            names = [spec.name for spec in self.learner.checkpoint().header.observations]
            self.env = GameVecEnv(self.job.game, 1, [name for name in names if name in self.job.game.observations])
        return self.env

    @cached_property
    def policy(self) -> ModelPolicy:  # type: ignore[override]
        if not hasattr(self.learner, "network"):
            raise UserError("only a network can predict from an observation")
        return ModelPolicy(self.learner, self.job)

    @property
    def q_net(self) -> QNetwork:
        return self.policy.q_net

    @property
    def q_net_target(self) -> QNetwork:
        return self.policy.q_net_target

    @property
    def predict(self) -> Callable[..., Any]:
        return self.policy.predict

    def learn(self, *arguments: Any, **keywords: Any) -> Self:
        raise UserError("this model belongs to a run, which trains it")

    def set_env(self, env: Any, force_reset: bool = True) -> None:
        raise UserError("a run keeps its game; train a new one with start=RUN")

    def set_logger(self, logger: Logger) -> None:
        super().set_logger(logger)
        self.learner.metrics = logger

    def dump_logs(self) -> None:
        self.learner.dump_logs()

    def save(self, path: Any, exclude: Any = None, include: Any = None) -> None:
        """Writes an ordinary checkpoint, not a zip of pickles, under the name that SB3 would give it."""
        if exclude or include:
            raise UserError("a checkpoint holds no attributes, so `save` takes neither exclude nor include")
        self.checkpoint().save(file_to_write(path))

    def with_callbacks(self, total: int, callback: MaybeCallback, progress_bar: bool = False) -> Iterator[None]:
        """The learner's iterations. Without a callback, a GPU never waits for one."""
        self._total_timesteps = total
        if callback or progress_bar:
            return Loop(self, callback, progress_bar).iterate()
        return self.learner.iterate(total)
