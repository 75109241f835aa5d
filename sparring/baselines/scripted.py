"""Agents that don't look ahead."""

from typing import Any

import numpy as np

from sparring.baselines.agent import Agent, Turn, ValueAgent
from sparring.envs.compiling import template
from sparring.envs.contract import copy_state, rate
from sparring.envs.game import Game


class Random(Agent):
    """Plays any legal action."""

    name = "random"

    def act(self, turn: Turn) -> np.ndarray:
        return turn.choose(turn.masks)


class Scripted(ValueAgent):
    """One of a game's own scripted players."""

    def __init__(self, game: Game, name: str) -> None:
        super().__init__(game)
        self.name, self.data = name, game.data
        self._rate_actions = game.compile(rate_actions, rate=game.scripts[name])

    def values(self, turn: Turn) -> np.ndarray:
        states, values = turn.positions["states"], np.zeros(turn.masks.shape)
        self._rate_actions(states, self.data, turn.masks, states[0].copy(), values)
        return values


@template
def rate_actions(states: np.ndarray, data: Any, masks: np.ndarray, scratch: np.ndarray, values: np.ndarray) -> None:
    for row in range(len(states)):
        for action in range(masks.shape[1]):
            if masks[row, action]:
                copy_state(states[row], scratch)
                values[row, action] = rate(scratch, data, action)
