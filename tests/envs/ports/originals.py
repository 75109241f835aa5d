"""Games in ordinary Python that have compiled ports. Each option plants a fault."""

import gymnasium
import numpy as np
from gymnasium import spaces


class WalkEnv(gymnasium.Env):
    """The stored `Walk`, whose observation has another name here."""

    def __init__(self, chance=0.75, prize=10.0, limit=20, blocked=-1, places=4, tells=True, slip=0.0):
        self.chance, self.prize, self.limit, self.blocked = chance, prize, limit, blocked
        self.tells, self.slip = tells, slip
        self.action_space = spaces.Discrete(2)
        self.observation_space = spaces.Dict({"place": spaces.Discrete(places)})

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place = self.time = 0
        return {"place": 0}, {}

    def action_masks(self):
        return [self.place != self.blocked, True]

    def step(self, action):
        self.time += 1
        if action == self.place % 2:
            self.place += int(self.np_random.random() < self.chance)
        elif self.place == 2 and self.np_random.random() < self.slip:
            self.place = 1
        won = self.place == 3
        info = {"is_success": won} if self.tells else {}
        return {"place": self.place}, self.prize if won else -1.0, won, self.time >= self.limit, info


class Race:
    """A PettingZoo game with no chance: each adds 1 or 2, and whoever reaches 7 wins."""

    possible_agents = ("one", "other")
    metadata = {"name": "race"}

    def __init__(self, again=-1, hidden_at=-1, misere=False, barred=-1):
        self.again, self.hidden_at, self.misere, self.barred = again, hidden_at, misere, barred

    def observation_space(self, agent):
        return spaces.Box(0, 9, (2,))

    def action_space(self, agent):
        return spaces.Discrete(2)

    def reset(self, seed=None, options=None):
        self.agents, self.agent_selection, self.total = list(self.possible_agents), "one", 0
        self.rewards = dict.fromkeys(self.agents, 0)
        self._cumulative_rewards = dict(self.rewards)
        self.terminations = dict.fromkeys(self.agents, False)
        self.truncations = dict(self.terminations)
        self.infos = {agent: {} for agent in self.agents}

    def observe(self, agent):
        return np.array([1, self.total * (self.total != self.hidden_at)], np.float32)

    def step(self, action):
        mover = self.agent_selection
        if self.terminations[mover]:
            return self._was_dead_step(action)
        (other,) = set(self.possible_agents) - {mover}
        self.total += 1 + action
        if self.total >= 7:
            prize = -1 if self.misere else 1
            self.rewards = {mover: prize, other: -prize}
            self.terminations = dict.fromkeys(self.agents, True)
            self._accumulate_rewards()
        self.agent_selection = mover if self.total == self.again else other
        self.infos[self.agent_selection] = {"action_mask": [1, int(self.total != self.barred)]}


def race(**faults):
    from pettingzoo import AECEnv

    return type("Race", (Race, AECEnv), {})(**faults)
