"""DQN from an ID, with callbacks that evaluate it and keep the best model."""

import gymnasium as gym
from stable_baselines3.common.callbacks import CheckpointCallback, EvalCallback
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.monitor import Monitor

from sparring.train import DQN

eval_env = Monitor(gym.make("CartPole-v1"))
callbacks = [
    EvalCallback(eval_env, best_model_save_path="logs", eval_freq=2000, n_eval_episodes=3),
    CheckpointCallback(save_freq=5000, save_path="logs"),
]
model = DQN(
    "MlpPolicy", "CartPole-v1", learning_rate=1e-3, buffer_size=50_000, train_freq=4, target_update_interval=250,
    exploration_fraction=0.3, gamma=0.98, policy_kwargs={"net_arch": [64, 64]}, seed=0,
)  # fmt: skip
model.learn(10_000, callback=callbacks)

best = DQN.load("logs/best_model.zip", env=eval_env)
score, _ = evaluate_policy(best, best.get_env(), n_eval_episodes=5)
print(f"Score: {score}")
