"""What PPO, DQN and the V-trace learner share as Stable-Baselines3 algorithms."""

import time
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import torch
from gymnasium import spaces
from pydantic import Field
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.type_aliases import MaybeCallback, Schedule
from stable_baselines3.common.utils import LinearSchedule
from torch import Tensor

from sparring.checkpoints.checkpoint import Checkpoint, Outputs
from sparring.checkpoints.files import Arrays, prefixed, under
from sparring.configs.options import Options
from sparring.envs.contract import PLAYING
from sparring.envs.registry import restore_game
from sparring.envs.rewards import Reward
from sparring.envs.sb3_env import GameVecEnv, episode_infos
from sparring.errors import UserError, unknown
from sparring.models.device import plain_matrix_products
from sparring.models.network import Network, log_policy, masked
from sparring.models.options import NetworkOptions
from sparring.progress import console
from sparring.train import team
from sparring.train.arena import Arena, Tally
from sparring.train.gpu import GPUOptions
from sparring.train.hardware import choose_hardware
from sparring.train.learner import Job
from sparring.train.optimiser import Averages, Optimiser, from_arrays, initial_network, network_checkpoint, to_arrays

FAR_APART = 10**15  # between the episodes, and the seeds, of the processes of a team
POLICY_NAMES = ("MlpPolicy", "CnnPolicy", "MultiInputPolicy")


class AlgorithmOptions(Options):
    n_envs: int = Field(512, ge=1, le=2**20)
    """Games played at once, or units if a side has many."""
    learning_rate: float = Field(3e-3, ge=0)
    """Adam's rate at the start."""
    final_learning_rate: float = Field(0.0, ge=0)
    """The rate at the end, reached in a straight line."""
    max_grad_norm: float = Field(0.5, gt=0)
    """Longer gradients are shortened to this length."""

    @abstractmethod
    def for_trial(self) -> Self:
        """The same work for each step, in iterations that are short and that learn from the first on."""


class Policy(BasePolicy):
    """A network behind SB3's `predict`."""

    def __init__(
        self, observation_space: spaces.Space, action_space: spaces.Space, network: Network, is_stochastic: bool
    ) -> None:
        super().__init__(observation_space, action_space)
        self.network, self.is_stochastic = network, is_stochastic

    def _predict(self, observation: Any, deterministic: bool = False) -> Tensor:
        return self.choose(observation, deterministic, None, None)[0]

    def choose(
        self, observation: Any, deterministic: bool, masks: Tensor | None, memory: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        """The actions, and the memory after them."""
        if not isinstance(observation, dict):
            observation = {self.network.observations[0].name: observation}
        memory = self.network.blank_memory(len(next(iter(observation.values())))) if memory is None else memory
        preferences, _, memory = self.network.unroll(observation, memory)
        masks = torch.ones_like(preferences, dtype=torch.bool) if masks is None else masks.view(preferences.shape)
        if deterministic or not self.is_stochastic:
            return masked(preferences, masks).argmax(1), memory
        return log_policy(preferences, masks).exp().multinomial(1)[:, 0], memory


class Algorithm(BaseAlgorithm):
    """SB3's interfaces over our own rollouts, which stay on the device and have no Python loop over games.

    `policy` is one of SB3's names (the observations decide the network), `NetworkOptions`, or a checkpoint to
    start from. Other keywords are the subclass's `Options`, and `learning_rate` may also be an SB3 schedule.
    """

    name: ClassVar[str]
    Options: ClassVar[type[AlgorithmOptions]]
    figures: ClassVar[tuple[str, ...]]  # what each update reports
    policy: Policy

    @property
    def buffer_bytes(self) -> int:
        return 0

    def __init__(
        self,
        policy: str | NetworkOptions | Checkpoint,
        env: GameVecEnv,
        *,
        reward: Reward = Reward(),  # noqa: B008 (frozen)
        gpu: GPUOptions = GPUOptions(),  # noqa: B008
        seed: int = 0,
        device: str = "auto",
        verbose: int = 0,
        tensorboard_log: str | None = None,
        **options: Any,
    ) -> None:
        if not isinstance(env, GameVecEnv):
            raise UserError(f"{type(self).__name__} trains on a GameVecEnv, such as GameVecEnv('pacman', 512)")
        if isinstance(policy, str):
            if policy not in POLICY_NAMES:
                raise unknown("policy", policy, POLICY_NAMES)
            policy = NetworkOptions(observation=tuple(view.name for view in env.adapter.views))
        schedule: Schedule | None = options.pop("learning_rate") if callable(options.get("learning_rate")) else None
        self.options: Any = self.Options.parse(options | {"n_envs": env.num_envs}, self.name)
        schedule = schedule or LinearSchedule(self.options.learning_rate, self.options.final_learning_rate, 1.0)
        job = self._placed(policy, env, reward, gpu, device)
        gpu = job.gpu
        super().__init__(
            Policy,
            env,
            schedule,
            tensorboard_log=tensorboard_log,
            verbose=verbose,
            device=job.device,
            support_multi_env=True,
            seed=seed,
        )
        self.game, self.reward, self.is_pretrained = env.adapter.game, reward, isinstance(policy, Checkpoint)
        self.has_start_value = isinstance(policy, Checkpoint) and policy.header.outputs != "q"
        self.network = initial_network(self.game, policy, seed, self.device, gpu)
        self.policy = Policy(self.observation_space, self.action_space, self.network, self.outputs == "policy")
        self.optimiser = Optimiser(self.network, self.options.max_grad_norm)
        self.generator = torch.Generator(self.device).manual_seed(seed + FAR_APART * team.rank())
        on_card = bool(gpu.kernels) and not self.reads_states
        self.arena = Arena(env.adapter, self.network.observations, self.device, on_card)
        self.graphs_updates = bool(gpu.graphs) and team.size() == 1 and self.game.units == 1
        self.graphs_steps = bool(gpu.graphs) and self.arena.card is not None
        self.tally = Tally(self.arena, self.rollout_length)
        self.averages = Averages(self.figures, self.device)
        self._setup_lr_schedule()
        self._setup_model()
        self._start_games()
        self._last_obs = env.adapter.observe()  # or `_setup_learn` would reset the games

    def _placed(
        self, policy: NetworkOptions | Checkpoint, env: GameVecEnv, reward: Reward, gpu: GPUOptions, device: str
    ) -> Job:
        """The job of training this model, on the hardware that suits it."""
        network, start = (NetworkOptions(), policy) if isinstance(policy, Checkpoint) else (policy, None)
        job = Job(env.adapter.game, 0, 0, torch.device("cpu"), env.adapter.threads, network, reward, start, None, gpu)
        hardware = choose_hardware(job, [(self.from_job, self.options)], device)
        for reason in hardware.reasons if "auto" in (device, gpu.kernels, gpu.graphs) else ():
            console.print(reason)
        return job.on(hardware)

    @classmethod
    def from_job(cls, job: Job, options: AlgorithmOptions) -> Self:
        views = tuple(view.name for view in job.start.header.observations) if job.start else job.network.observation
        env = GameVecEnv(job.game, max(1, options.n_envs // job.game.units), views, job.threads)
        policy = job.start or job.network
        return cls(policy, env, reward=job.reward, gpu=job.gpu, seed=job.seed, device=job.device.type, **dict(options))

    @staticmethod
    def _wrap_env(env: Any, verbose: int = 0, monitor_wrapper: bool = True) -> Any:
        """SB3 would guess at an image's axes here. Ours are always [channel, y, x]."""
        return env

    @property
    @abstractmethod
    def rollout_length(self) -> int:
        """Steps of each game between two calls of `train`."""

    @property
    def outputs(self) -> Outputs:
        return "policy"

    @property
    def reads_states(self) -> bool:
        """Whether it needs the games' states on the CPU."""
        return False

    def _start_games(self) -> None:
        self.arena.start(self.seed or 0, FAR_APART * team.rank())

    @abstractmethod
    def collect_rollouts(self, callback: BaseCallback) -> bool:
        """Plays `rollout_length` steps of each game. False if the callback asks to stop."""

    @abstractmethod
    def train(self) -> None:
        """Learns from what has been collected."""

    def _stepped(self, callback: BaseCallback, actions: Tensor) -> bool:
        """Counts a step of every game, and tells the callback."""
        self.num_timesteps += self.n_envs * team.size()
        if not self._is_watched:  # a GPU would wait here on every step
            return True
        arena = self.arena
        columns = (arena.results, arena.outcomes, arena.scores, arena.steps)
        results, outcomes, scores, steps = (column.cpu().numpy() for column in columns)
        seen = {name: tensor.cpu().numpy().copy() for name, tensor in arena.observations.items()}
        dones, infos = results != PLAYING, episode_infos(results, outcomes, scores, steps, self.game.has_wins)
        self._update_info_buffer(infos, dones)
        callback.update_locals(
            {
                "actions": actions.cpu().numpy().copy(),
                "new_obs": seen if len(seen) > 1 else next(iter(seen.values())),
                "rewards": arena.rewards.cpu().numpy().copy(),
                "dones": dones,
                "infos": infos,
            }
        )
        return callback.on_step()

    def _init_callback(self, callback: MaybeCallback, progress_bar: bool = False) -> BaseCallback:
        self._is_watched = bool(callback) or progress_bar
        return super()._init_callback(callback, progress_bar)

    @plain_matrix_products()
    def learn(
        self,
        total_timesteps: int,
        callback: MaybeCallback = None,
        log_interval: int = 1,
        tb_log_name: str = "",
        reset_num_timesteps: bool = True,
        progress_bar: bool = False,
    ) -> Self:
        total, callback = self._setup_learn(
            total_timesteps, callback, reset_num_timesteps, tb_log_name or type(self).__name__, progress_bar
        )
        if reset_num_timesteps:
            self._start_games()
        for iteration, _ in enumerate(self._iterations(total, callback), 1):
            if log_interval and iteration % log_interval == 0:
                seconds = max(time.time_ns() - self.start_time, 1) / 1e9
                self.logger.record("time/fps", int((self.num_timesteps - self._num_timesteps_at_start) / seconds))
                self.logger.record("time/total_timesteps", self.num_timesteps, exclude="tensorboard")
                self.dump_logs()
        return self

    def planned_steps(self, steps: int) -> int:
        return steps

    def iterate(self, total: int, callbacks: Sequence[BaseCallback]) -> Iterator[None]:
        return self._iterations(*self._setup_learn(total - self.num_timesteps, list(callbacks), False))

    def _iterations(self, total_timesteps: int, callback: BaseCallback) -> Iterator[None]:
        callback.on_training_start(locals(), globals())
        while self.num_timesteps < total_timesteps:
            # Taken before the rollout, so that the last update still has a rate above 0.
            self._update_current_progress_remaining(self.num_timesteps, total_timesteps)
            if not self._iteration(callback):
                break
            yield
        callback.on_training_end()

    def _iteration(self, callback: BaseCallback) -> bool:
        callback.on_rollout_start()
        if not self.collect_rollouts(callback):
            return False
        self.tally.add_recent()
        callback.on_rollout_end()
        self.optimiser.rate.fill_(self.lr_schedule(self._current_progress_remaining))
        self.train()
        return True

    def practise(self, remaining: float) -> None:
        """Plays and learns from one rollout, with the schedules at that share of a run left."""
        self._current_progress_remaining = remaining
        self._iteration(self._init_callback(None))

    def dump_logs(self) -> None:
        figures = self.tally.drain() | {f"train/{name}": mean for name, mean in self.averages.drain().items()}
        for name, value in (figures | {"train/learning_rate": self.optimiser.rate.item()}).items():
            self.logger.record(name, value)
        self.logger.dump(self.num_timesteps)

    @torch.no_grad()
    def predict(
        self,
        observation: np.ndarray | dict[str, np.ndarray],
        state: tuple[np.ndarray, ...] | None = None,
        episode_start: np.ndarray | None = None,
        deterministic: bool = False,
        action_masks: np.ndarray | None = None,
    ) -> tuple[np.ndarray, tuple[np.ndarray, ...] | None]:
        """As in sb3-contrib: with `action_masks`, only legal actions. `state` is an LSTM's memory."""
        tensors, is_batch = self.policy.obs_to_tensor(observation)
        masks = None if action_masks is None else torch.as_tensor(action_masks, device=self.device).bool()
        kept = 1.0 if episode_start is None else 1.0 - np.reshape(episode_start, (-1, 1))
        memory = torch.as_tensor(state[0] * kept, device=self.device).float() if state else None
        actions, after = (each.cpu().numpy() for each in self.policy.choose(tensors, deterministic, masks, memory))
        return (actions if is_batch else actions.squeeze(0)), (after,) if self.network.core else state

    def checkpoint(self) -> Checkpoint:
        return network_checkpoint(self.network, self.game, self.reward, self.name, self.num_timesteps, self.outputs)

    def save(self, path: Any, exclude: Any = None, include: Any = None) -> None:
        """Writes an ordinary checkpoint, not SB3's zip of pickles."""
        self.checkpoint().save(Path(path))

    @classmethod
    def load(cls, path: Any, env: Any = None, device: Any = "auto", **options: Any) -> Self:  # type: ignore[override]
        """A learner that starts from a checkpoint, by default on the game that it was trained on."""
        checkpoint = Checkpoint.load(Path(path), env and env.adapter.game)
        header = checkpoint.header
        env = env or GameVecEnv(restore_game(header.game), 1, [view.name for view in header.observations])
        options.setdefault("reward", header.reward)
        return cls(checkpoint, env, device=device, **options)

    def _tensors(self) -> dict[str, dict[str, Tensor]]:
        """The tensors that a resume needs, in groups."""
        return {"optimiser": self.optimiser.tensors()}

    def arrays(self) -> Arrays:
        own = to_arrays(**self._tensors(), random={self.device.type: self.generator.get_state()})
        return own | prefixed("games", self.arena.arrays())

    def restore(self, arrays: Arrays, steps: int) -> None:
        self.num_timesteps = steps
        from_arrays(arrays, **self._tensors())
        self.arena.restore(under("games", arrays))
        # CPUs and GPUs have different generators, so a run that has moved between them draws afresh.
        self.generator.manual_seed(((self.seed or 0) + steps) % 2**63)
        if (state := arrays.get(f"random.{self.device.type}")) is not None:
            self.generator.set_state(torch.from_numpy(state))
