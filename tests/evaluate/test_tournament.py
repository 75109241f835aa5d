import json
from itertools import combinations

import numpy as np
import pytest

from sparring import with_opponent
from sparring.envs.core.contract import DRAW, LOSS, TIMEOUT, WIN
from sparring.evaluate import evaluate, tournament
from sparring.evaluate.matches.episodes import Episodes
from sparring.evaluate.ratings import ELO, elo_estimates, elo_ratings
from sparring.evaluate.tournaments import round_robin
from sparring.evaluate.tournaments.pairs import Pair
from sparring.evaluate.tournaments.results import ratings_of
from sparring.train import train
from tests.evaluate.test_report import HOSTILE, Page

SEARCH = "alphabeta:depth=2"


def pair_of(first, second, results, scores=None, copies=0):
    zeros = np.zeros(len(results))
    episodes = Episodes(
        np.array(results), zeros if scores is None else np.array(scores), zeros, 0, None, copies=copies, rotation=2
    )
    return Pair(first, second, episodes, scores is None)


def width(estimate):
    return sum(estimate.margins)


def test_three_quarters_of_the_points_are_191_elo_with_the_binomial_interval():
    first, second = elo_estimates(np.array([[0, 7500], [2500, 0]]))
    assert (first.value, second.value) == pytest.approx((190.85 / 2, -190.85 / 2), abs=0.05)
    assert first.margins == pytest.approx([1.96 * ELO / np.sqrt(10_000 * 0.75 * 0.25) / 2] * 2, rel=0.01)


def test_ratings_add_up_along_a_chain_of_players_who_have_not_all_met():
    points = 1000 * np.array([[0, 10, 0], [1, 0, 30], [0, 10, 0]])
    assert -np.diff(elo_ratings(points)) == pytest.approx([400, 190.85], abs=0.5)


def test_an_unbeaten_player_has_a_finite_rating_that_may_be_far_too_low():
    winner, loser = elo_estimates(np.array([[0, 100], [0, 0]]))
    below, above = winner.margins
    assert 0 < below < above / 2 < winner.value < 500 and loser.margins == pytest.approx((above, below), abs=0.1)


def test_copies_and_pairs_of_games_that_agree_count_once():
    apart, together = [WIN, LOSS] * 50, [WIN, WIN, LOSS, LOSS] * 25
    plain, paired, copied = (
        ratings_of([pair], 2)[0]
        for pair in (pair_of(0, 1, apart), pair_of(0, 1, together), pair_of(0, 1, apart, copies=75))
    )
    assert (width(paired), width(copied)) == pytest.approx((2**0.5 * width(plain), 2 * width(plain)), rel=0.02)


@pytest.mark.parametrize("shared", [0, 0.8], ids=["independent games", "openings that suit an agent"])
def test_the_intervals_hold_the_true_ratings_about_19_times_in_20(shared):
    """A difference of two Gumbel variables is logistic, so these players follow the model exactly."""
    rng, truth, hits = np.random.default_rng(0), np.array([300, 100, 0, -50, -350]), []
    for _ in range(80):
        form, pairs = rng.gumbel(size=(5, 20)).repeat(2, axis=1), []
        for one, other in combinations(range(5), 2):
            luck = np.where(rng.random(40) < shared, form[one] - form[other], rng.logistic(size=40))
            pairs.append(pair_of(one, other, np.where((truth[one] - truth[other]) / ELO + luck > 0, WIN, LOSS)))
        hits += [low <= true <= high for (_, (low, high)), true in zip(ratings_of(pairs, 5), truth, strict=True)]
    assert 0.92 <= np.mean(hits) <= 0.985


def test_a_timeout_is_a_draw_unless_only_the_score_counts():
    results = [WIN, WIN, DRAW, TIMEOUT, TIMEOUT, LOSS]
    assert pair_of(0, 1, results).tally == {"wins": 2, "draws": 3, "losses": 1}
    assert pair_of(0, 1, results, [-1, 0, 2, 3, 0.5, 4]).tally == {"wins": 4, "draws": 1, "losses": 1}


def test_every_pair_plays_the_games_of_an_evaluation_and_the_json_is_in_the_order_given(cli):
    names = ["random", SEARCH, "alphabeta:depth=1"]
    code, out, _ = cli("tournament", "connect4", *names, "--games", 20, "--seed", 3, "--json")
    figures = json.loads(out)
    agents, pairs = figures["agents"], figures["pairs"]
    assert code == 0 and figures["game"] == "connect4" and [agent["name"] for agent in agents] == names
    assert [tuple(pair["agents"]) for pair in pairs] == list(combinations(names, 2))
    assert sum(agent["elo"] for agent in agents) == pytest.approx(0, abs=1e-6) and agents[0]["elo_ci"][1] < 0
    assert all(agent["elo_ci"][0] < agent["elo"] < agent["elo_ci"][1] and agent["ms_per_move"] > 0 for agent in agents)

    alone = evaluate("connect4", [SEARCH], 20, seed=3, opponent=names[2]).agents[0].episodes.results
    assert [pairs[2][key] for key in ("wins", "draws", "losses")] == [np.sum(alone == end) for end in (WIN, DRAW, LOSS)]


def test_the_text_has_both_sides_of_the_cross_table_and_says_what_the_ratings_mean(cli):
    code, out, _ = cli("tournament", "connect4", "random", "alphabeta:depth=4", "--games", 6)
    rows = [line.split() for line in out.splitlines()]
    assert code == 0 and ["1.", "alphabeta:depth=4", "6-0-0"] in rows and ["2.", "random", "0-0-6"] in rows
    assert "mean of 0" in out and "random lost every game" in out


def test_players_without_chance_or_an_opening_play_two_games_and_like_names_are_numbered():
    def player(column):
        return lambda observation, mask: np.flatnonzero(mask)[column]

    game = with_opponent("connect4", "random")  # which has no part in it
    results = tournament(game, [player(0), player(-1)], 20, opening=0)
    assert [agent.name for agent in results.agents] == ["<lambda>", "<lambda> #2"]
    assert (results.pairs[0].episodes.counted, results.pairs[0].tally) == (2, {"wins": 10, "draws": 0, "losses": 10})
    assert width(results.agents[0].elo) > 400


def test_a_run_alone_is_a_curve_and_its_page_keeps_names_as_text(cli, tmp_path):
    quick = ("evaluation.times=2", "evaluation.episodes=2", "evaluation.frames=0")
    run = train("selfplay", "game=connect4", "steps=2e4", *quick, out=tmp_path / HOSTILE, quiet=True)
    words = ("connect4", run.folder, "--games", 4, "--json", "--report", tmp_path / "page.html")
    code, out, _ = cli("tournament", *words)
    agents, page = json.loads(out)["agents"], Page(tmp_path / "page.html")
    steps = [point.steps for point in run.evaluations()]
    assert code == 0 and [agent["trained_steps"] for agent in agents] == [None, *steps]
    assert [agent["name"] for agent in agents] == [str(run.folder), *(f"{HOSTILE}@{each}" for each in steps)]
    assert all(part in page.text for part in ("Cross-table", "mean of 0", "Rating against steps trained", HOSTILE))
    assert not page.tags & {"script", "b", "link"} and len(page.pictures("svg")) == len(page.sources) == 4


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("connect4 random mcts --games 7", "even number"),
        ("connect4 random mcts --games 0", "even number"),
        ("connect4 random", "two agents or more"),
        ("connect4 random mcts random", "random is named twice"),
        ("connect4 random mcts --each", "run folders"),
        ("connect4 random mcts nobody", "nobody"),
        ("connect4 random mcts --opening -1", "--opening must be"),
        ("connect4 random mcts --report page.txt", ".html"),
        ("connect4:side=second random mcts", "leave out side=second"),
        ("gridworld random mcts", "needs a turn-based game"),
    ],
)
def test_bad_input_gets_one_message_before_any_game(cli, monkeypatch, words, message):
    monkeypatch.delattr(round_robin, "play")
    code, out, err = cli("tournament", *words.split())
    assert (code, out) == (2, "") and message in err and err.count("\n") == 1
