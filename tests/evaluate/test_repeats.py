import csv
import json

import numpy as np
import pytest

from sparring import DRAW, LOSS, PLAYING, WIN, Rules, Seat, decide, make_agent, rule, uniform
from sparring.agents.registry import with_opponent
from sparring.evaluate import evaluate, moments, write_csv, write_report
from sparring.evaluate.matches.episodes import play
from tests.toys import Coin, LastStepWin, Toy, blank


@rule
def take_a_risk(state, data, action, dice):
    return (-500.0, LOSS) if uniform(dice) < data else (10.0 + action, WIN)


class RareLoss(Toy):
    rules = Rules(blank, take_a_risk)
    data = 0.002


@rule
def pull(state, data, action, dice):
    gain = action - decide(dice, 0, (1.0, 1.0))
    state[0] += 1
    state[1] += gain
    return 1.0 * gain, PLAYING if state[0] < data else WIN if state[1] > 0 else LOSS if state[1] < 0 else DRAW


@rule
def sees_nothing(state, data, unit, view):
    return True


class Tug(Toy):
    """Each side rests or pulls, for `data` steps, with no chance at all."""

    rules = Rules(blank, pull)
    data, side = 20, "near"

    def setup(self):
        self.seats = {"far": Seat(self.actions, 1, 1, sees_nothing, self.encoders)}


def rests(observation):
    return 0


def pulls(observation):
    return 1


def notes(comparison):
    return " ".join(note for sheet in comparison.tables() for note in sheet.notes)


def test_a_loss_that_never_came_up_is_not_ruled_out(tmp_path):
    comparison = evaluate(RareLoss(), [rests, pulls, "random"], 100)
    first, second, _ = json.loads(json.dumps(comparison.to_dict()))["agents"]
    assert (first["mean_score"], first["mean_score_ci"], first["counted_episodes"]) == (10, None, 100)
    assert first["win_rate_ci"] == pytest.approx([0.963, 1], abs=1e-3)
    assert (second["mean_score_diff"], second["mean_score_diff_ci"]) == (1, None)
    assert comparison.tables()[0].rows[0][3] == "10.0"
    assert "3.7% of games may score otherwise" in notes(comparison)
    assert "random: every game ended in a win" in notes(comparison)

    write_csv(comparison, tmp_path / "table.csv")
    write_report(comparison, tmp_path / "page.html")
    row = next(csv.DictReader((tmp_path / "table.csv").read_text().splitlines()))
    assert (row["mean_score_low"], row["mean_score_high"]) == ("", "")
    assert "3.7% of games may score otherwise" in (tmp_path / "page.html").read_text()


@pytest.mark.parametrize("batch_limit", [1, 7, 4096])
def test_one_game_over_and_over_counts_once(batch_limit):
    game = LastStepWin()
    game.batch_limit = batch_limit
    comparison = evaluate(game, [rests, "random"], 30)
    same, varied = comparison.agents
    assert (same.episodes.counted, same.mean_score) == (1, (8, None)) and same.win_rate.interval[0] < 0.1
    assert "same game, move for move" in notes(comparison)
    assert varied.episodes.counted == 30 and not np.ptp(varied.episodes.scores)


def test_dice_that_can_fall_only_one_way_are_no_chance():
    assert evaluate("gridworld:noise=0", [rests], 30).agents[0].episodes.counted == 1


def test_games_that_chance_repeats_all_count():
    assert evaluate(Coin(), [rests], 500).agents[0].episodes.counted == 500


def test_players_that_would_repeat_one_game_share_random_openings():
    comparison = evaluate(Tug(), [rests, pulls], 1000, opponent=pulls)
    weak, even = (agent.episodes for agent in comparison.agents)
    assert (weak.opening, even.opening) == (4, 4) and "first 4 moves at random" in notes(comparison)
    assert set(even.scores - weak.scores) == {16}
    assert even.scores.mean() == pytest.approx(0, abs=0.15) and even.scores.std() == pytest.approx(2**0.5, abs=0.1)
    assert 200 < even.counted <= 2**8 and f"only {even.counted} of the games differ" in notes(comparison)
    low, high = comparison.agents[1].win_rate.interval
    assert low < 93 / 256 < high and high - low > 0.11


def test_an_opening_depends_only_on_the_seed_and_the_episode_and_watch_shows_it():
    narrow = Tug()
    narrow.batch_limit = 5
    scores = evaluate(Tug(), [pulls], 12, seed=3, opponent=pulls).agents[0].episodes.scores
    assert np.array_equal(evaluate(narrow, ["random", pulls], 12, 3, opponent=pulls).agents[1].episodes.scores, scores)
    assert not np.array_equal(evaluate(Tug(), [pulls], 12, 4, opponent=pulls).agents[0].episodes.scores, scores)
    for episode, score in enumerate(scores):
        shown = list(moments(Tug(), pulls, 3, episode, opponent=pulls))
        assert f"Score {score:g}\n" in shown[-1]
        assert ["random opening" in text for text in shown[:5]] == [True] * 4 + [False]


@pytest.mark.parametrize(("agent", "opponent"), [("random", pulls), (pulls, "random")])
def test_games_that_differ_anyway_get_no_opening(agent, opponent):
    game = with_opponent(Tug(), opponent)
    episodes = evaluate(Tug(), [agent], 50, opponent=opponent).agents[0].episodes
    assert episodes.opening == 0 and np.array_equal(episodes.scores, play(game, make_agent(agent, game), 50, 0).scores)


def test_a_difference_is_taken_with_the_opening_on_both_sides():
    steady, random = evaluate(Tug(), [pulls, "random"], 1000, opponent=pulls).agents
    assert random.mean_score.value - steady.mean_score.value == pytest.approx(-10, abs=0.3)
    assert random.mean_score_diff.value == pytest.approx(-8, abs=0.3)


@pytest.mark.parametrize(("length", "opening", "counted"), [(1, 0, 1), (3, 1, 4), (8, 2, 16)])
def test_an_opening_leaves_most_of_a_short_game_to_the_players(length, opening, counted):
    game = Tug()
    game.data = length
    episodes = evaluate(game, [pulls], 200, opponent=pulls).agents[0].episodes
    assert (episodes.opening, episodes.counted) == (opening, counted)
