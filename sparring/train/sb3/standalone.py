"""A model that a script makes, trains and loads, as it would one of Stable-Baselines3's."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from dataclasses import replace
from typing import Any, ClassVar, Literal, Self

import gymnasium
import numpy as np
import torch
from stable_baselines3.common.type_aliases import MaybeCallback, TrainFreq, TrainFrequencyUnit
from stable_baselines3.common.utils import FloatSchedule, check_for_correct_spaces, configure_logger, get_system_info
from stable_baselines3.common.vec_env import VecEnv, unwrap_vec_normalize

from sparring.checkpoints.checkpoint import Checkpoint
from sparring.checkpoints.files import prefixed
from sparring.checkpoints.networks import load_network
from sparring.envs.registry import make_game
from sparring.envs.restoring import needs_naming, restore_game
from sparring.envs.rewards import Reward
from sparring.envs.sb3_env import GameVecEnv
from sparring.errors import UserError
from sparring.models.device import matrix_products
from sparring.models.options import NetworkOptions
from sparring.models.user_module import name_module
from sparring.system.cpu_lock import CpuLock
from sparring.system.progress import console
from sparring.system.stalls import watching_environment
from sparring.train.algorithms import dqn, ppo
from sparring.train.algorithms.algorithm import Algorithm
from sparring.train.hardware.choice import choose_hardware
from sparring.train.job import GPUOptions, Job
from sparring.train.sb3.arguments import device_name, network_or_start, options_and_rate
from sparring.train.sb3.callbacks import check_callbacks
from sparring.train.sb3.environments import environment
from sparring.train.sb3.files import file_to_read
from sparring.train.sb3.keywords import FIXED, extractor_of
from sparring.train.sb3.loops import OffPolicyLoop, OnPolicyLoop
from sparring.train.sb3.model import Model
from sparring.train.sb3.normalising import Observed, RawInputs, ReplayNormaliser
from sparring.train.sb3.stored import ScriptState, as_trained, for_game, script_checkpoint
from sparring.train.updates.scaling import learnt_scale

# Options that SB3 reads afresh for each round of updates, so that a script may change them on its model.
CHANGEABLE = {
    "ent_coef", "vf_coef", "n_epochs", "batch_size", "normalize_advantage", "learning_starts", "gradient_steps",
    "target_update_interval",
}  # fmt: skip
PARTS = {"env": "use set_env", "policy": "use set_parameters", "replay_buffer": "a model keeps its own"}
# Steps of SB3's loop that a subclass may override there. Ours never calls them.
HOOKS = {"train", "collect_rollouts", "_on_step", "_sample_action", "_store_transition", "_update_learning_rate"}
# Scripts replace these on loading to get round old pickles. SB3 makes them anew from the other settings.
REBUILT = {"lr_schedule", "exploration_schedule", "observation_space", "action_space"}


class Standalone(Model):
    """An SB3 algorithm in its own right.

    `policy` is one of SB3's names (the observations decide the network), `NetworkOptions`, or a checkpoint to start
    from. `env` is an ID, an environment or a `VecEnv`. Other keywords are SB3's, or the learner's own options.
    """

    kind: ClassVar[type[Algorithm]]
    exploration_rate: float
    _raw_inputs: RawInputs | None = None  # of the file that it was loaded from, until it learns

    def __init_subclass__(cls) -> None:
        for name in HOOKS & vars(cls).keys():
            raise UserError(f"overriding {name} is not supported, since it would never be called; use a callback")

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
        env, game, threads = environment(env, options.get("n_envs", 1))
        is_ours = game.is_copyable
        if seed == "usual":  # as in SB3, unless the games are ours
            seed = 0 if is_ours else None
        network, start = network_or_start(self.kind, policy, policy_kwargs or {}, env, game)
        if gamma is not None:
            reward = Reward.parse(reward.model_dump() | {"discount": gamma}, "gamma")
        if learning_rate is not None:
            options["learning_rate"] = learning_rate
        clip_range = options.get("clip_range")
        parsed, schedule = options_and_rate(self.kind, options, env.num_envs if env else 1, is_ours)

        self._wanted = (device_name(device), gpu)
        self._resets = 0
        # Without a seed it follows torch's generator, which a script may have seeded itself.
        own_seed = int(torch.randint(2**32, ())) if seed is None else seed
        job = Job(game, own_seed, 0, torch.device("cpu"), threads, network, reward, start, None)
        learner = self._learner(job, parsed, env)
        logging = {"verbose": verbose, "tensorboard_log": tensorboard_log, "stats_window_size": stats_window_size}
        super().__init__(
            learner, learner.job, env, learning_rate=schedule, seed=seed, policy_kwargs=policy_kwargs, **logging
        )
        self._setup_lr_schedule()
        self.exploration_rate = 0.0
        if env is None:
            self.observation_space = self.policy.observation_space
            self.action_space = self.policy.action_space
        if not is_ours:
            super().set_random_seed(seed)
        if not is_ours and isinstance(learner, ppo.PPO):
            self.clip_range = clip_range if callable(clip_range) else learner.options.clip_range
        self._is_built = True

    @property
    def _is_script(self) -> bool:
        """Whether its environment is not one of ours, so that all is as in SB3."""
        return not self.job.game.is_copyable

    def __getattr__(self, name: str) -> Any:
        if name == "train_freq" and self._is_script and (steps := getattr(self.options, "rollout_steps", None)):
            return TrainFreq(steps, TrainFrequencyUnit.STEP)
        return FIXED[name] if name in FIXED else super().__getattr__(name)

    def __setattr__(self, name: str, value: Any) -> None:
        is_option = name in self.kind.Options.model_fields and name != "learning_rate"
        if is_option and name == "clip_range" and self._is_script:
            super().__setattr__(name, FloatSchedule(value))
        elif "_is_built" not in vars(self):
            super().__setattr__(name, value)
        elif is_option and name in CHANGEABLE and self._is_script:
            self.learner.options = self.options.parse(self.options.model_dump() | {name: value}, self.kind.name)
        elif is_option or name == "gamma":
            raise UserError(f"changing {name} on a model is not supported; save it, and give `load` the new value")
        elif name in PARTS:
            raise UserError(f"replacing a model's {name} is not supported; {PARTS[name]}")
        elif name in FIXED and value != FIXED[name]:
            raise UserError(f"{name}={value!r} is not supported; leave it at {FIXED[name]!r}")
        else:
            super().__setattr__(name, value)

    def _learner(self, job: Job, options: Any, env: VecEnv) -> Algorithm:
        device, gpu = self._wanted
        hardware = choose_hardware(replace(job, gpu=gpu), [self.kind.for_trial(options)], device)
        for reason in hardware.reasons:
            console.print(reason)
        learner = self.kind(replace(job, gpu=gpu).on(hardware), options)
        if isinstance(learner, dqn.DQN) and ReplayNormaliser.suits(env):
            learner.replay_buffer.normaliser = ReplayNormaliser(env, learner.envs)
        return learner

    @matrix_products()
    def learn(
        self,
        total_timesteps: int,
        callback: MaybeCallback = None,
        log_interval: int | Literal["usual"] | None = "usual",
        tb_log_name: str = "",
        reset_num_timesteps: bool = True,
        progress_bar: bool = False,
    ) -> Self:
        check_callbacks(callback)
        if not self.env:
            raise UserError("this model was loaded without an environment; give it one with env= or set_env")
        learner = self.learner
        has_replay = isinstance(learner, dqn.DQN)
        if log_interval == "usual":
            log_interval = 4 if has_replay and self._is_script else 1
        tb_log_name = tb_log_name or self.kind.__name__
        self.start_time = time.time_ns()
        self._raw_inputs = None
        if reset_num_timesteps:
            learner.set_steps(0)
            self.ep_info_buffer = None
            self._episode_num = 0
        if reset_num_timesteps or (self._is_script and self._last_obs is None):
            self._start_games()
        self._num_timesteps_at_start = self.num_timesteps
        self._total_timesteps = self.num_timesteps + int(total_timesteps)
        if not self._custom_logger:
            self._logger = configure_logger(self.verbose, self.tensorboard_log, tb_log_name, reset_num_timesteps)
        learner.metrics = self.logger
        if self._is_script:
            loop = (OffPolicyLoop if has_replay else OnPolicyLoop)(self, callback, progress_bar)
            arguments = {"tb_log_name": tb_log_name, "reset_num_timesteps": reset_num_timesteps}
            iterations = loop.iterate(log_interval=log_interval, **arguments)
        else:
            iterations = self._on_our_games(callback, log_interval, progress_bar)
        cores = torch.get_num_threads() if self.device.type == "cpu" else 1
        with closing(CpuLock(cores)) as cpu_lock, watching_environment():
            cpu_lock.take()
            for _ in iterations:
                cpu_lock.take()
        return self

    def _start_games(self) -> None:
        if self._is_script:
            self._last_obs = self.learner.envs.batch.reset()
            self._last_episode_starts = np.ones(self.n_envs, np.bool_)
        self.learner.start_games((self.job.seed if self.seed is None else self.seed) + self._resets)
        self._resets += 1
        if isinstance(self.learner, dqn.DQN) and (normaliser := self.learner.replay_buffer.normaliser):
            normaliser.note_positions()

    def _on_our_games(self, callback: MaybeCallback, log_interval: int | None, progress_bar: bool) -> Iterator[None]:
        """The learner's own loop, in which schedules and logs go by rollouts."""
        learner = self.learner
        learner.lr_schedule = lambda remaining: self.lr_schedule(remaining)
        if isinstance(learner, dqn.DQN):
            learner.exploration_schedule = self._exploration_at
        for iteration, _ in enumerate(self.with_callbacks(self._total_timesteps, callback, progress_bar), 1):
            if log_interval and iteration % log_interval == 0:
                self.dump_logs()
            yield

    def _exploration_at(self, remaining: float) -> float:
        self.exploration_rate = self.exploration_schedule(remaining)
        return self.exploration_rate

    def dump_logs(self, iteration: int = 0) -> None:
        seconds = max(time.time_ns() - self.start_time, 1) / 1e9
        self.logger.record("time/fps", int((self.num_timesteps - self._num_timesteps_at_start) / seconds))
        self.logger.record("time/time_elapsed", int(seconds), exclude="tensorboard")
        self.logger.record("time/total_timesteps", self.num_timesteps, exclude="tensorboard")
        if iteration:
            self.logger.record("time/iterations", iteration, exclude="tensorboard")
        if not self._is_script:
            return super().dump_logs()
        if isinstance(self.learner, dqn.DQN):
            self.logger.record("time/episodes", self._episode_num, exclude="tensorboard")
        if episodes := self.ep_info_buffer:
            self.logger.record("rollout/ep_rew_mean", np.mean([episode["r"] for episode in episodes]))
            self.logger.record("rollout/ep_len_mean", np.mean([episode["l"] for episode in episodes]))
        if self.ep_success_buffer:
            self.logger.record("rollout/success_rate", np.mean(self.ep_success_buffer))
        return self.logger.dump(self.num_timesteps)

    def predict(
        self,
        observation: Any,
        state: Any = None,
        episode_start: np.ndarray | None = None,
        deterministic: bool | None = False,
        action_masks: np.ndarray | None = None,
    ) -> tuple[Any, Any]:
        """Unless it is `deterministic`, PPO samples and DQN explores, with the global generators as in SB3."""
        policy = self.policy
        if self._is_script and not deterministic:
            if isinstance(self.learner, dqn.DQN) and np.random.random() < self.exploration_rate:
                return policy.random_actions(observation, action_masks), state
            policy.player.random = np.random.default_rng(int(torch.randint(2**32, ())))
        return policy.predict(observation, state, episode_start, deterministic, action_masks)

    def set_env(self, env: Any, force_reset: bool = True) -> None:
        """All that was learnt is kept. The new games always start afresh."""
        env, game, threads = environment(env)
        old = self.learner
        job = replace(self.job, game=game, threads=threads)
        if self.env:
            check_for_correct_spaces(env, self.observation_space, self.action_space)
        if self.env and env.num_envs != self.n_envs:
            raise UserError(f"set_env needs {self.n_envs} games, not {env.num_envs}; to change that, use `load`")
        if self.env and game.is_copyable == self.job.game.is_copyable:
            new = self._learner(job, old.options, env)
            new.restore(old.arrays() | prefixed("games", new.envs.arrays()), old.num_timesteps)
        else:  # no buffer fits the new games
            job = replace(job, start=for_game(old.checkpoint(), game))
            new = self._learner(job, old.options.model_copy(update={"n_envs": env.num_envs}), env)
            new.set_steps(old.num_timesteps)
        new.start_games((self.seed or 0) + self._resets)
        vars(self).update(learner=new, job=new.job, env=env, n_envs=env.num_envs, device=new.device, _last_obs=None)
        vars(self).pop("policy", None)
        self.observation_space = env.observation_space
        self._vec_normalize_env = unwrap_vec_normalize(env)

    def checkpoint(self) -> Checkpoint:
        """Under a `VecNormalize` it has the statistics too, and so takes the environment's raw observations."""
        return script_checkpoint(self) if self._is_script else self.learner.checkpoint()

    def set_random_seed(self, seed: int | None = None) -> None:
        """The games take it up when `learn` next resets them."""
        if seed is not None:
            super().set_random_seed(seed)
            self.seed = seed
            self._resets = 0
            self.learner.generator.manual_seed(seed)
            self.policy.player.random = np.random.default_rng(seed)

    def _get_torch_save_params(self) -> tuple[list[str], list[str]]:
        modules = ["policy", "return_scale"] if self.learner.return_scale else ["policy"]
        return modules, []

    def set_parameters(self, load_path_or_dict: Any, exact_match: bool = True, device: Any = "auto") -> None:
        """From what `get_parameters` gives, or from a checkpoint."""
        parameters = load_path_or_dict
        if not isinstance(parameters, Mapping):
            checkpoint = for_game(as_trained(Checkpoint.load(file_to_read(parameters))), self.job.game)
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
        extractor = options.pop("policy_kwargs", {})
        checkpoint = Checkpoint.load(file_to_read(path))
        header = as_trained(checkpoint).header
        name_module(options.pop("module", None) or extractor_of(extractor))
        if env is None and not named and header.game.spaces and needs_naming(header.game):
            env = header.game
        elif env is None:
            game = make_game(named) if named else restore_game(header.game)
            stored = header.hyperparameters if header.learner == cls.kind.name else {}
            games = max(1, (stored | options).get("n_envs", 1) // game.units)
            env = GameVecEnv(game, games, [spec.name for spec in header.observations])
        replaced = {key: value for key, value in (custom_objects or {}).items() if key not in REBUILT}
        return cls._from(checkpoint, env, device, replaced | options)

    @classmethod
    def _from(cls, checkpoint: Checkpoint, env: Any, device: str | torch.device, options: dict[str, Any]) -> Self:
        header = checkpoint.header
        is_own = header.learner == cls.kind.name
        stored = dict(header.hyperparameters) if is_own else {}
        own: dict[str, Any] = {"reward": header.reward, "stored": stored}
        state = ScriptState.of(checkpoint)
        if stored.pop("script", None):
            own |= state.model_dump(include={"seed", "verbose", "tensorboard_log", "stats_window_size"})
        exploration_rate = options.pop("exploration_rate", state.exploration_rate)
        model = cls(as_trained(checkpoint), env, device=device, **own | options)
        model.learner.set_steps(header.steps if is_own else 0)
        model.exploration_rate = exploration_rate
        model._episode_num = state.episodes
        model._n_updates = state.updates
        if state.normalised and (normaliser := checkpoint.normaliser()):
            model._raw_inputs = RawInputs(Observed.by(checkpoint), *normaliser)
        return model
