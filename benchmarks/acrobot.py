"""Whether our PPO learns a Gymnasium task as well as SB3's, with the same settings and steps."""

import numpy as np
import stable_baselines3
import torch
from stable_baselines3.common.env_util import make_vec_env

from sparring.agents.registry import checkpoint_agent
from sparring.envs.core.side import Side
from sparring.envs.rewards import Reward
from sparring.envs.sb3_env import GameVecEnv
from sparring.evaluate import evaluate, statistics
from sparring.evaluate.formatting import show
from sparring.models.options import NetworkOptions
from sparring.train import PPO

TASK, GAMES, STEPS, SEEDS = "Acrobot-v1", 16, 100_000, 5
SETTINGS = {
    "n_steps": 128,
    "batch_size": 256,
    "n_epochs": 6,
    "gae_lambda": 0.95,
    "ent_coef": 0.0,
    "learning_rate": 1e-3,
}


def run(_: Side) -> None:
    torch.set_num_threads(1)
    scores = []
    for seed in range(SEEDS):
        stock = stable_baselines3.PPO("MlpPolicy", make_vec_env(TASK, GAMES), seed=seed, device="cpu", **SETTINGS)
        env, reward = GameVecEnv(f"gym:{TASK}", GAMES), Reward(scale=0.02)  # the scale that `train` would choose
        network = NetworkOptions(activation="tanh")  # as SB3's
        ours = PPO(network, env, reward=reward, seed=seed, device="cpu", final_learning_rate=1e-3, **SETTINGS)
        agents = [stock.learn(STEPS), checkpoint_agent(ours.learn(STEPS).checkpoint(), ours.game, 1, "cpu")]
        scores.append([agent.mean_score.value for agent in evaluate(ours.game, agents, 100, threads=1).agents])
    for name, column in zip(("SB3's PPO", "our PPO"), np.transpose(scores), strict=True):
        print(f"{TASK}, {name}: {show(statistics.mean(column), '.0f')} over seeds {column.round().tolist()}")
