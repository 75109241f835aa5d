import json
import pickle
import subprocess
import sys

import numpy as np
import pytest

import sparring
from sparring.checkpoints import files
from sparring.checkpoints.checkpoint import Checkpoint, CheckpointHeader
from sparring.envs.sb3_env import GameVecEnv
from sparring.evaluate import evaluate
from sparring.train import PPO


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
