"""How a tournament went."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from math import ceil
from typing import Any

import numpy as np

from sparring.evaluate import statistics
from sparring.evaluate.formatting import brief, in_every_seat, score_style, show
from sparring.evaluate.ratings import elo_estimates
from sparring.evaluate.runs import Origin
from sparring.evaluate.statistics import Estimate, as_figures
from sparring.evaluate.tournaments import stakes
from sparring.evaluate.tournaments.design import Design
from sparring.evaluate.tournaments.pairs import Pair
from sparring.system.tables import Tabulated, TextTable

ELO = "+z.0f"

Cells = dict[tuple[int, int], str]  # of a cross-table, by agent and opponent


def ratings_of(pairs: Sequence[Pair], agents: int) -> list[Estimate]:
    """Each pair weighs as much as the independent games that its own are worth."""
    rotation = pairs[0].episodes.rotation
    points = np.zeros((agents, agents))
    by_deal = np.zeros((agents, len(pairs[0].points) // rotation))
    apart = np.zeros(agents)
    for pair in pairs:
        surpluses = statistics.by_deal(pair.surpluses, rotation)
        first, second = pair.evidence()
        points[pair.first, pair.second] += first
        points[pair.second, pair.first] += second
        by_deal[pair.first] += surpluses
        by_deal[pair.second] -= surpluses
        apart[[pair.first, pair.second]] += surpluses.var()
    # The pairs share their deals and openings, and one that suits an agent may do so against all its opponents.
    together = by_deal.var(axis=1)
    return elo_estimates(
        points, np.divide(together, apart, out=np.ones(agents), where=together > apart + statistics.ROUNDING)
    )


@dataclass(frozen=True)
class Entrant:
    """An agent's figures: an Elo rating or, where stakes vary, its scores. In a co-operative game, joint scores."""

    name: str
    elo: Estimate | None
    ms_per_move: float
    origin: Origin | None = None
    worst_score: Estimate | None = None  # against the opponent that takes most from it
    mean_score: Estimate | None = None  # against them all
    joint_score: Estimate | None = None  # of a whole table of it
    family: str = ""
    is_deep: bool = False
    remarks: tuple[str, ...] = ()  # its own, on how it played

    @property
    def strength(self) -> Estimate:
        strength = self.elo or self.joint_score or self.worst_score
        assert strength
        return strength

    def to_dict(self) -> dict[str, Any]:
        point = self.origin and self.origin.point
        curve = {"stage": point and point.stage, "trained_steps": point and point.steps}
        figures = as_figures(elo=self.elo)
        if not self.elo:
            figures |= as_figures(worst_score=self.worst_score, mean_score=self.mean_score)
        if self.joint_score:
            figures |= as_figures(joint_score=self.joint_score)
        return {"name": self.name} | figures | {"ms_per_move": self.ms_per_move} | curve


@dataclass(frozen=True, repr=False)
class Tournament(Tabulated):
    """What `tournament` found: each agent's figures, and each pair's games. It prints as tables."""

    game: str
    games: int  # of each pair
    seed: int
    opening: int
    agents: list[Entrant]  # in the order given, and then the checkpoints of runs; any ratings have a mean of 0
    pairs: list[Pair]
    design: Design

    @property
    def title(self) -> str:
        return f"{self.game}: {self.games:,} games a pair, of seed {self.seed}"

    @property
    def stakes_vary(self) -> bool:
        """If so, scores rank the agents, and they have no Elo ratings."""
        return self.agents[0].elo is None

    @property
    def is_cooperative(self) -> bool:
        return self.agents[0].joint_score is not None

    @property
    def players(self) -> int:
        return len(self.design.seats)

    @property
    def measure(self) -> str:
        """The name of an entrant's `strength`."""
        if self.is_cooperative:
            return "Joint score"
        return "Worst score" if self.stakes_vary else "Elo"

    @property
    def ranking(self) -> list[int]:
        """The agents' places in `agents`, from the strongest down."""
        if self.stakes_vary and not self.is_cooperative:
            return stakes.ranking(self.pairs, len(self.agents))
        return sorted(range(len(self.agents)), key=lambda index: -round(self.agents[index].strength.value, 3))

    @property
    def curves(self) -> dict[tuple[str, str], dict[int, Entrant]]:
        """The kept checkpoints of each run and stage, by the steps that they had trained."""
        curves: dict[tuple[str, str], dict[int, Entrant]] = {}
        for agent in self.agents:
            if (origin := agent.origin) and (point := origin.point):
                curves.setdefault((origin.run + origin.options, point.stage), {})[point.steps] = agent
        return curves

    def tables(self, most_columns: int | None = None) -> list[TextTable]:
        return _tables(self, most_columns) + self.design.tables()

    def to_dict(self) -> dict[str, Any]:
        pairs = [
            {"agents": [self.agents[pair.first].name, self.agents[pair.second].name]}
            | pair.tally
            | {"counted_games": pair.episodes.counted}
            for pair in self.pairs
        ]
        agents = [agent.to_dict() for agent in self.agents]
        if self.stakes_vary:
            for rank, index in enumerate(self.ranking, 1):
                agents[index]["rank"] = rank
            for figures, pair in zip(pairs, self.pairs, strict=True):
                figures |= as_figures(mean_score=stakes.score_in(pair, pair.first))
        setting = {"game": self.game, "games": self.games, "seed": self.seed, "opening_steps": self.opening}
        return setting | {"agents": agents, "pairs": pairs} | self.design.to_dict()


def _tables(tournament: Tournament, most_columns: int | None) -> list[TextTable]:
    """The ranking, the cross-tables in parts of at most so many opponents, and any curves."""
    ranked = [tournament.agents[index] for index in tournament.ranking]
    labels = [f"{rank}. {agent.name}" for rank, agent in enumerate(ranked, 1)]
    style = ELO
    columns = [f"{tournament.measure} [95% interval]"]
    crossed: list[TextTable] = []
    if tournament.pairs[0].has_wins or not tournament.is_cooperative:
        crossed += _cross_tables(tournament, "wins-draws-losses", _tallies(tournament), labels, most_columns)
    if tournament.stakes_vary:
        style = "+z" + score_style(max(abs(agent.strength.value) for agent in ranked))
        columns.append("Mean score")
        width = most_columns and ceil(most_columns / 2)  # with its interval, a score takes twice the room of a tally
        crossed[:0] = _cross_tables(tournament, "scores", _scores(tournament, style), labels, width)

    def figures(agent: Entrant) -> list[str]:
        return [show(estimate, style) for estimate in (agent.strength, agent.mean_score) if estimate]

    rows = [[label, *figures(agent), brief(agent.ms_per_move)] for label, agent in zip(labels, ranked, strict=True)]
    curve = [
        [run, stage, f"{steps:,}", show(agent.strength, style)]
        for (run, stage), agents in tournament.curves.items()
        for steps, agent in agents.items()
    ]
    every = [
        TextTable(tournament.title, ["Agent", *columns, "ms/move"], rows, list(_remarks(tournament))),
        *crossed,
        TextTable("Every kept checkpoint", ["Run", "Stage", "Steps trained", tournament.measure], curve),
    ]
    return [sheet for sheet in every if sheet.rows]


def _tallies(tournament: Tournament) -> Cells:
    cells = {}
    for pair in tournament.pairs:
        counts = [f"{count:,}" for count in pair.tally.values()]
        for own, other in pair.sides:
            cells[own, other] = "-".join(counts if own == pair.first else counts[::-1])
    return cells


def _scores(tournament: Tournament, style: str) -> Cells:
    pairs = tournament.pairs
    return {(own, other): show(stakes.score_in(pair, own), style) for pair in pairs for own, other in pair.sides}


def _cross_tables(
    tournament: Tournament, subject: str, cells: Cells, labels: list[str], most_columns: int | None
) -> Iterator[TextTable]:
    order = tournament.ranking
    relation = "with" if tournament.is_cooperative else "v"
    for ranks in np.array_split(range(len(order)), ceil(len(order) / (most_columns or len(order)))):
        rows = [
            [label, *(cells.get((agent, order[rank]), "") for rank in ranks)]
            for label, agent in zip(labels, order, strict=True)
        ]
        title = "Cross-table, continued" if ranks[0] else f"Cross-table: {subject}"
        yield TextTable(title, ["Agent", *(f"{relation} {rank + 1}" for rank in ranks)], rows)


def _remarks(tournament: Tournament) -> Iterator[str]:
    """What a reader must know to judge the ranking."""
    if tournament.players > 2:
        yield (
            f"In each pair, the agent of a row has one seat, and that of a column the other {tournament.players - 1}. "
            "Each deal is played in every seat."
        )
    if tournament.is_cooperative:
        yield (
            "The players always scored alike, so there are no ratings. A joint score is that of a whole table of the "
            "agent, and a mean score is over all its partners."
        )
    elif tournament.stakes_vary:
        yield from _remarks_on_scores(tournament)
    elif tournament.players > 2:
        yield (
            "The ratings fit the finishing orders, and have a mean of 0: with a lead of 191, an agent finishes ahead "
            "of another three times as often as behind it."
        )
    else:
        yield "The ratings have a mean of 0, so only their differences count: a lead of 191 expects 75% of the points."
    for agent in tournament.agents:
        yield from (f"{agent.name}: {remark}" for remark in agent.remarks)
    if opening := tournament.opening:
        moves = "a random move" if opening == 1 else f"{opening} random moves"
        yield f"Each game began with {moves}, and every pair played each opening {in_every_seat(tournament.players)}."
    pairs = tournament.pairs
    if (fewest := min(pair.episodes.counted for pair in pairs)) < tournament.games:
        yield f"Copies of a game count once: in some pair only {fewest:,} of the games differ."
    if not (pairs[0].has_wins or tournament.is_cooperative):
        yield "The higher score wins."
    elif timeouts := tournament.design.timeouts:
        yield f"Timeouts count as draws: {timeouts:,} in all."
    if not tournament.stakes_vary:
        yield from _remarks_on_ratings(tournament)


def _remarks_on_scores(tournament: Tournament) -> Iterator[str]:
    yield (
        "Stakes vary, so scores rank the agents, not wins. Each rank goes to the agent whose worst score against those "
        "that are left is best. A mean score also counts what an agent takes from weak opponents."
    )
    for upper, lower in pairwise(tournament.ranking):
        lead = stakes.lead(tournament.pairs, upper, lower)
        if lead.value <= lead.margins[0]:
            yield f"{tournament.agents[upper].name} is not shown to beat {tournament.agents[lower].name}, the next."


def _remarks_on_ratings(tournament: Tournament) -> Iterator[str]:
    for index, agent in enumerate(tournament.agents):
        own = [pair for pair in tournament.pairs if index in (pair.first, pair.second)]
        evidence = [pair.evidence() if pair.first == index else pair.evidence()[::-1] for pair in own]
        won, lost = np.sum(evidence, axis=0)
        if not (won and lost):
            verb, better = ("won", "stronger") if won else ("lost", "weaker")
            yield f"{agent.name} {verb} every game, so it may be far {better}, which widens every interval."
