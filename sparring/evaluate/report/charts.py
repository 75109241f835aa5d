"""The report's charts, as SVG."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from matplotlib.ticker import EngFormatter, MaxNLocator

from sparring.envs.core.canvas import Scene
from sparring.envs.core.contract import LOSS, WIN
from sparring.envs.core.side import Side
from sparring.evaluate.agent_result import AgentResult
from sparring.evaluate.groups import cohorts_of
from sparring.evaluate.matches.episodes import MOST_DEATHS
from sparring.evaluate.report.costs import Point, learning_charts, strength_chart
from sparring.evaluate.report.drawing import Chart, as_svg, colour, errors, legend, short
from sparring.evaluate.results import Comparison
from sparring.evaluate.samples import MEASURE_NAMES, sign_of
from sparring.evaluate.statistics import Estimate
from sparring.evaluate.tournaments.design import Design, Seat
from sparring.evaluate.tournaments.pairs import Pair
from sparring.evaluate.tournaments.results import Entrant, Tournament
from sparring.evaluate.tournaments.stakes import stakes_vary


def strength(comparison: Comparison) -> Chart:
    """The runs of one config are one point."""
    champions = comparison.verdict.champions if comparison.verdict else ()
    scores = {group.name: group.mean_score for group in comparison.groups}
    points = []
    for name, (agent, *_) in cohorts_of(comparison.featured).items():
        family = name if agent.origin else agent.player.family
        figure = scores.get(name) or agent.elo or agent.figure(comparison.measure)
        ms = agent.latency_ms or agent.ms_per_move
        points.append(Point(family, agent.player.is_deep, ms, figure, agent.name in champions))
    first = comparison.agents[0]
    label = "Elo" if first.elo else MEASURE_NAMES[comparison.measure]
    return strength_chart(points, label, bool(first.latency_ms), sign_of(comparison.measure))


def tournament_strength(tournament: Tournament) -> Chart | None:
    named = [agent for agent in tournament.agents if not (agent.origin and agent.origin.point)]
    points = [Point(agent.family, agent.is_deep, agent.ms_per_move, agent.strength) for agent in named]
    return strength_chart(points, tournament.measure) if len(points) > 1 else None


def overview(comparison: Comparison) -> Iterator[Chart]:
    agents = comparison.featured
    by_rows = 1 + 0.3 * len(agents)
    with_legend = 3 + 0.1 * len(agents)
    if curves := comparison.curves:
        rival = comparison.verdict and comparison.verdict.champions[1]
        marks = [(agent.name, agent.figure(comparison.measure).value) for agent in agents if agent.name == rival]
        yield from learning_charts(curves, MEASURE_NAMES[comparison.measure], *marks)
    shows_wins = comparison.played.players and comparison.played.has_wins
    if not shows_wins or stakes_vary([Pair(0, 1, agent.episodes, has_wins=True) for agent in agents]):
        note = "Every episode's score. The dot is the mean."
        yield Chart("Scores", note, as_svg(lambda chart: _scores(chart, agents), by_rows))
    else:
        note = f"Against {comparison.opponent}. A timeout counts as a draw."
        yield Chart("Wins, draws and losses", note, as_svg(lambda chart: _outcomes(chart, agents), by_rows + 0.3))
    if agents[0].gap:
        note = "The optimal return less the agent's, under the game's discount."
        yield Chart("Gap to the optimum", note, as_svg(lambda chart: _gaps(chart, agents), by_rows))
    if len(agents) < len(comparison.agents):
        note = "Every kept checkpoint, on the episodes of this report."
        yield Chart("Checkpoints", note, as_svg(lambda chart: _checkpoints(chart, comparison), with_legend))


def ratings(tournament: Tournament) -> Iterator[Chart]:
    ranked = [tournament.agents[index] for index in tournament.ranking]
    named = [agent for agent in ranked if not (agent.origin and agent.origin.point)]
    if tournament.is_cooperative:
        note = "The mean score of a whole table of each agent."
    elif tournament.stakes_vary:
        note = "Each agent's mean score against the opponent that takes most from it."
    else:
        note = "Elo ratings, with a mean of 0."
    yield Chart(
        "Ratings", note, as_svg(lambda chart: _ratings(chart, ranked, tournament.measure), 1 + 0.25 * len(ranked))
    )
    if tournament.curves:
        note = "Every kept checkpoint. The dashed lines are the agents that were named; a run's is its best checkpoint."
        svg = as_svg(lambda chart: _rating_curves(chart, tournament, named), 3.2 + 0.1 * len(named))
        yield Chart("Rating against steps trained", note, svg)


def design(found: Design) -> Iterator[Chart]:
    seats = found.seats
    advantages = [seat.advantage for seat in seats]
    svg = as_svg(lambda chart: _estimates(chart, seats, advantages, "score"), 1 + 0.25 * len(seats))
    yield Chart("Each seat's advantage", "Its score less the mean of all seats.", svg)
    yield Chart("Lengths of games", "Of every pair.", as_svg(lambda chart: _lengths(chart, found.steps), 2.2))


def _lengths(chart: Any, steps: np.ndarray) -> None:
    width = 1 + int(np.ptp(steps)) // 50
    chart.hist(steps, np.arange(steps.min() - 0.5, steps.max() + width, width), color="#2f7fc1", rwidth=0.9)
    chart.set(xlabel="moves", ylabel="games")
    chart.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))


def _ratings(chart: Any, agents: Sequence[Entrant], label: str) -> None:
    _estimates(chart, agents, [agent.strength for agent in agents], label)


def _estimates(chart: Any, agents: Sequence[Entrant | Seat], strengths: Sequence[Estimate], label: str) -> None:
    chart.axvline(0, color="0.85")
    chart.errorbar([each.value for each in strengths], range(len(agents)), xerr=errors(strengths), fmt="o", color="0.2")
    _rows(chart, agents, label)


def _rating_curves(chart: Any, tournament: Tournament, references: Sequence[Entrant]) -> None:
    lines = [
        chart.axhline(agent.strength.value, color=colour(row), linestyle="--", linewidth=1)
        for row, agent in enumerate(references)
    ]
    names = [agent.name for agent in references]
    for (run, stage), agents in tournament.curves.items():
        strengths = [agent.strength for agent in agents.values()]
        values = [each.value for each in strengths]
        lines.append(chart.errorbar(list(agents), values, errors(strengths), fmt=".-", color=colour(len(lines))))
        names.append(f"{run}, {stage}")
    chart.set(xlabel="steps trained", ylabel=tournament.measure)
    chart.xaxis.set_major_formatter(EngFormatter(sep=""))
    legend(chart, lines, names)


def _rows(chart: Any, agents: Sequence[AgentResult | Entrant | Seat], label: str) -> None:
    chart.set_yticks(range(len(agents)), [short(agent.name) for agent in agents])
    chart.set(xlabel=label, ylim=(len(agents) - 0.4, -0.6))


def _side_colour(agent: AgentResult) -> str:
    return "#e0773c" if agent.player.is_deep else "#2f7fc1"


def _scores(chart: Any, agents: Sequence[AgentResult]) -> None:
    edges = np.histogram_bin_edges(np.concatenate([agent.episodes.scores for agent in agents]), 50)
    for row, agent in enumerate(agents):
        counts = np.histogram(agent.episodes.scores, edges)[0]
        chart.stairs(
            row + 0.3 - 0.8 * counts / counts.max(), edges, baseline=row + 0.3, fill=True, color=_side_colour(agent)
        )
        chart.plot(agent.mean_score.value, row + 0.3, "ko", markersize=4)
    _rows(chart, agents, "score")


def _outcomes(chart: Any, agents: Sequence[AgentResult]) -> None:
    wins, losses = (100 * np.array([np.mean(each.episodes.results == end) for each in agents]) for end in (WIN, LOSS))
    parts = ((wins, 0, "#2f7fc1"), (100 - wins - losses, wins, "#c9ceda"), (losses, 100 - losses, "#e0773c"))
    bars = [chart.barh(range(len(agents)), shares, 0.6, left, color=shade) for shares, left, shade in parts]
    _rows(chart, agents, "% of games")
    chart.set_xlim(0, 100)
    chart.figure.legend(bars, ["wins", "draws", "losses"], loc="outside lower center", ncols=3, frameon=False)


def _gaps(chart: Any, agents: Sequence[AgentResult]) -> None:
    gaps = [agent.gap for agent in agents if agent.gap]
    chart.barh(
        range(len(gaps)), [gap.value for gap in gaps], 0.6, xerr=errors(gaps), color=[*map(_side_colour, agents)]
    )
    _rows(chart, agents, "return given up")


def _checkpoints(chart: Any, comparison: Comparison) -> None:
    curves: dict[str, list[tuple[float, Estimate]]] = {}
    for agent in comparison.agents:
        if agent.origin and agent.origin.point:
            curves.setdefault(agent.origin.run, []).append((agent.origin.point.seconds, agent.mean_score))
    lines = []
    for points in curves.values():
        seconds, scores = zip(*points, strict=True)
        lines.append(chart.errorbar(seconds, [score.value for score in scores], errors(scores), fmt=".-"))
    chart.set(xlabel="seconds of training", ylabel="mean score")
    legend(chart, lines, list(curves))


def deaths(game: Side, agent: AgentResult, seed: int) -> Chart | None:
    """Where the agent lost, on the board of the first episode. None for a game without places."""
    if agent.episodes.deaths is None:
        return None
    start = game.definition.initial_state(seed)
    board = getattr(game.definition.spot(start), "board", 0)
    spots = [(spot.x, spot.y) for spot in agent.episodes.deaths if spot.board == board]
    picture = game.definition.draw(Scene(start, is_bare=True))

    def paint(chart: Any) -> None:
        chart.imshow(picture, extent=(0, picture.width, picture.height, 0))
        if spots:
            pixels = np.array(spots) * picture.size
            if game.units > 1:  # their places are real numbers
                pixels = (pixels // 24 + 0.5) * 24
            places, counts = np.unique(pixels, axis=0, return_counts=True)
            chart.scatter(*places.T, 10 + 150 * counts / counts.max(), "#ff453a", alpha=0.8, linewidths=0)
        chart.set_axis_off()

    others = len(agent.episodes.deaths) - len(spots)
    note = f"{len(spots):,} {'in all' if len(agent.episodes.deaths) < MOST_DEATHS else 'of the first'}"
    if others:
        note += f", and {others:,} on other boards"
    return Chart("Where it dies", note, as_svg(paint, 5.4 * picture.height / picture.width))
