"""Agents that don't look ahead."""

from typing import Any

import numpy as np

from sparring.agents.agent import Agent, Reasons, Turn, ValueAgent
from sparring.envs.core.contract import think
from sparring.envs.core.game import Brain, BrainOptions
from sparring.envs.core.jit.compiling import template
from sparring.envs.core.side import Side


class Random(Agent):
    """Plays any legal action."""

    name = "random"

    def act(self, turn: Turn) -> np.ndarray:
        return turn.choose(turn.masks)


class Scripted(ValueAgent):
    """One of a game's own scripted players, which rates each action."""

    game: Side

    def __init__(self, game: Side, script: str) -> None:
        super().__init__(game)
        self.name = self.script = script

    def values(self, turn: Turn) -> np.ndarray:
        return self.game.ratings(self.script, turn.positions["states"], turn.masks)


class Thinker(Agent):
    """One of a game's own brains, which gives orders."""

    def __init__(self, game: Side, brain: Brain, options: BrainOptions) -> None:
        super().__init__(game)
        self.brain, self.data, self.weights = brain, game.data, np.array(options.numbers(), np.float64)
        self._think = game.compile(think_each, think=brain.think)

    def act(self, turn: Turn) -> np.ndarray:
        actions = np.zeros(len(turn.rows), np.int64)
        self._scores = np.zeros((len(actions), max(self.brain.scratch, len(self.brain.scored))), np.float32)
        views = turn.positions["states"]
        self._think(views, self.data, self.weights, turn.dice, turn.rows, turn.orders, self._scores, actions)
        return actions

    def reasons(self, index: int) -> Reasons:
        return dict(zip(self.brain.scored, self._scores[index].tolist(), strict=False))


@template
def think_each(
    views: np.ndarray,
    data: Any,
    weights: np.ndarray,
    dice: np.ndarray,
    rows: np.ndarray,
    orders: np.ndarray,
    scores: np.ndarray,
    actions: np.ndarray,
) -> None:
    for index in range(len(views)):
        actions[index] = think(views[index], data, weights, dice[rows[index]], orders[index], scores[index])
