"""Seats any agent on the other side of a game."""

from copy import copy
from functools import partial

import numpy as np

from sparring.baselines.agent import Agent, Turn
from sparring.envs.admission import admitted
from sparring.envs.batch import RulesBatch
from sparring.envs.compiled import Compiled, compiled
from sparring.envs.contract import PLAYING
from sparring.envs.dice import make_dice, seed_each
from sparring.envs.playable import Playable
from sparring.envs.seats import SeatBatch

OWN_LUCK = np.uint64(0x6F70706F6E656E74)  # sets the opponent's dice apart from the game's


def against(game: Playable, opponent: Agent) -> Compiled:
    """The game, with `opponent` playing its other side. The opponent must have been made for that side."""
    admitted(opponent.game)
    opposed = compiled(game, "an opponent").opposed_by(partial(Opposition, opponent))
    opposed.opponent_digest = opponent.digest
    return opposed


class Opposition:
    """An agent at work in one batch. Its luck depends only on the seed, the episode and the unit."""

    def __init__(self, agent: Agent, world: RulesBatch) -> None:
        self.world, self.side = world, compiled(agent.game, "an opponent").join(world)
        self.agent = copy(agent)  # its memory belongs to this batch
        self.agent.begin(self.side.rows)
        self.dice = make_dice(self.side.rows)

    def play(self) -> None:
        side, games, units = self.side, self.world.games, self.agent.game.units
        side.refresh()
        if len(new := np.flatnonzero(np.repeat(side.steps == 0, units))):
            numbers = games.episodes[new // units] * units + new % units
            seed_each(self.dice, new, games.keys[0] ^ OWN_LUCK, numbers)
            self.agent.forget(new)
        actions = np.zeros(side.rows, np.int64)
        if len(rows := np.flatnonzero(side.results == PLAYING)):
            turn = Turn.of(side, rows, self.dice)
            actions[rows], side.orders[rows] = self.agent.act(turn), turn.orders
        side.command(actions)

    def arrays(self) -> dict[str, np.ndarray]:
        rows = self.side.own_arrays() if isinstance(self.side, SeatBatch) else {}
        return (
            rows
            | {f"memory.{name}": array for name, array in self.agent.memory.items()}
            | {"dice": self.dice["stream"]}
        )
