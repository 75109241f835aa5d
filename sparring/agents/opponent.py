"""Seats any agent on the other side of a game."""

from copy import copy
from typing import Any, Self

import numpy as np

from sparring.agents.agent import Agent, Decision
from sparring.envs.core.batch import Opponent, WorldBatch
from sparring.envs.core.contract import PLAYING
from sparring.envs.core.dice import make_dice, seed_each
from sparring.envs.core.interface.env import Batch
from sparring.envs.custom.admission import validated

OWN_STREAM = np.uint64(0x6F70706F6E656E74)  # sets the opponent's dice apart from the game's


class AgentOpponent(Opponent):
    """An agent that was made for the other side. Its draws depend only on the seed, the episode and the unit."""

    side: Any  # its rows of the batch
    dice: np.ndarray

    def __init__(self, agent: Agent) -> None:
        self.agent = agent
        self.name = agent.name
        self.digest = agent.digest
        self.plays = validated(agent.game)

    def join(self, worlds: WorldBatch) -> Self:
        side = self.plays.join(worlds)
        return self.seated(side, make_dice(side.rows))

    def seated(self, side: Batch, dice: np.ndarray) -> Self:
        """A copy that replies in these rows, with these dice."""
        seated = copy(self)
        seated.side = side
        seated.dice = dice
        seated.agent = copy(self.agent)  # its memory belongs to this batch
        seated.agent.begin(side.rows)
        return seated

    def begin(self, rows: np.ndarray) -> None:
        if len(rows):
            games, units = self.side.games, self.agent.game.units
            seed_each(self.dice, rows, games.keys[0] ^ OWN_STREAM, games.episodes[rows // units] * units + rows % units)
            self.agent.forget(rows)

    def reply(self, rows: np.ndarray) -> np.ndarray:
        turn = Decision.of(self.side, rows, self.dice)
        actions = self.agent.choose_actions(turn)
        self.side.orders[rows] = turn.orders
        return actions

    def play(self) -> None:
        side, actions = self.side, np.zeros(self.side.rows, np.int64)
        side.refresh()
        self.begin(np.flatnonzero(np.repeat(side.steps == 0, self.agent.game.units)))
        if len(rows := np.flatnonzero(side.results == PLAYING)):
            actions[rows] = self.reply(rows)
        side.command(actions)

    def arrays(self) -> dict[str, np.ndarray]:
        memory = {f"memory.{name}": array for name, array in self.agent.memory.items()}
        return self.side.own_arrays() | memory | {"dice": self.dice["stream"]}
