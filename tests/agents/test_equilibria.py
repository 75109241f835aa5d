"""Game trees, best responses and the CFR family, against values from independent programs and from OpenSpiel."""

import json
import random
from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sparring import Game, UserError, make_agent, make_game, solve
from sparring.agents.exact import cfr
from sparring.agents.exact.exploitability import exploitability
from sparring.agents.exact.game_tree import cheap_tree, game_tree
from sparring.evaluate import evaluate
from tests.hands import Stakes
from tests.hidden_games import Coin, Peek

pyspiel = pytest.importorskip("pyspiel")

KUHN, KUHN3 = "openspiel:kuhn_poker", "openspiel:kuhn_poker,players=3"
GOOFSPIEL = "openspiel:goofspiel,num_cards=4,imp_info=true,points_order=descending"
game_of = cache(make_game)


@cache
def tree_of(name):
    return game_tree(game_of(name))


@pytest.mark.parametrize(
    ("name", "sizes", "states", "payoffs", "responses"),
    [
        (KUHN, (4, 24, 30), [6, 6], [0.125, -0.125], [0.5, 0.4166666667]),
        (KUHN3, (17, 288, 312), [16] * 3, [0.234375, -0.046875, -0.1875], [0.78125, 0.6458333333, 0.6354166667]),
        ("leduc", (157, 3780, 5520), [468, 468], [-0.078125, 0.078125], [2.0875, 2.6597222222]),
        (GOOFSPIEL, (0, 501, 576), [81, 81], [0, 0], [0.7083333333] * 2),
    ],
)
def test_sizes_and_the_values_of_uniform_play(name, sizes, states, payoffs, responses):
    tree = tree_of(name)
    plan = cfr.Regrets.fresh(tree.form).plan
    assert tuple(tree.sizes.values()) == sizes and tree.information_states == states
    assert cfr.expected(tree.form, plan, tree.form.payoffs) == pytest.approx(payoffs, abs=1e-9)
    assert cfr.best_response_values(tree.form, plan) == pytest.approx(responses, abs=1e-9)


@pytest.mark.parametrize(
    ("name", "method", "nash_convs"),
    [
        (KUHN, "cfr", {2: 0.5416666667, 10: 0.1373975876, 100: 0.0164519546, 1000: 0.0018752333}),
        (KUHN, "cfr+", {2: 0.5277777778, 10: 0.0653741813, 100: 0.0023888082, 1000: 0.0001747306}),
        (KUHN, "dcfr", {10: 0.0455575679, 100: 0.0033326839, 1000: 0.0002930005}),
        (KUHN, "pcfr+", {10: 0.0404131441, 100: 0.0000464591}),
        (KUHN3, "cfr", {2: 1.359375, 10: 0.3124812059, 100: 0.0370156242, 1000: 0.0039223354}),
        (KUHN3, "cfr+", {2: 1.2245370370, 10: 0.1493301756, 100: 0.0029549936, 1000: 0.0000320285}),
        (KUHN3, "dcfr", {10: 0.1014667492, 100: 0.0061347239}),
        ("leduc", "cfr", {2: 4.1226388889, 10: 1.7771579663, 100: 0.1914327060}),
        ("leduc", "cfr+", {2: 4.1158333333, 10: 1.2208778032, 100: 0.0268319899}),
        ("leduc", "dcfr", {10: 1.5576040940}),
        (GOOFSPIEL, "cfr", {2: 0.9644886364, 10: 0.2993096589, 100: 0.0651778967}),
        (GOOFSPIEL, "cfr+", {2: 0.8137626263, 10: 0.2859937567, 100: 0.0222597045, 1000: 0.0005360136}),
    ],
)
def test_the_average_policy_after_so_many_iterations(name, method, nash_convs):
    found = {sweeps: solve(game_of(name), method, sweeps) for sweeps in nash_convs}
    assert {sweeps: each.exploitability * len(each.values) for sweeps, each in found.items()} == pytest.approx(
        nash_convs, abs=1e-6
    )


@pytest.mark.parametrize(
    ("alpha", "eta", "pull", "nash_convs"),
    [
        (0.05, 0.1, 0, [0.3944821815, 0.2691111325]),
        (None, None, 0, [0.2356406275, 0.0582573259]),
        (1, 0.1, 0.05, [0.4082557748, 0.1882499434]),
    ],
)
def test_the_gradient_gives_magnetic_mirror_descents_path(alpha, eta, pull, nash_convs):
    form, owners = tree_of(KUHN).form, tree_of(KUHN).owners
    chances = np.abs(form.payoffs).clip(max=1 / 6)  # each leaf's
    policy = magnet = cfr.Regrets.fresh(form).policy

    def action_values(payoffs):
        values = cfr.gradient(form._replace(payoffs=payoffs), cfr.plan_of(form, policy))
        for sequence in reversed(range(2, len(values))):
            values[form.parents[owners[sequence]]] += policy[sequence] * values[sequence]
        return values

    found = []
    for step in range(1, 101):
        weight, rate = alpha or step**-0.5, eta or step**-0.5
        q = action_values(form.payoffs) / action_values(chances)
        policy = cfr.normalised(
            form, (policy * magnet ** (rate * weight) * np.exp(rate * q)) ** (1 / (1 + rate * weight))
        )
        magnet = cfr.normalised(form, magnet ** (1 - pull) * policy**pull)
        found.append(2 * cfr.exploitability_of(form, policy))
    assert [found[9], found[99]] == pytest.approx(nash_convs, abs=1e-6)


def test_solve_gives_leducs_value_and_optimal_plays_it(cli):
    solved = json.loads(cli("solve", "leduc", "--json")[1])
    assert solved["values"] == pytest.approx([-0.085606424, 0.085606424], abs=1e-5)
    assert solved["exploitability"] < 2e-5 and len(solved["win_rates"]) == 2
    words = ("leduc", "optimal", "random", "--opponent", "optimal", "--episodes", 20_000, "--exploitability", "--json")
    best, uniform = json.loads(cli("evaluate", *words)[1])["agents"]
    assert best["exploitability"] == pytest.approx(solved["exploitability"], abs=1e-9)
    assert uniform["exploitability"] == pytest.approx(4.7472222222 / 2) and uniform["mean_score"] < -0.5


@pytest.mark.parametrize("name", [KUHN, KUHN3, "openspiel:leduc_poker"])
def test_exploitability_equals_openspiels(name):
    game = game_of(name)
    spiel = pyspiel.load_game(name.partition(":")[2].replace(",players=3", "(players=3)"))
    table, agent = {}, make_agent("random", game)

    def probabilities(turn):
        chances = np.random.default_rng(len(table)).random(turn.masks.shape) ** 3 * turn.masks
        for row, instance in enumerate(turn.instances):
            state = instance.env.game.state
            pairs = [(action, chances[row, action] / chances[row].sum()) for action in state.legal_actions()]
            chances[row, turn.masks[row]] = [p for _, p in table.setdefault(state.information_state_string(), pairs)]
        return chances

    agent.probabilities = probabilities
    ours = exploitability(tree_of(name), [agent] * len(game.players)).value
    assert ours == pytest.approx(pyspiel.nash_conv(spiel, table) / len(game.players), abs=1e-9)


@given(st.integers(0, 1000))
def test_no_policy_beats_the_best_response(seed):
    form = tree_of(KUHN3).form
    weights = np.random.default_rng(seed).random((2, form.firsts[-1])) ** 4
    usual, changed = (cfr.normalised(form, each) for each in weights)
    is_own = form.movers[tree_of(KUHN3).owners] == seed % 3
    plan = cfr.plan_of(form, np.where(is_own, changed, usual))
    most = cfr.best_response_values(form, cfr.plan_of(form, usual))
    assert cfr.expected(form, plan, form.payoffs)[seed % 3] <= most[seed % 3] + 1e-12


def test_a_random_function_is_measured_by_its_moves():
    draw = random.Random(0).random

    def bluffer(seen):
        return int(seen[1] or seen[2] or draw() < 0.3)

    (result,) = evaluate(Coin, [bluffer], 10, exploitability=True, quiet=True).agents
    assert result.exploitability.kind == "sampled"
    assert result.exploitability.value == pytest.approx(0.5 * 0.3 / 2, abs=0.003)


def test_a_player_recalls_what_it_saw_and_an_equilibrium_uses_that():
    assert solve(Peek).values == pytest.approx([1, 0.5], abs=1e-4)
    (result,) = evaluate(make_game(Peek).on_side("first"), ["optimal"], 50, quiet=True).agents
    assert result.mean_score.value == 1


def test_the_sign_of_a_zero_tells_nothing():
    class Masked(Coin):
        def observe(self):
            return [self.mover, (2 * self.heads - 1) * float(not self.mover)]

    assert game_tree(make_game(Masked)).information_states == [2, 1]


def test_the_default_text_of_a_hidden_game_shows_only_the_observation():
    game = Coin()
    game.heads, game.mover = 1, 1
    assert game.text() == "observation: [False, False, True]"
    leduc = game_of("leduc").definition
    state = leduc.initial_state()
    assert Game.text(leduc, state) == f"observation: {game_of('leduc').observe('features', {'states': state[None]})[0]}"


def test_sides_that_choose_at_once_have_an_equilibrium():
    game = make_game(Stakes)
    assert solve(game, "cfr+").values == pytest.approx([0, 0], abs=1e-4)
    chances = make_agent("optimal:method=cfr+", game).action_probabilities(game.initial_state())
    assert list(chances.values()) == pytest.approx([0.25, 0.5, 0.25], abs=1e-3)
    (result,) = evaluate(game, ["random"], 10, exploitability=True, quiet=True).agents
    assert result.exploitability.value == pytest.approx(1 / 3)


def test_a_game_too_large_to_list_is_refused_or_bounded(monkeypatch):
    hearts = make_game("openspiel:hearts")
    assert cheap_tree(hearts) is None
    with pytest.raises(UserError, match="too large to solve"):
        solve(hearts)
    monkeypatch.setattr("sparring.evaluate.comparison.tree_if_small", lambda game: None)
    comparison = evaluate("leduc", ["random"], 4000, exploitability=True, response_steps=100_000, threads=1, quiet=True)
    found = comparison.agents[0].exploitability
    assert found.kind == "lower bound" and 1.5 < found.interval[0] < 4.7472222222 / 2
    assert "at least" in repr(comparison)


def test_a_gap_has_no_meaning_where_something_is_hidden():
    with pytest.raises(UserError, match="--exploitability"):
        evaluate("leduc", ["random"], gap=True, quiet=True)


@pytest.mark.parametrize("name", ["expectimax", "alphabeta:depth=2"])
def test_a_temperature_plays_the_softmax_of_a_searchs_values(name):
    game = make_game("pig:goal=10")
    state = {"scores": [2, 3], "total": 5, "to_move": "first"}
    weights = np.exp(np.array(list(make_agent(name, game).action_values(state).values())) / 0.1)
    chances = make_agent(name, game, temperature=0.1).action_probabilities(state)
    assert list(chances.values()) == pytest.approx(weights / weights.sum())
    assert sorted(make_agent(name, game).action_probabilities(state).values()) == [0, 1]


@pytest.mark.parametrize("name", ["pretrained:temperature={}", "mcts:simulations=100,temperature={}"])
def test_a_higher_temperature_is_an_easier_opponent(name):
    agents = [name.format(temperature) for temperature in (0, 100)]
    _, hot = evaluate("connect4", agents, 60, opponent="mcts:simulations=20", threads=1, quiet=True).agents
    assert hot.mean_score_diff.interval[1] < 0
