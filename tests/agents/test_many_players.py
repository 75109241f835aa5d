"""Searches and exact answers where payoffs are general."""

import pytest

from sparring import make_agent, make_game
from tests.agents.forks import Fork, Handshake

PIG = "pig:players=3,goal=10"


def at_start(spec, kind):
    game = make_game(kind)
    start = kind()
    start.reset(None)
    agent = make_agent(spec, game)
    return agent.act(start), list(agent.action_values(start).values())


@pytest.mark.parametrize(("game", "move", "values"), [(Fork, "left", [5, 3]), (Handshake, "dare", [1, 3])])
def test_mcts_expects_each_player_to_look_after_itself(game, move, values):
    found = at_start("mcts:simulations=1000,c=1", game)
    assert found == (move, pytest.approx(values, abs=0.4))


def test_mcts_takes_a_win_at_once_and_sees_the_next_player_s():
    agent = make_agent("mcts:simulations=2000", PIG)
    assert agent.action_values({"scores": [0, 0, 0], "total": 10, "to_move": "third"}) == {"hold": 1}
    assert agent.act({"scores": [9, 0, 9], "total": 8, "to_move": "second"}) == "roll"
