"""What each agent says of the games that it suits."""

import pytest

from sparring import make_agent, make_game
from sparring.agents.registry import BASELINES
from sparring.errors import UserError

SEARCHES = {"expectimax", "minimax", "alphabeta", "mcts", "optimal"}
PLANNERS = {"htn", "goap"}


@pytest.mark.parametrize(
    ("name", "refused", "tried"),
    [
        ("pacman", set(), {"expectimax", "mcts", "optimal", *PLANNERS}),
        ("connect4", PLANNERS, {"alphabeta", "mcts", "optimal"}),
        ("zombies", SEARCHES, PLANNERS),
        ("gym:CartPole-v1", {"optimal"} | PLANNERS, {"expectimax", "mcts"}),
    ],
)
def test_an_agent_is_refused_or_compared_by_what_it_needs(name, refused, tried):
    game = make_game(name)
    assert {key for key, kind in BASELINES.items() if kind.incompatibility(game)} == refused
    assert {key for key, kind in BASELINES.items() if kind.ladder(game)} == tried | {"random"}
    for key in refused:
        with pytest.raises(UserError, match=f"^{key} needs"):
            make_agent(key, game)


def test_mcts_steps_down_from_a_slow_rung_and_stays_above_the_one_below():
    half_rungs = BASELINES["mcts"].half_rungs()
    assert half_rungs["mcts:simulations=100"] == "mcts:simulations=70"
    assert half_rungs["mcts:simulations=70"] == "mcts:simulations=50"
    assert not {"mcts:simulations=50", "mcts:simulations=10"} & half_rungs.keys()
