"""AlphaZero's recent games: a ring of positions, each with what its search found."""

from math import ceil, prod
from typing import NamedTuple

import numpy as np

from sparring.agents.search.gumbel import PolicyOutput
from sparring.checkpoints.files import Arrays, prefixed
from sparring.envs.core.contract import PLAYING, has_future, turn_sign
from sparring.envs.core.interface.env import Batch, Env, Positions
from sparring.envs.returns import back_up
from sparring.envs.rewards import Reward, with_bonus

ILLEGAL = -1.0  # in a stored policy
REMEMBERED = 1e-3  # returns are brought up to date as far back as a new step has this much weight in them


class Columns(NamedTuple):
    """Shaped [time, game]. A finished game's last position is a row too, but no example.

    With general payoffs, all but the first two also have an axis for the players.
    """

    policies: np.ndarray
    is_example: np.ndarray
    values: np.ndarray  # the search's, in points
    rewards: np.ndarray  # of the move played, with any bonus
    discounts: np.ndarray  # what the next position's value counts for
    lambdas: np.ndarray  # the weight of that move's return in the target
    targets: np.ndarray


def _length(games: int, size: int, n_steps: int) -> int:
    return max(ceil(size / games), n_steps + 1)


def window_bytes(game: Env, batch: Batch, size: int, n_steps: int) -> int:
    position_bytes = sum(array[0].nbytes for array in batch.positions().values())
    column_bytes = 2 * batch.masks.shape[1] + 1 + 20 * prod(game.value_shape)
    return _length(batch.size, size, n_steps) * batch.size * (position_bytes + column_bytes)


class SearchWindow:
    """It stays on the CPU, and holds positions, so that an example can be shown under any symmetry."""

    def __init__(self, game: Env, batch: Batch, size: int, n_steps: int) -> None:
        self.game = game
        self.length = _length(batch.size, size, n_steps)
        self.written = 0
        shape = (self.length, batch.size)
        self.positions = {
            name: np.zeros((self.length, *now.shape), now.dtype) for name, now in batch.positions().items()
        }
        self.columns = Columns(
            np.zeros((*shape, len(game.actions)), np.float16),
            np.zeros(shape, np.bool_),
            *(np.zeros((*shape, *game.value_shape), np.float32) for _ in range(5)),
        )
        self.movers = np.zeros(shape, np.int8)

    def _now(self) -> Columns:
        return Columns(*(column[self.written % self.length] for column in self.columns))

    def add_positions(self, batch: Batch, rows: np.ndarray, found: PolicyOutput) -> None:
        """Stores where the games stand, with the findings for the rows that are in play."""
        now = self._now()
        for name, array in batch.positions().items():
            self.positions[name][self.written % self.length] = array
        now.is_example[:] = batch.results == PLAYING
        now.policies[rows] = np.where(batch.masks[rows], found.policies, ILLEGAL)
        now.values[:] = 0
        now.values[rows] = found.values
        self.movers[self.written % self.length] = batch.movers

    def add_moves(self, batch: Batch, reward: Reward, lambdas: np.ndarray) -> None:
        """Completes those rows, once their moves have been played. After a timeout, the search's value has to do."""
        now = self._now()
        goes_on = batch.results == PLAYING
        if self.game.has_general_payoffs:
            now.rewards[:] = batch.payoffs
            now.discounts.T[:] = reward.discount * goes_on
        else:
            movers = self.movers[self.written % self.length]
            now.rewards[:] = with_bonus(batch.rewards, batch.results, reward.win, reward.loss)
            now.discounts[:] = reward.discount * turn_sign(movers, batch.movers) * goes_on
        now.lambdas.T[:] = lambdas * now.is_example * (has_future(batch.results) == goes_on)
        self.written += 1

    def cut_short(self) -> None:
        """Ends the stored games as a step limit would."""
        self.columns.lambdas[self.newest(1)] = 0

    def newest(self, times: int) -> np.ndarray:
        return (self.written - 1 - np.arange(min(times, self.written, self.length))) % self.length

    def update_targets(self, new_times: int, lambda_: float) -> None:
        """Blends each search value with the return of the move played."""
        reach = self.length if lambda_ == 1 else ceil(np.log(REMEMBERED) / np.log(max(lambda_, REMEMBERED)))
        times = self.newest(new_times + reach)
        columns = Columns(*(column.reshape(self.length, -1) for column in self.columns))  # each player's apart
        back_up(times, columns.rewards, columns.discounts, columns.targets, columns.values, columns.lambdas)

    def examples(self, times: int) -> np.ndarray:
        """The numbers of those in that many of the newest times."""
        newest = self.newest(times)
        is_example = self.columns.is_example
        ages, games = is_example[newest].nonzero()
        return newest[ages] * is_example.shape[1] + games

    def take(self, rows: np.ndarray, random: np.random.Generator) -> tuple[Positions, np.ndarray, np.ndarray]:
        """Positions, policies and value targets. With compiled rules, each example is under a random symmetry."""
        columns = self.columns
        place = np.divmod(rows, columns.values.shape[1])
        targets = columns.targets[place]
        if self.game.has_general_payoffs:  # in turn order from the mover
            players = len(self.game.players)
            targets = np.take_along_axis(targets, (self.movers[place][:, None] + np.arange(players)) % players, axis=1)
        positions = {name: column[place] for name, column in self.positions.items()}
        if not (rules := self.game.simulator):
            return positions, columns.policies[place].astype(np.float32), targets
        symmetries = random.integers(len(rules.symmetric_actions), size=len(rows))
        policies = np.empty((len(rows), len(rules.actions)), np.float32)
        np.put_along_axis(policies, rules.symmetric_actions[symmetries], columns.policies[place], axis=1)
        return {"states": rules.transformed(positions["states"], symmetries)}, policies, targets

    def _stored(self) -> Arrays:
        """An environment's observation may have a column's name."""
        positions = self.positions if self.game.simulator else prefixed("seen", self.positions)
        movers = {"movers": self.movers} if self.game.has_general_payoffs else {}
        return positions | self.columns._asdict() | movers

    def arrays(self) -> Arrays:
        stored = {name: column[: self.written] for name, column in self._stored().items()}
        return stored | {"written": np.array([self.written])}

    def restore(self, arrays: Arrays) -> None:
        self.written = int(arrays["written"][0])
        for name, column in self._stored().items():
            column[: self.written] = arrays[name]
