"""A comparison or a tournament as one self-contained page, and a comparison as a CSV table."""

import csv
from base64 import b64encode
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from sparring.checkpoints.files import output_path, replacing
from sparring.envs.core.contract import RESULT_NAMES
from sparring.envs.core.interface.env import Env
from sparring.errors import UserError
from sparring.evaluate.agent_result import AgentResult
from sparring.evaluate.report import charts
from sparring.evaluate.results import Comparison
from sparring.evaluate.tournaments.results import Tournament
from sparring.evaluate.viewer.rendering import gif_of
from sparring.evaluate.viewer.replay import Live, has_pictures

MOST_SHOWN = 12  # agents that get maps and replays
REPLAY_FRAMES = 150


def write_report(comparison: Comparison | Tournament, path: str | Path, replayed: int = MOST_SHOWN) -> None:
    """One HTML file with the tables and charts, and maps and replays of the first `replayed` agents."""
    pages = Environment(loader=PackageLoader(__name__, "."), autoescape=True, undefined=StrictUndefined)
    pages.filters["inline"] = lambda content, kind: f"data:image/{kind};base64,{b64encode(content).decode()}"
    parts = (
        _tournament_parts(comparison) if isinstance(comparison, Tournament) else _comparison_parts(comparison, replayed)
    )
    page = pages.get_template("page.html").render(parts, title=comparison.title)
    with replacing(output_path(path, ".html")) as partial:
        partial.write_text(page, encoding="utf-8", errors="replace")


def _tournament_parts(tournament: Tournament) -> dict[str, Any]:
    return {
        "setting": "Every pair played the same openings, with both colours.",
        "tables": tournament.tables(),
        "summary": (),
        "opened": 2,  # tables that show however long they are
        "charts": list(charts.ratings(tournament)),
        "details": [],
    }


def _comparison_parts(comparison: Comparison, replayed: int) -> dict[str, Any]:
    game = comparison.played
    agents = comparison.featured[:replayed]
    shown = has_pictures(game)
    details = [
        {
            "name": agent.name,
            "deaths": game.simulator and charts.deaths(game.simulator, agent, comparison.seed),
            "replays": _replays(comparison, game, agent),
        }
        for agent in agents
        if shown
    ]
    return {
        "setting": "Every agent played the same episodes, each to its end.",
        "tables": comparison.tables(),
        "summary": comparison.summary,
        "opened": 1,
        "charts": list(charts.overview(comparison)),
        "details": details,
        "left_out": len(comparison.featured) - len(agents),
    }


def _replays(comparison: Comparison, game: Env, agent: AgentResult) -> list[dict[str, Any]]:
    episodes, replays = agent.episodes, []
    replay = Live(game, agent.player, comparison.seed, opening=episodes.opening)
    by_score = np.argsort(episodes.scores, kind="stable").tolist()
    for kind, episode in (("Typical", by_score[len(by_score) // 2]), ("Worst", by_score[0])):
        moments = replay.moments(episode)
        outcome = f"{RESULT_NAMES[episodes.results[episode]]}, score {episodes.scores[episode]:g}"
        colour = "" if episodes.colours is None else f" as {game.players[episodes.colours[episode]]}"
        caption = f"{kind} game: episode {episode}{colour}, {outcome}, {episodes.steps[episode]:,} steps"
        speed, frames = 3 if game.players else 10, REPLAY_FRAMES // (1 + (game.units > 8))
        replays.append({"caption": caption, "gif": gif_of(moments, speed, 0.5, False, frames)})
    return replays


def write_csv(comparison: Comparison, path: str | Path) -> None:
    """A row for each agent, with the figures of the JSON. An interval is two columns."""
    if not isinstance(comparison, Comparison):
        raise UserError("write_csv takes what `evaluate` or `compare` returns; for a tournament, use its `to_dict()`")
    rows = []
    for figures in (agent.to_dict() for agent in comparison.agents):
        row = {
            "game": comparison.game,
            "opponent": comparison.opponent,
            "episodes": comparison.episodes,
            "seed": comparison.seed,
        }
        for key, value in figures.items():
            ends = (key.replace("_ci", "_low"), key.replace("_ci", "_high"))
            row |= dict(zip(ends, value or (None, None), strict=True)) if key.endswith("_ci") else {key: value}
        rows.append({key: _as_text(value) for key, value in row.items()})
    with (
        replacing(output_path(path, ".csv")) as partial,
        partial.open("w", encoding="utf-8", errors="replace", newline="") as file,
    ):
        writer = csv.DictWriter(file, list(dict.fromkeys(key for row in rows for key in row)))
        writer.writeheader()
        writer.writerows(rows)


def _as_text(value: object) -> object:
    """A spreadsheet would run a name that starts like a formula."""
    return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")) else value
