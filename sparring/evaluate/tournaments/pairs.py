"""The games of two agents in a tournament."""

from dataclasses import dataclass

import numpy as np

from sparring.envs.core.contract import LOSS, WIN
from sparring.evaluate.matches.episodes import Episodes


@dataclass(frozen=True)
class Pair:
    """The games of two agents, who are known by their places in the tournament. Figures are the first one's."""

    first: int
    second: int
    episodes: Episodes
    has_wins: bool  # or else the higher score wins

    @property
    def signs(self) -> np.ndarray:
        """Of each game: 1 for a win, -1 for a loss, or 0 for a draw or a timeout."""
        results = self.episodes.results
        return 1.0 * (results == WIN) - (results == LOSS) if self.has_wins else np.sign(self.episodes.scores)

    @property
    def points(self) -> np.ndarray:
        """Of each game: 1, 0, or a half for a draw or a timeout."""
        return (1 + self.signs) / 2

    @property
    def tally(self) -> dict[str, int]:
        return {name: int(np.sum(self.points == worth)) for name, worth in (("wins", 1), ("draws", 0.5), ("losses", 0))}

    def scores_of(self, agent: int) -> np.ndarray:
        """What one of the two took from the other in each game."""
        return self.episodes.scores if agent == self.first else 0.0 - self.episodes.scores
