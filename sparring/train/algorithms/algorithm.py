"""The base of the learners that alternate between a rollout of many games and updates."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from typing import Any, ClassVar, Literal, Self, TypeAlias

import torch
from pydantic import Field
from torch import Tensor

from sparring.checkpoints.checkpoint import Checkpoint, OutputKind
from sparring.checkpoints.files import Arrays, prefixed, under
from sparring.configs.options import Options
from sparring.envs.core.interface.env import Speed
from sparring.envs.core.interface.needs import lookahead
from sparring.train.algorithms import sharing
from sparring.train.algorithms.deep_learner import DeepLearner
from sparring.train.hardware.cpu import Precision
from sparring.train.job import Job
from sparring.train.learner import Hook
from sparring.train.rollouts.device_env import DeviceEnv
from sparring.train.rollouts.episode_stats import EpisodeStats
from sparring.train.updates.scaling import ReturnScale, learnt_scale

FAR_APART = 10**15  # between the episodes, and the seeds, of processes that train together
SMALLEST_SHARE = 16  # of a minibatch, for one process

Schedule: TypeAlias = Callable[[float], float]  # of the share of a run that is left


class AlgorithmOptions(Options):
    n_envs: int = Field(512, ge=1, le=2**20)
    """Games played at once, or units if a side has many."""
    optimiser: Literal["adam", "muon"] = "adam"
    """Muon takes over the hidden layers from Adam. It learns more from each update, which should then be large."""
    momentum: bool = True
    """Whether the optimiser has any. Its lag makes self-play in a hidden game circle more widely."""
    learning_rate: float = Field(3e-3, ge=0)
    """The optimiser's rate at the start."""
    final_learning_rate: float = Field(0.0, ge=0)
    """The rate at the end, reached in a straight line."""
    cpu_bf16: bool | Literal["auto"] = "auto"
    """Multiply matrices in bfloat16, on processors that have it. With auto, where they are large enough to gain."""
    max_grad_norm: float = Field(0.5, gt=0)
    """Longer gradients are shortened to this length."""

    @property
    @abstractmethod
    def passes(self) -> float:
        """About how many passes through the network each step costs. Learning from an example takes three."""

    @property
    def simulated_steps(self) -> int:
        """Of the game, for each step."""
        return 1

    @abstractmethod
    def for_trial(self) -> Self:
        """The same work for each step, in iterations that are short and that learn from the first on."""


class Algorithm(DeepLearner):
    """Its rollouts stay on the device, and have no Python loop over games."""

    Options: ClassVar[type[AlgorithmOptions]]
    is_distributed = True

    def __init__(self, job: Job, options: Any) -> None:
        super().__init__(job, options, options.max_grad_norm, options.optimiser == "muon", options.momentum)
        self.whole_sizes = sharing.sizes_of(options) if self.team.sharers > 1 else {}
        options = self.options = sharing.share_of(options, self.game, self.team.sharers)
        self.precision = Precision(self.network, job.cpu_bf16 and self.device.type == "cpu" and options.cpu_bf16)
        self.progress_remaining = 1.0
        self.lr_schedule: Schedule = self._planned_rate
        self.generator = torch.Generator(self.device).manual_seed(self._seed)

        games = max(1, options.n_envs // self.game.units)
        on_gpu = job.gpu.kernels is True and not self.why_games_stay_on_cpu(job, options)
        specs = self.network.observations
        self.envs = DeviceEnv(self.game, games, specs, self.device, job.threads, on_gpu, lookahead in self.needs)
        self.n_envs = self.envs.batch.rows
        self.graphs_updates = job.gpu.graphs is True and self.team.size == 1 and self.n_envs == self.envs.batch.size
        self.graphs_steps = job.gpu.graphs is True and self.envs.gpu_batch is not None

        self.reward = job.reward.model_copy(update={"scale": 1.0}) if job.reward.adaptive else job.reward
        self.return_scale = None
        if job.reward.adaptive:
            self.return_scale = ReturnScale(job.reward, job.start, self.n_envs, self.team).to(self.device)
        self.rescale_start()
        self.episode_stats = EpisodeStats(self.envs, self.rollout_length, self.team)
        self._setup_model()
        self.start_games(job.seed)

    @property
    @abstractmethod
    def rollout_length(self) -> int:
        """Steps of each game between two calls of `train`."""

    @property
    def outputs(self) -> OutputKind:
        return "policy"

    @classmethod
    def why_games_stay_on_cpu(cls, job: Job, options: Any) -> str | None:
        return None

    @classmethod
    def processes(cls, job: Job, options: Any) -> int:
        return sharing.processes_for(job, options, cls.name, cls._smallest_share(job, options))

    @classmethod
    def _smallest_share(cls, job: Job, options: Any) -> int:
        return SMALLEST_SHARE

    @classmethod
    def regrouped(cls, parts: list[Arrays], count: int) -> list[Arrays]:
        return sharing.regrouped(parts, count)

    def _planned_rate(self, remaining: float) -> float:
        first = self.options.learning_rate
        return first + (1 - remaining) * (self.options.final_learning_rate - first)

    @abstractmethod
    def _setup_model(self) -> None:
        """Makes its buffers and any further networks."""

    @abstractmethod
    def collect_rollouts(self, hook: Hook | None) -> bool:
        """Plays `rollout_length` steps of each game. False if the hook asks to stop."""

    @abstractmethod
    def train(self) -> None:
        """Learns from what has been collected."""

    def start_games(self, seed: int) -> None:
        """Leaves any games in progress, and begins those of this seed."""
        self.envs.start(seed, FAR_APART * self.team.rank)
        if self.return_scale:
            self.return_scale.returns.zero_()

    def rescale_start(self) -> None:
        """Brings the values of weights that have just come from `job.start` into this learner's reward scale."""
        if self.job.start and (earlier := learnt_scale(self.job.start)):
            scale = self.return_scale.scale if self.return_scale else torch.tensor(self.job.reward.scale)
            self.network.rescale_values(scale / earlier, "policy" not in (self.outputs, self.job.start.header.outputs))

    def set_steps(self, steps: int) -> None:
        """Counts on from here."""
        self.num_timesteps = steps

    def iterate(self, total: int, hook: Hook | None = None) -> Iterator[None]:
        # Progress is taken before the rollout, so that the last update still has a rate above 0.
        while self.num_timesteps < total and self.train_iteration(1.0 - self.num_timesteps / total, hook):
            yield

    def train_iteration(self, remaining: float, hook: Hook | None = None) -> bool:
        """Plays and learns from one rollout, with that share of a run left. False if the hook stops it."""
        self.progress_remaining = remaining
        if not self.num_timesteps and self.return_scale and not self.return_scale.scale:
            self.return_scale.fit_to_random_play(self.game)
        if hook:
            hook.before_rollout()
        # An outside environment may need the other cores itself.
        may_spin = self.game.speed == Speed.COMPILED
        with self.precision.batches_of(self.n_envs, may_spin), self.network.seeded(self._seed):
            if not self.collect_rollouts(hook):
                return False
        self.episode_stats.add_recent()
        if hook:
            hook.after_rollout()
        self.optimiser.rate.fill_(self.lr_schedule(remaining))
        with self.precision.batches_of(self.options.batch_size), self.network.seeded(~self._seed):
            self.train()
        return True

    @property
    def _seed(self) -> int:
        return self.job.seed + FAR_APART * self.team.rank + self.num_timesteps

    def _scaled(self, rewards: Tensor) -> Tensor:
        """Rewards that `self.reward` has shaped, in the units of the network's values."""
        return self.return_scale(rewards) if self.return_scale else rewards

    @property
    def value_scale(self) -> Tensor:
        """What a point of reward is worth in the units of the network's values."""
        if self.return_scale:
            return self.return_scale.scale.where(self.return_scale.scale > 0, 1)
        return torch.full((), self.reward.scale, device=self.device)

    def _stepped(self, hook: Hook | None, actions: Tensor) -> bool:
        """Counts a step of every game, and says whether to go on."""
        self.num_timesteps += self.envs.batch.acting * self.team.size
        return not hook or hook.after_step(actions)

    def drain_metrics(self) -> dict[str, float]:
        scale = {"train/reward_scale": self.return_scale.scale.item()} if self.return_scale else {}
        return self.episode_stats.drain() | super().drain_metrics() | scale

    def checkpoint(self) -> Checkpoint:
        reward = self.job.reward.scaled(self.return_scale.scale.item()) if self.return_scale else self.reward
        hyperparameters = self.options.model_dump(mode="json") | self.whole_sizes
        return self._checkpoint(reward, outputs=self.outputs, hyperparameters=hyperparameters)

    def _tensors(self) -> dict[str, dict[str, Tensor]]:
        return super()._tensors() | {"returns": dict(self.return_scale.named_buffers()) if self.return_scale else {}}

    def arrays(self) -> Arrays:
        random = {f"random.{self.device.type}": self.generator.get_state().cpu().numpy()}
        return super().arrays() | random | prefixed("games", self.envs.arrays())

    def restore(self, arrays: Arrays, steps: int) -> None:
        super().restore(arrays, steps)
        self.envs.restore(under("games", arrays))
        # CPUs and GPUs have different generators, so a run that has moved between them draws afresh.
        self.generator.manual_seed(self._seed % 2**63)
        if (state := arrays.get(f"random.{self.device.type}")) is not None:
            self.generator.set_state(torch.from_numpy(state))

    def resume(self, arrays: Arrays, steps: int) -> None:
        if not sharing.is_regrouped(arrays):
            self.restore(arrays, steps)
            return
        self.restore(sharing.in_play(self.arrays()) | arrays, steps)
        self.generator.manual_seed(self._seed % 2**63)
        self.start_games(self.job.seed + steps)
