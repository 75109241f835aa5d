"""OpenSpiel's games, against its own solver."""

import pytest

from sparring import UserError, check, make_agent, make_game, solve
from sparring.evaluate import evaluate
from sparring.train import resume, train

pyspiel = pytest.importorskip("pyspiel")


@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("mnk", {"m": 3, "n": 2, "k": 3}),
        ("hex", {"num_rows": 2, "num_cols": 3}),
        ("nim", {"pile_sizes": "1;2;3"}),
        ("pig", {"winscore": 4, "diceoutcomes": 3, "horizon": 8}),
        ("catch", {"rows": 3}),
    ],
)
def test_solve_agrees_with_open_spiels_own_search(name, parameters):
    from open_spiel.python.algorithms.minimax import expectiminimax

    start = pyspiel.load_game(name, parameters).new_initial_state()
    theirs = expectiminimax(start, 100, None, 0)[0]
    assert solve(make_game(f"openspiel:{name}", **parameters)).value == pytest.approx(theirs)


def test_a_game_with_dice_passes_the_check_and_is_searched():
    assert not any(check("openspiel:pig,winscore=10").values())
    search = evaluate("openspiel:pig,winscore=10", ["mcts:simulations=50"], 60, threads=1, quiet=True).agents[0]
    assert search.win_rate.value > 0.6


def test_a_run_resumes_without_the_game_being_named(tmp_path):
    small = ("steps=500", "evaluation.episodes=4", "evaluation.times=1", "evaluation.frames=0", "threads=1")
    run = train("ppo", *small, game="openspiel:hex,board_size=3,image=true", out=tmp_path, quiet=True)
    assert resume(run, "steps=3000", quiet=True) and run.progress().steps >= 3000


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("tictactoe", "did you mean 'tic_tac_toe'"),
        ("hex,size=3", "unknown option of openspiel:hex 'size'"),
        ("matrix_rps", "move at once"),
        ("pig,players=3", "3 players"),
    ],
)
def test_a_game_that_cant_be_played_is_refused_with_the_reason(name, reason):
    with pytest.raises(UserError, match=reason):
        make_game(f"openspiel:{name}")


def test_poker_is_not_searched():
    with pytest.raises(UserError, match="would cheat"):
        make_agent("mcts", "openspiel:kuhn_poker")
