"""Many instances of an outside environment, stepped one by one in this process."""

import weakref
from collections.abc import Mapping
from typing import Self

import numpy as np

from sparring.envs.core.contract import DRAW, PLAYING, TIMEOUT, turn_sign
from sparring.envs.core.dice import Purpose, make_dice, rng_key
from sparring.envs.core.fixed_opponent import AgainstOpponent
from sparring.envs.core.interface.env import Env, Positions
from sparring.envs.core.payoffs import share_out
from sparring.envs.external.global_generators import GlobalRngState, loaded_generators
from sparring.envs.external.instance import Instance, Step
from sparring.envs.external.objects.as_gym_env import unforeseen_payoffs
from sparring.envs.external.outside_game import OutsideBatch, OutsideGame
from sparring.envs.external.pool import Pool, episode_seed


def _hand_back(pool: Pool, training_instances: dict[int, Instance]) -> None:
    pool.for_training += reversed(training_instances.values())


class GymBatch(OutsideBatch):
    """In training, a row keeps one instance. In a match, it borrows one for each episode."""

    def __init__(self, game: OutsideGame, pool: Pool, size: int) -> None:
        super().__init__(game, size)
        self.pool = pool
        self.dice = make_dice(size)  # for random replies
        self.instances: dict[int, Instance] = {}  # by row
        self.training_instances: dict[int, Instance] = {}
        weakref.finalize(self, _hand_back, self.pool, self.training_instances)
        self.is_general = game.has_general_payoffs
        self.is_seeded = np.zeros(size, np.bool_)
        self.streams = GlobalRngState(loaded_generators())  # for draws that the pool's probe didn't see

    @property
    def games(self) -> Self:
        """An opponent joins a `WorldBatch` and reads its `games`. This batch serves as both."""
        return self

    def start(self, seed: int, purpose: Purpose, first: int = 0, episodes_per_seed: int = 1) -> None:
        self.is_training = purpose == Purpose.TRAIN
        self.keys[:] = rng_key(seed, purpose)
        self.is_seeded[:] = False
        self.episodes[:] = (first + np.arange(self.size)) // episodes_per_seed - self.size
        with self.game.running():
            self.traits = self.pool.traits
            self.streams.seed(episode_seed(int(self.keys[0]), first) + 2**31)
        self.results[:] = DRAW
        self.restart()

    def reseed(self, games: np.ndarray, seed: int, purpose: Purpose, first: int) -> None:
        """Gives these games the luck that `start` would, from their next episode on."""
        self.keys[games] = rng_key(seed, purpose)
        self.is_seeded[games] = False
        self.episodes[games] = first + np.flatnonzero(games) - self.size

    def restart(self, rows: np.ndarray | None = None) -> None:
        with self.game.running(), self.streams:
            for row in (np.flatnonzero(self.results != PLAYING) if rows is None else rows).tolist():
                self._restart(row)

    def _restart(self, row: int) -> None:
        self.episodes[row] += self.size
        key = int(self.keys[row])
        episode = int(self.episodes[row])
        if self.is_training:
            if row not in self.training_instances:
                self.training_instances[row] = self.pool.to_train()
            instance = self.instances[row] = self.training_instances[row]
            # Gymnasium's custom is to seed once. More is safe only where the seed decides the episode.
            is_due = self.traits.is_seedable or not self.is_seeded[row]
            step = instance.reset(episode_seed(key, episode) if is_due else None)
        else:
            self.instances[row], step = self.pool.begin(key, episode)
        self.steps[row] = 0
        self.scores[row] = 0
        self.is_seeded[row] = True
        if self.is_general:
            self.payoffs[row] = self.totals[row] = 0
        if self.game.players:
            self.dice["stream"][row] = episode_seed(key, episode)
        self._write(row, step)

    def step(self, actions: np.ndarray, restart: bool = False) -> None:
        playing = self.results == PLAYING
        self.rewards[:] = self.payoffs[:] = 0
        self.play_rows(np.flatnonzero(playing), actions, np.flatnonzero(~playing).tolist() if restart else [])

    def play_rows(self, rows: np.ndarray, actions: np.ndarray, restarted: list[int]) -> None:
        """`actions` has a place for every game."""
        game = self.game
        space = self.game.action_space
        signs = turn_sign(0, self.movers[rows])
        chosen = space.to_outside(space.legalise(actions, self.masks))
        chosen = chosen.tolist() if space.is_discrete else chosen
        self.note_moves(rows, actions)
        self.steps[rows] += 1
        with game.running(), self.streams:
            for row, is_last in zip(rows.tolist(), (self.steps[rows] >= game.max_steps).tolist(), strict=True):
                step = self.instances[row].step(chosen[row])
                if self.is_general or step.payoffs is not None:
                    self._pay(row, step)
                if is_last and step.result == PLAYING:
                    step = step._replace(result=TIMEOUT)
                self._write(row, step)
                if step.result != PLAYING and not self.is_training:
                    self.pool.end(int(self.keys[row]), int(self.episodes[row]), self.instances[row])
            if self.is_general:
                self.totals[rows] += self.payoffs[rows]
                self.scores[rows] = self.totals[rows, 0]
            else:
                self.scores[rows] += signs * self.rewards[rows]
            for row in restarted:
                self._restart(row)

    def _pay(self, row: int, step: Step) -> None:
        """Before the row's mover changes."""
        if step.payoffs is None:
            share_out(step.reward, self.movers[row], self.payoffs[row])
        elif self.game.pays_each:
            self.payoffs[row] = step.payoffs
        else:
            raise unforeseen_payoffs(self.game.name)

    def instances_at(self, rows: np.ndarray) -> np.ndarray:
        return np.array([self.instances[row] for row in rows.tolist()], object)

    def _write(self, row: int, step: Step) -> None:
        for name, array in step.seen.items():
            self.seen[name][row] = array
        self.masks[row] = step.mask
        self.rewards[row] = step.reward
        self.results[row] = step.result
        self.outcomes[row] = step.outcome
        self.movers[row] = step.mover
        if step.success is not None:
            self.traits.reports_success = True

    def restore(self, arrays: Mapping[str, np.ndarray]) -> None:
        super().restore(arrays)
        self.is_seeded[:] = False
        with self.game.running(), self.streams:
            for row in np.flatnonzero(self.results == PLAYING).tolist():
                self._replay(row)

    def _replay(self, row: int) -> None:
        """Brings an instance to where its episode stood."""
        instance = self.instances[row]
        step = instance.reset(episode_seed(int(self.keys[row]), int(self.episodes[row])))
        for action in self.moves[row, : self.steps[row]]:
            step = instance.step(int(self.game.action_space.legalise(action[None], step.mask[None])[0]))


class OpposedBatch(AgainstOpponent):
    """A turn-based environment against a fixed opponent."""

    games: GymBatch

    def __init__(self, games: GymBatch, opposed: Env) -> None:
        super().__init__(games.size, games.game.action_space.size)
        self.games = games
        self.opponent = opposed.lineup.opponent.join(games)
        self.masks = games.masks
        self.steps = games.steps
        self._take_side(opposed)

    def start(self, seed: int, purpose: Purpose, first: int = 0, episodes_per_seed: int = 1) -> None:
        self.games.start(seed, purpose, first, episodes_per_seed)
        self.refresh()

    def step(self, actions: np.ndarray, restart: bool = False) -> None:
        self.games.step(actions, restart)
        self.refresh()

    def restart(self) -> None:
        self.games.restart()
        self.refresh()

    def _play_rows(self, rows: np.ndarray, actions: np.ndarray) -> None:
        self.games.play_rows(rows, actions, [])

    def _restart_rows(self, rows: np.ndarray) -> None:
        self.games.restart(rows)

    def positions(self) -> Positions:
        return self.games.positions()

    def instances_at(self, rows: np.ndarray) -> np.ndarray:
        return self.games.instances_at(rows)

    def arrays(self) -> dict[str, np.ndarray]:
        return self.games.arrays() | self._columns()

    def _columns(self) -> dict[str, np.ndarray]:
        if not self.games.game.is_python_game:
            return self.own_arrays()
        rival = {f"rival.{name}": array for name, array in self.opponent.arrays().items()}
        return self.own_arrays() | rival | {"dice": self.games.dice["stream"]}

    def restore(self, arrays: Mapping[str, np.ndarray]) -> None:
        for name, column in self._columns().items():
            column[:] = arrays[name]
        self.games.restore(arrays)
        self.results[(self.results == PLAYING) & (self.games.results != PLAYING)] = TIMEOUT
