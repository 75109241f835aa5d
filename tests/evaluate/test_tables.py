"""Matches, tournaments and the viewer at a table of three or more."""

import io
import json
import re
from itertools import permutations

import numpy as np
import pytest

from sparring import make_agent, make_game, with_opponent
from sparring.agents.agent import Agent
from sparring.envs.core.contract import DRAW, LOSS, WIN
from sparring.evaluate import evaluate, moments, statistics, tournament
from sparring.evaluate.agent_result import AgentResult
from sparring.evaluate.matches.episodes import Episodes, play
from sparring.evaluate.ratings import ELO
from sparring.evaluate.tournaments import stakes
from sparring.evaluate.tournaments.design import ActionCounts
from sparring.evaluate.tournaments.pairs import Pair
from sparring.evaluate.tournaments.results import ratings_of
from sparring.train import play as play_in_person
from tests.envs.tables import Bids, Secrets, Takes, Teams, Together, says_two, says_zero
from tests.evaluate.test_intervals import coverage
from tests.evaluate.test_report import Page
from tests.evaluate.test_turn_based import TICTACTOE, leftmost

LEDUC = "leduc:players=3"


def test_an_agent_at_its_own_table_gets_exactly_par_whatever_the_count():
    results = evaluate(Bids, [says_two], 31, opponent=says_two, quiet=True)
    assert results.episodes == 33 and results.agents[0].win_rate.value == pytest.approx(1 / 3)
    assert all(words in repr(results) for words in ("Par is 1/3 of all wins: here, 33.3%", "by seat", "As south"))


def test_a_batch_limit_leaves_each_deal_whole():
    whole, split = (with_opponent(LEDUC, "random") for _ in range(2))
    split.batch_limit = 4
    one, other = (play(game, make_agent("random", game), 30, 0) for game in (whole, split))
    assert np.array_equal(one.seat_scores, other.seat_scores) and one.colours.tolist() == [0, 1, 2] * 10


@pytest.mark.parametrize("signs", [(1, 1, 1), (2, -1, -1)], ids=["luck that suits every seat", "luck that cancels"])
def test_intervals_are_taken_over_deals(signs):
    random = np.random.default_rng(0)
    games = [(3 * random.normal(size=(40, 1)) * signs + random.normal(size=(40, 3))).ravel() for _ in range(400)]
    assert 0.925 < coverage([statistics.mean_over_deals(values, 120, 3) for values in games], 0) < 0.98


@pytest.mark.parametrize("deals", [1, 4, 30])
def test_scores_of_0_or_1_get_the_interval_of_the_wins_however_few_the_deals(deals):
    agent, other = evaluate(Bids, [says_two, "random"], 3 * deals, opponent=says_two, quiet=True).agents
    assert 0 < agent.mean_score.value < 1 and agent.mean_score.interval == pytest.approx(agent.win_rate.interval)
    seeds = AgentResult.of_seeds(agent.player, make_game(Bids), [agent.episodes, other.episodes])
    assert seeds.mean_score.interval == pytest.approx(seeds.win_rate.interval)


def test_a_point_that_winners_share_bounds_the_scores():
    class Shared(Bids):
        def ending(self):
            return [1 / 3] * 3 if self.said[0] else [1, 0, 0], DRAW

    (agent,) = evaluate(Shared, [says_zero], 3, opponent=says_two, quiet=True).agents
    assert agent.mean_score.interval == (0, 1)


def test_partners_get_no_random_opening_and_their_score_no_zero_sum_bounds():
    (agent,) = evaluate(Together, [says_two], 12, opponent=says_zero, quiet=True).agents
    assert (agent.episodes.opening, agent.episodes.counted, agent.mean_score.value) == (0, 3, 2)
    assert agent.episodes.score_bounds == statistics.UNBOUNDED


def simulated_pair(first, second, strengths, prizes, random):
    """Orders by strength plus a Gumbel variable follow Plackett-Luce exactly."""
    seats = len(prizes)
    colours = np.arange(30 * seats) % seats
    is_own = colours[:, None] == np.arange(seats)
    form = np.where(is_own, strengths[first], strengths[second]) / ELO + random.gumbel(size=is_own.shape)
    places = (-form).argsort(axis=1).argsort(axis=1)
    results, scores = np.where(places == 0, WIN, LOSS), np.array(prizes, float)[places]
    table = {"seat_results": results, "seat_scores": scores, "has_general_payoffs": True}
    episodes = Episodes(results[is_own], scores[is_own], colours, 0, None, colours=colours, rotation=seats, **table)
    return Pair(first, second, episodes, has_wins=True)


@pytest.mark.parametrize("prizes", [(1, 0, 0), (3, 2, 1, 0)], ids=["only a winner", "whole orders"])
def test_ratings_recover_plackett_luce_strengths(prizes):
    random = np.random.default_rng(0)
    truth = np.array([200, 0, -200])
    found = []
    for _ in range(100):
        pairs = [simulated_pair(*meeting, truth, prizes, random) for meeting in permutations(range(3), 2)]
        found.append(ratings_of(pairs, 3))
    assert not stakes.stakes_vary(pairs)
    assert np.mean([[each.value for each in ratings] for ratings in found], axis=0) == pytest.approx(truth, abs=10)
    assert 0.92 < np.mean([coverage([ratings[agent] for ratings in found], truth[agent]) for agent in range(3)]) < 0.99


@pytest.mark.parametrize(("game", "games"), [(Bids, 102), (Teams, 100)])
def test_each_ordered_pair_plays_whole_deals_and_is_rated(game, games):
    results = tournament(game, [says_zero, "random", says_two], quiet=True)
    assert results.games == games and results.ranking == [2, 1, 0] and results.agents[2].elo.interval[0] > 0
    assert [(pair.first, pair.second) for pair in results.pairs] == list(permutations(range(3), 2))


def test_scores_rank_poker_for_three_and_the_page_describes_the_game(cli, tmp_path):
    rival = "tests/evaluate/test_turn_based.py:leftmost"
    code, out, _ = cli("tournament", LEDUC, rival, "random", "--games", 600, "--json", "--report", tmp_path / "a.html")
    figures = json.loads(out)
    assert code == 0 and [(agent["rank"], agent["elo"]) for agent in figures["agents"]] == [(2, None), (1, None)]
    assert sum(seat["advantage"] for seat in figures["seats"]) == pytest.approx(0, abs=1e-9)
    assert all(words in Page(tmp_path / "a.html").text for words in ("third", "Lengths of games", "raise"))


def test_a_cooperative_game_gets_joint_scores_and_no_ratings():
    results = tournament(Together, [says_zero, says_two], 6, quiet=True)
    assert [(agent.elo, agent.joint_score.value) for agent in results.agents] == [(None, 0), (None, 6)]
    assert [pair["mean_score"] for pair in results.to_dict()["pairs"]] == [4, 2, 0, 6] and results.ranking == [1, 0]
    assert "Joint score" in repr(results) and "Elo" not in repr(results)


def test_uniform_tic_tac_toe_has_its_exact_figures():
    game = make_game(TICTACTOE)
    figures = tournament(game, [make_agent("random", game), "random"], 20_000, quiet=True).to_dict()
    first, second = figures["seats"]
    known = [(first["win_rate_ci"], 737 / 1260), (second["win_rate_ci"], 121 / 420)]
    known += [(first["advantage_ci"], 737 / 1260 - 121 / 420), (figures["lengths"]["mean_ci"], 3203 / 420)]
    assert all(low < truth < high < low + 0.04 for (low, high), truth in known)
    assert (figures["lengths"]["min"], figures["lengths"]["max"]) == (5, 9)
    assert figures["branching"] == pytest.approx(17861 / 3203, abs=0.01)
    assert sum(action["played"] for action in figures["actions"]) == round(20_000 * figures["lengths"]["mean"])


def test_of_hundreds_of_actions_the_most_played_and_the_most_shunned_are_shown():
    counts = ActionCounts(tuple(map(str, range(300))))
    counts.offered[:200] = 1000
    counts.played[:200] = np.arange(200)
    table = counts.table()
    assert [int(row[0]) for row in table.rows] == [*range(199, 189, -1), *range(9, -1, -1)]
    assert "100 were never offered, and 1 more were never played" in table.notes[1]


class Counter(Agent):
    """Says how many moves it has been told of in its row."""

    def begin(self, rows):
        self.memory = {"moves": np.zeros(rows, np.int64)}

    def note_played(self, rows, actions):
        self.memory["moves"][rows] += 1

    def choose_actions(self, turn):
        return self.memory["moves"][turn.rows]


def test_no_seat_of_a_tournament_recalls_the_moves_of_another():
    game = make_game(Bids)
    played = tournament(game, [Counter(game), Counter(game)], 6, quiet=True).design.actions.played
    assert played.tolist() == [36, 0, 0]


@pytest.fixture
def pipe(monkeypatch, capsys):
    def run(lines, game, **options):
        monkeypatch.setattr("sys.stdin", io.StringIO("\n".join(lines.split(" "))))
        play_in_person(game, **options)
        return capsys.readouterr().out

    return run


def test_a_person_takes_each_seat_in_turn_with_the_right_scores_and_results(pipe, tmp_path):
    out = pipe("one  one  one", Takes, opponent=says_two, out=tmp_path)
    assert re.findall("Result: (.*)", out) == [*["you lose: south (says_two) wins"] * 2, "you win"]
    assert "north: you, score -1\n  east: says_two, score 0.5\n  south: says_two, score 0.5" in out
    assert "south: person, score -1" in list(moments(Takes, tmp_path, episode=2))[-1]


def test_a_person_sees_no_other_turn_and_no_secret_move(pipe):
    out = pipe("one  one", Secrets, opponent=says_two, side="south")
    assert set(re.findall(r"(\w+) holds", out)) == {"south"} and set(re.findall(r"\* (\w+)", out)) == {"south"}
    assert "plays two" not in out and out.count("The others move.") == 2


class Told(Secrets):
    def text(self):
        return f"{self.players[self.to_move()]} holds {self.dice[self.to_move()]}"

    def narrate(self, before, action, after):
        return f"{self.players[before.to_move()]} makes bid {len(after.said)}."


def test_a_game_in_python_narrates_every_move_to_a_person_and_a_watcher(pipe):
    story = ["north makes bid 1.", "east makes bid 2.", "south makes bid 3."]
    out = pipe("one", Told, opponent=says_two, side="east")
    assert re.findall(".* makes .*", out) == story and "The others move" not in out
    assert [text.splitlines()[0] for text in moments(Told, says_two)][1:] == story


def test_the_final_position_is_never_another_players_view(pipe):
    class Shown(Told):
        def final_text(self, player):
            return f"{self.players[player]} had a die"

    out = pipe("one", Told, opponent=says_two, side="east")
    assert re.findall(r"(\w+) holds", out) == ["east"] and "The final position is secret." in out
    assert "east had a die" in pipe("one", Shown, opponent=says_two, side="east")


def test_piped_moves_run_on_into_the_next_game_and_a_question_mark_lists_them_all(pipe):
    class Wordy(Bids):
        actions = tuple(f"bid-{number}" for number in range(30))

    out = pipe("? bid-1 bid-2 bid-3", Wordy, opponent=says_two, side="north")
    assert re.findall(r"north plays (\S+)\.", out) == ["bid-1", "bid-2", "bid-3"]
    assert "30 moves, such as" in out and out.count(", ".join(Wordy.actions)) == 1


def test_piped_input_ends_for_a_person_who_never_gets_a_turn(pipe, monkeypatch):
    monkeypatch.setattr("sparring.evaluate.viewer.people.MOST_IDLE_GAMES", 2)
    short = type("Short", (Bids,), {"max_steps": 1, "pays_each": True})
    assert pipe("one", short, opponent=says_two, side="south").count("Result: timeout") == 3


def test_a_step_limit_shows_no_other_turn(pipe):
    out = pipe("one", type("Short", (Secrets,), {"max_steps": 2, "pays_each": True}), opponent=says_two)
    assert "Result: timeout" in out and re.findall(r"(\w+) holds", out) == ["north"]


def test_a_watched_game_ends_as_its_evaluation_does():
    episodes = evaluate(LEDUC, [leftmost], 6, quiet=True).agents[0].episodes
    for episode, scores in enumerate(episodes.seat_scores):
        end = list(moments(LEDUC, leftmost, episode=episode, opponent="random"))[-1]
        assert list(map(float, re.findall(r"score (\S+)", end))) == scores.tolist()
        assert ("(leftmost)" in end) == (episodes.results[episode] == WIN)
    assert "Result: all win" in list(moments(Together, says_two))[-1]


def test_a_game_of_secrets_gets_no_random_opening():
    class Duel(Secrets):
        players = ("north", "east")
        faces = 1

        def ending(self):
            return int(np.sign(self.said[1] - self.said[0])), DRAW

    (agent,) = evaluate(Duel, [says_two], 10, opponent=says_zero, quiet=True).agents
    assert (agent.episodes.opening, agent.mean_score.value) == (0, 1)


def test_a_simultaneous_move_stays_secret_until_the_person_has_chosen(pipe):
    pytest.importorskip("pyspiel")
    game = make_game("openspiel:goofspiel,num_cards=3,players=3")

    def first_sight(bid):
        return pipe("", game, opponent=lambda observation: bid, side=game.players[2])

    assert first_sight(0) == first_sight(2) and "Legal: 0, 1, 2" in first_sight(0)
