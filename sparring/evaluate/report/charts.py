"""The report's charts, as SVG."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from io import BytesIO
from typing import Any, NamedTuple

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from sparring.envs.core.canvas import Scene
from sparring.envs.core.contract import LOSS, WIN
from sparring.envs.core.side import Side
from sparring.evaluate.agent_result import AgentResult
from sparring.evaluate.matches.episodes import MOST_DEATHS
from sparring.evaluate.results import Comparison
from sparring.evaluate.statistics import Estimate
from sparring.evaluate.tournaments.pairs import Pair
from sparring.evaluate.tournaments.results import Entrant, Tournament
from sparring.evaluate.tournaments.stakes import stakes_vary

# Names are text, never TeX. The browser draws them, so that any script shows.
STYLE: Any = {
    "text.parse_math": False,
    "svg.fonttype": "none",
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.use_mathtext": False,
}
LONGEST = 32  # characters of a name


class Chart(NamedTuple):
    title: str
    note: str
    svg: bytes


def _svg(paint: Callable[[Any], object], height: float = 3.4) -> bytes:
    with matplotlib.rc_context(STYLE), warnings.catch_warnings(action="ignore", category=UserWarning):  # of glyphs
        figure, file = Figure((5.4, height), layout="constrained"), BytesIO()
        paint(figure.subplots())
        figure.savefig(file, format="svg", metadata={"Date": None, "Creator": None})
    return file.getvalue()


def _short(name: str) -> str:
    name = "".join(letter if letter.isprintable() else " " for letter in name)
    return name if len(name) <= LONGEST else "…" + name[1 - LONGEST :]


def _colour(index: int) -> str:
    return f"C{index % 10}"


def _errors(estimates: Sequence[Estimate]) -> np.ndarray:
    return np.array([estimate.margins for estimate in estimates]).T


def _legend(chart: Any, handles: Sequence[Any], names: Sequence[str]) -> None:
    chart.figure.legend(handles, list(map(_short, names)), loc="outside lower center", ncols=2, frameon=False)


def overview(comparison: Comparison) -> Iterator[Chart]:
    agents = comparison.featured
    by_rows, with_legend = 1 + 0.35 * len(agents), 3 + 0.1 * len(agents)
    shows_wins = comparison.played.players and comparison.played.has_wins
    if not shows_wins or stakes_vary([Pair(0, 1, agent.episodes, has_wins=True) for agent in agents]):
        note = "Every episode's score. The dot is the mean."
        yield Chart("Scores", note, _svg(lambda chart: _scores(chart, agents), by_rows))
    else:
        note = f"Against {comparison.opponent}. A timeout counts as a draw."
        yield Chart("Wins, draws and losses", note, _svg(lambda chart: _outcomes(chart, agents), by_rows + 0.3))
    yield _strength(agents, [agent.mean_score for agent in agents], "mean score")
    if agents[0].gap:
        note = "The optimal return less the agent's, under the game's discount."
        yield Chart("Gap to the optimum", note, _svg(lambda chart: _gaps(chart, agents), by_rows))
    if any(agent.origin and agent.origin.evaluations for agent in agents):
        note = "Each run's own evaluations during training, on the episodes that picked its best checkpoint."
        yield Chart("Learning curves", note, _svg(lambda chart: _learning(chart, agents), with_legend))
    if len(agents) < len(comparison.agents):
        note = "Every kept checkpoint, on the episodes of this report."
        yield Chart("Checkpoints", note, _svg(lambda chart: _checkpoints(chart, comparison), with_legend))


def ratings(tournament: Tournament) -> Iterator[Chart]:
    ranked = [tournament.agents[index] for index in tournament.ranking]
    named = [agent for agent in ranked if not (agent.origin and agent.origin.point)]
    if tournament.stakes_vary:
        note = "Each agent's mean score against the opponent that takes most from it."
    else:
        note = "Elo ratings, with a mean of 0."
    yield Chart(
        "Ratings", note, _svg(lambda chart: _ratings(chart, ranked, tournament.measure), 1 + 0.25 * len(ranked))
    )
    if tournament.curves:
        note = "Every kept checkpoint. The dashed lines are the agents that were named; a run's is its best checkpoint."
        svg = _svg(lambda chart: _rating_curves(chart, tournament, named), 3.2 + 0.1 * len(named))
        yield Chart("Rating against steps trained", note, svg)
    if len(named) > 1:
        yield _strength(named, [agent.strength for agent in named], tournament.measure)


def _ratings(chart: Any, agents: Sequence[Entrant], label: str) -> None:
    strengths = [agent.strength for agent in agents]
    chart.axvline(0, color="0.85")
    chart.errorbar(
        [each.value for each in strengths], range(len(agents)), xerr=_errors(strengths), fmt="o", color="0.2"
    )
    _rows(chart, agents, label)


def _rating_curves(chart: Any, tournament: Tournament, references: Sequence[Entrant]) -> None:
    lines = [
        chart.axhline(agent.strength.value, color=_colour(row), linestyle="--", linewidth=1)
        for row, agent in enumerate(references)
    ]
    names = [agent.name for agent in references]
    for (run, stage), agents in tournament.curves.items():
        strengths = [agent.strength for agent in agents.values()]
        values = [each.value for each in strengths]
        lines.append(chart.errorbar(list(agents), values, _errors(strengths), fmt=".-", color=_colour(len(lines))))
        names.append(f"{run}, {stage}")
    chart.set(xlabel="steps trained", ylabel=tournament.measure)
    chart.xaxis.set_major_formatter(EngFormatter(sep=""))
    _legend(chart, lines, names)


def _rows(chart: Any, agents: Sequence[AgentResult | Entrant], label: str) -> None:
    chart.set_yticks(range(len(agents)), [_short(agent.name) for agent in agents])
    chart.set(xlabel=label, ylim=(len(agents) - 0.4, -0.6))


def _scores(chart: Any, agents: Sequence[AgentResult]) -> None:
    edges = np.histogram_bin_edges(np.concatenate([agent.episodes.scores for agent in agents]), 50)
    for row, agent in enumerate(agents):
        counts = np.histogram(agent.episodes.scores, edges)[0]
        chart.stairs(row + 0.3 - 0.8 * counts / counts.max(), edges, baseline=row + 0.3, fill=True, color=_colour(row))
        chart.plot(agent.mean_score.value, row + 0.3, "ko", markersize=4)
    _rows(chart, agents, "score")


def _outcomes(chart: Any, agents: Sequence[AgentResult]) -> None:
    wins, losses = (100 * np.array([np.mean(each.episodes.results == end) for each in agents]) for end in (WIN, LOSS))
    parts = ((wins, 0, "#2f7fc1"), (100 - wins - losses, wins, "#c9ceda"), (losses, 100 - losses, "#e0773c"))
    bars = [chart.barh(range(len(agents)), shares, 0.6, left, color=colour) for shares, left, colour in parts]
    _rows(chart, agents, "% of games")
    chart.set_xlim(0, 100)
    chart.figure.legend(bars, ["wins", "draws", "losses"], loc="outside lower center", ncols=3, frameon=False)


def _strength(agents: Sequence[AgentResult | Entrant], strengths: Sequence[Estimate], label: str) -> Chart:
    def paint(chart: Any) -> None:
        marks = [
            chart.errorbar(agent.ms_per_move, own.value, _errors([own]), fmt="os^"[row // 10 % 3], color=_colour(row))
            for row, (agent, own) in enumerate(zip(agents, strengths, strict=True))
        ]
        chart.set(xscale="log", xlabel="ms per move", ylabel=label)
        chart.xaxis.set_major_formatter("{x:g}")
        chart.xaxis.set_minor_formatter("")
        times = np.log10([agent.ms_per_move for agent in agents])
        chart.set_xlim(10 ** np.floor(times.min() - 0.05), 10 ** np.ceil(times.max() + 0.05))
        _legend(chart, marks, [agent.name for agent in agents])

    note = "Up and to the left is better. Many games are decided at once, so a single one would wait longer."
    return Chart("Strength against time per move", note, _svg(paint, 3 + 0.1 * len(agents)))


def _gaps(chart: Any, agents: Sequence[AgentResult]) -> None:
    gaps = [agent.gap for agent in agents if agent.gap]
    chart.barh(
        range(len(gaps)), [gap.value for gap in gaps], 0.6, xerr=_errors(gaps), color=[*map(_colour, range(len(gaps)))]
    )
    _rows(chart, agents, "return given up")


def _learning(chart: Any, agents: Sequence[AgentResult]) -> None:
    lines = {}
    for row, agent in enumerate(agents):
        if agent.origin and agent.origin.evaluations and agent.origin.run not in lines:
            points = [(point.seconds, point.mean_score) for point in agent.origin.evaluations]
            (lines[agent.origin.run],) = chart.plot(*zip(*points, strict=True), ".-", color=_colour(row))
    chart.set(xlabel="seconds of training", ylabel="mean score")
    _legend(chart, list(lines.values()), list(lines))


def _checkpoints(chart: Any, comparison: Comparison) -> None:
    curves: dict[str, list[tuple[float, Estimate]]] = {}
    for agent in comparison.agents:
        if agent.origin and agent.origin.point:
            curves.setdefault(agent.origin.run, []).append((agent.origin.point.seconds, agent.mean_score))
    lines = []
    for points in curves.values():
        seconds, scores = zip(*points, strict=True)
        lines.append(chart.errorbar(seconds, [score.value for score in scores], _errors(scores), fmt=".-"))
    chart.set(xlabel="seconds of training", ylabel="mean score")
    _legend(chart, lines, list(curves))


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
    return Chart("Where it dies", note, _svg(paint, 5.4 * picture.height / picture.width))
