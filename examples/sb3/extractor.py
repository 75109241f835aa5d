"""An environment and a convolutional features extractor of one's own."""

import gymnasium as gym
import numpy as np
import torch
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from torch import nn

from sparring.train import PPO


class WhichHalf(gym.Env):
    """Say whether the lit pixel is on the left or on the right."""

    observation_space = gym.spaces.Box(0, 255, (8, 8, 1), np.uint8)
    action_space = gym.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        image, (y, self.x) = np.zeros((8, 8, 1), np.uint8), self.np_random.integers(8, size=2)
        image[y, self.x] = 255
        return image, {}

    def step(self, action):
        return np.zeros((8, 8, 1), np.uint8), float(action == self.x // 4), True, False, {}


class SmallCNN(BaseFeaturesExtractor):
    def __init__(self, observation_space, features_dim=64):
        super().__init__(observation_space, features_dim)
        self.cnn = nn.Sequential(nn.Conv2d(observation_space.shape[0], 8, 3), nn.ReLU(), nn.Flatten())
        with torch.no_grad():
            size = self.cnn(torch.as_tensor(observation_space.sample()[None]).float()).shape[1]
        self.linear = nn.Sequential(nn.Linear(size, features_dim), nn.ReLU())

    def forward(self, observations):
        return self.linear(self.cnn(observations))


policy_kwargs = {"features_extractor_class": SmallCNN, "features_extractor_kwargs": {"features_dim": 32}}
model = PPO("CnnPolicy", WhichHalf(), n_steps=256, policy_kwargs=policy_kwargs, seed=0)
model.learn(3000)
score, _ = evaluate_policy(model, model.get_env(), n_eval_episodes=100)
print(f"Score: {score}")
