"""Our PPO beside stock MaskablePPO with the same game, network and settings, and beside the limit."""

import time
from collections import Counter
from collections.abc import Callable
from itertools import pairwise

import torch
from gymnasium import spaces
from sb3_contrib import MaskablePPO
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.common.vec_env import DummyVecEnv
from torch import nn

from benchmarks.timing import per_second, report
from sparring.envs.core.side import Side
from sparring.envs.gymnasium_env import GameEnv
from sparring.envs.sb3_env import GameVecEnv
from sparring.models.device import matrix_products
from sparring.models.options import NetworkOptions
from sparring.train import PPO

GAMES = 512
SETTINGS = {"n_steps": 32, "batch_size": 2048, "n_epochs": 2, "learning_rate": 3e-3, "ent_coef": 0.01, "device": "cpu"}


class SharedTrunk(BaseFeaturesExtractor):
    """The networks of pacman-ppo and pacman-ppo-cnn, in stock layers."""

    def __init__(self, space: spaces.Box) -> None:
        super().__init__(space, 64 if len(space.shape) == 1 else 128)
        if len(space.shape) == 1:
            self.layers = nn.Sequential(nn.Linear(space.shape[0], 64), nn.ReLU(), nn.Linear(64, 64), nn.ReLU())
        else:
            convolutions = nn.Conv2d(space.shape[0], 16, 3), nn.ReLU(), nn.Conv2d(16, 32, 3, 2), nn.ReLU()
            self.layers = nn.Sequential(*convolutions, nn.Flatten(), nn.Linear(512, 128), nn.ReLU())

    def forward(self, observations: torch.Tensor) -> torch.Tensor:
        return self.layers(observations)


def training_speed(model: BaseAlgorithm, steps: int) -> float:
    def work() -> int:
        before = model.num_timesteps
        return model.learn(steps, reset_num_timesteps=False).num_timesteps - before

    return per_second(work, repeats=3)


def stock(env: DummyVecEnv | GameVecEnv) -> MaskablePPO:
    return MaskablePPO(
        "MlpPolicy", env, policy_kwargs={"features_extractor_class": SharedTrunk, "net_arch": []}, **SETTINGS
    )


@matrix_products()
def limit(widths: list[int]) -> float:
    """Steps a second if training were nothing but the network's matrix products."""
    batch = SETTINGS["batch_size"]
    layers = [(torch.rand(batch, a), torch.rand(a, b), torch.rand(batch, b)) for a, b in pairwise(widths)]

    def work() -> int:
        for _ in range(20):
            for index, (inputs, weights, gradients) in enumerate(layers):
                inputs @ weights  # playing
                for _ in range(SETTINGS["n_epochs"]):
                    inputs @ weights, inputs.T @ gradients, index and gradients @ weights.T
        return 20 * batch

    return per_second(work)


def split(model: PPO) -> str:
    seconds: Counter[str] = Counter()

    def timed(name: str, function: Callable) -> Callable:
        def call(*arguments):
            began, result = time.perf_counter(), function(*arguments)
            seconds[name] += time.perf_counter() - began
            return result

        return call

    learner = model.learner
    learner.envs.step, learner.train = timed("game", learner.envs.step), timed("learning", learner.train)
    timed("all", model.learn)(300_000)
    seconds["inference"] = seconds["all"] - seconds["game"] - seconds["learning"]
    return ", ".join(f"{name} {seconds[name] / seconds['all']:.0%}" for name in ("game", "inference", "learning"))


def run(game: Side) -> None:
    torch.set_num_threads(1)
    looped = training_speed(stock(DummyVecEnv([lambda: GameEnv(game)] * GAMES)), 16_000)
    batched = training_speed(stock(GameVecEnv(game, GAMES)), 60_000)
    model = PPO("MlpPolicy", GameVecEnv(game, GAMES), **SETTINGS)
    ours, ceiling = training_speed(model, 200_000), limit([*game.observation("features").shape, 64, 64, 6])
    report("MaskablePPO on a DummyVecEnv", looped, "steps/s")
    report("MaskablePPO on GameVecEnv", batched, "steps/s")
    report("our PPO", ours, "steps/s", f"{ours / looped:.1f} and {ours / batched:.1f} times those; {split(model)}")
    report("the matrix products alone", ceiling, "steps/s", f"we reach {ours / ceiling:.0%}")

    looped = training_speed(stock(DummyVecEnv([lambda: GameEnv(game, "image")] * GAMES)), 16_000)
    network = NetworkOptions(observation=("image",), hidden=(128,))
    ours = training_speed(PPO(network, GameVecEnv(game, GAMES, "image"), **SETTINGS), 16_000)
    report("MaskablePPO with a CNN", looped, "steps/s")
    report("our PPO with that CNN", ours, "steps/s", f"{ours / looped:.1f} times that")
