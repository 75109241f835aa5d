import os
import time
from contextlib import closing
from functools import partial

import psutil
import pytest

from sparring.system.processes.child import ChildDied, ChildFailed
from sparring.system.processes.pool import ProcessPool


def test_a_process_is_initialised_once_and_reused_until_it_fails(tmp_path):
    log = tmp_path / "log"

    def note_start():
        with log.open("a") as file:
            print(os.getpid(), file=file)

    with closing(ProcessPool(note_start)) as pool:
        first = pool.submit(os.getpid).result()
        assert pool.submit(os.getpid).result() == first
        with pytest.raises(ChildDied, match="took over"):
            pool.submit(time.sleep, 600, seconds=0.01).result()
        second = pool.submit(os.getpid).result()
    assert log.read_text().split() == [str(first), str(second)]


def test_closing_ends_borrowed_busy_and_starting_processes():
    before = set(psutil.Process().children())
    pool = ProcessPool(os.getpid)
    first, _ = pool.borrow(2)
    pool.give_back([first])
    calls = [pool.submit(time.sleep, 600) for _ in range(2)]
    assert len(set(psutil.Process().children()) - before) == 3
    pool.close()
    assert all(isinstance(call.exception(), ChildDied) for call in calls)
    assert not set(psutil.Process().children()) - before


def test_processes_that_cannot_be_initialised_are_ended():
    before = set(psutil.Process().children())
    pool = ProcessPool(partial(int, "none"))
    with pytest.raises(ChildFailed, match="ValueError"):
        pool.borrow(2)
    assert not set(psutil.Process().children()) - before
