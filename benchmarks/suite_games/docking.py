"""A craft that must come to rest at a dock: a Gymnasium environment with continuous actions."""

import gymnasium
import numpy as np
from gymnasium import spaces

TICK, STEPS = 0.2, 100
NEAR, SLOW, LOST = 0.3, 0.3, 10.0
FUEL, PRIZE = 0.05, 20.0


class Docking(gymnasium.Env):
    """Each step costs some fuel and a tenth of the distance. Docking pays a prize, and drifting away costs more."""

    observation_space = spaces.Box(-np.inf, np.inf, (4,))
    action_space = spaces.Box(-1, 1, (2,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place = self.np_random.uniform(-4, 4, 2)
        self.velocity = self.np_random.uniform(-1, 1, 2)
        self.steps = 0
        return self._observation(), {}

    def step(self, action):
        thrust = np.clip(action, -1, 1)
        self.velocity += TICK * thrust
        self.place += TICK * self.velocity
        self.steps += 1
        distance = np.hypot(*self.place)
        is_docked = distance < NEAR and np.hypot(*self.velocity) < SLOW
        is_lost = distance > LOST
        reward = PRIZE * is_docked - STEPS * is_lost - distance / 10 - FUEL * thrust @ thrust
        return self._observation(), float(reward), bool(is_docked or is_lost), self.steps == STEPS, {}

    def _observation(self):
        return np.concatenate([self.place, self.velocity], dtype=np.float32)
