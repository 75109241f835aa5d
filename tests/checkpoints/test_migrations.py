"""What format version 1 stored. Never remake the fixtures: they stand for what users have on disk."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from sparring import UserError
from sparring.agents.registry import SHIPPED
from sparring.checkpoints.checkpoint import Checkpoint
from sparring.checkpoints.run import Run
from sparring.checkpoints.traces import Shard, Traces
from sparring.configs.loader import PRESETS
from sparring.train import record, resume, sweep
from tests.trials import run_trials_inline

FIXTURES = Path(__file__).parents[1] / "fixtures/format-1"
RUNS = ["league", "styles", "lstm-transformer", "zombies", "gym", "own-game"]


@pytest.fixture
def stored(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(FIXTURES, tmp_path / "stored"))
    run_trials_inline(monkeypatch)


def assert_ends_as_then(run, name):
    ours, theirs = Checkpoint.load(Run(Path(run)).last), Checkpoint.load(Path("resumed", name))
    assert ours.header.steps == theirs.header.steps and ours.arrays.keys() == theirs.arrays.keys()
    for key, array in theirs.arrays.items():
        if key == "module.example":  # format 3 stores more of them
            np.testing.assert_allclose(ours.arrays[key][: len(array)], array, atol=1e-4)
        elif not key.endswith("in_proj_bias"):  # a key's bias changes nothing, so Adam follows rounding errors there
            np.testing.assert_allclose(ours.arrays[key], array, atol=1e-4, err_msg=key)


@pytest.mark.parametrize("name", [*RUNS, "sweep"])
def test_each_checkpoint_plays_the_moves_that_it_did(name, stored, tmp_path):
    moves = json.loads(Path("moves.json").read_text())
    agents = [agent for agent in moves if agent.startswith(f"{name}/")]
    assert agents
    for number, agent in enumerate(agents):
        game, letters = moves[agent]
        (shard,) = record(game, agent, 2, tmp_path / str(number), threads=1, device="cpu", quiet=True).written()
        assert "".join(chr(ord("a") + action) for action in Shard.load(shard).actions) == letters, agent


@pytest.mark.parametrize("name", RUNS)
def test_a_run_cut_short_resumes_to_the_weights_that_it_would_have_reached(name, stored):
    assert resume(name, *["game=walk.py:Walk"] * (name == "own-game"), quiet=True)
    assert_ends_as_then(name, name)
    written = json.loads(Path(name, "run.json").read_text())
    assert written["format_version"] == 3 and written["config"]["evaluation"]["sample"] is False


def test_both_sides_of_a_league_keep_their_raw_inputs():
    config = Run(FIXTURES / "league").header.config
    assert config["network"]["standardise"] is config["league"]["other"]["network"]["standardise"] is False
    assert Run(FIXTURES / "gym").header.config["league"] is None


def test_a_sweep_goes_on_as_it_began_although_its_preset_has_changed(stored, monkeypatch):
    Path("newer.yaml").write_text("game: battle\nppo: {learning_rate: 0.5}\n")
    monkeypatch.setitem(PRESETS, "battle-ppo", Path("newer.yaml"))
    for _ in range(2):
        assert [trial.state.name for trial in sweep("sweep.yaml", out="sweep").trials] == ["COMPLETE"] * 3
    for trial in (1, 2):
        assert_ends_as_then(f"sweep/trials/{trial}", f"sweep-{trial}")


def test_a_sweep_learns_from_its_runs_that_its_game_has_changed(stored, monkeypatch):
    monkeypatch.setattr("sparring.envs.games.battle.game.Battle.version", 2)
    with pytest.raises(UserError, match="the game battle has changed"):
        sweep("sweep.yaml", out="sweep")


def test_a_sweep_is_refused_if_the_users_own_config_has_changed(stored):
    index = Path("sweep/sweep.json")
    index.write_text(index.read_text().replace("battle-ppo", "mine.yaml"))
    Path("mine.yaml").write_text("extends: battle-ppo\nreward: {discount: 0.5}\n")
    with pytest.raises(UserError, match="other than this sweep"):
        sweep("sweep.yaml", "train=mine.yaml", out="sweep")
    Path("mine.yaml").write_text("extends: battle-ppo\nreward: {discount: 0.98}\n")
    assert len(sweep("sweep.yaml", "train=mine.yaml", out="sweep").trials) == 3


def test_a_recording_of_a_users_game_goes_on_with_the_same_command(stored):
    shard = Path("own-game/traces/000000.safetensors")
    header, before = Traces(shard.parent).header, Shard.load(shard)
    shard.unlink()
    record("walk.py:Walk", header.agent, header.episodes, shard.parent, header.seed, header.noise, quiet=True)
    assert np.array_equal(Shard.load(shard).actions, before.actions)


@pytest.mark.parametrize(
    ("name", "read"),
    [
        ("cnn.safetensors", Checkpoint.load),
        ("lstm-transformer/checkpoints/last.safetensors", Checkpoint.load),
        ("tabular/checkpoints/last.safetensors", Checkpoint.load),
        ("traces/000000.safetensors", Shard.load),
        ("league/ghosts/traces/000000.safetensors", Shard.load),
        *((f"{run}/resume.safetensors", lambda path: Run(path.parent).learner_arrays()) for run in ("gym", "league")),
    ],
)
def test_a_zeroed_tail_is_noticed_without_a_checksum(name, read, stored):
    path = Path(name)
    read(path)
    path.write_bytes(path.read_bytes()[:-128] + bytes(128))
    with pytest.raises(UserError, match="is damaged"):
        read(path)


def test_a_linear_model_of_zeros_is_not_taken_for_damaged(stored):
    path = next(each for each in Path().rglob("last.safetensors") if Checkpoint.load(each).header.model == "linear")
    size = Checkpoint.load(path).arrays["weights"].nbytes
    path.write_bytes(path.read_bytes()[:-size] + bytes(size))
    assert not Checkpoint.load(path).arrays["weights"].any()


def test_no_sound_checkpoint_is_taken_for_damaged():
    paths = [SHIPPED["pacman"], *FIXTURES.rglob("checkpoints/*.safetensors")]
    assert {Checkpoint.load(path).header.model for path in paths} == {"network", "table", "linear"}


def test_work_that_began_with_pretrained_goes_on_with_the_network_of_that_release(tmp_path):
    traces = record("pacman:max_steps=20", "expectimax:depth=1,guide=pretrained-v1", 2, tmp_path, quiet=True)
    (shard,), index = traces.written(), tmp_path / "traces.json"
    before, header = Shard.load(shard).actions, json.loads(index.read_text().replace("pretrained-v1", "pretrained"))
    del header["checksum"], header["game"]["options"]["labyrinths"]
    index.write_text(json.dumps(header | {"format_version": 1}))
    shard.unlink()
    assert Traces(tmp_path).header == traces.header and traces.header.agent_digest == "79c3872fefbdc094"
    assert resume(tmp_path, quiet=True) and np.array_equal(Shard.load(shard).actions, before)
