"""Our PPO beside stock MaskablePPO, with the same game, network and settings."""

import torch
from sb3_contrib import MaskablePPO
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.common.vec_env import DummyVecEnv

from benchmarks.timing import per_second, report
from sparring.envs.game import Game
from sparring.envs.gymnasium_env import GameEnv
from sparring.envs.sb3_env import GameVecEnv
from sparring.train import PPO

GAMES = 512
SETTINGS = {"n_steps": 32, "batch_size": 2048, "n_epochs": 2, "learning_rate": 3e-3, "ent_coef": 0.01, "device": "cpu"}


class SharedTrunk(BaseFeaturesExtractor):
    def __init__(self, space) -> None:
        super().__init__(space, 64)
        layers = (torch.nn.Linear(space.shape[0], 64), torch.nn.ReLU(), torch.nn.Linear(64, 64), torch.nn.ReLU())
        self.forward = torch.nn.Sequential(*layers).forward
        self.layers = torch.nn.ModuleList(layers)


def training_speed(model: BaseAlgorithm, steps: int) -> float:
    def work() -> int:
        before = model.num_timesteps
        return model.learn(steps, reset_num_timesteps=False).num_timesteps - before

    return per_second(work, repeats=3)


def run(game: Game) -> None:
    torch.set_num_threads(1)
    network = {"features_extractor_class": SharedTrunk, "net_arch": []}
    envs = DummyVecEnv([lambda: GameEnv(game)] * GAMES)
    stock = training_speed(MaskablePPO("MlpPolicy", envs, policy_kwargs=network, **SETTINGS), 30_000)
    batched = training_speed(
        MaskablePPO("MlpPolicy", GameVecEnv(game, GAMES), policy_kwargs=network, **SETTINGS), 60_000
    )
    ours = training_speed(PPO("MlpPolicy", GameVecEnv(game, GAMES), **SETTINGS), 200_000)
    report("MaskablePPO on a DummyVecEnv", stock, "steps/s")
    report("MaskablePPO on GameVecEnv", batched, "steps/s")
    report("our PPO", ours, "steps/s", f"{ours / stock:.1f} and {ours / batched:.1f} times those")
