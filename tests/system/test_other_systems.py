"""What Windows, macOS and containers lack, taken away here."""

import os
import sys
from contextlib import closing
from pathlib import Path, PureWindowsPath

import psutil
import pytest
from pydantic import BaseModel

from sparring.system import cache, cpu_lock, memory
from sparring.system.cpu_lock import CpuLock
from sparring.system.processes.child import Child
from sparring.system.shell import command_line
from sparring.system.threads import cores


def test_a_printed_command_is_quoted_for_the_systems_shell(monkeypatch):
    words = ("sparring", "resume", PureWindowsPath(r"C:\runs\a"), r"game=C:\my games\g.py:G")
    monkeypatch.setattr(sys, "platform", "win32")
    assert command_line(*words) == r'sparring resume C:\runs\a "game=C:\my games\g.py:G"'
    monkeypatch.setattr(sys, "platform", "darwin")
    assert command_line("sparring", "resume", "my $runs") == "sparring resume 'my $runs'"


def test_a_child_ignores_a_path_object_on_sys_path_and_may_print_any_letter(monkeypatch):
    monkeypatch.setattr(sys, "path", [Path("lib"), *sys.path])
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")
    with closing(Child()) as child:
        assert child.call(print, "\N{BLACK CHESS KNIGHT}", seconds=60) is None
        assert "lib" not in [Path(entry).name for entry in child.call(lambda: sys.path, seconds=60)]


def test_limits_are_known_without_affinity_ulimits_or_cgroups(monkeypatch, tmp_path):
    monkeypatch.delattr(os, "sched_getaffinity", raising=False)
    monkeypatch.delattr(psutil.Process, "cpu_affinity", raising=False)
    monkeypatch.delattr(psutil.Process, "rlimit", raising=False)
    monkeypatch.delattr(psutil, "RLIMIT_AS", raising=False)
    monkeypatch.setattr(memory, "OWN_CGROUPS", tmp_path / "none")
    assert memory.process_memory() == psutil.virtual_memory().total
    assert CpuLock(2).cpus == list(range(cores()))


class CheckResult(BaseModel):
    reason: str


@pytest.mark.skipif(sys.platform != "linux", reason="a container is Linux")
@pytest.mark.parametrize("home", [None, "/proc/none"], ids=["no home", "read-only home"])
def test_without_a_home_nothing_is_kept_and_nothing_fails(monkeypatch, tmp_path, home):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("XDG_CACHE_HOME")
    monkeypatch.delenv("HOME", raising=False)
    monkeypatch.setattr("pwd.getpwuid", {}.__getitem__)  # as for `docker run --user 1234`
    if home:
        monkeypatch.setenv("HOME", home)
    cache.remember("key", CheckResult(reason="fine"))
    assert cache.recall("key", CheckResult) is None
    with closing(CpuLock(2)) as lock:
        lock.take()
        assert not lock.held
    assert not list(tmp_path.iterdir())


def test_a_container_that_numbers_its_cores_anew_can_wait_for_them(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(psutil.Process, "cpu_affinity", lambda process: [40, 41], raising=False)
    monkeypatch.setattr(psutil, "cpu_percent", lambda percpu: [0, 0])
    monkeypatch.setattr(cpu_lock, "cores", lambda: 2)
    monkeypatch.setattr(cpu_lock, "TURN_SECONDS", 0.004)
    with closing(CpuLock(2)) as suspended, closing(CpuLock(2)) as waiting:
        suspended.take()
        waiting.take()
        assert suspended.held and not waiting.held
