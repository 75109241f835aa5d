"""Tells episodes that are copies of one game from those that are samples in their own right."""

from zlib import crc32

import numpy as np

from sparring.envs.core import kernels
from sparring.envs.core.batch import SideBatch
from sparring.envs.core.contract import PLAYING
from sparring.envs.core.dice import make_dice
from sparring.envs.core.env import Batch, Env
from sparring.envs.core.side import Side


class Repeats:
    """Follows the episodes of one agent by a hash of their positions and moves, until it sees chance at work.

    Where chance plays a part, a game that comes up twice is two samples, as two heads of a coin are. Otherwise all
    the episodes are one game, or one for each colour and random opening, and copies count once.
    """

    def __init__(self, game: Env, episodes: int, is_opened: bool = False) -> None:
        self.game, self.is_opened = game, is_opened
        self.by_chance, self._kinds = False, 1 + game.swaps_colours  # of game, without chance
        self._hashes = np.zeros(episodes, np.uint32)
        self._moves: list[tuple[np.ndarray, int]] = []  # of episode 0, each with the state before it

    def add(self, batch: Batch, first: int, actions: np.ndarray | None = None) -> None:
        """Notes the games that are about to play these actions, or with none how they all ended."""
        if self.by_chance:
            return
        games = np.arange(batch.size) if actions is None else np.flatnonzero(batch.outcomes == PLAYING)
        positions = {"states": batch.games.states} if isinstance(batch, SideBatch) else batch.positions()
        columns = (*positions.values(), batch.scores, batch.outcomes if actions is None else actions)
        rows = np.hstack([column.reshape(batch.size, -1)[games].view(np.uint8) for column in columns])
        self._hashes[first + games] = list(map(crc32, rows, self._hashes[first + games].tolist()))
        if not self.is_opened:
            hashes, kinds = self._hashes[first : first + batch.size], self._kinds
            self.by_chance = bool((hashes[kinds:] != hashes[:-kinds]).any())
            if first == 0 and actions is not None and self.game.is_lone_player:
                self._moves.append((positions["states"][0].copy(), int(actions[0])))

    def count(self) -> int:
        """How many samples the finished episodes are."""
        distinct = len(np.unique(self._hashes))
        if self.by_chance or (not self.is_opened and (distinct > self._kinds or self._had_chance())):
            return len(self._hashes)
        return distinct

    def _had_chance(self) -> bool:
        """Whether the one game that was seen could have gone another way. Against an agent, that can't be listed."""
        game = self.game
        if not (isinstance(game, Side) and game.is_lone_player) or game.opponent or len(self._hashes) == 1:
            return False
        play_outcome = game.compile(kernels.play_outcome)
        for state, action in self._moves:
            dice = make_dice(1)
            *_, has_more = play_outcome(state.copy(), game.data, action, dice)
            if has_more or dice["unlistable"].any():
                return True
        return False
