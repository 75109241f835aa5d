"""A player's memory of its own turns, and the worlds that agree with it."""

from typing import Any, NamedTuple

import numpy as np

from sparring.envs.core.contract import State, to_move
from sparring.envs.core.interface.env import Env
from sparring.envs.core.jit.compiling import template
from sparring.envs.core.rules import Encoder
from sparring.envs.hidden.sampling import History, draw_worlds
from sparring.envs.hidden.sight import Sight, look, write_sketch
from sparring.envs.hidden.worlds import Stage, world_size

MOST_TURNS = 100  # of one player in an episode. No worlds are found after those
MOST_HALVINGS = 4  # of the budget: one for each move in a row that found no world
NOT_YET = 0  # in place of 1 + an action

Memory = dict[str, np.ndarray]


class Effort(NamedTuple):
    replays: int  # the most, in the search for a first world
    stride: int  # replays from one world to the next
    simulations: int  # for each world
    most_worlds: int
    policy_samples: int


COMPILED = Effort(200_000, 32, 2, 256, 4000)
PYTHON = Effort(10_000, 16, 8, 64, 500)
ENVIRONMENT = Effort(1000, 16, 16, 16, 500)  # whose seed decides all its luck at once, so that it can only be guessed


def _effort_in(game: Env) -> Effort:
    if game.simulator:
        return COMPILED
    return PYTHON if game.is_python_game else ENVIRONMENT


@template
def note_view(state: State, data: Any, sight: Sight, views: np.ndarray, sketches: np.ndarray) -> int:
    """Writes the last of the views and sketches, and returns the mover. Nothing else reads the true state."""
    views[-1] = look(state, data, sight)
    write_sketch(sight, sketches[-1])
    return int(to_move(state, data))


class Recall:
    """It keeps nothing itself. A turn lasts until its action is noted, so it may be thought about several times."""

    def __init__(self, game: Env, encoder: Encoder, simulations: int, replays: int | None) -> None:
        side = self.side = game.forward_model
        self.encoder = encoder
        self.effort = _effort_in(game)
        self.replays = replays or self.effort.replays
        self.worlds = min(1 + simulations // self.effort.simulations, self.effort.most_worlds)
        self.turns = min(side.max_steps, MOST_TURNS)
        self._note_view = side.compile(note_view, encode=encoder.encode)
        self._draw_worlds = side.compile(draw_worlds, encode=encoder.encode)

    def blank_memory(self, rows: int) -> Memory:
        buckets = Sight.of(self.encoder, len(self.side.actions)).buckets
        return {
            "turn": np.zeros(rows, np.int32),
            "views": np.zeros((rows, self.turns), np.uint64),
            "sketches": np.zeros((rows, self.turns, buckets), np.uint16),
            "actions": np.zeros((rows, self.turns + 1), np.int32),
            "world": np.zeros((rows, world_size(self.side)), np.int32),
            "misses": np.zeros(rows, np.int32),  # in a row
        }

    def note_played(self, memory: Memory, rows: np.ndarray, actions: np.ndarray) -> None:
        memory["actions"][rows, memory["turn"][rows]] = 1 + actions

    def draw(self, memory: Memory, row: int, state: State, dice: np.ndarray) -> np.ndarray | None:
        """Notes what the mover sees, and gives states that it may be in, if any are found. `dice` is shaped [1]."""
        actions = memory["actions"][row]
        turn = int(memory["turn"][row])
        turn = memory["turn"][row] = min(self.turns, turn + (actions[turn] != NOT_YET))
        if turn == self.turns:
            memory["misses"][row] += 1
            return None
        side = self.side
        stage = Stage.of(side, self.encoder)
        views = memory["views"][row, : turn + 1]
        sketches = memory["sketches"][row, : turn + 1]
        player = self._note_view(state, side.data, stage.sight, views, sketches)
        history = History(player, views, sketches, actions[:turn] - 1)
        states = np.zeros((self.worlds, side.state_size), side.state_dtype)
        world = memory["world"][row]
        budget = max(1, self.replays >> min(int(memory["misses"][row]), MOST_HALVINGS))
        stride = self.effort.stride
        is_found = self._draw_worlds(states, side.data, stage, world, world.copy(), history, dice, budget, stride)
        memory["misses"][row] = 0 if is_found else memory["misses"][row] + 1
        return states if is_found else None
