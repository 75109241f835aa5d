"""Seats any agent on the other side of a game."""

from copy import copy
from dataclasses import replace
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
    """An agent that was made for the other side. Its draws depend only on the seed, the episode and the unit.

    At a table of three or more, the agent has a row for each seat, so that no seat recalls what another has seen.
    """

    side: Any  # its rows of the batch
    dice: np.ndarray

    def __init__(self, agent: Agent) -> None:
        self.agent = agent
        self.name = agent.name
        self.digest = agent.digest
        self.plays = validated(agent.game)
        self.seats = len(agent.game.players) if len(agent.game.players) > 2 else 1

    def seats_of(self, rows: np.ndarray) -> np.ndarray:
        """The agent's rows for these of the batch."""
        return (rows[:, None] * self.seats + np.arange(self.seats)).ravel()

    def _movers_seats(self, rows: np.ndarray) -> np.ndarray:
        return rows * self.seats + self.side.movers[rows] if self.seats > 1 else rows

    def join(self, worlds: WorldBatch) -> Self:
        side = self.plays.join(worlds)
        return self.seated(side, make_dice(side.rows * self.seats))

    def seated(self, side: Batch, dice: np.ndarray) -> Self:
        """A copy that replies in these rows, with these dice."""
        seated = copy(self)
        seated.side = side
        seated.dice = dice
        seated.agent = copy(self.agent)  # its memory belongs to this batch
        seated.agent.begin(side.rows * self.seats)
        return seated

    def begin(self, rows: np.ndarray) -> None:
        if len(rows):
            games = self.side.games
            units = self.agent.game.units * self.seats
            rows = self.seats_of(rows)
            seed_each(self.dice, rows, games.keys[0] ^ OWN_STREAM, games.episodes[rows // units] * units + rows % units)
            self.agent.forget(rows)

    def reply(self, rows: np.ndarray) -> np.ndarray:
        turn = Decision.of(self.side, rows, self.dice)
        if self.seats > 1:
            turn = replace(turn, rows=self._movers_seats(rows))
        actions = self.agent.choose_actions(turn)
        self.side.orders[rows] = turn.orders
        return actions

    def note_played(self, rows: np.ndarray, actions: np.ndarray) -> None:
        """Before the batch plays them."""
        self.agent.note_played(self._movers_seats(rows), actions)

    def play(self) -> None:
        side = self.side
        actions = np.zeros(self.side.rows, np.int64)
        side.refresh()
        self.begin(np.flatnonzero(np.repeat(side.steps == 0, self.agent.game.units)))
        if len(rows := np.flatnonzero(side.results == PLAYING)):
            actions[rows] = self.reply(rows)
        side.command(actions)

    def arrays(self) -> dict[str, np.ndarray]:
        memory = {f"memory.{name}": array for name, array in self.agent.memory.items()}
        return self.side.own_arrays() | memory | {"dice": self.dice["stream"]}
