import threading
from contextlib import closing

import pytest

from sparring.system import cpu_lock
from sparring.system.cpu_lock import CpuLock


@pytest.fixture
def load(monkeypatch, tmp_path):
    """Four cores, whose use in percent the test sets."""
    percents = [100] * 1024
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(cpu_lock, "cores", lambda: 4)
    monkeypatch.setattr(cpu_lock, "TURN_SECONDS", 0.004)
    monkeypatch.setattr(cpu_lock.psutil, "cpu_percent", lambda percpu: percents)
    return percents


def test_runs_that_do_not_fit_together_alternate(load):
    first, order = CpuLock(4), []
    first.take()

    def second():
        with closing(CpuLock(4)) as own:
            own.take()
            order.append((first.held, bool(own.held)))

    (waiting := threading.Thread(target=second)).start()
    while not order:
        first.take()
    waiting.join()
    assert order == [(None, True)] and first.held


def test_runs_that_fit_and_those_of_one_thread_never_wait(load):
    runs = [CpuLock(2), CpuLock(2), CpuLock(1)]
    for run in runs:
        run.take()
    assert [bool(run.held) for run in runs] == [True, True, False]


def test_nobody_waits_for_a_suspended_run(load):
    suspended, other = CpuLock(4), CpuLock(4)
    suspended.take()
    load[:] = [0] * len(load)
    other.take()
    assert suspended.held and not other.held


def test_a_lock_that_is_never_released_does_not_stall_a_busy_machine(load, monkeypatch):
    monkeypatch.setattr(cpu_lock, "MAX_WAIT_SECONDS", 0.02)
    with closing(CpuLock(4)) as hung, closing(CpuLock(4)) as waiting:
        hung.take()
        waiting.take()
        assert hung.held and not waiting.held
