"""The searches and the solver on turn-based games, against a plain negamax and against answers worked by hand."""

from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sparring import PLAYING, UserError, make_agent, make_game, solve
from sparring.agents.agent import Decision
from sparring.agents.search.openings import opening_moves
from sparring.envs.core.dice import episode_dice
from tests.agents.graphs import arbitrary, drawn
from tests.envs.games.test_board_games import TICTACTOE

SEEDS, DICE, DISCOUNTS = st.integers(0, 10**6), st.sampled_from([0, 0.3]), st.sampled_from([1, 0.9, 0.3])
WINS, LOSES, DRAWS = (1, "win"), (-1, "loss"), (0, "draw")


def negamax(game, depth):
    """The value of each action in each node."""
    graph = game.data

    @cache
    def value(node, depth):
        return max(worth(node, action, depth) for action in range(3)) if depth else graph.guesses[node]

    def worth(node, action, depth):
        total = 0.0
        for chance, after, reward, result in zip(*(table[node, action] for table in graph[2:]), strict=True):
            sign = 1 if graph.movers[after] == graph.movers[node] else -1
            total += chance * (reward + (game.discount * sign * value(after, depth - 1) if result == PLAYING else 0))
        return total if graph.chances[node, action].any() else -np.inf

    return np.array([[worth(node, action, depth) for action in range(3)] for node in range(len(graph.movers))])


def turn_at(game, nodes=None):
    """By default, at every node."""
    states = np.array(range(len(game.data.movers)) if nodes is None else nodes, np.int32)[:, None]
    rows = np.arange(len(states))
    return Decision(
        {"states": states}, game.data.chances[states[:, 0], :, 0] > 0, rows, episode_dice(np.uint64(0), rows)
    )


def played(agent, game, node=0):
    """The actions that it picks there, in many tries."""
    return set(make_agent(agent, game).choose_actions(turn_at(game, [node] * 30)).tolist())


def are_best(actions, values):
    return values[np.arange(len(actions)), actions] == pytest.approx(values.max(axis=1), abs=1e-8)


@pytest.mark.parametrize(("name", "deepest"), [("alphabeta", 9), ("minimax", 5), ("expectimax", 5)])
@settings(max_examples=80)
@given(seed=SEEDS, dice=DICE, discount=DISCOUNTS, cycles=st.booleans(), data=st.data())
def test_values_and_moves_are_those_of_a_plain_negamax(name, deepest, seed, dice, discount, cycles, data):
    game, depth = arbitrary(seed, dice, cycles, discount=discount), data.draw(st.integers(1, deepest))
    agent, turn, expected = make_agent(name, game, depth=depth), turn_at(game), negamax(game, depth)
    assert agent.values(turn)[turn.masks] == pytest.approx(expected[turn.masks])
    assert are_best(agent.choose_actions(turn), expected)
    assert list(agent.reasons(1).values()) == pytest.approx(expected[1, turn.masks[1]])


@given(SEEDS, DICE, DISCOUNTS, st.integers(1, 2000))
def test_a_budget_of_nodes_gives_the_move_of_the_deepest_search_that_ended(seed, dice, discount, nodes):
    game = arbitrary(seed, dice, discount=discount)
    agent = make_agent("alphabeta", game, nodes=nodes, depth=30)
    actions, depths = agent.choose_actions(turn_at(game)), agent.found.depths
    expected = {depth: negamax(game, depth) for depth in set(depths)}
    assert are_best(actions, np.array([expected[depth][node] for node, depth in enumerate(depths)]))


@given(SEEDS, DICE, st.integers(6, 2000))
def test_a_budget_of_nodes_is_kept_whatever_the_threads_and_the_games_beside(seed, dice, nodes):
    game = arbitrary(seed, dice)
    one, many = (make_agent("alphabeta", game, nodes=nodes, threads=threads) for threads in (1, 3))
    actions, turn, spent = one.choose_actions(turn_at(game)), turn_at(game), []
    assert np.array_equal(many.choose_actions(turn_at(game)), actions) and many.nodes == one.nodes
    for node in reversed(range(len(actions))):
        assert many.choose_actions(turn.part(slice(node, node + 1))) == actions[node]
        spent.append(many.nodes)
    assert sum(spent) == one.nodes and max(spent) <= nodes


@given(SEEDS, DICE, DISCOUNTS)
def test_the_solver_and_a_search_to_the_end_agree_with_negamax(seed, dice, discount):
    game = arbitrary(seed, dice, cycles=False, discount=discount)
    expected, solution = negamax(game, 24), solve(game)
    assert solution.value == pytest.approx(expected[0].max() * (1 - 2 * game.data.movers[0]))
    nodes = solution.mdp.index.keys[: len(solution.values), 0]
    assert solution.q == pytest.approx(expected[nodes])
    for agent in ("optimal", "alphabeta:nodes=200000"):
        assert are_best(make_agent(agent, game).choose_actions(turn_at(game, nodes)), expected[nodes])


@pytest.mark.parametrize("agent", ["alphabeta:depth=6", "alphabeta:nodes=1000", "minimax:depth=6", "optimal"])
def test_the_quickest_win_and_the_slowest_loss_are_taken(agent):
    wins = drawn((0, (0, 1), (0, 3), (0, 1)), (1, (0, 2)), (0, (0, 3)), (1, (0, 4)), (0, WINS))
    losses = drawn((0, (0, 3), (0, 1), (0, 3)), (1, (0, 2)), (0, (0, 3)), (1, WINS))
    assert played(agent, wins) == played(agent, losses) == {1}


@given(SEEDS)
def test_mcts_wins_every_won_position_and_loses_no_drawn_one(seed):
    game = arbitrary(seed, dice=0, cycles=False, scores=False, nodes=12)
    assert are_best(make_agent("mcts:simulations=3000", game).choose_actions(turn_at(game)), negamax(game, 12))


def test_mcts_proves_a_win_and_a_loss_that_averages_would_hide():
    needle = [*[LOSES] * 9, WINS]
    game = drawn((0, DRAWS, (0, 1)), (0, *needle), (0, DRAWS, (0, 3)), (1, *needle))
    agent = make_agent("mcts:simulations=300", game)
    assert [agent.action_values(np.array([node]))["1"] for node in (0, 2)] == [1, -1]
    assert [played("mcts:simulations=300", game, node) for node in (0, 2)] == [{1}, {0}]


@pytest.mark.parametrize("gamble", [[WINS, LOSES], [(0, 1), (0, 2)], (0, 3)], ids=["ends", "branches", "later"])
def test_mcts_proves_nothing_through_chance(gamble):
    others = (0, WINS), (1, WINS), (0, [WINS, LOSES])
    for sure, best in ((0.5, 1), (-0.5, 0)):
        assert played("mcts:simulations=2000,c=1", drawn((0, gamble, (sure, "draw")), *others)) == {best}


@pytest.mark.parametrize("agent", ["alphabeta:nodes=50000", "minimax", "mcts:simulations=20000", "optimal"])
def test_a_game_may_have_thousands_of_actions(agent):
    game = drawn((0, *[(0, 1)] * 2999, (0, 2), (0, 1)), (1, DRAWS, WINS), (1, LOSES, LOSES))
    assert make_agent(agent, game).choose_actions(turn_at(game, [0, 1])).tolist() == [2999, 1]


def test_no_search_reads_the_true_state_of_a_game_that_hides_some():
    game = drawn((0, WINS, LOSES), hidden=True)
    for agent in ("expectimax", "minimax", "alphabeta"):
        with pytest.raises(UserError, match="would cheat"):
            make_agent(agent, game)
    assert opening_moves(game, turn_at(game)).all()


def test_an_opening_throws_away_neither_a_win_nor_a_draw():
    solution = solve(game := make_game(TICTACTOE))
    rows = np.arange(0, len(solution.values), 7)
    turn = Decision({"states": solution.mdp.index.keys[rows]}, solution.mdp.legal[rows], rows, None)
    assert np.array_equal(opening_moves(game, turn), solution.q[rows] == solution.values[rows, None])


def test_endless_play_is_a_draw():
    game = drawn((0, LOSES, (0, 1)), (1, LOSES, (0, 0)))
    assert (solve(game).value, solve(game).win_rate) == (0, 0)
    assert played("optimal", game, 0) == played("optimal", game, 1) == {1}
    assert solve(drawn((0, (2, 1)), (1, (0, 1), LOSES))).value == 2


def test_the_winner_makes_progress_though_going_round_is_worth_as_much():
    game = drawn((0, (0, 0), (0, 1), (0, 2)), (1, (0, 0)), (1, (0, 3)), (0, (0, 0), [WINS, (0, 1)]))
    assert (solve(game).value, solve(game).win_rate) == pytest.approx((1, 1))
    assert (played("optimal", game, 0), played("optimal", game, 3)) == ({2}, {1})


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        ([(0, (0, 0), (1, 1)), (1, (2, "win"))], "never ends"),
        ([(0, (0, 0), [(0, 1), (0, 2)]), (0, WINS), (1, (0, 3)), (1, WINS)], "never ends"),
        ([(0, (1, 1)), (1, (1, 0))], "not settled in 4 sweeps"),
    ],
    ids=["points", "dice", "swings"],
)
def test_a_gain_that_only_a_last_move_could_keep_is_not_taken_for_the_value(nodes, message):
    """Sweeps alone would wait, and take it when no time is left for the reply."""
    with pytest.raises(UserError, match=f"{message}.*discount"):
        solve(drawn(*nodes))


def test_policy_iteration_is_refused():
    with pytest.raises(UserError, match="use the method value"):
        solve(drawn((0, WINS)), "policy")


def test_small_boards_have_their_known_values():
    assert (solve("connect4:width=4,height=4").value, solve("othello:size=4").value) == (0, -1)


def test_pig_has_its_known_chances():
    solution = solve("pig:goal=10")
    assert (solution.win_rate, solution.value) == pytest.approx((0.709424323, 2 * 0.709424323 - 1), abs=2e-9)
    assert solution.to_dict()["win_rates"] == pytest.approx([0.709424323, 0.290575677], abs=2e-9)
    assert solution.to_dict()["values"] == [solution.value, -solution.value]
