"""Lets Ctrl-C end a process that is stuck in compiled code, where Python's own handlers never get to run."""

import asyncio
import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from types import FrameType

from sparring.system.progress import console

GRACE = 5.0  # seconds for which one call of a kernel may keep a signal waiting
PACKAGE = f"{Path(__file__).parents[1]}{os.sep}"
SIGNALS = (signal.SIGINT, signal.SIGTERM)

_watched: set[int] = set()
_listeners: list[Callable[[int], None]] = []


def watch_for_hangs() -> None:
    """From now on, a signal ends the process if a kernel keeps it waiting."""
    if _end_if_stuck not in _listeners:
        _listeners.append(_end_if_stuck)
    _listen()


@contextmanager
def listening(hear: Callable[[int], None]) -> Iterator[None]:
    """Gives the function each signal that comes during the main thread's block, even while that is in compiled code."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    _listeners.insert(0, hear)
    _listen()
    try:
        yield
    finally:
        _listeners.remove(hear)


def in_event_loop() -> bool:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True


def _listen() -> None:
    """Does nothing in an event loop, such as a notebook's, or where other code already hears of signals."""
    if in_event_loop() or os.getpid() in _watched or threading.current_thread() is not threading.main_thread():
        return
    _watched.add(os.getpid())
    ours, pythons = socket.socketpair()
    pythons.setblocking(False)
    if (taken := signal.set_wakeup_fd(pythons.fileno(), warn_on_full_buffer=False)) != -1:
        signal.set_wakeup_fd(taken)
        ours.close()
        pythons.close()
        return
    if hasattr(os, "register_at_fork"):  # a forked child's signals are not this process's
        os.register_at_fork(after_in_child=lambda: signal.set_wakeup_fd(-1))
    threading.Thread(target=_watch, args=(ours, pythons), name="sparring-watchdog", daemon=True).start()


def _watch(ours: socket.socket, pythons: socket.socket) -> None:
    with ours, pythons:
        while received := ours.recv(1):
            if received[0] in SIGNALS:
                for hear in _listeners.copy():
                    hear(received[0])


def _end_if_stuck(number: int) -> None:
    if _is_stuck():
        console.show_cursor(True)
        console.print(
            f"Stopped without saving: compiled code had not returned after {GRACE:.0f} s. If a rule loops "
            "for ever, Ctrl-C gives its line under NUMBA_DISABLE_JIT=1"
        )
        os._exit(128 + number)


def _is_stuck() -> bool:
    """Whether some thread stays in one call from our code throughout, while the process computes."""
    calls = _calls()
    spent = time.process_time()
    for _ in range(50):
        time.sleep(GRACE / 50)
        if not (calls := calls & _calls()):
            return False
    return time.process_time() - spent > GRACE / 20


def _calls() -> set[tuple[FrameType, int]]:
    """The instruction that the main thread is at, if it is ours, and any call that a thread of our pools is making."""
    frames = sys._current_frames()
    calls = set()
    for thread in threading.enumerate():
        if frame := frames.get(thread.ident or 0):
            is_ours = thread is threading.main_thread() and frame.f_code.co_filename.startswith(PACKAGE)
            if is_ours or (thread.name.startswith("sparring_") and frame.f_code.co_name != "_worker"):  # an idle one
                calls.add((frame, frame.f_lasti))
    return calls
