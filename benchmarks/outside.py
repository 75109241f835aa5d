"""PPO's speed on outside environments, beside SB3's with the same network and settings, on the same threads.

It needs minatar, mujoco, ale-py and opencv-python-headless.
"""

import time
from collections.abc import Callable
from contextlib import closing
from statistics import median
from typing import Any, NamedTuple

import gymnasium
import numpy as np
import stable_baselines3
from stable_baselines3.common.atari_wrappers import AtariWrapper
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv, VecFrameStack
from torch import Tensor, nn

from benchmarks.cores import running
from benchmarks.timing import report
from sparring.envs.core.side import Side
from sparring.envs.external.building.sources import Registered
from sparring.models.device import torch_threads
from sparring.train.pipeline.config import TrainConfig
from sparring.train.pipeline.preflight import prepared

SHARED = ("n_steps", "batch_size", "n_epochs")
SEPARATE = {"activation": "tanh", "value_hidden": [64, 64]}  # SB3's MlpPolicy


class MinAtarCNN(BaseFeaturesExtractor):
    def __init__(self, space: gymnasium.Space) -> None:
        super().__init__(space, 128)
        convolution = nn.Conv2d(space.shape[-1], 16, 3)
        self.layers = nn.Sequential(convolution, nn.ReLU(), nn.Flatten(), nn.Linear(16 * 8 * 8, 128), nn.ReLU())

    def forward(self, images: Tensor) -> Tensor:
        return self.layers(images.permute(0, 3, 1, 2))


class Task(NamedTuple):
    game: str
    network: dict[str, Any]
    stock_id: str = ""
    policy_kwargs: dict[str, Any] | None = None


TASKS = [
    Task("CartPole-v1", SEPARATE),
    Task(
        "MinAtar/Breakout-v1",
        {"channels": [16], "hidden": [128]},
        "",
        {"features_extractor_class": MinAtarCNN, "net_arch": []},
    ),
    Task("Hopper-v5", SEPARATE),
    Task("ALE/Pong-v5,repeat_action_probability=0", {}, "PongNoFrameskip-v4"),
]


def rate(iteration: Callable[[], int], seconds: float = 4.0) -> float:
    """The median, after a first iteration."""
    iteration()
    rates, end = [], time.perf_counter() + seconds
    while (began := time.perf_counter()) < end:
        rates.append(iteration() / (time.perf_counter() - began))
    return float(np.median(rates))


def stock_rate(task: Task, options: Any, vectorise: Any) -> float:
    def make() -> gymnasium.Env:
        env = Registered(task.stock_id or task.game).build({}, None)
        return AtariWrapper(env) if task.stock_id else env

    with closing(vectorise([make] * options.n_envs)) as env:
        policy, env = ("CnnPolicy", VecFrameStack(env, 4)) if task.stock_id else ("MlpPolicy", env)
        settings = {key: getattr(options, key) for key in SHARED}
        model = stable_baselines3.PPO(policy, env, device="cpu", policy_kwargs=task.policy_kwargs, **settings)
        return rate(lambda: model.learn(1, reset_num_timesteps=False) and options.n_envs * options.n_steps)


def run(_: Side) -> None:
    for task in TASKS:
        values = {"game": f"gym:{task.game}", "steps": 10**8, "network": task.network, "ppo": {"cpu_bf16": False}}
        config = TrainConfig.parse(values, "benchmark")
        config, job = prepared(config, ())
        options = config.ppo
        with running(config, job) as speed:
            ours = median(speed(2.0) for _ in range(3))
        with torch_threads(job.threads):
            # A process for each game pays only for Atari.
            kinds = (DummyVecEnv, SubprocVecEnv) if task.stock_id else (DummyVecEnv,)
            stock = max(stock_rate(task, options, kind) for kind in kinds)
        report(f"PPO on {task.game.partition(',')[0]}", ours, "steps/s", f"{ours / stock:.2f} times SB3's {stock:,.0f}")
