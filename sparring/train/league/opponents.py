"""A learner's opponents: each of its games is played to the end by whoever was drawn when it began."""

from collections.abc import Callable, Mapping

import numpy as np

from sparring.agents.agent import Agent, Decision
from sparring.agents.opponent import AgentOpponent
from sparring.envs.core.contract import PLAYING
from sparring.envs.core.interface.env import Env
from sparring.train.league.roster import Roster

NOBODY = 0  # `who` counts members from 1


class OpponentPool(Agent):
    """All of a side's members have the same network, so they share one agent's memory, each in its own rows.

    `chances` gives those of the members who may play a new game. Only a side of one unit can have several.
    """

    def __init__(
        self, game: Env, chances: Callable[[], Mapping[int, float]], agent_of: Callable[[int], Agent], like: Agent
    ) -> None:
        super().__init__(game)
        self.chances = chances
        self.agent_of = agent_of
        self.like = like

    def begin(self, rows: int) -> None:
        self.like.begin(rows)
        self.memory = self.like.memory | {"who": np.zeros(rows, np.int64)}

    def choose_actions(self, turn: Decision) -> np.ndarray:
        who = self.memory["who"]
        actions = np.zeros(len(turn.rows), np.int64)
        self._draw(turn, who)
        playing = who[turn.rows]
        for member in np.unique(playing).tolist():
            agent = self.agent_of(member - 1)
            own = np.flatnonzero(playing == member)
            agent.memory = self.memory
            actions[own] = agent.choose_actions(turn.part(own))
        return actions

    def _draw(self, turn: Decision, who: np.ndarray) -> None:
        chances = self.chances()
        members = np.array(list(chances)) + 1
        if len(members) == 1:
            who[who == NOBODY] = members[0]
        elif len(new := np.flatnonzero(who[turn.rows] == NOBODY)):
            weights = np.tile(list(chances.values()), (len(new), 1))
            who[turn.rows[new]] = members[turn.part(new).choose(weights)]


class ResultRecorder(AgentOpponent):
    """Adds each finished game to the learner's record."""

    def __init__(self, pool: OpponentPool, roster: Callable[[], Roster], learner: int) -> None:
        super().__init__(pool)
        self.roster = roster
        self.learner = learner

    def play(self) -> None:
        super().play()
        roster = self.roster()
        side = self.side
        ended = np.flatnonzero(side.outcomes != PLAYING)
        who = self.agent.memory["who"][ended * self.agent.game.units]
        worths = roster.worth(side.outcomes[ended], side.scores[ended])
        for member, worth in zip(who.tolist(), worths.tolist(), strict=True):
            if member != NOBODY:
                roster.add(member - 1, self.learner, worth)
