"""Continuous actions on several normalised environments, with a schedule and separate networks."""

from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import VecNormalize
from torch import nn

from sparring.train import PPO

env = VecNormalize(make_vec_env("Pendulum-v1", n_envs=8, seed=0), gamma=0.9)
policy_kwargs = {"activation_fn": nn.Tanh, "net_arch": {"pi": [64, 64], "vf": [64, 64]}}
model = PPO(
    "MlpPolicy", env, learning_rate=lambda remaining: 2e-3 * remaining, n_steps=128, batch_size=256, gamma=0.9,
    policy_kwargs=policy_kwargs, tensorboard_log="logs", seed=0,
)  # fmt: skip
model.learn(60_000)
model.save("ppo_pendulum")
env.save("statistics.pkl")

env = VecNormalize.load("statistics.pkl", make_vec_env("Pendulum-v1", n_envs=1, seed=1))
env.training, env.norm_reward = False, False
score, _ = evaluate_policy(PPO.load("ppo_pendulum", env=env), env)
print(f"Score: {score}")
