import json

import pytest
from PIL import Image

import sparring
from sparring import solve
from sparring.agents.exact import mdp
from sparring.evaluate import evaluate
from sparring.train import evaluate_policy, values
from tests.envs.games.test_small_games import grid_game
from tests.toys import Coin, Mixed, ShortOrLong, Spinner, Treadmill


@pytest.mark.parametrize("method", ["value", "policy"])
def test_known_values(tmp_path, method):
    assert solve(Coin(), method).to_dict().items() >= {"states": 1, "value": 0.5, "win_rate": 0.5}.items()
    assert solve(ShortOrLong(), method).value == pytest.approx(50.5)
    # A move east works with chance 0.8: V = 0.9 * (0.8 * 10 + 0.2 * V).
    assert solve(grid_game(tmp_path, "S 10"), method).value == pytest.approx(7.2 / 0.82)
    # Waiting looks better than the exit for 10,000 sweeps, but never ends.
    assert solve(
        grid_game(tmp_path, "S -100", discount=1, noise=0, living_reward=-0.01), method
    ).value == pytest.approx(-100.01)


@pytest.mark.parametrize("game", ["pacman:layout=tiny", "gridworld:grid=discountgrid", "battle", "chase:size=5"])
def test_value_and_policy_iteration_agree(game):
    assert solve(game, "policy").values == pytest.approx(solve(game).values, abs=1e-6)


@pytest.mark.parametrize("method", ["value", "policy"])
@pytest.mark.parametrize(("grid", "living_reward"), [("S . 1", 0.1), ("S . .", -1), ("S . .", 0)])
def test_an_undiscounted_game_that_never_ends_gets_a_message(tmp_path, method, grid, living_reward):
    with pytest.raises(sparring.UserError, match="never ends"):
        solve(grid_game(tmp_path, grid, discount=1, living_reward=living_reward), method)


def test_a_game_that_is_too_large_or_cannot_be_listed_is_refused(monkeypatch):
    monkeypatch.setattr(mdp, "MAX_STATES", 5000)
    with pytest.raises(sparring.UserError, match="over 5,000 states"):
        solve("pacman")
    with pytest.raises(sparring.UserError, match="can't be listed"):
        solve(Spinner())


def test_the_gap_is_the_optimum_less_the_return_under_the_games_discount():
    game = sparring.make_game("gridworld")
    best, random = evaluate(game, ["optimal", "random"], 20_000).agents
    returns = random.episodes.scores * 0.9 ** (random.episodes.steps - 1)
    assert best.gap.value == pytest.approx(0, abs=1e-9)
    assert random.gap.value == pytest.approx(solve(game).value - returns.mean(), abs=0.005)


def test_a_timeout_forgoes_all_that_was_still_to_come():
    (cut_short,) = evaluate("battle:max_steps=5", ["optimal"], 10).agents
    assert cut_short.gap.value == pytest.approx(1)


@pytest.mark.parametrize("method", ["monte-carlo", "td"])
def test_passive_learning_finds_a_policys_true_values(method):
    game = sparring.make_game("gridworld")
    exact, learnt = solve(game), evaluate_policy(game, "optimal", method, 20_000)
    assert learnt.start_value == pytest.approx(exact.value, abs=0.015)
    assert learnt.of(game.from_dict({"at": [2, 0]})) == pytest.approx(0.8478, abs=0.015)


def test_td_bootstraps_through_a_timeout():
    assert evaluate_policy(Treadmill(discount=0.8), "random", "td", 2000).start_value == pytest.approx(5, abs=0.01)


def test_solve_prints_json(cli):
    figures = json.loads(cli("solve", "gridworld", "--sweeps", 6, "--json")[1])
    assert (figures["states"], figures["value"]) == (11, pytest.approx(0.2135, abs=1e-4))


def test_values_are_shown_sweep_by_sweep_as_text_and_pictures(cli, tmp_path):
    assert [each.start.value > 0 for each in values("gridworld", "optimal:sweeps=6", each=True)] == [False] * 6 + [True]
    _, out, _ = cli("values", "gridworld", "optimal:sweeps=2", "--each", "--picture", tmp_path / "v.gif")
    assert "0.72 >" in out and "exit -1.00" in out
    assert Image.open(tmp_path / "v.gif").n_frames == 3


def test_a_solution_names_the_opponent_that_it_assumes(cli):
    game = "pacman:layout=tiny,ghosts=directional"
    assert "Opponent: directional ghosts" in cli("solve", game)[1]
    assert json.loads(cli("solve", game, "--json")[1])["opponent"] == "directional ghosts"
    assert solve("chase:size=5").opponent.startswith("chasers, choosing at random")
    assert solve(Mixed()).opponent.startswith("the other side, choosing at random")
    assert solve(Coin()).opponent is solve("pacman:layout=tiny,num_ghosts=0").opponent is None


def test_optimal_gives_the_chances_with_which_it_plays(tmp_path):
    game = grid_game(tmp_path, "1 S 1 # . 5", noise=0)
    agent = sparring.make_agent("optimal", game)
    tied = game.initial_state()
    assert agent.action_values(tied)["west"] == agent.action_values(tied)["east"]
    assert agent.action_probabilities(tied) == {"north": 0, "west": 1, "south": 0, "east": 0}
    unreachable = game.from_dict({"at": [4, 0]})
    assert agent.action_probabilities(unreachable) == {"north": 0, "west": 0, "south": 0, "east": 1}
