"""A learner's opponents: each of its games is played to the end by whoever was drawn when it began."""

from collections.abc import Callable

import numpy as np

from sparring.agents.agent import Agent, Decision
from sparring.agents.opponent import AgentOpponent
from sparring.envs.core.contract import LOSS, PLAYING, WIN
from sparring.envs.core.interface.env import Env

NOBODY = 0  # `who` counts members from 1


def points(outcomes: np.ndarray) -> np.ndarray:
    """A timeout counts as a draw."""
    return 0.5 + 0.5 * (outcomes == WIN) - 0.5 * (outcomes == LOSS)


class OpponentPool(Agent):
    """All of a side's members have the same network, so they share one agent's memory, each in its own rows."""

    def __init__(self, game: Env, drawn: Callable[[], int], agent_of: Callable[[int], Agent], like: Agent) -> None:
        super().__init__(game)
        self.drawn, self.agent_of, self.like = drawn, agent_of, like

    def begin(self, rows: int) -> None:
        self.like.begin(rows)
        self.memory = self.like.memory | {"who": np.zeros(rows, np.int64)}

    def choose_actions(self, turn: Decision) -> np.ndarray:
        who, actions = self.memory["who"], np.zeros(len(turn.rows), np.int64)
        who[who == NOBODY] = self.drawn() + 1
        playing = who[turn.rows]
        for member in np.unique(playing).tolist():
            agent, own = self.agent_of(member - 1), np.flatnonzero(playing == member)
            agent.memory = self.memory
            actions[own] = agent.choose_actions(turn.part(own))
        return actions


class ResultRecorder(AgentOpponent):
    """Reports each finished game as the opponent's number and the learner's points."""

    def __init__(self, pool: OpponentPool, report: Callable[[int, float], None]) -> None:
        super().__init__(pool)
        self.report = report

    def play(self) -> None:
        super().play()
        ended = np.flatnonzero(self.side.outcomes != PLAYING)
        who = self.agent.memory["who"][ended * self.agent.game.units]
        for member, won in zip(who.tolist(), points(self.side.outcomes[ended]).tolist(), strict=True):
            if member != NOBODY:
                self.report(member - 1, 1 - won)
