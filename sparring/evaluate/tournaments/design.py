"""What a tournament's games say of the game itself: its seats, its lengths and its actions."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from sparring.agents.agent import Decision
from sparring.envs.core.contract import TIMEOUT, WIN
from sparring.envs.core.interface.env import Env
from sparring.evaluate import statistics
from sparring.evaluate.formatting import score_style, show
from sparring.evaluate.matches.episodes import Episodes
from sparring.evaluate.matches.match import Match
from sparring.evaluate.statistics import UNBOUNDED, UNIT, Bounds, Estimate
from sparring.system.tables import TextTable

MOST_ACTIONS = 20  # that a table shows
QUANTILES = {"min": 0.0, "p10": 0.1, "median": 0.5, "p90": 0.9, "max": 1.0}


class ActionCounts:
    """At how many of the agents' moves each action was legal, and at how many it was played."""

    def __init__(self, names: tuple[str, ...]) -> None:
        self.names = names
        self.offered = np.zeros(len(names), np.int64)
        self.played = np.zeros(len(names), np.int64)

    def add(self, match: Match, turn: Decision, actions: np.ndarray) -> None:
        if not match.opening.is_under_way:
            self.offered += turn.masks.sum(axis=0)
            self.played += np.bincount(actions, minlength=len(self.names))

    @property
    def moves(self) -> int:
        return max(1, int(self.played.sum()))

    @property
    def branching(self) -> float:
        return float(self.offered.sum() / self.moves)

    def shown(self) -> list[int]:
        """All the actions or, of many, the most played and then those most often passed over."""
        if len(self.names) <= MOST_ACTIONS:
            return list(range(len(self.names)))
        offered = np.flatnonzero(self.offered).tolist()
        most = sorted(offered, key=lambda action: -self.played[action])[: MOST_ACTIONS // 2]
        rest = sorted(set(offered) - set(most), key=lambda action: (self.played[action] + 1) / self.offered[action])
        return most + rest[: MOST_ACTIONS // 2][::-1]

    def table(self) -> TextTable:
        rows = []
        for action in self.shown():
            offered = self.offered[action]
            played = self.played[action]
            shares = [f"{100 * count / self.moves:.1f}" for count in (offered, played)]
            rows.append([self.names[action], *shares, f"{100 * played / offered:.1f}" if offered else "-"])
        notes = [f"Of {self.moves:,} moves that the agents chose, with {self.branching:.3g} legal actions on average."]
        if len(rows) < len(self.names):
            never_offered = np.count_nonzero(self.offered == 0)
            never_played = np.count_nonzero(self.played == 0) - never_offered
            notes.append(
                f"These are the most played of {len(self.names):,} actions, and the most often passed over; --json has "
                f"all. {never_offered:,} were never offered, and {never_played:,} more were never played."
            )
        return TextTable("Actions", ["Action", "Offered %", "Played %", "Played when offered %"], rows, notes)


class Seat(NamedTuple):
    name: str
    win_rate: Estimate | None
    mean_score: Estimate
    advantage: Estimate  # its score less the mean of all the seats'

    def to_dict(self) -> dict[str, Any]:
        figures = statistics.as_figures(win_rate=self.win_rate, mean_score=self.mean_score, advantage=self.advantage)
        return {"name": self.name} | figures


@dataclass(frozen=True)
class Design:
    """Over all the games of a tournament, in which every agent has every seat equally often."""

    seats: list[Seat]
    steps: np.ndarray  # of each game
    mean_steps: Estimate
    timeouts: int
    actions: ActionCounts

    @classmethod
    def of(cls, game: Env, played: Sequence[Episodes], actions: ActionCounts) -> Self:
        rotation = played[0].rotation
        deals = max(1, max(each.counted for each in played) // rotation)

        def estimate(values: np.ndarray, bounds: Bounds = UNBOUNDED) -> Estimate:
            """Of values shaped [pair, game]. The pairs share their deals, so a sample is one deal of them all."""
            return statistics.mean(statistics.by_deal(values.mean(axis=0), rotation), deals, bounds)

        def rate(hits: np.ndarray) -> Estimate:
            found = estimate(hits, UNIT)
            return found if found.interval else statistics.rate(hits.ravel(), deals)

        results, scores = (np.array(column) for column in zip(*(each.seats for each in played), strict=True))
        advantages = scores - scores.mean(axis=2, keepdims=True)
        seats = [
            Seat(
                name,
                rate(results[..., seat] == WIN) if game.has_wins else None,
                estimate(scores[..., seat]),
                estimate(advantages[..., seat]),
            )
            for seat, name in enumerate(game.players)
        ]
        steps = np.array([each.steps for each in played])
        timeouts = int(np.count_nonzero(results[..., 0] == TIMEOUT))
        return cls(seats, steps.ravel(), estimate(steps, Bounds(1, game.max_steps)), timeouts, actions)

    @property
    def quantiles(self) -> dict[str, int]:
        return {name: int(np.quantile(self.steps, share, method="nearest")) for name, share in QUANTILES.items()}

    def to_dict(self) -> dict[str, Any]:
        counts = self.actions
        actions = zip(counts.names, counts.offered.tolist(), counts.played.tolist(), strict=True)
        return {
            "seats": [seat.to_dict() for seat in self.seats],
            "lengths": statistics.as_figures(mean=self.mean_steps) | self.quantiles | {"timeouts": self.timeouts},
            "branching": counts.branching,
            "actions": [{"name": name, "offered": offered, "played": played} for name, offered, played in actions],
        }

    def tables(self) -> list[TextTable]:
        lengths = [
            show(self.mean_steps, ",.1f"),
            *(f"{count:,}" for count in (*self.quantiles.values(), self.timeouts)),
        ]
        columns = ["Mean", "Shortest", "10%", "Median", "90%", "Longest", "Timeouts"]
        return [self._seat_table(), TextTable("Lengths of games, in moves", columns, [lengths]), self.actions.table()]

    def _seat_table(self) -> TextTable:
        style = "+z" + score_style(max(abs(seat.mean_score.value) for seat in self.seats))
        columns = {"Seat": [seat.name for seat in self.seats]}
        if self.seats[0].win_rate:
            columns["Wins %"] = [show(seat.win_rate, ".1f", 100) for seat in self.seats]
        if not np.isclose(self.seats[0].mean_score.value, self.seats[0].advantage.value):
            columns["Score"] = [show(seat.mean_score, style) for seat in self.seats]
        columns["Advantage"] = [show(seat.advantage, style) for seat in self.seats]
        note = (
            "A seat's advantage is its score less the mean of all seats. "
            "It holds for these agents: with stronger play it may differ."
        )
        return TextTable("Seats", list(columns), list(map(list, zip(*columns.values(), strict=True))), [note])
