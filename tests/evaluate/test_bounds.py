"""Intervals stay within what is possible, where that is known, and still hold the truth."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from sparring.evaluate import evaluate, statistics
from sparring.evaluate.agent_result import AgentResult
from sparring.evaluate.groups import groups_of
from sparring.evaluate.matches.episodes import Episodes
from sparring.evaluate.runs import Origin
from sparring.evaluate.statistics import UNBOUNDED, Bounds
from tests.evaluate.test_chance import Lottery
from tests.evaluate.test_intervals import coverage
from tests.evaluate.test_repeats import Tug, pulls, rests
from tests.evaluate.test_turn_based import TICTACTOE, leftmost


def episodes_of(scores, **more):
    scores = np.array(scores, float)
    return Episodes(np.zeros(len(scores)), scores, np.ones(len(scores)), 0, None, **more)


def score_of(scores, **more):
    episodes = episodes_of(scores, **more)
    return statistics.mean(episodes.scores, bounds=episodes.score_bounds)


def test_a_score_of_0_or_1_has_the_interval_of_a_rate():
    (agent,) = evaluate(lambda: Lottery(0.8), ["random"], 10, quiet=True).agents
    assert 0.5 < agent.mean_score.value < 1
    assert agent.mean_score.interval == pytest.approx(statistics.rate(agent.episodes.scores == 1).interval)


@pytest.mark.parametrize("seed", range(4))
def test_a_board_games_scores_differences_and_gaps_stay_possible(seed):
    agents = evaluate(TICTACTOE, ["random", "optimal", leftmost], 4, seed, quiet=True).agents
    for name, lowest, highest in (("mean_score", -1, 1), ("mean_score_diff", -2, 2), ("gap", 0, np.inf)):
        intervals = [estimate.interval for agent in agents if (estimate := getattr(agent, name)) and estimate.interval]
        assert intervals and all(lowest <= low < high <= highest for low, high in intervals)


def test_a_groups_score_stays_possible():
    (agent,) = evaluate(lambda: Lottery(0.8), ["random"], 10, quiet=True).agents
    standings = []
    for seed, hits in enumerate((9, 6, 10)):
        standing = AgentResult.of(agent.player, agent.player.game, episodes_of(np.arange(10) < hits))
        standings.append(replace(standing, origin=Origin("run", [], "", seed, "")))
    (group,) = groups_of(standings)
    assert 0 <= group.mean_score.interval[0] < group.mean_score.value < group.mean_score.interval[1] == 1


@pytest.mark.parametrize(
    ("scores", "more", "bounds"),
    [
        ([0, 1, 1], {}, (0, 1)),
        ([0, 0.5, 1], {}, (0, 1)),
        ([0, 1, -1], {}, (-1, 1)),
        ([0, 1, 1], {"colours": np.zeros(3)}, (-1, 1)),
        ([5, -5] * 5, {"colours": np.zeros(10)}, (-5, 5)),
        ([5, -5], {"colours": np.zeros(2)}, UNBOUNDED),
        ([0, 100, 100], {}, UNBOUNDED),
        ([0, 0.3, 1], {}, UNBOUNDED),
        ([0, 1, 1], {"has_running_score": True}, UNBOUNDED),
        ([0, 1] * 5, {"has_running_score": True}, (0, 1)),
    ],
)
def test_the_least_and_the_most_that_were_seen_are_no_bounds(scores, more, bounds):
    assert episodes_of(scores, **more).score_bounds == bounds


def test_a_match_notes_points_that_come_before_the_end():
    assert evaluate(Tug(), [pulls], 2, opponent=rests, quiet=True).agents[0].episodes.has_running_score
    assert not evaluate(TICTACTOE, ["random"], 2, quiet=True).agents[0].episodes.has_running_score


@pytest.mark.parametrize("size", [3, 10, 20])
@pytest.mark.parametrize("chances", [(0, 0.1, 0.9), (0, 0.5, 0.5), (0.1, 0, 0.9), (0.3, 0.3, 0.4), (0.02, 0.9, 0.08)])
def test_scores_of_wins_draws_and_losses_are_covered(chances, size):
    """With one player, a sample without a -1 passes for a rate, which costs some coverage."""
    tallies = [
        (losses, draws, size - losses - draws) for losses in range(size + 1) for draws in range(size + 1 - losses)
    ]
    weights = stats.multinomial.pmf(tallies, size, chances)
    for colours, least in ((np.zeros(size), 0.92), (None, 0.85)):
        estimates = [score_of(np.repeat([-1, 0, 1], tally), colours=colours) for tally in tallies]
        assert weights @ [coverage([estimate], chances[2] - chances[0]) for estimate in estimates] > least
        assert all(-1 <= low < high <= 1 for low, high in filter(None, (each.interval for each in estimates)))


@pytest.mark.parametrize("size", [3, 10, 100])
def test_scores_of_0_or_1_are_covered_however_rare_either_is(size):
    hits = np.arange(size + 1)
    estimates = [score_of(np.arange(size) < count) for count in hits]
    for truth in (0.002, 0.03, 0.1, 0.5, 0.8, 0.97):
        assert stats.binom.pmf(hits, size, truth) @ [coverage([estimate], truth) for estimate in estimates] > 0.93


@pytest.mark.parametrize("size", [3, 5, 10, 30])
@pytest.mark.parametrize("truth", [0.3, 1.1, 2])
def test_a_count_that_may_look_like_a_rate_is_covered(truth, size):
    samples = stats.poisson(truth).rvs((500, size), random_state=0)
    assert coverage([score_of(scores, has_running_score=True) for scores in samples], truth) > 0.92


def test_a_bound_on_one_side_leaves_the_other_end_alone():
    values = np.array([0.0, 0, 0, 2])
    low, high = statistics.mean(values).interval
    assert low < 0 and statistics.mean(values, bounds=Bounds(lowest=0.0)).interval == (0, high)
