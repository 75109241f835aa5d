from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sparring import UserError, make_agent, make_game
from sparring.agents.agent import Decision
from sparring.envs.core.contract import PLAYING, Rules
from sparring.envs.core.dice import decide, make_dice, roll
from sparring.envs.core.jit.compiling import rule
from sparring.evaluate import evaluate
from tests.toys import Coin, Detour, Mixed, Spinner, Toy, blank


@rule
def wander(state, data, action, dice):
    """An arbitrary tree, in which some steps have chance before or after the opponent's choices."""
    seen = state[0] * 31 + action + data
    if seen % 5 == 0:
        seen += roll(dice, 2)
    seen = seen * 7 + decide(dice, 0, (1.0, 1.0, 1.0))
    seen = seen * 3 + (roll(dice, 2) if seen % 7 == 0 else decide(dice, 1, (1.0, 2.0)))
    state[0] = seen * seen % 1009
    return state[0] % 19 - 9.0, PLAYING


class Thicket(Toy):
    rules = Rules(blank, wander)


@cache
def thicket(discount):
    """Made once, since each new version of a game passes the contract test in a process of its own."""
    game = Thicket(discount=discount)
    game.data = 0
    return make_game(game)


def start_values(game, agent, **options):
    return make_agent(agent, game, **options).action_values(game.initial_state())


def test_minimax_fears_the_opponent_but_averages_over_chance():
    assert start_values(Mixed(), "minimax")["left"] == pytest.approx(0.25 * 1 + 0.75 * 20)
    assert start_values(Mixed(), "expectimax")["left"] == pytest.approx(0.25 * 1 + 0.75 * 20.5)


@given(st.integers(0, 1000), st.integers(1, 4), st.sampled_from([1, 0.7]))
def test_alphabeta_has_minimaxs_values_in_any_tree(tree, depth, discount):
    game = thicket(discount)
    game.definition.data = tree
    assert start_values(game, "alphabeta", depth=depth) == pytest.approx(start_values(game, "minimax", depth=depth))


def test_alphabeta_needs_fewer_nodes():
    game = make_game("pacman")
    full, pruned = (make_agent(name, game, depth=5) for name in ("minimax", "alphabeta"))
    assert pruned.action_values(game.initial_state()) == pytest.approx(full.action_values(game.initial_state()))
    assert 0 < pruned.nodes < full.nodes / 2


@pytest.mark.parametrize("name", ["expectimax", "minimax"])
def test_a_search_that_would_take_for_ever_is_refused(name):
    with pytest.raises(UserError, match="lower the depth"):
        start_values(make_game("gridworld"), name, depth=12)


def test_search_to_depth_k_equals_k_sweeps():
    game = make_game("gridworld")
    assert start_values(game, "expectimax", depth=6) == pytest.approx(start_values(game, "optimal", sweeps=5))


def test_in_a_trap_minimax_gives_up_and_expectimax_gambles():
    agents = [f"{name}:depth=5,evaluation=score" for name in ("minimax", "expectimax")]
    fearful, hopeful = evaluate("pacman:layout=trap", agents, 200).agents
    assert fearful.mean_steps < hopeful.mean_steps
    assert fearful.win_rate.value == 0 < hopeful.win_rate.value


@pytest.mark.parametrize("stakes", [1e-3, 1.0, 1e4])
@pytest.mark.parametrize("final", ["max", "robust", "max-robust", "secure"])
def test_mcts_finds_what_random_play_hides_at_any_scale(final, stakes):
    game = Detour()
    game.data = stakes
    (agent,) = evaluate(game, [f"mcts:simulations=3000,final={final}"], 30).agents
    assert agent.mean_steps == 2
    assert agent.episodes.scores.min() >= 0


def test_mcts_values_approach_the_true_ones():
    assert start_values(Detour(), "mcts", simulations=200_000) == pytest.approx({"left": 0.6, "right": 0.9}, abs=0.01)
    assert start_values(Spinner(), "mcts", simulations=20_000) == pytest.approx({"left": 0.5, "right": 0.5}, abs=0.02)


def test_the_final_rules_differ_as_defined(monkeypatch):
    figures = np.array([[[90, 10, 0]], [[1.0, 2.0, -np.inf]], [[0.5, 0.1, -np.inf]], [[1, 1, 1]]])
    game = make_game("chase")
    for final, expected in (("max", 1), ("robust", 0), ("max-robust", 0), ("secure", 0)):
        agent = make_agent("mcts", game, final=final)
        monkeypatch.setattr(agent, "statistics", lambda turn: figures)
        assert agent.choose_actions(Decision({}, np.ones((1, 3), bool), np.arange(1), make_dice(1))) == [expected]


@pytest.mark.parametrize(("budget", "simulations"), [("simulations=50", 50), ("nodes=30", 29)])
def test_mcts_keeps_to_its_budget(budget, simulations):
    game = make_game("pacman")
    agent, state = make_agent(f"mcts:{budget},horizon=50", game), game.initial_state()
    visits = agent.statistics(Decision({"states": state[None]}, game.mask(state)[None], np.arange(1), make_dice(1)))[0]
    assert visits.clip(0).sum() == simulations  # each adds a node to the root


def test_mcts_cannot_see_the_coin_and_plays_on_a_clock():
    low, high = evaluate(Coin(), ["mcts:simulations=10"], 3000).agents[0].win_rate.interval
    assert low < 0.5 < high
    assert evaluate("pacman:layout=tiny", ["mcts:ms=0.5"], 10).agents[0].win_rate.value > 0.5
    with pytest.raises(UserError, match="did you mean 'reflex'"):
        make_agent("mcts:rollout=reflx", make_game("pacman"))
