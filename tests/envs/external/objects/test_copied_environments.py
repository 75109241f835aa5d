"""Searches over copies of Gymnasium and PettingZoo environments."""

import random
import threading

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

from sparring import UserError, make_agent, make_game
from sparring.evaluate import evaluate
from sparring.train import train

TOSSES = {
    "np_random": lambda env: env.np_random.integers(2),
    "nested": lambda env: env.luck["python"][0].randrange(2),
    "legacy": lambda env: env.luck["legacy"].randint(2),
    "global": lambda env: random.randrange(2),
    "numpy": lambda env: np.random.randint(2),
    "space": lambda env: env.action_space.sample(),
    "dealt": lambda env: env.luck["dealt"],
}


class Coin(gymnasium.Env):
    def __init__(self, toss="np_random"):
        self.toss = toss
        self.action_space = spaces.Discrete(2)
        self.observation_space = spaces.Discrete(1)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.luck = {"python": [random.Random(seed)], "legacy": np.random.RandomState(seed)}
        if self.toss == "dealt":
            self.luck["dealt"] = self.np_random.integers(2)
        return 0, {}

    def step(self, action):
        return 0, float(action == TOSSES[self.toss](self)), True, False, {}


@pytest.mark.parametrize("toss", sorted(TOSSES.keys() - {"dealt"}))
def test_no_search_foresees_luck_wherever_its_generator_is(toss):
    game = make_game(Coin, toss=toss)
    for result in evaluate(game, ["expectimax", "mcts:simulations=8"], 120, quiet=True).agents:
        assert 0.33 < result.mean_score.value < 0.67


def test_a_search_that_sees_what_was_dealt_is_a_bound():
    results = evaluate(make_game(Coin, toss="dealt"), ["expectimax", "random"], 20, quiet=True)
    assert [agent.get("is_bound") for agent in results.to_dict()["agents"]] == [True, None]
    assert results.agents[0].mean_score.value == 1 and "expectimax: only a bound" in " ".join(repr(results).split())


@pytest.mark.parametrize(
    ("name", "is_bound"),
    [("FrozenLake-v1", False), ("Blackjack-v1", True), ("CartPole-v1", True), ("CartPole-v1,hidden=false", False)],
)
def test_a_search_is_a_bound_unless_the_player_is_known_to_see_all(name, is_bound):
    assert make_agent("mcts", f"gym:{name}").is_bound == is_bound


def test_a_search_leaves_the_real_games_luck_alone():
    game = make_game("gym:FrozenLake-v1")
    search, moves = make_agent("mcts:simulations=5", game), []
    choose = search.choose_actions
    search.choose_actions = lambda turn: moves.append(choose(turn)) or np.ones(len(turn.rows), int)
    searched, plain = evaluate(game, [search, lambda seen: 1], 10, quiet=True).agents
    assert moves and searched.episodes.steps.tolist() == plain.episodes.steps.tolist()


def test_searches_play_well():
    lake = evaluate('gym:FrozenLake-v1,is_slippery=false,desc=["SH","FG"]', ["expectimax:depth=2"], 8, quiet=True)
    assert lake.agents[0].mean_score.value == 1
    noughts = evaluate("pettingzoo:classic.tictactoe_v3", ["alphabeta:depth=2"], 10, quiet=True)
    assert noughts.agents[0].win_rate.value > 0.6


def test_alphazero_trains_on_an_environment_with_a_vector_version(tmp_path):
    small = (
        "steps=200",
        "alphazero.n_envs=8",
        "alphazero.simulations=2",
        "evaluation.episodes=2",
        "evaluation.times=1",
    )
    run = train("alphazero", *small, "evaluation.times=1", game="gym:CartPole-v1", out=tmp_path, quiet=True)
    assert run.progress().steps >= 200


class Locked(Coin):
    def __init__(self):
        super().__init__()
        self.lock = threading.Lock()


class Shared(Coin):
    played = [0]

    def step(self, action):
        self.played[0] += 1
        return 0, self.played[0], True, False, {}


@pytest.mark.parametrize(("kind", "reason"), [(Locked, "lock"), (Shared, "its reward differs")])
def test_an_environment_that_cant_be_copied_is_refused_with_the_reason(kind, reason):
    with pytest.raises(UserError, match=f"can't be copied.*{reason}"):
        make_agent("mcts", kind)
