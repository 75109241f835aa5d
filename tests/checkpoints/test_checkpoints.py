import json
import pickle
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import sparring
from sparring.checkpoints import files
from sparring.checkpoints.checkpoint import Checkpoint, CheckpointHeader
from sparring.checkpoints.run import Run
from sparring.checkpoints.traces import Traces
from sparring.envs.sb3_env import GameVecEnv
from sparring.evaluate import evaluate
from sparring.train import PPO, record

FIXTURES = Path(__file__).parents[1] / "fixtures/format-1"


@pytest.fixture
def saved(tmp_path):
    PPO("CnnPolicy", GameVecEnv("pacman", 1, "board", layout="small"), device="cpu").save(tmp_path / "a.safetensors")
    return tmp_path / "a.safetensors"


def test_five_rounds_of_loading_and_saving_change_nothing(saved):
    original = saved.read_bytes()
    for _ in range(5):
        PPO.load(saved, device="cpu").save(saved)
    assert saved.read_bytes() == original


def test_the_file_alone_plays_the_same_in_a_new_process(saved):
    words = ["pacman:layout=small", f"{saved}:sample=true", "--episodes", "30", "--json"]
    printed = subprocess.check_output([sys.executable, "-m", "sparring", "evaluate", *words])
    here = evaluate(words[0], [words[1], saved], 30).agents
    assert json.loads(printed)["agents"][0]["mean_score"] == here[0].mean_score.value != here[1].mean_score.value


def test_a_checkpoint_that_does_not_fit_is_refused_with_the_reason(saved):
    with pytest.raises(sparring.UserError, match=r"needs 'board' as uint8 \(9, 9, 15\).*gives uint8 \(9, 11, 21\)"):
        evaluate("pacman", [saved])


def test_a_pickle_is_refused_unopened(tmp_path):
    class Trap:
        def __reduce__(self):
            return open, (str(tmp_path / "sprung"), "w")

    (tmp_path / "model.pt").write_bytes(pickle.dumps(Trap()))
    with pytest.raises(sparring.UserError, match="not a sparring checkpoint"):
        evaluate("pacman", [tmp_path / "model.pt"])
    assert not (tmp_path / "sprung").exists()


def test_no_name_inside_a_checkpoint_is_imported(saved):
    checkpoint = Checkpoint.load(saved)
    checkpoint.header.model = checkpoint.header.game.name = "this:s"
    checkpoint.save(saved)
    with pytest.raises(sparring.UserError):
        PPO.load(saved)
    checkpoint.header.game.name = "pacman"
    checkpoint.save(saved)
    with pytest.raises(sparring.UserError, match="can't play a 'this:s' checkpoint"):
        evaluate("pacman:layout=small", [saved])
    assert "this" not in sys.modules


def test_a_truncated_file_is_refused(saved):
    saved.write_bytes(saved.read_bytes()[:-1])
    with pytest.raises(sparring.UserError, match="cut short"):
        Checkpoint.load(saved)


def test_a_newer_format_asks_for_an_upgrade(saved, monkeypatch):
    with monkeypatch.context() as future:
        future.setattr(CheckpointHeader, "format_version", 99)
        Checkpoint.load(saved).save(saved)
    with pytest.raises(sparring.UserError, match=r"format version 99.*upgrade"):
        Checkpoint.load(saved)


def test_a_save_that_fails_halfway_leaves_the_last_checkpoint(saved, monkeypatch):
    def fill_the_disk(arrays, path, metadata):
        path.write_bytes(b"half")
        raise OSError(28, "No space left on device")

    before = Checkpoint.load(saved)
    monkeypatch.setattr(files, "save_file", fill_the_disk)
    with pytest.raises(sparring.UserError, match="No space left on device"):
        before.save(saved)
    assert all(np.array_equal(array, before.arrays[name]) for name, array in Checkpoint.load(saved).arrays.items())
    assert list(saved.parent.iterdir()) == [saved]


def test_a_checkpoint_is_as_readable_as_any_other_new_file(saved):
    (saved.parent / "plain").touch()
    assert saved.stat().st_mode == (saved.parent / "plain").stat().st_mode


@given(st.data())
def test_a_changed_byte_is_refused_or_changes_nothing(tmp_path, data):
    whole = Checkpoint.load(FIXTURES / "ppo")
    whole.save(path := tmp_path / "a.safetensors")
    content = bytearray(path.read_bytes())
    content[data.draw(st.integers(0, len(content) - 1))] ^= data.draw(st.integers(1, 255))
    path.write_bytes(content)
    with suppress(sparring.UserError):
        read = Checkpoint.load(path)
        assert (read.header, read.arrays.keys(), read.digest()) == (whole.header, whole.arrays.keys(), whole.digest())


def test_a_zeroed_tail_is_refused(saved, cli):
    saved.write_bytes(saved.read_bytes()[:-4] + bytes(4))
    code, _, err = cli("evaluate", "pacman:layout=small", saved)
    assert code == 2 and "is damaged" in err


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_weights_that_are_not_numbers_are_refused(saved, value):
    checkpoint = Checkpoint.load(saved)
    checkpoint.arrays["head.bias"][0] = value
    checkpoint.save(saved)
    with pytest.raises(sparring.UserError, match="damaged: some of its weights are NaN"):
        Checkpoint.load(saved)


def test_a_zeroed_shard_stops_cloning_and_recording_with_one_message(cli, tmp_path):
    (shard,) = record("battle", "random", 20, tmp_path / "traces").written()
    shard.write_bytes(shard.read_bytes()[:-2000] + bytes(2000))
    cloning = ("train", "battle-ppo", "clone={}", f"traces={shard.parent}", "--out", tmp_path / "run")
    for words in (cloning, ("resume", shard.parent)):
        code, _, err = cli(*words)
        assert code == 2 and "000000.safetensors is damaged" in err
    assert not (tmp_path / "run").exists()


def test_json_may_be_reformatted_but_changed_only_without_its_checksum(tmp_path):
    Run(FIXTURES / "ppo").header.write_json(index := tmp_path / "run.json")
    values = json.loads(index.read_text())
    index.write_text(json.dumps(values, sort_keys=True, indent=4), newline="\r\n")
    assert Run(tmp_path).header.config["seed"] == 0
    values["config"]["seed"] = 1
    index.write_text(json.dumps(values))
    with pytest.raises(sparring.UserError, match=r'is damaged.*delete its "checksum"'):
        Run(tmp_path)
    del values["checksum"]
    index.write_text(json.dumps(values))
    assert Run(tmp_path).header.config["seed"] == 1


def test_what_a_killed_import_left_in_a_folder_does_not_stop_work_there(tmp_path):
    (tmp_path / ".logs.partial").mkdir()
    (tmp_path / ".run.json.partial").touch()
    with files.exclusive(tmp_path):
        assert {path.name for path in tmp_path.glob("*.partial")} == {".logs.partial"}


def test_an_input_that_has_moved_leaves_alone_one_whose_path_begins_alike(tmp_path):
    for name in ("new/demos", "demos-run"):
        (tmp_path / name).mkdir(parents=True)
    opponent = f"mcts:guide={tmp_path / 'demos-run'}"
    header = Run(FIXTURES / "ppo").header
    header.config = {"traces": str(tmp_path / "demos"), "opponent": opponent}
    header.inputs = {str(tmp_path / "demos"): "../demos"}
    header.write_json(tmp_path / "new/run/run.json")
    assert Run(tmp_path / "new/run").config() == {"traces": str(tmp_path / "new/demos"), "opponent": opponent}


def test_experts_whose_names_differ_only_in_case_are_refused(tmp_path):
    record("battle", "random", 2, tmp_path / "Ann")
    if (tmp_path / "ann").exists():
        pytest.skip("this file system ignores case")
    record("battle", "random", 2, tmp_path / "ann")
    with pytest.raises(sparring.UserError, match="the same expert"):
        Traces.by_expert(tmp_path)
