"""Tournaments of games in which a win is not always worth the same."""

import json
import random
from itertools import combinations

import numpy as np
import pytest

from sparring.envs.core.contract import DRAW, LOSS, TIMEOUT, WIN
from sparring.evaluate import evaluate, tournament, write_report
from sparring.evaluate.matches.episodes import Episodes
from sparring.evaluate.tournaments import stakes
from sparring.evaluate.tournaments.pairs import Pair
from tests.evaluate.cards import Kuhn, always_bet, equilibrium
from tests.evaluate.test_intervals import coverage
from tests.evaluate.test_report import Page


def pair_of(first, second, scores, results=None):
    scores = np.array(scores, float)
    results = np.where(scores > 0, WIN, LOSS) if results is None else np.array(results)
    return Pair(first, second, Episodes(results, scores, scores, 0, None, rotation=2), has_wins=True)


@pytest.fixture(scope="module")
def poker():
    random.seed(0)
    return tournament(Kuhn(), ["random", always_bet, equilibrium], 4000, threads=1, quiet=True)


def test_the_equilibrium_ranks_above_a_player_that_wins_more_hands_and_loses_chips(poker):
    assert poker.ranking == [2, 1, 0]
    assert poker.pairs[2].tally["wins"] > poker.pairs[2].tally["losses"]
    for agent, truth in zip(poker.agents, (-3 / 8, -1 / 9, 1 / 9), strict=True):
        low, high = agent.worst_score.interval
        assert low < truth < high < low + 0.15


def test_the_text_the_json_and_the_page_give_scores_and_no_ratings(poker, tmp_path):
    figures = json.loads(json.dumps(poker.to_dict()))
    assert [(agent["rank"], agent["elo"]) for agent in figures["agents"]] == [(3, None), (2, None), (1, None)]
    assert figures["agents"][1]["mean_score"] == pytest.approx((3 / 8 - 1 / 9) / 2, abs=0.04)
    assert figures["pairs"][2]["mean_score_ci"][1] < 0
    write_report(poker, tmp_path / "page.html")
    for text in (repr(poker), Page(tmp_path / "page.html").text):
        assert "1. equilibrium" in text and "Cross-table: scores" in text
        assert "Elo" not in text and "not shown to beat" not in text


def test_a_rank_that_may_be_luck_is_named():
    def also_bets(observation):
        return 1

    results = tournament(Kuhn(), [always_bet, also_bets, "random"], 100, threads=1, quiet=True)
    assert "is not shown to beat" in repr(results)


def test_an_evaluations_page_charts_scores_where_stakes_vary(tmp_path):
    write_report(evaluate(Kuhn(), [always_bet], 50, threads=1, quiet=True), tmp_path / "page.html", replayed=0)
    assert "The dot is the mean" in Page(tmp_path / "page.html").text


@pytest.mark.parametrize(
    ("scores", "vary"), [([1, -1, 0, 0], False), ([5, -5, 0, 0], False), ([0] * 4, False), ([2, -1, 0, 0], True)]
)
def test_stakes_vary_unless_every_win_and_loss_is_worth_the_same(scores, vary):
    assert stakes.stakes_vary([pair_of(0, 1, scores, [WIN, LOSS, DRAW, TIMEOUT])]) == vary


def test_an_agent_ranks_above_one_that_it_beats_though_it_loses_more_to_the_best():
    pairs = [pair_of(0, 1, [-3, -3]), pair_of(0, 2, [-1, -1]), pair_of(1, 2, [-9, -9])]
    assert stakes.ranking(pairs, 3) == [2, 1, 0]


@pytest.mark.parametrize("strengths", [(0, 0, 0, 0, 0), (1, 0.5, 0, -0.5, -1)])
def test_worst_and_mean_scores_are_covered_when_the_pairs_share_their_luck(strengths):
    generator = np.random.default_rng(0)
    worst = []
    means = []
    for _ in range(300):
        luck = generator.normal(size=40)
        pairs = [
            pair_of(one, other, strengths[one] - strengths[other] + luck + generator.normal(size=40))
            for one, other in combinations(range(5), 2)
        ]
        worst.append(stakes.worst_score(pairs, 0))
        means.append(stakes.mean_score(pairs, 0))
    assert coverage(worst, strengths[0] - strengths[1]) > 0.93
    assert 0.93 < coverage(means, strengths[0] - np.mean(strengths[1:])) < 0.99
