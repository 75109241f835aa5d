"""The games of two agents in a tournament."""

from dataclasses import dataclass

import numpy as np

from sparring.envs.core.contract import LOSS, TIMEOUT, WIN
from sparring.envs.core.payoffs import LEVEL
from sparring.evaluate.matches.episodes import Episodes


def _signs(results: np.ndarray) -> np.ndarray:
    return 1.0 * (results == WIN) - (results == LOSS)


@dataclass(frozen=True)
class Pair:
    """The games of two agents, who are known by their places in the tournament. Figures are the first one's.

    Where payoffs are general, the first has one seat and the second all the others, and the reverse is another pair.
    """

    first: int
    second: int
    episodes: Episodes
    has_wins: bool  # or else the higher score wins

    @property
    def sides(self) -> list[tuple[int, int]]:
        """Each agent whose strength these games tell, with its opponent."""
        if self.episodes.has_general_payoffs:
            return [(self.first, self.second)]
        return [(self.first, self.second), (self.second, self.first)]

    @property
    def leads(self) -> np.ndarray:
        """[game, seat]: 1 where the first agent has finished ahead of that seat, and -1 where behind it."""
        episodes = self.episodes
        if not episodes.has_general_payoffs:
            return (_signs(episodes.results) if self.has_wins else np.sign(episodes.scores))[:, None]
        results, scores = episodes.seats
        margins = episodes.scores[:, None] - scores
        by_score = np.sign(margins) * (np.abs(margins) > LEVEL)
        if not self.has_wins:
            return by_score
        by_result = np.sign(_signs(episodes.results)[:, None] - _signs(results))
        return np.where(by_result != 0, by_result, by_score * (results != TIMEOUT))

    @property
    def signs(self) -> np.ndarray:
        """Of each game: 1 for a win, -1 for a loss, or 0 for a draw or a timeout."""
        if self.has_wins:
            return _signs(self.episodes.results)
        leads = self.leads
        return np.where(leads.min(axis=1) < 0, -1.0, leads.max(axis=1))

    @property
    def points(self) -> np.ndarray:
        """Of each game: 1, 0, or a half for a draw or a timeout."""
        return (1 + self.signs) / 2

    @property
    def tally(self) -> dict[str, int]:
        return {name: int(np.sum(self.points == worth)) for name, worth in (("wins", 1), ("draws", 0.5), ("losses", 0))}

    def scores_of(self, agent: int) -> np.ndarray:
        """What one of the `sides` has scored in each game."""
        return self.episodes.scores if agent == self.first else 0.0 - self.episodes.scores

    def duels(self) -> tuple[np.ndarray, np.ndarray]:
        """Each finishing order as duels with the other seats: the first agent's points, and how many duels there are.

        Under Plackett-Luce, these follow Bradley-Terry with the same strengths (Azari Soufiani et al., 2014). Seats
        that tie with the agent, such as partners or fellow losers, say nothing, unless the whole game is drawn.
        """
        leads = self.leads
        seats = max(2, leads.shape[1])
        decided = np.abs(leads).sum(axis=1)
        counts = np.where(decided > 0, decided, 2 * (seats - 1) / seats)  # a draw weighs as a usual game with a winner
        return (counts + leads.sum(axis=1)) / 2, counts

    @property
    def surpluses(self) -> np.ndarray:
        """By how much the first agent's points in each game's duels exceed its usual share."""
        points, counts = self.duels()
        return points - counts * points.sum() / counts.sum()

    def evidence(self) -> tuple[float, float]:
        """The points of the two agents, in as many independent duels as their games are worth."""
        points, counts = self.duels()
        duels = counts.sum()
        share = points.sum() / duels
        surpluses = self.surpluses
        spread = surpluses @ surpluses
        # The duels of one game depend on each other, and so do the games of one deal.
        worth = min(duels, share * (1 - share) * duels**2 / spread) if spread > LEVEL else len(points)
        worth *= self.episodes.samples(surpluses) / len(points)
        return float(share * worth), float((1 - share) * worth)
