"""Games in users' own files."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import sparring
from sparring.envs import BUILT_IN_GAMES
from sparring.envs.custom.checking import faults
from sparring.envs.sb3_env import GameVecEnv
from sparring.evaluate import evaluate, moments
from sparring.train import record, resume, train

EXAMPLE = f"{Path(__file__).parents[3] / 'examples' / 'game2048.py'}:Game2048"
WALK = """
import numpy as np
from sparring import DRAW, PLAYING, WIN, Encoder, Game, Rules, choose, rule

PRIZE = 5.0

@rule
def reset(state, data, dice):
    state[0] = 0

@rule
def legal(state, data, action):
    return True

@rule
def step(state, data, action, dice):
    state[0] += action * choose(dice, (1.0, 3.0))
    return (PRIZE, WIN) if state[0] == 3 else (-1.0, PLAYING)

@rule
def features(state, data, out):
    out[state[0]] = 1

class Walk(Game):
    actions = ("wait", "go")
    state_size = 1
    max_steps = 30
    rules = Rules(reset, step, legal)
    encoders = {"features": Encoder(features, (4,))}
"""
QUICK = ("steps=3000", "evaluation.times=1", "evaluation.episodes=4", "device=cpu")


@pytest.fixture
def walk(tmp_path):
    def write(old="", new=""):
        assert old in WALK
        (tmp_path / "walk.py").write_text(WALK.replace(old, new))
        return f"{tmp_path / 'walk.py'}:Walk"

    return write


def command(*words, **environment):
    return subprocess.run(
        [sys.executable, "-m", "sparring", *words], env=os.environ | environment, capture_output=True, text=True
    )


@pytest.mark.parametrize(
    "game",
    [
        *({"zombies": "zombies:population=12"}.get(name, name) for name in BUILT_IN_GAMES),
        "pacman:layout=hard,ghosts=directional",
        "chase:chasers=2,stamina=3",
        EXAMPLE,
    ],
)
def test_our_games_keep_the_contract(game):
    assert set(faults(sparring.make_game(game).definition).values()) == {None}


def test_check_passes_a_sound_game_and_catches_an_index_out_of_bounds(cli, walk):
    assert cli("check", walk())[0] == 0
    game = walk("(4,)", "(3,)")
    code, out, _ = cli("check", game)
    assert code == 1 and "walk.py, line 22: an index is out of bounds" in out
    assert "walk.py, line 22" in command("check", game, NUMBA_DISABLE_JIT="1").stdout


@pytest.mark.parametrize("as_object", [False, True], ids=["class", "object"])
def test_a_class_or_an_object_goes_wherever_a_games_name_does(walk, tmp_path, as_object):
    kind = type(sparring.make_game(walk()).definition)
    game = kind() if as_object else kind
    assert sparring.solve(game).value == pytest.approx(2)
    assert evaluate(game, [sparring.make_agent("expectimax", game)], 5).agents[0].win_rate.value == 1
    assert record(game, "optimal", 2, tmp_path / "traces").header.game.name == "Walk"
    assert GameVecEnv(game, 2).reset().tolist() == 2 * [[1, 0, 0, 0]]
    assert list(moments(game, "optimal")) == list(moments(walk(), "optimal"))


def test_the_package_plays_where_no_cache_can_be_written(walk, tmp_path):
    """A file in the place of each folder stops root too, which permissions would not."""
    copy = shutil.copytree(
        Path(sparring.__file__).parent, tmp_path / "site" / "sparring", ignore=shutil.ignore_patterns("__pycache__")
    )
    for folder in [copy, *filter(Path.is_dir, copy.rglob("*"))]:
        (folder / "__pycache__").touch()
    (blocked := tmp_path / "blocked").touch()
    places = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), str(blocked))
    places |= {"PYTHONPATH": str(copy.parent), "PYTHONSAFEPATH": "1"}
    played = command("evaluate", walk(), "random", "--json", **places)
    assert json.loads(played.stdout)["agents"][0]["mean_score"] < 5, played.stderr
    assert not list(tmp_path.rglob("*.nb[ci]"))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("    state[0] = 0", "    state[0] = 'zero'", "walk.py, line 9: Numba can't compile"),
        ("    return True", "    return helper()\ndef helper(): return True", "line 13.*needs @rule too"),
        ("@rule\ndef legal", "def legal", "legal needs the decorator @rule"),
        ("(PRIZE, WIN) if state[0] == 3 else (-1.0, PLAYING)", "1.0", r"returns the wrong things.*\(reward, result\)"),
        ("    state[0] = 0", "    SEEN[0] = 0\nSEEN = np.zeros(1)", "line 9.*can't write to a global array"),
        ("PRIZE = 5.0", "PRIZE = (", "walk.py, line 5"),
        ("PRIZE = 5.0", "PRIZE = 1 / 0", "walk.py, line 5: ZeroDivisionError"),
        ("    state_size = 1\n", "", "must set state_size or state_fields"),
        ("class Walk", "class Walker", "did you mean 'Walker'"),
    ],
)
def test_a_fault_in_the_file_is_one_message_with_its_line(walk, old, new, message):
    with pytest.raises(sparring.UserError, match=message):
        sparring.make_game(walk(old, new))


def test_an_edit_never_runs_stale_code_even_in_a_module_that_the_file_imports(walk, tmp_path):
    game = walk("PRIZE = 5.0", "from prizes import PRIZE")
    for prize in (5, 6):
        (tmp_path / "prizes.py").write_text(f"PRIZE = {prize}.0")
        assert sparring.solve(game).value == pytest.approx(prize - 3)
        assert json.loads(command("solve", game, "--json").stdout)["value"] == pytest.approx(prize - 3)


def test_a_game_plays_the_same_as_plain_python(walk):
    words = ("evaluate", walk(), "expectimax:depth=3", "mcts:simulations=9", "optimal", "--episodes", "9", "--json")
    plain = command(*words, NUMBA_DISABLE_JIT="1")
    scores = [[agent["mean_score"] for agent in json.loads(run.stdout)["agents"]] for run in (plain, command(*words))]
    assert scores[0] == scores[1]
    assert plain.stderr == ""


@pytest.mark.parametrize("stage", ["ppo", "dqn", "tabular", "approx", "clone"])
def test_every_learner_masters_a_users_game(walk, tmp_path, stage):
    config = {"game": walk(), "steps": 40_000, "device": "cpu", "evaluation": {"times": 1}, stage: {}}
    config |= {"record": {"expert": "alphabeta:depth=5,evaluation=score", "episodes": 500}} if stage == "clone" else {}
    config["clone" if stage == "clone" else stage] = {"n_envs": 32} if stage in ("ppo", "dqn") else {}
    (agent,) = evaluate(config["game"], [train(config, out=tmp_path / "run").last], 50, gap=True).agents
    assert agent.gap.value == pytest.approx(0, abs=1e-6)


def test_a_run_of_a_users_game_resumes_only_when_its_unchanged_file_is_named_again(walk, tmp_path):
    marker = tmp_path / "ran"
    game = walk("PRIZE = 5.0", f"PRIZE = 5.0; open({str(marker)!r}, 'w').close()")
    run = train("dqn", f"game={game}", *QUICK, out=tmp_path / "run")
    marker.unlink()
    refused = command("resume", str(run.folder), "steps=6000")
    assert (refused.returncode, marker.exists()) == (2, False)
    assert "add game=FILE.py:CLASS" in refused.stderr

    source = (tmp_path / "walk.py").read_text()
    (tmp_path / "walk.py").write_text(source.replace("5.0", "7.0"))
    with pytest.raises(sparring.UserError, match="code of Walk that has changed"):
        resume(run.folder, "steps=6000", f"game={game}")
    (tmp_path / "moved.py").write_text(source + "# A comment changes nothing.\n")
    assert resume(run.folder, "steps=6000", f"game={tmp_path / 'moved.py'}:Walk")
    assert run.progress().steps >= 6000


def test_traces_of_a_users_game_outlive_a_change_to_its_features(walk, tmp_path):
    traces = record(walk(), "optimal", 50, tmp_path / "traces")
    config = {"game": walk("(4,)", "(9,)"), "traces": traces.folder, "clone": {}}
    assert train(config, *QUICK, out=tmp_path / "run").progress().evaluations[-1].win_rate == 1


@pytest.mark.parametrize(
    ("row", "slid", "points"),
    [
        ([1, 1, 1, 1], [2, 2, 0, 0], 8),
        ([2, 1, 1, 0], [2, 2, 0, 0], 4),
        ([0, 3, 0, 3], [4, 0, 0, 0], 16),
        ([1, 1, 1, 0], [2, 1, 0, 0], 4),
    ],
)
def test_2048_slides_merges_once_and_adds_a_two_or_a_four(row, slid, points):
    game = sparring.make_game(EXAMPLE)
    outcomes = game.outcomes(np.array(row + [0] * 12), "left")
    empty = 12 + slid.count(0)
    assert {outcome.reward for outcome in outcomes} == {points}
    assert np.min([outcome.state for outcome in outcomes], axis=0).tolist() == slid + [0] * 12
    assert sorted(outcome.probability for outcome in outcomes) == pytest.approx(
        [0.1 / empty] * empty + [0.9 / empty] * empty
    )


def test_search_wins_a_short_2048():
    search, random = evaluate(f"{EXAMPLE},goal=512", ["expectimax", "random"], 20).agents
    assert search.win_rate.value > 0.8 > 0.1 > random.win_rate.value


def test_a_game_that_no_module_holds_plays_in_a_second_process_too():
    script = "import runpy, sys; print(runpy.run_path(sys.argv[1])['Cues']().initial_state().tolist())"
    command = [sys.executable, "-c", script, Path(__file__).parents[2] / "cue_game.py"]
    assert subprocess.check_output(command) == subprocess.check_output(command)
