"""A large table is held once in memory, and once or twice on disk."""

import shutil
import tracemalloc
from pathlib import Path

import pytest

from sparring import UserError
from sparring.checkpoints.checkpoint import Checkpoint
from sparring.checkpoints.run import Run
from sparring.train import resume, train

MEGABYTES = 4
WORDS = (
    "game=pacman steps=60000 evaluation.baselines=[] evaluation.episodes=2 evaluation.frames=0 evaluation.times=4 "
    f"tabular.max_megabytes={MEGABYTES}"
).split()


@pytest.fixture(autouse=True)
def small_counts_as_large(monkeypatch):
    monkeypatch.setattr("sparring.checkpoints.run.LARGE_CHECKPOINT", 10**6)
    monkeypatch.setattr("sparring.checkpoints.run.KEPT_BYTES", 10**6)


def trained(out, *words, **keywords):
    return train("pacman-tabular", *WORDS, *words, out=out, quiet=True, **keywords)


def cut_short(out):
    """The run ends when its third checkpoint is on disk, and its third resume state is not."""

    def crash(points):
        if len(points) == 3:
            raise InterruptedError

    with pytest.raises(InterruptedError):
        trained(out, on_evaluation=crash)
    return out


def megabytes(folder):
    files = (path.stat() for path in folder.rglob("*.safetensors"))
    return sum({file.st_ino: file.st_size for file in files}.values()) / 1e6


@pytest.fixture
def whole(tmp_path):
    return trained(tmp_path / "whole")


def test_every_name_is_there_and_the_table_is_stored_at_most_twice(whole):
    newest = (whole.last, whole.named("tabular"), *whole.periodic())
    assert [Checkpoint.load(path).header.steps for path in newest] == [60_000] * 3
    assert whole.best.exists()
    assert 0.9 * MEGABYTES < megabytes(whole.folder) < 2 * MEGABYTES


def test_training_never_copies_the_table(whole, tmp_path):
    tracemalloc.start()
    try:
        trained(tmp_path / "again", "tabular.max_megabytes=16")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert 15e6 < peak < 22e6


def test_a_number_to_keep_is_honoured(tmp_path):
    assert len(trained(tmp_path, "saving.keep=3").periodic()) == 3


@pytest.mark.parametrize("has_links", [True, False])
def test_a_resume_is_exact(whole, tmp_path, monkeypatch, has_links):
    def refuse(*paths):
        raise PermissionError

    if not has_links:
        monkeypatch.setattr(Path, "hardlink_to", refuse)
    folder = cut_short(tmp_path / "cut")
    assert (folder / "resume.safetensors").stat().st_size < 10**5
    resume(folder, quiet=True)
    assert Run(folder).last.read_bytes() == whole.last.read_bytes()
    assert len(list(folder.glob("resume-*"))) == 1


def test_another_table_in_the_place_of_the_shared_one_is_refused(tmp_path):
    run = Run(cut_short(tmp_path / "cut"))
    (shared,) = run.folder.glob("resume-*")
    shutil.copy(run.last, shared)
    with pytest.raises(UserError, match="is not the checkpoint that"):
        resume(run.folder, quiet=True)
