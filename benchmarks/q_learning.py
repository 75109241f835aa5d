"""The Q-learners, the solver, and our DQN beside SB3's with the same game, network and settings."""

import stable_baselines3
import torch
from stable_baselines3.common.vec_env import DummyVecEnv

from benchmarks.ppo import training_speed
from benchmarks.timing import per_second, report
from sparring.envs.core.side import Side
from sparring.envs.gymnasium_env import GameEnv
from sparring.envs.rewards import Reward
from sparring.envs.sb3_env import GameVecEnv
from sparring.models.options import NetworkOptions
from sparring.train import DQN
from sparring.train.job import Job
from sparring.train.q_learning.approximate import ApproximateOptions, ApproximateQ

GAMES = 256
SETTINGS = {
    "buffer_size": 200_000,
    "learning_starts": 5000,
    "batch_size": 512,
    "target_update_interval": 10_000,
    "n_steps": 3,
    "device": "cpu",
}


def approximate_speed(game: Side) -> float:
    job = Job(game, 0, 1, torch.device("cpu"), 1, NetworkOptions(), Reward(discount=0.8), None, None)
    learner = ApproximateQ(job, ApproximateOptions(features="simple"))

    def work() -> int:
        list(learner.iterate(learner.num_timesteps + 500_000))
        return 500_000

    return per_second(work)


def run(game: Side) -> None:
    torch.set_num_threads(1)
    report("approximate Q", approximate_speed(game), "steps/s")
    # SB3's DQN is neither double nor dueling, and counts `train_freq` in steps of all games at once.
    envs = DummyVecEnv([lambda: GameEnv(game)] * GAMES)
    stock = training_speed(stable_baselines3.DQN("MlpPolicy", envs, train_freq=1, **SETTINGS), 20_000)
    report("SB3's DQN on a DummyVecEnv", stock, "steps/s")
    for label, extras in (("our DQN, the same", False), ("our DQN, double and dueling", True)):
        model = DQN("MlpPolicy", GameVecEnv(game, GAMES), train_freq=GAMES, double=extras, dueling=extras, **SETTINGS)
        ours = training_speed(model, 100_000)
        report(label, ours, "steps/s", f"{ours / stock:.1f} times that")
