"""`check --against` passes true ports and names planted faults, and only a pass lets a checkpoint cross over."""

import re
import shutil
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse

import sparring
from sparring import UserError
from sparring.agents.registry import load_checkpoint
from sparring.envs.ports import frequencies
from sparring.evaluate import evaluate
from sparring.train import train
from tests.envs.ports import originals

FIXTURES = Path(__file__).parents[2] / "fixtures/format-1"
PORT, TRAINED = f"{FIXTURES / 'walk.py'}:Walk", FIXTURES / "own-game"
ORIGINAL = f"{originals.__file__}:WalkEnv"

check = partial(sparring.check, episodes=256)


def score(agent, game):
    return evaluate(game, [agent], episodes=200, threads=1, quiet=True).agents[0].mean_score.value


@pytest.fixture
def original(tmp_path):
    """A version of the original that no other test has checked."""
    path = Path(shutil.copy(originals.__file__, tmp_path))
    path.write_text(f"{path.read_text()}\nPLACE = {str(tmp_path)!r}\n")
    return f"{path}:WalkEnv"


@pytest.mark.parametrize("options", ["", ",tells=false"])
def test_a_true_port_of_a_game_with_chance_passes(cli, options):
    code, out, _ = cli("check", PORT, "--against", ORIGINAL + options, "--episodes", 512)
    assert code == 0 and "compared by frequencies" in out and "of 512 episodes" in out


@pytest.mark.parametrize(
    ("fault", "named"),
    [
        ("chance=0.6", r"the reward is 10 in [\d.]+% of [\d,]+ steps of Walk, and in [\d.]+% "),
        ("slip=0.3", r"features\[[12]\] changes by -?1 in 0% of [\d,]+ steps of Walk.*WalkEnv shows it in episode \d+"),
        ("prize=10.1", r"the reward is 10(\.1)? in .* 0% of"),
        ("blocked=1", r"the mask of action left is illegal in 0% of [\d,]+ steps of Walk, and in [1-9][\d.]+% "),
        ("limit=8", "the ending is none in Walk, and a timeout in WalkEnv, in episode \\d+, step 8, "),
        ("places=5", r"spaces: .* Walk has features \(4,\), and WalkEnv has place \(5,\)"),
    ],
)
def test_a_fault_in_a_game_with_chance_is_named(cli, fault, named):
    code, out, _ = cli("check", PORT, "--against", f"{ORIGINAL},{fault}", "--episodes", 1024)
    assert code == 1 and re.search(named, out), out


def test_a_game_without_chance_is_compared_step_by_step():
    pytest.importorskip("pettingzoo")
    faults = check(originals.race, originals.race)
    assert not any(faults.values()) and "compared step by step" in repr(faults)


@pytest.mark.parametrize(
    ("fault", "named", "step", "total"),
    [
        ({"hidden_at": 4}, "the observation features[1] is 0 in the port, and 4 in the original", 2, 4),
        ({"barred": 2}, "the mask of action 1 is illegal in the port, and legal in the original", 1, 2),
        ({"again": 6}, "the mover is one in the port, and other in the original", 3, 6),
        ({"misere": True}, "the reward is -1 in the port, and 1 in the original", 4, 7),
    ],
)
def test_the_first_difference_is_named_with_the_actions_that_lead_to_it(fault, named, step, total):
    pytest.importorskip("pettingzoo")
    found = check(partial(originals.race, **fault), originals.race)["play"]
    assert found.startswith(named)
    actions = re.search(rf"episode \d+, step {step}, after the actions (.*)", found)[1].split(", ")
    assert len(actions) == step and min(7, sum(1 + int(action) for action in actions)) == total


def test_the_evidence_is_that_of_whole_blocks():
    # The port hits 2 of 2 and 1 of 2, and the original 0 of 1 and 0 of 1. The pooled rate is 1/2, so D is 1.5 and 0.5.
    is_ports, blocks = np.array([1, 1, 1, 1, 0, 0, 1], bool), np.array([0, 0, 1, 1, 0, 1, 1])
    holds, happens = (sparse.csr_array(np.array([each], float).T) for each in ([1] * 6 + [0], [1, 1, 1, 0, 0, 0, 1]))
    evidence, rates = frequencies._evidence(holds, happens, is_ports, blocks)
    assert evidence.item() == pytest.approx(2**2 / (1.5**2 + 0.5**2)) and rates.ravel().tolist() == [0.75, 0]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["pig", "--against", "pig", "--episodes", 5], "at least 256"),
        (["pig", "--against", "gym:Pendulum-v1"], "needs discrete actions"),
        (["pig", "--against", "pog"], "did you mean 'pig'"),
    ],
)
def test_bad_input_is_refused(cli, words, message):
    code, _, error = cli("check", *words)
    assert code == 2 and message in error


def test_a_checkpoint_plays_the_original_once_they_have_passed_and_until_that_changes(original):
    advice = "trained on Walk, not WalkEnv.*sparring check PORT --against ORIGINAL"
    with pytest.raises(UserError, match=advice):
        sparring.make_agent(TRAINED, original)
    assert not any(check(PORT, original).values())

    on_port, on_original = sparring.load_policy(TRAINED), sparring.load_policy(TRAINED, game=original)
    for place in range(3):
        assert on_original.predict({"place": place})[0] == on_port.predict(np.eye(4)[place])[0]
    assert score(TRAINED, original) == pytest.approx(score(TRAINED, PORT), abs=0.6)

    with pytest.raises(UserError, match=advice):
        sparring.make_agent(TRAINED, f"{original},prize=5")
    assert check(PORT, f"{original},prize=5")["play"]
    with pytest.raises(UserError, match=advice):
        sparring.make_agent(TRAINED, f"{original},prize=5")
    path = Path(original.rpartition(":")[0])
    path.write_text(path.read_text().replace("-1.0", "-2.0"))
    with pytest.raises(UserError, match=advice):
        sparring.make_agent(TRAINED, original)


def test_a_failure_takes_back_an_earlier_pass(original):
    check(PORT, original)
    assert check(PORT, f"{original},max_steps=2")["play"]
    with pytest.raises(UserError, match="trained on Walk"):
        sparring.make_agent(TRAINED, original)


def test_a_checkpoint_is_fine_tuned_on_the_original_and_goes_back_to_the_port(original, tmp_path):
    check(original, PORT)
    small = ["steps=256", "threads=1", "evaluation.times=1", "evaluation.episodes=2", "evaluation.baselines="]
    train("ppo", *small, game=original, start=str(TRAINED), out=tmp_path / "run", quiet=True)
    assert [spec.name for spec in load_checkpoint(tmp_path / "run").header.observations] == ["place"]
    assert score(tmp_path / "run", PORT) == pytest.approx(score(tmp_path / "run", original), abs=0.6)
