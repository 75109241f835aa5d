"""Who is in a league, and how they have fared against each other."""

from typing import Literal, TypeAlias

import numpy as np
from pydantic import BaseModel

from sparring.envs.core.contract import LOSS, WIN
from sparring.evaluate.ratings import elo_ratings
from sparring.train.league.mixtures import safest

Role: TypeAlias = Literal["main", "main-exploiter", "league-exploiter", "start"]
Measure: TypeAlias = Literal["wins", "score"]

EQUILIBRIUM = -1  # as an opponent: in each game, a snapshot drawn from the other side's `mixture`
DECAY = 0.99
REMEMBERED = 1 / (1 - DECAY)  # the games that a pair's faded record is worth


def points(outcomes: np.ndarray) -> np.ndarray:
    """A timeout counts as a draw."""
    return 0.5 + 0.5 * (outcomes == WIN) - 0.5 * (outcomes == LOSS)


class Member(BaseModel):
    """A player that learns, or a frozen snapshot of one. Members are known by their places in the roster."""

    name: str
    side: int
    role: Role
    is_frozen: bool
    steps: int = 0  # that it had trained for
    snapshot_at: int = 0  # a learner's steps at its last snapshot
    opponent: int = 0  # whom a learner's new games are against


class Roster(BaseModel):
    members: list[Member] = []
    records: dict[int, dict[int, tuple[float, float]]] = {}  # by the first side's member: its total, and games
    measure: Measure = "wins"  # of those totals
    are_partners: bool = False  # the sides win and score together
    scores: tuple[float, float] | None = None  # the first side's lowest and highest in the snapshots' table

    def find(self, side: int, is_frozen: bool, role: Role | None = None) -> list[int]:
        """The members of that kind, oldest first."""
        return [
            number
            for number, member in enumerate(self.members)
            if (member.side, member.is_frozen) == (side, is_frozen) and role in (None, member.role)
        ]

    def worth(self, outcomes: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """What each of those games adds to a member's total."""
        return scores if self.measure == "score" else points(outcomes)

    def _turned(self, total: float, games: float = 1) -> float:
        """One side's total, as the other's."""
        if self.are_partners:
            return total
        return -total if self.measure == "score" else games - total

    def payoff(self, member: int, opponent: int) -> float:
        """The mean worth of their games to the member. They must have met."""
        if self.members[member].side:
            return self._turned(self.payoff(opponent, member))
        total, games = self.records[member][opponent]
        return total / games

    def win_rate(self, member: int, opponent: int) -> float:
        """A draw counts as half a win, and so does a pair that has never met.

        By score, it is how far their mean lies from the worst in the snapshots' table to the best.
        """
        if self.members[member].side:
            rate = self.win_rate(opponent, member)
            return rate if self.are_partners else 1 - rate
        if opponent not in self.records.get(member, {}):
            return 0.5
        if self.measure == "wins":
            return self.payoff(member, opponent)
        low, high = self.scores or (0, 0)
        return min(max((self.payoff(member, opponent) - low) / (high - low), 0), 1) if low < high else 0.5

    def add(self, member: int, opponent: int, total: float, games: int = 1) -> None:
        """Older results fade, because learners change."""
        if self.members[member].side:
            member, opponent, total = opponent, member, self._turned(total, games)
        old_total, old_games = self.records.setdefault(member, {}).get(opponent, (0, 0))
        self.records[member][opponent] = (DECAY * old_total + total, DECAY * old_games + games)
        if self.measure == "score" and self.members[member].is_frozen and self.members[opponent].is_frozen:
            seen = (*(self.scores or ()), total / games)
            self.scores = min(seen), max(seen)

    def forget(self, member: int) -> None:
        self.records.pop(member, None)
        for row in self.records.values():
            row.pop(member, None)

    def payoffs(self) -> np.ndarray:
        """Of each of the first side's snapshots against each of the second's."""
        rate = self.payoff if self.measure == "score" else self.win_rate
        others = self.find(1, True)
        return np.array([[rate(one, other) for other in others] for one in self.find(0, True)])

    def ratings(self) -> dict[int, float]:
        """Each snapshot's Elo rating, by a Bradley-Terry fit. The first side's start has 0.

        Partners have none, and nor has a league that goes by score, where one can win most games and still lose.
        """
        if self.are_partners or self.measure == "score":
            return {}
        payoffs = self.payoffs()
        own, others = payoffs.shape
        shares = np.block([[np.zeros((own, own)), payoffs], [1 - payoffs.T, np.zeros((others, others))]])
        ratings = elo_ratings(REMEMBERED * shares)
        return dict(zip(self.find(0, True) + self.find(1, True), ratings - ratings[0], strict=True))

    def mixture(self, side: int) -> dict[int, float]:
        """The chances with which to field a side's snapshots so that no snapshot of the other side does better."""
        payoffs = -self.payoffs().T if side else self.payoffs()
        return dict(zip(self.find(side, True), safest(payoffs).tolist(), strict=True))
