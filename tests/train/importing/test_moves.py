import gymnasium
import numpy as np
import pytest

from sparring import UserError, make_game
from sparring.envs.core.contract import PLAYING, TIMEOUT, WIN
from sparring.evaluate import moments
from sparring.train import record
from tests.train.importing.logs import Nim, columns, imported


def test_moves_are_replayed_through_compiled_rules_and_can_be_watched(tmp_path):
    traces = imported("connect4", tmp_path, "a.txt", "# Two games\n1. 4 5 2. 4 5 3. 4 5 4. 4\n\n172\n")
    found = columns(traces)
    assert found["actions"] == [3, 4, 3, 4, 3, 4, 3, 0, 0, 6, 1, 0]
    assert found["results"] == [PLAYING] * 7 + [WIN] + [PLAYING] * 3 + [TIMEOUT]
    assert found["movers"] == [0, 1, 0, 1, 0, 1, 0, 0, 0, 1, 0, 1]
    assert traces.header.has_rewards and not traces.header.observations
    assert len(list(moments(traces.folder))) == 8


@pytest.mark.parametrize("name", [Nim, "othello", "openspiel:tic_tac_toe", "pettingzoo:classic.tictactoe_v3"])
def test_the_moves_of_a_recording_give_the_recording_again(tmp_path, name):
    game = make_game(name)
    recorded = columns(record(game, "random", 6, tmp_path / "recorded", quiet=True))
    rows = zip(recorded["actions"], recorded["results"], strict=True)
    text = "".join("\n" if result else f"{game.actions[action]}, " for action, result in rows)
    assert name != "othello" or "pass" in text
    traces = imported(game, tmp_path, "a.txt", text.replace("pass, ", ""))
    found = columns(traces)
    for each in (found, recorded):  # nothing is legal after the end, and nothing reads that
        each["masks"] = [mask for mask, result in zip(each["masks"], each["results"], strict=True) if not result]
    assert found == recorded


@pytest.mark.parametrize(
    ("game", "text", "message"),
    [
        ("connect4", "4 4\n4 8", "line 2: move 2, '8', is not a move of connect4"),
        ("connect4", "4444444", "line 1: move 7, '4', is illegal there; the legal moves are 1, 2, 3, 5, 6, 7"),
        ("connect4", "45454545", "line 1: move 8, '5', comes after the game's end"),
        ("pig", "roll hold", "line 1: pig has chance.*seed=N"),
        ("openspiel:kuhn_poker", "0 0", "has chance"),
        (lambda: Nim(spread=3), "take one", "has chance"),
        ("gym:Pendulum-v1", "0", "needs one named move at a time"),
    ],
)
def test_moves_that_cannot_be_replayed_say_why(tmp_path, game, text, message):
    with pytest.raises(UserError, match=message):
        imported(game, tmp_path, "a.txt", text)


def test_a_seed_gives_the_luck_of_gymnasiums_reset(tmp_path):
    env = gymnasium.make("CartPole-v1")
    seen = [env.reset(seed=5)[0].tolist(), env.step(1)[0].tolist()]
    traces = imported("gym:CartPole-v1", tmp_path, "a.txt", "seed=5 1")
    assert columns(traces)["features"] == seen
    with pytest.raises(UserError, match="other luck than the log's"):
        list(moments(traces.folder))

    env = gymnasium.make("sparring/Pacman-v0")
    env.reset(seed=5)
    last = [env.step(4)[0] for _ in range(8)][-1]
    states = columns(imported("pacman", tmp_path, "b.txt", "Seed = 5: " + "stop " * 8))["states"]
    game = make_game("pacman")
    assert (game.observe("features", {"states": np.array(states, game.state_dtype)})[-1] == last).all()
