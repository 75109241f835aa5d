"""Lets Ctrl-C end a process that is stuck in compiled code, where Python's own handlers never get to run."""

import asyncio
import os
import signal
import socket
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from types import FrameType

from sparring.system.progress import console

GRACE = 5.0  # seconds for which one call of a kernel may keep a signal waiting
PACKAGE = str(Path(__file__).parents[1])

_watched: set[int] = set()


def watch_for_hangs() -> None:
    """Does nothing in an event loop, such as a notebook's, or where other code already hears of signals."""
    with suppress(RuntimeError):
        asyncio.get_running_loop()
        return
    if os.getpid() in _watched or threading.current_thread() is not threading.main_thread():
        return
    _watched.add(os.getpid())
    ours, pythons = socket.socketpair()
    pythons.setblocking(False)
    if (taken := signal.set_wakeup_fd(pythons.fileno(), warn_on_full_buffer=False)) != -1:
        signal.set_wakeup_fd(taken)
        ours.close()
        pythons.close()
        return
    threading.Thread(target=_watch, args=(ours, pythons), name="sparring-watchdog", daemon=True).start()


def _watch(ours: socket.socket, pythons: socket.socket) -> None:
    with ours, pythons:
        while received := ours.recv(1):
            if received[0] in (signal.SIGINT, signal.SIGTERM) and _is_stuck():
                console.show_cursor(True)
                console.print(
                    f"Stopped without saving: compiled code had not returned after {GRACE:.0f} s. If a rule loops "
                    "for ever, Ctrl-C gives its line under NUMBA_DISABLE_JIT=1"
                )
                os._exit(128 + received[0])


def _is_stuck() -> bool:
    """Whether some thread stays in one call from our code throughout, while the process computes."""
    calls, spent = _calls(), time.process_time()
    for _ in range(50):
        time.sleep(GRACE / 50)
        if not (calls := calls & _calls()):
            return False
    return time.process_time() - spent > GRACE / 20


def _calls() -> set[tuple[FrameType, int]]:
    """The instruction that the main thread is at, if it is ours, and any call that a thread of our pools is making."""
    frames, calls = sys._current_frames(), set()
    for thread in threading.enumerate():
        if frame := frames.get(thread.ident or 0):
            is_ours = thread is threading.main_thread() and frame.f_code.co_filename.startswith(PACKAGE)
            if is_ours or (thread.name.startswith("sparring_") and frame.f_code.co_name != "_worker"):  # an idle one
                calls.add((frame, frame.f_lasti))
    return calls
