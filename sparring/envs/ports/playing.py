"""Plays a version of a game through its `Batch`, and keeps all that its player meets as a table of numbers."""

from collections.abc import Callable, Sequence
from math import prod
from typing import NamedTuple, Self, TypeAlias

import numpy as np

from sparring.envs.core.contract import DRAW, PLAYING, TIMEOUT
from sparring.envs.core.dice import Purpose
from sparring.envs.core.interface.env import Batch, Env

# The last columns of a step's facts. Before them come its observations, its mask, and any payoffs.
MOVER, ACTION, REWARD, ENDING = range(-4, 0)
ENDINGS = ("none", "a win", "a loss", "a draw", "a timeout")
MOST_ACTIONS_SHOWN = 200

# Gives each row's action, from the numbers of the episodes and of the step, the observations and the masks.
Policy: TypeAlias = Callable[[np.ndarray, int, np.ndarray, np.ndarray], np.ndarray]


class Steps(NamedTuple):
    """A row for each step, by episode and then by time. What follows an ending is left out, since no player sees it."""

    episodes: np.ndarray
    times: np.ndarray
    facts: np.ndarray

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def actions_to(self, row: int) -> np.ndarray:
        """Those of the row's episode, up to and with its own."""
        return self.facts[row - self.times[row] : row + 1, ACTION].astype(np.int64)


class Version:
    """One of two games, with those of its observations that the other has too."""

    def __init__(
        self, game: Env, label: str, observations: Sequence[str], tells_wins: bool, seed: int, paid: int = 0
    ) -> None:
        """`paid` is how many players' rewards are kept: none in a duel, where the mover's tells all."""
        self.game = game
        self.label = label
        self.specs = [game.observation(name) for name in observations]
        self.tells_wins = tells_wins
        self.seed = seed
        self.seen = sum(prod(spec.shape) for spec in self.specs)  # how many columns the observations fill
        self.masks = slice(self.seen, self.seen + len(game.actions))
        self.payoffs = slice(self.masks.stop, self.masks.stop + paid)
        self.paid = paid
        self.columns = self.payoffs.stop - MOVER

    def play(self, episodes: np.ndarray, policy: Policy, horizon: int) -> Steps:
        """These consecutive episodes, each for at most `horizon` steps."""
        width = self.game.batch_limit
        starts = range(0, len(episodes), width)
        return Steps.joined([self._play_batch(episodes[start : start + width], policy, horizon) for start in starts])

    def _play_batch(self, episodes: np.ndarray, policy: Policy, horizon: int) -> Steps:
        batch = self.game.batch(len(episodes))
        batch.start(self.seed, Purpose.RECORD, int(episodes[0]))
        moments = []
        for time in range(horizon):
            playing = batch.results == PLAYING
            if not playing.any():
                break
            parts = [self.game.observe(spec.name, batch.positions()).reshape(batch.rows, -1) for spec in self.specs]
            seen = np.hstack(parts, dtype=np.float32)
            actions = policy(episodes, time, seen, batch.masks)
            masks = batch.masks.copy()
            movers = batch.movers.copy()
            payoffs, results = self._step(batch, actions)
            columns = [seen, masks, payoffs, movers, actions, batch.rewards, self._endings(results)]
            facts = np.column_stack(columns).astype(np.float32)
            moments.append(Steps(episodes[playing], np.full(playing.sum(), time), facts[playing]))
        steps = Steps.joined(moments)
        order = np.argsort(steps.episodes, kind="stable")
        return Steps(*(column[order] for column in steps))

    def _step(self, batch: Batch, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Plays them, and gives the payoffs that are kept and the mover's result."""
        if not self.paid:
            batch.step(actions)
            return np.zeros((batch.rows, 0)), batch.results
        before = self.game.standings(batch)[1].copy()
        batch.step(actions)
        return self.game.standings(batch)[1] - before, self.game.seen_by(batch.movers, batch)[0]

    def _endings(self, results: np.ndarray) -> np.ndarray:
        return results if self.tells_wins else np.where(np.isin(results, (PLAYING, TIMEOUT)), results, DRAW)

    def column_name(self, column: int) -> str:
        if column >= self.columns + MOVER:
            return ("the mover", "the action", "the reward", "the ending")[column - self.columns]
        if column >= self.payoffs.start:
            return f"the reward of {self.game.players[column - self.payoffs.start]}"
        if column >= self.seen:
            return f"the mask of action {self.game.actions[column - self.seen]}"
        for spec in self.specs:
            if column < prod(spec.shape):
                break
            column -= prod(spec.shape)
        return f"the observation {spec.name}{[int(index) for index in np.unravel_index(column, spec.shape)]}"

    def value_name(self, column: int, value: float) -> str:
        if column - self.columns == ENDING:
            return "the end" if value == DRAW and not self.tells_wins else ENDINGS[int(value)]
        if column - self.columns == ACTION:
            return self.game.actions[int(value)]
        if column - self.columns == MOVER and self.game.players:
            return self.game.players[int(value)]
        if self.seen <= column < self.masks.stop:
            return "legal" if value else "illegal"
        return f"{value:.6g}"

    def place(self, steps: Steps, row: int, column: int) -> str:
        """Where a fact was met. The step's own action is among those so far only if the fact follows from it."""
        actions = steps.actions_to(row)
        if column < self.masks.stop or column == self.columns + MOVER:
            actions = actions[:-1]
        if not len(actions):
            return f"episode {steps.episodes[row]}, step 0, before any action"
        names = [self.game.actions[action] for action in actions[-MOST_ACTIONS_SHOWN:]]
        if len(actions) > MOST_ACTIONS_SHOWN:
            names.insert(0, "...")
        return f"episode {steps.episodes[row]}, step {len(actions)}, after the actions {', '.join(names)}"
