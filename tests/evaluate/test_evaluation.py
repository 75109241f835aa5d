import numpy as np
import pytest

from sparring import make_agent, make_game
from sparring.agents.agent import Agent
from sparring.evaluate import evaluate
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
