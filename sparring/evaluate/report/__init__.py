"""A comparison, a tournament or a sweep as one self-contained page."""

import re
from base64 import b64encode
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from sparring.checkpoints.files import output_path, replacing
from sparring.envs.core.contract import RESULT_NAMES
from sparring.envs.core.interface.env import Env
from sparring.evaluate.agent_result import AgentResult
from sparring.evaluate.formatting import in_every_seat
from sparring.evaluate.report import charts
from sparring.evaluate.report.drawing import Chart
from sparring.evaluate.results import Comparison
from sparring.evaluate.tournaments.results import Tournament
from sparring.evaluate.viewer.rendering import gif_of
from sparring.evaluate.viewer.replay import Live, has_pictures
from sparring.system.tables import TextTable

MOST_SHOWN = 12  # agents that get maps and replays
REPLAY_FRAMES = 150


class Pictures(NamedTuple):
    """Of one agent's play."""

    name: str
    deaths: Chart | None
    replays: list[dict[str, Any]]


class Page(NamedTuple):
    title: str
    setting: str
    tables: Sequence[TextTable]
    lead_chart: Chart | None
    charts: Sequence[Chart]
    verdict: str = ""
    summary: Sequence[str] = ()
    opened: int = 1  # tables that show however long they are
    pictures: Sequence[Pictures] = ()
    left_out: int = 0  # agents without pictures

    def write(self, path: str | Path) -> None:
        pages = Environment(loader=PackageLoader(__name__, "."), autoescape=True, undefined=StrictUndefined)
        pages.filters["inline"] = lambda content, kind: f"data:image/{kind};base64,{b64encode(content).decode()}"
        text = pages.get_template("page.html").render(self._asdict())
        with replacing(output_path(path, ".html")) as partial:
            partial.write_text(text, encoding="utf-8", errors="replace")

    def write_charts(self, folder: Path) -> None:
        """An SVG file for each."""
        for chart in filter(None, [self.lead_chart, *self.charts]):
            name = re.sub(r"\W+", "-", chart.title.lower())
            with replacing(output_path(folder / f"{name}.svg", ".svg")) as partial:
                partial.write_bytes(chart.svg)


def write_report(comparison: Comparison | Tournament, path: str | Path, replayed: int = MOST_SHOWN) -> None:
    """One HTML file with the tables and charts, and maps and replays of the first `replayed` agents."""
    if isinstance(comparison, Tournament):
        setting = f"Every pair played the same deals and openings, {in_every_seat(comparison.players)}."
        strength = charts.tournament_strength(comparison)
        drawn = [*charts.ratings(comparison), *charts.design(comparison.design)]
        page = Page(comparison.title, setting, comparison.tables(), strength, drawn, opened=2)
    else:
        shown = comparison.featured[:replayed] if has_pictures(comparison.played) else []
        page = page_of(comparison, [pictures_of(comparison.played, agent, comparison.seed) for agent in shown])
    page.write(path)


def page_of(comparison: Comparison, pictures: Sequence[Pictures]) -> Page:
    verdict, *summary = comparison.summary or [""]
    extent = ", as far as it had time" if comparison.verdict else ""
    return Page(
        comparison.title,
        f"Every agent played the same episodes{extent}, each to its end.",
        comparison.tables(),
        charts.strength(comparison),
        list(charts.overview(comparison)),
        verdict,
        summary,
        pictures=pictures,
        left_out=len(comparison.featured) - len(pictures),
    )


def pictures_of(game: Env, agent: AgentResult, seed: int) -> Pictures:
    episodes = agent.episodes
    replay = Live(game, agent.player, seed, opening=episodes.opening)
    by_score = np.argsort(episodes.scores, kind="stable").tolist()
    speed = 3 if game.players else 10
    frames = REPLAY_FRAMES // 2 if game.units > 8 else REPLAY_FRAMES
    replays = []
    for kind, episode in (("Typical", by_score[len(by_score) // 2]), ("Worst", by_score[0])):
        outcome = f"{RESULT_NAMES[episodes.results[episode]]}, score {episodes.scores[episode]:g}"
        colour = "" if episodes.colours is None else f" as {game.players[episodes.colours[episode]]}"
        caption = f"{kind} game: episode {episode}{colour}, {outcome}, {episodes.steps[episode]:,} steps"
        replays.append({"caption": caption, "gif": gif_of(replay.moments(episode), speed, 0.5, False, frames)})
    return Pictures(agent.name, game.simulator and charts.deaths(game.simulator, agent, seed), replays)
