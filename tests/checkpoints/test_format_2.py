"""What release 0.2.0 stored. Never remake the fixtures: they stand for what users have on disk."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from sparring.agents.registry import build_agent
from sparring.checkpoints.checkpoint import Checkpoint
from sparring.checkpoints.migrations.configs import with_choices_of_version_2
from sparring.checkpoints.run import Run
from sparring.checkpoints.traces import Shard, Traces
from sparring.configs.loader import merged, read_yaml
from sparring.experiments.compare import tasks
from sparring.experiments.sweeps.header import SweepHeader
from sparring.experiments.sweeps.plan import SweepConfig
from sparring.experiments.sweeps.trial import Trial
from sparring.models.user_module import NAMED
from sparring.train import DQN, PPO, SoftQ, compare, record, resume, sweep, train
from tests.checkpoints.test_migrations import assert_ends_as_then
from tests.trials import run_trials_inline

FIXTURES = Path(__file__).parents[1] / "fixtures/format-2"
MOVES = json.loads((FIXTURES / "moves.json").read_text())
RUNS = {
    "soft-q": [],
    "replay": ["game=lamp.py:Lamp"],
    "self-play": [],
    "alphazero": [],
    "continuous": [],
    "standardised": ["game=lamp.py:Lamp"],
    "module": ["game=lamp.py:Lamp", "network.module=lamp.py:Trunk,width=6"],
    "pettingzoo": ["game=pettingzoo:classic.tictactoe_v3"],
}
COMPARED = ("battle", "steps=600", "network.hidden=[4]", "saving.keep=0", "evaluation.frames=0")


@pytest.fixture(autouse=True)
def stored(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(FIXTURES, tmp_path / "stored"))
    run_trials_inline(monkeypatch)
    yield
    NAMED.pop("Trunk", None)


@pytest.mark.parametrize("agent", MOVES)
def test_each_checkpoint_plays_the_moves_that_it_did(agent):
    game, moves = MOVES[agent]
    episodes = 1 if "Pendulum" in game else 2
    (shard,) = record(game, agent, episodes, "played", threads=1, device="cpu", quiet=True).written()
    assert Shard.load(shard).actions.ravel() == pytest.approx([float(move) for move in moves.split()], abs=2e-3)


@pytest.mark.parametrize("name", RUNS)
def test_a_run_cut_short_resumes_to_the_weights_that_it_would_have_reached(name):
    assert resume(name, *RUNS[name], quiet=True)
    assert_ends_as_then(name, name)


def test_a_scripts_model_loads_by_the_name_that_it_was_saved_under():
    model = PPO.load("script", env="Pendulum-v1")
    assert model.num_timesteps == 128
    assert model.learn(64, reset_num_timesteps=False).num_timesteps == 192


def test_traces_of_a_turn_based_game_are_cloned_and_their_recording_goes_on():
    (shard,) = Traces(Path("traces")).written()
    before = Shard.load(shard)
    evaluation = {"times": 1, "episodes": 2, "frames": 0, "opponents": ["random"]}
    config = {"game": "connect4", "traces": "traces", "clone": {"epochs": 1, "validation": 0}, "evaluation": evaluation}
    run = train(config, out="clone", quiet=True)
    assert run.progress().steps == len(before.actions) - 3  # each game's last position is no example
    shard.unlink()
    assert resume("traces", quiet=True)
    assert np.array_equal(Shard.load(shard).actions, before.actions)


def test_a_sweep_goes_on_with_the_same_command():
    trials = sweep("sweep.yaml", out="sweep").trials
    assert [trial.state.name for trial in trials] == ["COMPLETE"] * 2


def test_a_comparison_gives_the_same_scores_with_the_same_command(monkeypatch):
    slow = "mcts:simulations=300"  # would think for half a minute, and the search of 30 simulations shows the same
    monkeypatch.setattr(tasks, "build_agent", lambda spec, game: build_agent(spec.replace(slow, "random"), game))
    comparison = compare(*COMPARED, minutes=3, out="comparison", quiet=True)
    scores = {agent.name: agent.mean_score.value for agent in comparison.agents}
    then = json.loads(Path("scores.json").read_text())
    then["Soft Q"] = then.pop("DQN")
    then["AlphaZero without search"] = then.pop("AlphaZero")
    then[slow] = then["random"]
    assert scores == pytest.approx(then)
    assert comparison.verdict.winner is None and "trained only once" in comparison.summary[0]


def test_soft_q_gets_its_own_name_and_its_run_keeps_its_files():
    assert resume("soft-q", quiet=True) and not resume("soft-q")
    run = Run(Path("soft-q"))
    assert {point.stage for point in run.evaluations()} == {"soft_q"} and len(run.evaluations()) == 3
    assert run.header.config["dqn"] is None and run.named("soft_q") == Path("soft-q/checkpoints/dqn.safetensors")
    assert resume("soft-q", "steps=1024", quiet=True) and Checkpoint.load(run.named("soft_q")).header.steps == 1024
    assert Checkpoint.load(Path("resumed/soft-q")).header.learner == "soft_q"
    assert SoftQ.load("resumed/soft-q").n_steps == 16 and DQN.load("resumed/replay").buffer_size == 256


def test_a_sweeps_further_trials_learn_as_its_first_did():
    plan = SweepConfig.parse(read_yaml(Path("sweep.yaml")), "sweep")
    base = SweepHeader.read_json(Path("sweep/sweep.json")).base
    trial = Trial.of(plan, base, {"dqn.td_lambda": "0.5"}, Path("again"))
    run = train(trial.config, "threads=1", out="again", quiet=True)
    ours, theirs = (Checkpoint.load(each.last).arrays for each in (run, Run(Path("sweep/trials/0"))))
    for name, array in theirs.items():
        np.testing.assert_allclose(ours[name], array, atol=1e-4)


@pytest.mark.parametrize(
    ("config", "suits_soft_q", "expected"),
    [
        ({"ppo": {"optimiser": "auto"}}, True, {"ppo": {"defaults": "auto"}}),
        (
            {"ppo": {"optimiser": "auto", "learning_rate": "1"}},
            True,
            {"ppo": {"defaults": "adam", "learning_rate": "1"}},
        ),
        ({"ppo": {"optimiser": "auto"}, "start": "a"}, True, {"ppo": {"defaults": "adam"}, "start": "a"}),
        ({"dqn": {"replay": "auto"}}, True, {"dqn": None, "soft_q": {}}),
        ({"dqn": {"replay": "auto"}}, False, {"dqn": {}}),
        ({"dqn": {"replay": "auto", "buffer_size": "9"}}, True, {"dqn": {"buffer_size": "9"}}),
    ],
)
def test_a_sweeps_config_keeps_the_choices_that_its_keys_made(config, suits_soft_q, expected):
    free = {"ppo": {"bound_coef": 0}} if "ppo" in config else {}
    assert with_choices_of_version_2(config, lambda: suits_soft_q) == merged(expected, free)
