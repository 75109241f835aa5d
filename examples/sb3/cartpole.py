"""Train, save, load and play. Only the first import differs from a script for Stable-Baselines3."""

import gymnasium as gym

from sparring.train import PPO

env = gym.make("CartPole-v1")
model = PPO("MlpPolicy", env, seed=0, verbose=1)
model.learn(total_timesteps=6000)
model.save("ppo_cartpole")
del model

model = PPO.load("ppo_cartpole")
observation, _ = env.reset(seed=0)
score, is_over = 0.0, False
while not is_over:
    action, _ = model.predict(observation, deterministic=True)
    observation, reward, terminated, truncated, _ = env.step(action)
    score, is_over = score + reward, terminated or truncated
print(f"Score: {score}")
