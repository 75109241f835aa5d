"""Stored machine code is reused, is bounded, and whatever happens to it only costs a compilation."""

import errno
import os
from pathlib import Path

import numba
import numpy as np
import pytest

from sparring.envs.core import kernels
from sparring.envs.core.jit import caching
from sparring.envs.core.jit.compiling import arithmetic_jit, cached_jit, specialise
from sparring.envs.custom.loading import load_named


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


def double(number):
    return 2 * number


def was_stored(kernel, *arguments, gives):
    assert kernel(*arguments) == gives
    return bool(kernel.stats.cache_hits)


def judge(path, value):
    """A kernel as a new process would get it, for a game whose heuristic has been edited to that value."""
    path.write_text(f"from sparring import rule\n\n@rule\ndef heuristic(state, data):\n    return {value}\n")
    return specialise.__wrapped__(kernels.judge, heuristic=load_named(path, "heuristic", "rule"))


def judge_was_stored(path, value):
    return was_stored(judge(path, value), np.zeros(1), 0, gives=value)


DAMAGE = {
    "empty": lambda content: b"",
    "cut short": lambda content: content[: len(content) // 2],
    "garbled machine code": lambda content: content[:400] + bytes(range(256)) * 4 + content[1424:],
}


@pytest.mark.parametrize("jit", [cached_jit, arithmetic_jit])
@pytest.mark.parametrize("damage", DAMAGE)
def test_damaged_code_is_compiled_and_stored_again(folder, jit, damage):
    assert not was_stored(jit(double), 4, gives=8)
    (entry,) = folder.rglob("*.nbc")
    entry.write_bytes(DAMAGE[damage](entry.read_bytes()))
    assert not was_stored(jit(double), 4, gives=8)
    assert was_stored(jit(double), 4, gives=8)


@pytest.mark.parametrize("code", [errno.ENOSPC, errno.EROFS])
def test_a_disk_that_takes_nothing_stops_nothing(folder, tmp_path, monkeypatch, code):
    def fail(path, content):
        path.touch()
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr(Path, "write_bytes", fail)
    assert not judge_was_stored(tmp_path / "game.py", 3)
    assert not list(folder.rglob("*.nbc"))


def test_each_signature_keeps_its_own_code():
    first = cached_jit(double)
    second = cached_jit(double)
    assert (first(2), second(0.25)) == (4, 0.5)
    assert was_stored(cached_jit(double), 2, gives=4)
    assert was_stored(cached_jit(double), 0.25, gives=0.5)


def test_a_game_that_has_moved_keeps_its_code(tmp_path):
    (tmp_path / "elsewhere").mkdir()
    assert not judge_was_stored(tmp_path / "game.py", 3)
    assert judge_was_stored(tmp_path / "elsewhere/game.py", 3)
    assert not judge_was_stored(tmp_path / "elsewhere/game.py", 4)


def test_edits_push_out_only_the_versions_of_that_game_that_were_used_longest_ago(folder, tmp_path, monkeypatch):
    monkeypatch.setattr(caching, "MAX_VERSIONS", 2)
    edited = tmp_path / "edited.py"
    judge_was_stored(tmp_path / "other.py", 100)
    judge_was_stored(edited, 0)
    for value in (1, 2, 3):
        assert not judge_was_stored(edited, value)
        assert judge_was_stored(edited, 0)
    assert len(list(folder.rglob("*.nbc"))) == 3
    assert judge_was_stored(tmp_path / "other.py", 100)


def test_a_full_folder_loses_its_oldest_code_and_nothing_else(monkeypatch):
    monkeypatch.setattr(caching, "MAX_FOLDER_BYTES", 200_000)
    kernel = cached_jit(double)
    place = Path(kernel.stats.cache_path)
    for age, name in enumerate(["recent.nbc", "old.1.nbc", "old.nbi", "module.pyc"], 1):
        (place / name).write_bytes(bytes(150_000))
        os.utime(place / name, (1e6 - age, 1e6 - age))
    kernel(1)
    assert {path.name for path in place.iterdir() if "double" not in path.name} == {"recent.nbc", "module.pyc"}
    assert was_stored(cached_jit(double), 1, gives=2)
