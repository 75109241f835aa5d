import csv
from dataclasses import replace

import numpy as np
import pytest

from sparring import UserError, make_agent, make_game, with_opponent
from sparring.agents.agent import Agent
from sparring.evaluate import evaluate, write_csv
from sparring.evaluate.recording import record
from tests.toys import Coin, ShortOrLong


class Idler(Agent):
    name = "idler"

    def choose_actions(self, turn):
        return np.full(len(turn.rows), self.game.actions.index("stop"))


def scores(game, agent, episodes=60, **options):
    return evaluate(game, [agent], episodes, **options).agents[0].episodes.scores


def test_short_episodes_count_no_more_than_long_ones():
    one_by_one, together = ShortOrLong(), ShortOrLong()
    one_by_one.batch_limit, together.batch_limit = 1, 256
    played = scores(together, "random", 300)
    assert np.array_equal(scores(one_by_one, "random", 300), played)
    assert played.mean() == pytest.approx(50.5, abs=7)


@pytest.mark.parametrize("agent", ["random", "reflex", "expectimax"])
def test_a_result_depends_on_neither_batch_size_nor_threads_nor_rivals(agent):
    game, narrow = make_game("pacman:layout=small"), make_game("pacman:layout=small")
    narrow.batch_limit = 7
    among_rivals = evaluate(narrow, ["random", agent], 60, threads=3).agents[1].episodes.scores
    assert np.array_equal(among_rivals, scores(game, agent, threads=1))
    assert not np.array_equal(among_rivals, scores(game, agent, seed=1))


def test_search_cannot_see_the_coin():
    low, high = evaluate(Coin(), ["expectimax"], 4000).agents[0].win_rate.interval
    assert low < 0.5 < high


def test_searching_leaves_the_games_luck_alone():
    game = make_game("pacman:layout=small")

    class Ponderer(Idler):
        def choose_actions(self, turn):
            make_agent("expectimax", game).choose_actions(turn)
            return super().choose_actions(turn)

    assert np.array_equal(scores(game, Ponderer(game)), scores(game, Idler(game)))


def test_an_agent_that_idles_for_ever_times_out_rather_than_loses():
    game = make_game("pacman:num_ghosts=0,max_steps=30")
    (idler,) = evaluate(game, [Idler(game)], 5).to_dict()["agents"]
    assert (idler["timeout_rate"], idler["win_rate"], idler["mean_score"], idler["mean_steps"]) == (1, 0, -30, 30)


def test_differences_are_paired():
    _, twin = evaluate("pacman:layout=small", ["reflex", "reflex"], 50).agents
    assert twin.mean_score.interval[0] < twin.mean_score.interval[1]
    assert twin.mean_score_diff == (0, None)


def test_the_baselines_rank_as_they_should():
    search, reflex, random = evaluate("pacman", ["expectimax", "reflex", "random"], 300).agents
    assert search.win_rate.value > 0.85
    assert search.mean_score.value > reflex.mean_score.value > 1000 > 0 > random.mean_score.value


@pytest.mark.parametrize(
    ("made_for", "played", "said"),
    [
        ("pacman:layout=tiny", "pacman", "to play on tiny"),
        ("pacman:side=ghosts", "pacman", "to play as the ghosts"),
        ("gridworld", "gridworld:noise=0", "to play with noise=0.2"),
        ("gridworld", "gym:CartPole-v1", "to play on gridworld"),
    ],
)
def test_an_agent_that_was_made_for_another_game_is_refused(made_for, played, said):
    with pytest.raises(UserError, match=said):
        evaluate(played, make_agent("random", made_for), 2)


def test_an_agent_keeps_its_maze_when_the_file_changes(maze):
    agent, game = make_agent("random", maze("P.")), maze("P..")
    with pytest.raises(UserError, match=r"to play on .*drawn\.lay"):
        evaluate(game, agent, 2)


def test_an_agent_plays_its_game_with_another_step_limit():
    assert evaluate("pacman:max_steps=3", Idler(make_game("pacman")), 2).agents[0].mean_steps == 3


def test_agents_may_come_in_any_iterable_but_not_in_an_empty_one():
    assert [each.name for each in evaluate("pacman", {"random": 1, "reflex": 2}.keys(), 2).agents] == [
        "random",
        "reflex",
    ]
    with pytest.raises(UserError, match="at least one agent"):
        evaluate("pacman", [])


def test_a_function_gets_the_mask_only_if_it_asks_for_one():
    given = []
    functions = [
        lambda seen, mask=None: given.append(mask is not None) or 0,
        lambda seen, depth=3: given.append(depth == 3) or 0,
        lambda *both, **more: given.append(len(both) == 2) or 0,
        lambda seen, **more: given.append(not more) or 0,
    ]
    evaluate("pacman:max_steps=1", functions, 1)
    assert len(given) >= 3 and all(given)


def test_an_opponent_that_is_seated_in_the_game_counts_as_one_that_is_named(tmp_path):
    game = with_opponent("pacman:layout=tiny", "random")
    with pytest.raises(UserError, match="--gap takes no opponent"):
        evaluate(game, "reflex", 2, gap=True)
    assert record(game, "reflex", 2, tmp_path).header.opponent == "random"


def test_a_csv_has_the_columns_of_every_agent(tmp_path):
    comparison = evaluate("pacman", ["random", "reflex"], 2)
    comparison.agents[1] = replace(comparison.agents[1], training_seconds=7.0)
    write_csv(comparison, tmp_path / "figures.csv")
    rows = csv.DictReader((tmp_path / "figures.csv").read_text().splitlines())
    assert [row["training_seconds"] for row in rows] == ["", "7.0"]
