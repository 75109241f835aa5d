"""Searches and exact answers where payoffs are general."""

import pytest

from benchmarks.exact_answers import PIG_FOR_THREE
from sparring import DRAW, PLAYING, WIN, UserError, make_agent, make_game, solve
from sparring.agents.registry import BASELINES
from sparring.evaluate import evaluate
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


class Kingmaker(Fork):
    """Bob gets 4 either way, although rounding favours the move that ruins Ann."""

    leaves = Fork.leaves | {(0, 1): (0, 4 + 1e-15, 6)}


class Toss(Fork):
    """Ann's left is a toss of a coin for who chooses, and both of her moves pay her 1 at once."""

    def step(self, action, dice):
        if self.path:
            return super().step(action, dice)
        self.path = (action or dice.randrange(2),)
        return (1, 0, 0), PLAYING


@pytest.mark.parametrize(
    ("spec", "game", "move", "values"),
    [
        ("expectimax", Fork, "left", [5, 3]),
        ("alphabeta", Fork, "right", [0, 2]),
        ("optimal", Fork, "left", [5, 3]),
        ("expectimax", Kingmaker, "left", [5, 3]),
        ("optimal", Kingmaker, "left", [5, 3]),
        ("expectimax", Toss, "left", [5, 4]),
        ("alphabeta", Toss, "right", [2, 3]),
        ("optimal", Toss, "left", [5, 4]),
        ("optimal:sweeps=1", Toss, "left", [5, 4]),
        ("expectimax", Handshake, "dare", [1, 3]),
        ("optimal", Handshake, "dare", [1, 3]),
    ],
)
def test_max_n_passes_up_every_players_value_and_paranoid_search_fears_them_all(spec, game, move, values):
    assert at_start(spec, game) == (move, pytest.approx(values))


def test_a_heuristic_is_left_out_where_it_says_nothing_of_the_others():
    assert at_start("expectimax:depth=1", Handshake)[1] == [0, 0]
    with pytest.raises(UserError, match="pays each player"):
        make_agent("expectimax:evaluation=heuristic", Handshake)


def test_a_comparison_is_offered_no_paranoid_search_where_there_may_be_partners():
    def offered(game):
        return [name for name in ("expectimax", "alphabeta") if BASELINES[name].ladder(make_game(game))]

    assert [offered(game) for game in ("pig", PIG, Handshake)] == [
        ["alphabeta"],
        ["expectimax", "alphabeta"],
        ["expectimax"],
    ]


def test_pig_for_three_has_its_known_chances():
    solution = solve(PIG)
    found = solution.to_dict()
    assert found["win_rates"] == pytest.approx(PIG_FOR_THREE[10], abs=1e-9)
    assert found["values"] == pytest.approx([1.5 * chance - 0.5 for chance in PIG_FOR_THREE[10]], abs=1e-8)
    assert found["unsettled_states"] == 0
    assert "Wins for third: 10.6359%" in str(solution)


@pytest.mark.parametrize(("game", "values", "win_rates"), [(Fork, [5, 4, 0], [1, 0, 0]), (Toss, [5, 3, 2], [None] * 3)])
def test_totals_tell_the_solver_who_wins_only_if_they_are_paid_at_the_end(game, values, win_rates):
    found = solve(game).to_dict()
    assert (found["values"], found["win_rates"]) == (values, win_rates)


def test_the_gap_is_what_a_player_throws_away():
    best, worse = evaluate(
        Fork, ["optimal", "alphabeta"], 3, gap=True, opponent="optimal", opening=0, quiet=True
    ).agents
    assert (best.gap.value, worse.gap.value) == pytest.approx((0, (5 - 3) / 3))  # only as Ann does it go wrong


class Chore(Handshake):
    """Either may do the job for both, or leave it to the other."""

    actions = ("leave", "do")

    def step(self, action, dice):
        self.path = () if self.path else (0,)
        return ((1, 1), WIN) if action else ((0, 0), PLAYING)


class Dilemma(Fork):
    """Each would rather that the next player stopped the game than itself, and itself than the one after."""

    actions = ("stop", "pass")

    def reset(self, dice):
        self.mover = 0

    def to_move(self):
        return self.mover

    def step(self, action, dice):
        mover, self.mover = self.mover, (self.mover + 1) % 3
        if action:
            return (0, 0, 0), PLAYING
        return [(1, 0, 2)[(player - mover) % 3] for player in range(3)], DRAW

    def observe(self):
        return [self.mover]


def test_partners_do_not_stall_although_that_ties_with_finishing():
    assert at_start("optimal", Chore) == ("do", [1, 1])
    assert solve(Chore).win_rates == [1, 1]


def test_values_that_go_round_in_circles_are_reported():
    solution = solve(Dilemma)
    assert solution.to_dict()["unsettled_states"] == 3
    assert "Not settled" in str(solution)
