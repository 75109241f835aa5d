"""Agents that don't look ahead."""

from collections.abc import Callable
from typing import Any

import numpy as np

from sparring.agents.agent import Agent, Decision, Reasons, ValueAgent
from sparring.envs.core.contract import think
from sparring.envs.core.game import ScriptOptions
from sparring.envs.core.jit.compiling import template
from sparring.envs.core.side import Side
from sparring.errors import UserError


class Random(Agent):
    """Plays any legal action."""

    name = "random"
    policy_samples = 0

    def choose_actions(self, turn: Decision) -> np.ndarray:
        return self.game.action_space.random(turn.masks, turn.dice, turn.rows)

    def probabilities(self, turn: Decision) -> np.ndarray:
        return turn.masks / turn.masks.sum(axis=1, keepdims=True)


class Scripted(ValueAgent):
    """Plays one of a game's own `scripts`."""

    game: Side

    def __init__(self, game: Side, script: str, options: ScriptOptions) -> None:
        super().__init__(game)
        self.name = self.script = script
        self.policy = game.scripts[script]
        self.data = game.data
        self.weights = np.array(options.numbers(), np.float64)
        self._think: Callable[..., Any] | None = None
        if self.policy.role == "think":
            self._think = game.compile(think_each, think=self.policy.rule)
            self.policy_samples = Agent.policy_samples

    def values(self, turn: Decision) -> np.ndarray:
        if self._think:
            raise UserError(f"{self.script} picks its action without valuing the others; use `act`")
        return self.game.ratings(self.script, turn.positions["states"], turn.masks)

    def choose_actions(self, turn: Decision) -> np.ndarray:
        if not self._think:
            return super().choose_actions(turn)
        views = turn.positions["states"]
        actions = np.zeros(len(turn.rows), np.int64)
        self._scores = np.zeros((len(actions), max(self.policy.scratch, len(self.policy.scored))), np.float32)
        self._think(views, self.data, self.weights, turn.dice, turn.rows, turn.orders, self._scores, actions)
        return actions

    def probabilities(self, turn: Decision) -> np.ndarray:
        return Agent.probabilities(self, turn) if self._think else super().probabilities(turn)

    def reasons(self, index: int) -> Reasons:
        if not self._think:
            return super().reasons(index)
        return dict(zip(self.policy.scored, self._scores[index].tolist(), strict=False))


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
