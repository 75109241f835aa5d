"""Stable-Baselines3 with its default settings, trained for a given CPU time."""

import time
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.wrappers import FlattenObservation
from sb3_contrib import MaskablePPO
from stable_baselines3 import DQN, PPO
from stable_baselines3.common.callbacks import BaseCallback

from sparring.envs.core.interface.env import Env
from sparring.envs.core.side import Side
from sparring.envs.gymnasium_env import GameEnv


class Deadline(BaseCallback):
    """Stops after that CPU time, and keeps the model's idea of the run's length in line, for its schedules."""

    def __init__(self, seconds: float) -> None:
        super().__init__()
        self.seconds, self.began = seconds, time.process_time()

    def _on_step(self) -> bool:
        share = (time.process_time() - self.began) / self.seconds
        self.model._total_timesteps = self.num_timesteps / share
        return share < 1


class Player:
    """Lets `evaluate` play a model that was trained on flat observations."""

    def __init__(self, model: Any, space: spaces.Space, greedy: bool) -> None:
        self.model, self.observation_space, self.greedy = model, space, greedy

    def predict(self, seen: Any, action_masks: np.ndarray) -> tuple[np.ndarray, None]:
        parts = [seen[name] for name in self.observation_space] if isinstance(seen, dict) else [seen]
        flat = np.hstack([part.reshape(len(part), -1) for part in parts])
        masks = {"action_masks": action_masks} if isinstance(self.model, MaskablePPO) else {}
        return self.model.predict(flat, deterministic=self.greedy, **masks)


def stock_players(game: Env, learner: str, seconds: float, seed: int) -> list[Player]:
    """The trained model playing greedily, and with its own randomness. SB3's CNN is too large for these images."""
    env = GameEnv(game)
    algorithm = DQN if learner == "dqn" else MaskablePPO if isinstance(game, Side) else PPO
    model = algorithm("MlpPolicy", FlattenObservation(env), seed=seed, device="cpu")
    model.learn(10**9, Deadline(seconds))
    return [Player(model, env.observation_space, greedy) for greedy in (True, False)]
