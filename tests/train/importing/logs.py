"""Small games and logs for the tests of importing."""

import json

import gymnasium
import numpy as np
from gymnasium import spaces

from sparring import PLAYING, WIN, PythonGame, make_game
from sparring.checkpoints.traces import Shard
from sparring.train import import_traces

PAIR = spaces.Box(-1e4, 1e4, (2,))
THREE = spaces.Discrete(3)


def game_with(seen=PAIR, actions=THREE, **options):
    """An environment with those spaces, which is never really played."""

    class Blank(gymnasium.Env):
        observation_space = seen
        action_space = actions

        def reset(self, *, seed=None, options=None):
            seen.seed(0)
            return seen.sample(), {}

        def step(self, action):
            return self.reset()[0], 0.0, True, False, {}

    return make_game(Blank, **options)


class Nim(PythonGame):
    players = ("Ann", "Bob")
    actions = ("take one", "take two")

    def __init__(self, spread=0):
        self.spread = spread

    def reset(self, dice):
        self.pile = 4 + dice.randint(0, self.spread) if self.spread else 4
        self.mover = 0

    def to_move(self):
        return self.mover

    def legal(self, action):
        return action < self.pile

    def step(self, action, dice):
        self.pile -= 1 + action
        self.mover = 1 - self.mover
        return (1, WIN) if self.pile == 0 else (0, PLAYING)

    def observe(self):
        return [self.pile]


def json_lines(*rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def imported(game, folder, name, text, **options):
    """The traces of a log with that text."""
    (folder / name).write_bytes(text.encode())
    return import_traces(game, folder / name, folder / f"{name}-traces", **options)


def columns(traces):
    """Each array of all the shards, as a list."""
    shards = [Shard.load(path) for path in traces.written()]
    parts = [vars(shard) | shard.positions for shard in shards]
    names = [name for name, value in parts[0].items() if isinstance(value, np.ndarray)]
    return {name: np.concatenate([part[name] for part in parts]).tolist() for name in names}
