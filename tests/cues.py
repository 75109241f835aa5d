"""Small Gymnasium environments, to be bent in one way at a time."""

from itertools import count

import gymnasium
import numpy as np
from gymnasium import spaces

import sparring
from sparring.evaluate import evaluate

ONE_HOT = np.eye(3, dtype=np.float32)
NUMBERS = count()


class Cue(gymnasium.Env):
    """Ten rounds. Each shows one of three cues, and the matching action pays 1."""

    def __init__(self, space=None, show=ONE_HOT.__getitem__, pay=float, start=0):
        self.observation_space = spaces.Box(0, 1, (3,)) if space is None else space
        self.action_space, self.show, self.pay = spaces.Discrete(3, start=start), show, pay

    def draw(self):
        return int(self.np_random.integers(3))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.round, self.cue = 0, self.draw()
        return self.show(self.cue), {}

    def step(self, action):
        reward = self.pay(action - self.action_space.start == self.cue)
        self.round, self.cue = self.round + 1, self.draw()
        return self.show(self.cue), reward, self.round == 10, False, {}


def bent(**methods):
    return type("Bent", (Cue,), methods)


def registered(entry_point, **keywords):
    env_id = f"Cue{next(NUMBERS)}-v0"
    gymnasium.register(env_id, entry_point, **keywords)
    return f"gym:{env_id}"


def game_of(entry_point, **options):
    return sparring.make_game(registered(entry_point), **options)


def scores(game, agent="random", episodes=20, seed=0):
    return evaluate(game, [agent], episodes, seed, quiet=True).agents[0].episodes.scores.tolist()
