import csv
import json
import re
from base64 import b64decode
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pytest
from scipy.stats import mannwhitneyu, trim_mean

from sparring.envs.core.contract import LOSS
from sparring.evaluate import evaluate, statistics, write_report
from sparring.train import train
from tests.cues import Cue

HOSTILE = "=<script>alert(1)<b>$\\frac$ & 'é迷"
GAME = "pacman:layout=tiny,max_steps=30"


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.sources, self.text = set(), [], ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.sources += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data

    def pictures(self, kind):
        return [b64decode(source.split(",")[1]) for source in self.sources if source.startswith(f"data:image/{kind}")]


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder, quick = (
        tmp_path_factory.mktemp("runs"),
        ("evaluation.times=2", "evaluation.episodes=5", "evaluation.frames=0"),
    )
    for name, seed, steps in [
        (f"{name}{seed}", seed, steps) for name, steps in {HOSTILE: 20_000, "b": 10}.items() for seed in (1, 2)
    ]:
        train("pacman-tabular", f"game={GAME}", f"seed={seed}", f"steps={steps}", *quick, out=folder / name, quiet=True)
    return folder


def test_the_page_stands_alone_holds_every_part_and_keeps_names_as_text(cli, runs, monkeypatch):
    monkeypatch.chdir(runs)
    agents = (f"{HOSTILE}1", f"{HOSTILE}2", "b1", "b2", "optimal")
    files = ("--report", "out/page.html", "--csv", "t.csv")
    code, out, _ = cli("evaluate", GAME, *agents, "--episodes", 200, "--each", "--json", *files)
    page, figures = Page(runs / "out/page.html"), json.loads(out)
    assert code == 0 and all(source.startswith("data:") for source in page.sources)
    assert not page.tags & {"script", "b", "link"} and f"{HOSTILE}1" in page.text
    for part in ("Scores", "time per move", "Gap to the optimum", "Learning curves", "Checkpoints", "Probability of"):
        assert part in page.text
    assert (len(page.pictures("gif")), page.text.count("Where it dies")) == (10, 5)
    assert "'é迷1" in "".join(ElementTree.fromstring(page.pictures("svg")[3]).itertext())
    assert all(b"steps=20000" in chart for chart in page.pictures("svg")[:3])

    strong, weak = figures["groups"]
    assert (strong["name"], weak["agents"]) == ("steps=20000", ["b1", "b2"])
    chance = {"over": "steps=10", "probability": 1, "probability_ci": pytest.approx([0.18, 1], abs=0.01)}
    assert strong["improvement"][0] == chance
    assert [agent["stage"] for agent in figures["agents"][4:8]] == [None] + ["tabular"] * 3

    rows = list(csv.DictReader((runs / "t.csv").read_text(encoding="utf-8").splitlines()))
    assert rows[0]["name"] == f"'{HOSTILE}1"
    lows = [str(agent["mean_score_ci"][0]) if agent["mean_score_ci"] else "" for agent in figures["agents"]]
    assert [row["mean_score_low"] for row in rows] == lows and any(lows)


def test_the_replays_and_the_map_are_of_the_evaluations_own_games(tmp_path):
    comparison = evaluate("gridworld:noise=0.8", ["random"], 51)
    write_report(comparison, tmp_path / "page.html")
    episodes, text = comparison.agents[0].episodes, Page(tmp_path / "page.html").text
    typical, worst = (int(number) for number in re.findall(r"game: episode (\d+)", text))
    assert (episodes.scores[typical], episodes.scores[worst]) == (np.median(episodes.scores), -1)
    assert episodes.deaths == [(3.5 / 4, 1.5 / 3, 0)] * np.sum(episodes.results == LOSS)


def test_a_turn_based_page_shows_draws_and_replays_the_opening_that_was_asked_for(tmp_path, monkeypatch):
    lengths = []
    monkeypatch.setattr("sparring.evaluate.report.gif_of", lambda moments, *_: lengths.append(len([*moments])) or b"")
    write_report(evaluate("connect4", ["alphabeta:depth=2"], 8, opening=9), tmp_path / "page.html")
    text = Page(tmp_path / "page.html").text
    assert "Wins, draws and losses" in text and "Where it dies" not in text
    assert [int(steps) + 1 for steps in re.findall(r"episode \d+ as .*, (\d+) steps", text)] == lengths != []


def test_a_game_that_does_not_render_gets_a_page_without_replays(tmp_path):
    write_report(evaluate(Cue, ["random"], 1), tmp_path / "page.html")
    assert [len(Page(tmp_path / "page.html").pictures(kind)) for kind in ("svg", "gif")] == [2, 0]


@pytest.mark.parametrize("count", [2, 3, 4, 9])
def test_the_interquartile_mean_and_the_chance_of_improvement_equal_scipys(count):
    ours, theirs = np.random.default_rng(count).integers(5, size=(2, count))
    assert statistics.interquartile_mean(ours).value == pytest.approx(trim_mean(ours, 0.25))
    assert statistics.improvement(ours, theirs).value == pytest.approx(mannwhitneyu(ours, theirs).statistic / count**2)
