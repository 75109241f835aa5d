"""With little memory or very many actions, work is refused or cut into parts."""

import numpy as np
import pytest

from sparring import UserError, make_agent, make_game, solve
from sparring.agents.exact.mdp import enumerate_mdp
from sparring.agents.search.expectimax import ExpectimaxOptions
from sparring.agents.search.guided import GuidedExpectimax
from sparring.envs.rewards import Reward
from sparring.train import train


def leave(monkeypatch, size):
    monkeypatch.setattr("sparring.system.memory.total_memory", lambda: size)


def test_alphazero_counts_its_updates_as_well_as_its_window(monkeypatch, tmp_path):
    leave(monkeypatch, 10**8)
    with pytest.raises(UserError, match=r"0\.0 GB for alphazero.window, 0\.2 GB for alphazero.batch_size"):
        train("alphazero", "game=connect4", "alphazero.batch_size=1000000", "steps=1", out=tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_a_tree_that_outgrows_the_memory_is_refused(monkeypatch):
    game = make_game("connect4")
    agent = make_agent("mcts:simulations=500", game)
    monkeypatch.setattr("sparring.agents.search.tree.USUAL_MOVES", 0)
    monkeypatch.setattr("sparring.agents.search.tree.LARGE_POOL", 0)
    leave(monkeypatch, 5000)
    with pytest.raises(UserError, match=r"a search tree of .*lower `simulations`"):
        agent.action_values(game.initial_state())


def test_the_solver_reserves_only_what_there_is(monkeypatch):
    leave(monkeypatch, 10**6)
    mdp = enumerate_mdp.__wrapped__(make_game("gridworld"), None)
    assert mdp.index.keys.nbytes < 10**6
    leave(monkeypatch, 2000)
    with pytest.raises(UserError, match="too large to solve"):
        solve("gridworld:noise=0.123")


def test_a_match_plays_fewer_games_at_once_where_there_are_many_actions():
    class Wide(type(make_game("gridworld").definition)):
        def setup(self):
            super().setup()
            self.actions = tuple(map(str, range(20_000)))

    assert make_game(Wide).batch_limit < 500 < make_game("gridworld").batch_limit


class Summing:
    reward = Reward()

    def __init__(self):
        self.largest = 0

    def evaluate(self, states, masks):
        self.largest = max(self.largest, len(states))
        return states.sum(axis=1, dtype=np.float64), np.zeros((len(states), 1))


def test_a_guide_gets_fewer_leaves_at_once_where_there_are_many_actions(monkeypatch):
    game = make_game("gridworld")

    def search():
        guide = Summing()
        return GuidedExpectimax(game, ExpectimaxOptions(depth=2), 1, guide).action_values(game.initial_state()), guide

    values, guide = search()
    monkeypatch.setattr("sparring.agents.search.guided.LOGITS_AT_ONCE", 9 * len(game.actions))
    in_parts, sparing_guide = search()
    assert in_parts == values
    assert sparing_guide.largest == 10 < guide.largest
