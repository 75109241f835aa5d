"""Tells episodes that are copies of one game from those that are samples in their own right."""

from zlib import crc32

import numpy as np

from sparring.envs.core import kernels
from sparring.envs.core.contract import PLAYING
from sparring.envs.core.dice import Purpose, make_dice
from sparring.envs.core.interface.env import Batch, Env

TRIALS = 64  # games that are played to see whether they differ
MOST_REPLAYED = 10_000  # steps of those, in all


class Repeats:
    """Follows the episodes of one agent by a hash of their positions and moves, until it sees chance at work.

    Where chance plays a part, the game's or a player's, a game that comes up twice is two samples, as two heads of a
    coin are. Otherwise all the episodes are one game, or one for each colour and random opening, and copies count once.
    """

    def __init__(self, game: Env, episodes: int, opening: int = 0) -> None:
        self.game = game
        self.opening = opening
        self.by_chance = False
        self._kinds = game.lineup.rotation  # of game, without chance or an opening
        self._hashes = np.zeros(episodes, np.uint32)
        self._openings = np.zeros(episodes, np.uint32)  # each hash as it stood when the opening ended
        self._states: list[np.ndarray] = []  # of episode 0, before each of its moves
        self._moves: list[np.ndarray] = []

    def add(self, batch: Batch, first: int, actions: np.ndarray | None = None) -> None:
        """Notes the games that are about to play these actions, or with none how they all ended."""
        if self.by_chance:
            return
        games = np.arange(batch.size) if actions is None else np.flatnonzero(batch.outcomes == PLAYING)
        positions = batch.whole_positions()
        scores = batch.totals if self.game.has_general_payoffs else batch.scores
        self._hash(batch, first, games, [*positions.values(), scores, batch.outcomes])
        opened = first + games[batch.steps[games] <= self.opening]
        self._openings[opened] = self._hashes[opened]
        if not self.opening or not batch.steps.any():
            hashes = self._hashes[first : first + batch.size]
            self.by_chance = bool((hashes[self._kinds :] != hashes[: -self._kinds]).any())
        if actions is None:
            return
        self._hash(batch, first, games, [actions])
        if first == 0 and games[0] == 0 and not self.opening:
            self._moves.append(actions[:1].copy())
            if self.game.is_lone_player:
                self._states.append(positions["states"][0].copy())

    def _hash(self, batch: Batch, first: int, games: np.ndarray, columns: list[np.ndarray]) -> None:
        rows = np.hstack([column.reshape(batch.size, -1)[games].view(np.uint8) for column in columns])
        self._hashes[first + games] = list(map(crc32, rows, self._hashes[first + games].tolist()))

    def count(self) -> int:
        """How many samples the finished episodes are."""
        if self.by_chance or self._have_diverged() or self._could_have_differed():
            return len(self._hashes)
        return len(np.unique(self._hashes))

    def _have_diverged(self) -> bool:
        """Whether any games with the same colours and the same opening went on differently."""
        colours = np.arange(len(self._hashes)) % self._kinds
        beginnings = np.column_stack([colours, self._openings]) if self.opening else colours[:, None]
        games = np.column_stack([beginnings, self._hashes])
        return len(np.unique(games, axis=0)) > len(np.unique(beginnings, axis=0))

    def _could_have_differed(self) -> bool:
        """Whether the game that came up every time did so by luck. The luck of a side's opponent can't be told."""
        game = self.game
        if self.opening or len(self._hashes) == 1 or game.units > 1 or (game.lineup.opponent and not game.players):
            return False
        return self._has_other_outcomes() or self._differs_when_replayed()

    def _has_other_outcomes(self) -> bool:
        """Rules show a chance however rare it is."""
        if not self.game.is_lone_player:
            return False
        game = self.game.simulator
        play_outcome = game.compile(kernels.play_outcome)
        for state, move in zip(self._states, self._moves, strict=True):
            dice = make_dice(1)
            *_, has_more = play_outcome(state.copy(), game.data, int(move[0]), dice, game.blank_payoffs())
            if has_more or dice["unlistable"].any():
                return True
        return False

    def _differs_when_replayed(self) -> bool:
        """Plays the same moves in other episodes, if that makes more games than have been seen."""
        game = self.game.alone if self.game.players else self.game
        size = min(TRIALS, game.batch_limit, MOST_REPLAYED // max(1, len(self._moves)))
        if size * self._kinds <= len(self._hashes) or size < 2:
            return False
        batch = game.batch(size)
        if batch.orders.size:  # the moves are not all that was played
            return False
        batch.start(0, Purpose.TRAIN)
        replays = Repeats(game, size)
        for move in self._moves:
            if not (batch.outcomes == PLAYING).all():  # the game that was seen went on
                return True
            actions = np.repeat(move, size, axis=0)
            replays.add(batch, 0, actions)
            if replays.by_chance or (game.action_space.is_discrete and not batch.masks[:, move[0]].all()):
                return True
            batch.step(actions)
        replays.add(batch, 0)
        return replays.by_chance
