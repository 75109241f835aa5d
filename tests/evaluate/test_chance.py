"""Games that vary by themselves get no random opening, and all their episodes count."""

import random

import gymnasium
import numpy as np
import pytest

from sparring import make_agent, make_game, with_opponent
from sparring.checkpoints.traces import Shard
from sparring.evaluate import evaluate, tournament
from sparring.evaluate.matches.opening import opening_steps
from sparring.train import record
from tests.evaluate.cards import Kuhn, Pennies, always_bet, equilibrium
from tests.evaluate.test_repeats import Tug, pulls, rests
from tests.evaluate.test_turn_based import TICTACTOE, leftmost


@pytest.fixture(autouse=True)
def seeded():
    random.seed(0)


def episodes_of(game, agent, count, **options):
    return evaluate(game, [agent], count, threads=1, quiet=True, **options).agents[0].episodes


def sometimes_right(observation, mask):
    return np.flatnonzero(mask)[-1 if random.random() < 0.1 else 0]


def test_the_equilibrium_of_kuhn_poker_gets_its_true_value():
    (agent,) = evaluate(Kuhn(), [equilibrium], 4000, threads=1, quiet=True).agents
    low, high = agent.mean_score.interval
    assert (agent.episodes.opening, agent.episodes.counted) == (0, 4000)
    assert low < 1 / 9 < high < low + 0.1


@pytest.mark.parametrize("opening", [None, 1])
def test_a_deal_varies_the_games_of_deterministic_players(opening):
    episodes = episodes_of(Kuhn(), always_bet, 200, opponent=always_bet, opening=opening)
    assert (episodes.opening, episodes.counted) == (opening or 0, 200)


def test_chance_that_shows_only_in_the_score_of_a_pettingzoo_game_counts():
    episodes = episodes_of(lambda: Pennies(toss=True), rests, 100, opponent=pulls)
    assert (episodes.opening, episodes.counted) == (0, 100)


def test_the_same_game_without_chance_counts_twice_and_keeps_its_secret_move():
    episodes = episodes_of(Pennies, rests, 100, opponent=pulls)
    assert (episodes.opening, episodes.counted) == (0, 2)


@pytest.mark.parametrize(
    ("agent", "opponent"), [(sometimes_right, leftmost), ("optimal", sometimes_right), (leftmost, "random")]
)
def test_a_players_own_randomness_varies_the_games(agent, opponent):
    episodes = episodes_of(TICTACTOE, agent, 200, opponent=opponent)
    assert (episodes.opening, episodes.counted) == (0, 200)


def test_with_an_opening_that_was_asked_for_only_the_games_of_deterministic_players_are_copies():
    assert episodes_of(TICTACTOE, sometimes_right, 200, opponent=leftmost, opening=1).counted == 200
    assert episodes_of(TICTACTOE, leftmost, 200, opponent=leftmost, opening=1).counted == 9


@pytest.mark.parametrize("name", ["alphabeta:depth=2", "mcts:simulations=10", "optimal"])
def test_a_search_gets_an_opening_though_it_draws_between_equal_moves(name):
    game = with_opponent(TICTACTOE, leftmost)
    assert opening_steps(game, make_agent(name, game)) == 2


def test_a_tournament_has_an_opening_if_a_pair_needs_one_and_nothing_is_hidden():
    def opening(game, *agents):
        return tournament(game, agents, 2, threads=1, quiet=True).opening

    assert opening(TICTACTOE, "random", leftmost, "optimal") == 2
    assert opening(TICTACTOE, "random", leftmost) == 0
    assert opening(Pennies, rests, pulls) == 0


class Lottery(gymnasium.Env):
    """One step, which always looks the same."""

    observation_space = gymnasium.spaces.Discrete(1)
    action_space = gymnasium.spaces.Discrete(2)

    def __init__(self, chance):
        self.chance = chance

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return 0, {}

    def step(self, action):
        return 0, float(self.np_random.random() < self.chance), True, False, {}


@pytest.mark.parametrize(("chance", "counted"), [(0.1, 3), (0.0, 1)])
def test_episodes_of_a_gymnasium_game_that_were_all_alike_by_luck_count(chance, counted):
    episodes = episodes_of(make_game(lambda: Lottery(chance)), rests, 3)
    assert (episodes.scores.tolist(), episodes.counted) == ([0, 0, 0], counted)


def test_a_recording_of_deterministic_sides_has_an_opening_and_the_experts_own_labels(tmp_path):
    traces = record(Tug(), pulls, 20, tmp_path / "traces", opponent=rests, quiet=True)
    (path,) = traces.written()
    shard = Shard.load(path)
    labels = shard.labels.reshape(20, -1)[:, :-1]
    actions = shard.actions.reshape(20, -1)[:, :-1]
    assert labels.all() and actions[:, 4:].all()
    assert len(np.unique(actions[:, :4], axis=0)) > 5
