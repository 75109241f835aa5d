"""Who is in a league, and how they have fared against each other."""

from typing import Literal, TypeAlias

import numpy as np
from pydantic import BaseModel
from scipy.optimize import linprog

from sparring.evaluate.ratings import elo_ratings

Role: TypeAlias = Literal["main", "main-exploiter", "league-exploiter", "start"]

DECAY = 0.99
REMEMBERED = 1 / (1 - DECAY)  # the games that a pair's faded record is worth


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
    records: dict[int, dict[int, tuple[float, float]]] = {}  # by the first side's member: its points, and games

    def find(self, side: int, is_frozen: bool, role: Role | None = None) -> list[int]:
        """The members of that kind, oldest first."""
        return [
            number
            for number, member in enumerate(self.members)
            if (member.side, member.is_frozen) == (side, is_frozen) and role in (None, member.role)
        ]

    def win_rate(self, member: int, opponent: int) -> float:
        """A draw counts as half a win, and so does a pair that has never met."""
        if self.members[member].side:
            return 1 - self.win_rate(opponent, member)
        points, games = self.records.get(member, {}).get(opponent, (0.5, 1))
        return points / games

    def add(self, member: int, opponent: int, points: float, games: int = 1) -> None:
        """Older results fade, because learners change."""
        if self.members[member].side:
            member, opponent, points = opponent, member, games - points
        old_points, old_games = self.records.setdefault(member, {}).get(opponent, (0, 0))
        self.records[member][opponent] = (DECAY * old_points + points, DECAY * old_games + games)

    def forget(self, member: int) -> None:
        self.records.pop(member, None)
        for row in self.records.values():
            row.pop(member, None)

    def payoffs(self) -> np.ndarray:
        """The win rate of each of the first side's snapshots against each of the second's."""
        return np.array([[self.win_rate(one, other) for other in self.find(1, True)] for one in self.find(0, True)])

    def ratings(self) -> dict[int, float]:
        """Each snapshot's Elo rating, by a Bradley-Terry fit. The first side's start has 0."""
        payoffs = self.payoffs()
        own, others = payoffs.shape
        shares = np.block([[np.zeros((own, own)), payoffs], [1 - payoffs.T, np.zeros((others, others))]])
        ratings = elo_ratings(REMEMBERED * shares)
        return dict(zip(self.find(0, True) + self.find(1, True), ratings - ratings[0], strict=True))

    def mixture(self, side: int) -> dict[int, float]:
        """The chances with which to field a side's snapshots so that no snapshot of the other side does better."""
        payoffs = 1 - self.payoffs().T if side else self.payoffs()
        own, others = payoffs.shape
        # The variables are the chances, then the win rate that they guarantee.
        limits = {"A_ub": np.column_stack([-payoffs.T, np.ones(others)]), "b_ub": np.zeros(others)}
        chances = linprog([0] * own + [-1], **limits, A_eq=[[1] * own + [0]], b_eq=[1]).x[:-1]
        return dict(zip(self.find(side, True), chances.clip(0).tolist(), strict=True))
