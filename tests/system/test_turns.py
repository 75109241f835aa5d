import threading
from contextlib import closing

import pytest

from sparring.system import turns
from sparring.system.turns import Turns


@pytest.fixture
def load(monkeypatch, tmp_path):
    """Four cores, whose use in percent the test sets."""
    percents = [100] * 1024
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(turns, "cores", lambda: 4)
    monkeypatch.setattr(turns, "TURN_SECONDS", 0.004)
    monkeypatch.setattr(turns.psutil, "cpu_percent", lambda percpu: percents)
    return percents


def test_runs_that_do_not_fit_together_alternate(load):
    first, order = Turns(4), []
    first.take()

    def second():
        with closing(Turns(4)) as own:
            own.take()
            order.append((first.held, bool(own.held)))

    (waiting := threading.Thread(target=second)).start()
    while not order:
        first.take()
    waiting.join()
    assert order == [(None, True)] and first.held


def test_runs_that_fit_and_those_of_one_thread_never_wait(load):
    runs = [Turns(2), Turns(2), Turns(1)]
    for run in runs:
        run.take()
    assert [bool(run.held) for run in runs] == [True, True, False]


def test_nobody_waits_for_a_suspended_run(load):
    suspended, other = Turns(4), Turns(4)
    suspended.take()
    load[:] = [0] * len(load)
    other.take()
    assert suspended.held and not other.held
