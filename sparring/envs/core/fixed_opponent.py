"""A turn-based game against a fixed opponent, which to a learner is an ordinary game."""

from abc import abstractmethod
from typing import Any, Self

import numpy as np

from sparring.envs.core import kernels
from sparring.envs.core.batch import Opponent, SideBatch, WorldBatch
from sparring.envs.core.contract import PLAYING, TIMEOUT
from sparring.envs.core.dice import choose_each
from sparring.envs.core.game import Seat
from sparring.envs.core.interface.env import Batch, Env
from sparring.envs.core.kernels import Games
from sparring.errors import UserError

MOST_RESTARTS = 1000


class RandomReplies(Opponent):
    games: Games

    def join(self, worlds: WorldBatch) -> Self:
        joined = type(self)()
        joined.games = worlds.games
        return joined

    def reply(self, rows: np.ndarray) -> np.ndarray:
        return choose_each(self.games.dice, rows, self.games.masks[rows].astype(np.float64))


class AgainstOpponent(Batch):
    """After each step, the opponent moves for all the other players, until it is the agent's turn again.

    An episode that ends before the agent's first move is passed over.
    """

    games: Any  # the columns of the games that both play
    opponent: Opponent

    def _take_side(self, game: Env) -> None:
        self.opposed = game
        self.lineup = game.lineup
        self._replies = np.zeros(self.size, np.int64)
        self.rewards = np.zeros(self.size)
        self.scores = np.zeros(self.size)
        self.results = np.zeros(self.size, np.int8)
        self.movers = np.zeros(self.size, np.int8)
        self.outcomes = self.results

    @abstractmethod
    def _play_rows(self, rows: np.ndarray, actions: np.ndarray) -> None:
        """Plays a move in only these games. `actions` has a place for every game."""

    @abstractmethod
    def _restart_rows(self, rows: np.ndarray) -> None: ...

    @property
    def colours(self) -> np.ndarray:
        return self.lineup.places(self.games.episodes)

    def refresh(self) -> None:
        is_new = self.steps == 0
        fresh = np.flatnonzero(is_new)
        for _ in range(MOST_RESTARTS):
            self.opponent.begin(fresh)
            self._let_opponent_move()
            if not len(fresh := fresh[self.games.results[fresh] != PLAYING]):
                break
            self._restart_rows(fresh)
        else:
            raise UserError(f"the opponent ended {MOST_RESTARTS:,} games in a row before the agent had a move")
        self.results[:], scores = self.opposed.seen_by(self.colours, self.games)
        self.rewards[:] = np.where(is_new, 0.0, scores - self.scores)
        self.scores[:] = scores
        # The step limit may stop a game at the opponent's turn, whose value is not the agent's.
        self.movers[:] = (self.results == TIMEOUT) & (self.games.movers != self.colours)

    def _let_opponent_move(self) -> None:
        games = self.games
        colours = self.colours
        while len(rows := np.flatnonzero((games.results == PLAYING) & (games.movers != colours))):
            self._replies[rows] = self.opponent.reply(rows)
            self._play_rows(rows, self._replies)

    def own_arrays(self) -> dict[str, np.ndarray]:
        return {f"own.{name}": getattr(self, name) for name in ("rewards", "scores", "results", "movers")}


class FixedOpponentBatch(AgainstOpponent, SideBatch):
    def __init__(self, side: Any, seat: Seat, worlds: WorldBatch) -> None:
        super().__init__(side, seat, worlds, side.lineup.opponent)
        self._take_side(side)
        self._step_rows = side.compile(kernels.step_rows)

    def step(self, actions: np.ndarray, restart: bool = False) -> None:
        self.command(np.ascontiguousarray(actions, np.int64).reshape(self.rows))
        self.worlds.advance(restart)
        self.refresh()

    def _play_rows(self, rows: np.ndarray, actions: np.ndarray) -> None:
        game = self.worlds.game
        self._step_rows(rows, self.games, game.data, actions, game.fallback, game.max_steps)

    def _restart_rows(self, rows: np.ndarray) -> None:
        self.worlds.restart(rows)
