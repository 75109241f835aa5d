"""How a tournament went."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import ceil
from typing import Any

import numpy as np

from sparring.envs.core.contract import LOSS, TIMEOUT, WIN
from sparring.evaluate.episodes import Episodes
from sparring.evaluate.ratings import elo_estimates
from sparring.evaluate.results import show
from sparring.evaluate.runs import Origin
from sparring.evaluate.statistics import Estimate, as_figures
from sparring.system.tables import Tabulated, TextTable

ELO = "+z.0f"


@dataclass(frozen=True)
class Pair:
    """The games of two agents, who are known by their places in the tournament. Figures are the first one's."""

    first: int
    second: int
    episodes: Episodes
    has_wins: bool  # or else the higher score wins

    @property
    def points(self) -> np.ndarray:
        """Of each game: 1, 0, or a half for a draw or a timeout."""
        results = self.episodes.results
        signs = 1.0 * (results == WIN) - (results == LOSS) if self.has_wins else np.sign(self.episodes.scores)
        return (1 + signs) / 2

    @property
    def tally(self) -> dict[str, int]:
        return {name: int(np.sum(self.points == worth)) for name, worth in (("wins", 1), ("draws", 0.5), ("losses", 0))}


def ratings_of(pairs: Sequence[Pair], agents: int) -> list[Estimate]:
    """Each pair weighs as much as the independent games that its own are worth."""
    points, by_opening = np.zeros((agents, agents)), np.zeros((agents, agents, len(pairs[0].points) // 2))
    for pair in pairs:
        for own, other, earned in ((pair.first, pair.second, pair.points), (pair.second, pair.first, 1 - pair.points)):
            points[own, other] = earned.mean() * pair.episodes.samples(pair.points)
            by_opening[own, other] = earned.reshape(-1, 2).sum(axis=1)
    # The pairs share their openings, and one that suits an agent may do so against all its opponents.
    together, apart = by_opening.sum(axis=1).var(axis=1), by_opening.var(axis=2).sum(axis=1)
    return elo_estimates(points, np.divide(together, apart, out=np.ones(agents), where=together > apart))


@dataclass(frozen=True)
class Entrant:
    name: str
    elo: Estimate
    ms_per_move: float
    origin: Origin | None = None

    def to_dict(self) -> dict[str, Any]:
        point = self.origin and self.origin.point
        curve = {"stage": point and point.stage, "trained_steps": point and point.steps}
        return {"name": self.name} | as_figures(elo=self.elo) | {"ms_per_move": self.ms_per_move} | curve


@dataclass(frozen=True, repr=False)
class Tournament(Tabulated):
    """What `tournament` found: each agent's rating, and each pair's games. It prints as tables."""

    game: str
    games: int  # of each pair
    seed: int
    opening: int
    agents: list[Entrant]  # in the order given, and then the checkpoints of runs; their ratings have a mean of 0
    pairs: list[Pair]

    @property
    def title(self) -> str:
        return f"{self.game}: {self.games:,} games a pair, of seed {self.seed}"

    @property
    def ranking(self) -> list[int]:
        """The agents' places in `agents`, from the strongest down."""
        return sorted(range(len(self.agents)), key=lambda index: -round(self.agents[index].elo.value, 3))

    @property
    def curves(self) -> dict[tuple[str, str], dict[int, Entrant]]:
        """The kept checkpoints of each run and stage, by the steps that they had trained."""
        curves: dict[tuple[str, str], dict[int, Entrant]] = {}
        for agent in self.agents:
            if (origin := agent.origin) and (point := origin.point):
                curves.setdefault((origin.run + origin.options, point.stage), {})[point.steps] = agent
        return curves

    def tables(self, most_columns: int | None = None) -> list[TextTable]:
        return _tables(self, most_columns)

    def to_dict(self) -> dict[str, Any]:
        pairs = [
            {"agents": [self.agents[pair.first].name, self.agents[pair.second].name]}
            | pair.tally
            | {"counted_games": pair.episodes.counted}
            for pair in self.pairs
        ]
        setting = {"game": self.game, "games": self.games, "seed": self.seed, "opening_steps": self.opening}
        return setting | {"agents": [agent.to_dict() for agent in self.agents], "pairs": pairs}


def _tables(tournament: Tournament, most_columns: int | None) -> list[TextTable]:
    """The ratings, the cross-table in parts of at most so many opponents, and any curves."""
    ranked = [tournament.agents[index] for index in tournament.ranking]
    labels = [f"{rank}. {agent.name}" for rank, agent in enumerate(ranked, 1)]
    ratings = [
        [label, show(agent.elo, ELO), f"{float(f'{agent.ms_per_move:.2g}'):g}"]
        for label, agent in zip(labels, ranked, strict=True)
    ]
    curve = [
        [run, stage, f"{steps:,}", show(agent.elo, ELO)]
        for (run, stage), agents in tournament.curves.items()
        for steps, agent in agents.items()
    ]
    every = [
        TextTable(tournament.title, ["Agent", "Elo [95% interval]", "ms/move"], ratings, list(_remarks(tournament))),
        *_cross_tables(tournament, labels, most_columns or len(labels)),
        TextTable("Every kept checkpoint", ["Run", "Stage", "Steps trained", "Elo"], curve),
    ]
    return [sheet for sheet in every if sheet.rows]


def _cross_tables(tournament: Tournament, labels: list[str], most_columns: int) -> Iterator[TextTable]:
    tallies, order = {}, tournament.ranking
    for pair in tournament.pairs:
        counts = [f"{count:,}" for count in pair.tally.values()]
        tallies[pair.first, pair.second], tallies[pair.second, pair.first] = "-".join(counts), "-".join(counts[::-1])
    for ranks in np.array_split(range(len(order)), ceil(len(order) / most_columns)):
        rows = [
            [label, *(tallies.get((agent, order[rank]), "") for rank in ranks)]
            for label, agent in zip(labels, order, strict=True)
        ]
        title = "Cross-table, continued" if ranks[0] else "Cross-table: wins-draws-losses"
        yield TextTable(title, ["Agent", *(f"v {rank + 1}" for rank in ranks)], rows)


def _remarks(tournament: Tournament) -> Iterator[str]:
    """What a reader must know to judge the ratings."""
    yield "The ratings have a mean of 0, so only their differences count: a lead of 191 expects 75% of the points."
    if opening := tournament.opening:
        moves = "a random move" if opening == 1 else f"{opening} random moves"
        yield f"Each game began with {moves}, and every pair played each opening with both colours."
    pairs = tournament.pairs
    if (fewest := min(pair.episodes.counted for pair in pairs)) < tournament.games:
        yield f"Copies of a game count once: in some pair only {fewest:,} of the games differ."
    if not pairs[0].has_wins:
        yield "The higher score wins."
    elif timeouts := sum(np.count_nonzero(pair.episodes.results == TIMEOUT) for pair in pairs):
        yield f"Timeouts count as draws: {timeouts:,} in all."
    for index, agent in enumerate(tournament.agents):
        own = [pair for pair in pairs if index in (pair.first, pair.second)]
        share = np.mean([pair.points if pair.first == index else 1 - pair.points for pair in own])
        if share in (0, 1):
            verb, better = ("won", "stronger") if share else ("lost", "weaker")
            yield f"{agent.name} {verb} every game, so it may be far {better}, which widens every interval."
