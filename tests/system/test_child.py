import asyncio
import sys
import threading
from contextlib import closing

from sparring.system import watchdog
from sparring.system.processes.child import Child


def test_a_users_file_does_not_shadow_pythons_own_modules(tmp_path, monkeypatch):
    (tmp_path / "signal.py").write_text("raise SystemExit(3)")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(filter(None, sys.path)))
    with closing(Child()) as child:
        assert child.call(abs, -2, seconds=60) == 2


def test_the_watchdog_leaves_an_event_loop_alone(monkeypatch):
    async def in_a_notebook():
        watchdog.watch_for_hangs()

    monkeypatch.setattr(watchdog, "_watched", set())
    threads = threading.active_count()
    asyncio.run(in_a_notebook())
    assert not watchdog._watched and threading.active_count() <= threads
