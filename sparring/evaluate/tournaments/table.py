"""A tournament as tables of text, for the terminal and for the report."""

from collections.abc import Iterator
from math import ceil

import numpy as np

from sparring.envs.core.contract import TIMEOUT
from sparring.evaluate.table import TextTable, show
from sparring.evaluate.tournaments.results import Tournament

ELO = "+z.0f"


def sheets(tournament: Tournament, most_columns: int | None = None) -> list[TextTable]:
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
