"""Notices a call of an outside environment that doesn't return.

No clock can tell a slow simulator from a dead one, so only the user's signal ends the wait. The call is found by
sampling the stack from another thread, which adds nothing to a step.
"""

import _thread
import os
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from traceback import walk_stack
from types import FrameType
from typing import NamedTuple

from sparring.system.progress import console
from sparring.system.watchdog import PACKAGE, in_event_loop

POLL_SECONDS = 0.25
REPORT_SECONDS = 15.0  # until a call is reported. It doubles with each report, so a slow environment causes few
GRACE_SECONDS = 3.0  # for which one call may keep a signal waiting
ADAPTERS = str(Path(PACKAGE, "envs", "external"))
EXCHANGE = str(Path(PACKAGE, "train", "teams", "exchange.py"))  # where a learner waits for other processes' games

_watches: list["StallWatch"] = []  # only the last one acts


class Call(NamedTuple):
    caller: FrameType
    instruction: int
    callee: FrameType | None  # none for compiled code


class StallWatch:
    """Watches the thread that makes it. `advice` is what to tell the user if a signal has to break off a call."""

    def __init__(self, advice: str) -> None:
        self.advice = advice
        self.watched = threading.get_ident()
        self.may_exit = not in_event_loop()  # a notebook's kernel holds the user's other work too
        self.is_over = threading.Event()
        self.call: Call | None = None
        self.called_at = 0.0
        self.report_after = REPORT_SECONDS
        self.signal = 0
        self.signalled_at = 0.0
        self.has_interrupted = False

    def hear(self, number: int) -> None:
        if not self.signal:
            self.signalled_at = time.monotonic()
            self.signal = number

    def run(self) -> None:
        while not self.is_over.wait(POLL_SECONDS):
            self._look()
        self.call = None  # its frames hold the learner's buffers

    def _look(self) -> None:
        frame = sys._current_frames().get(self.watched)
        call = _environment_call(frame) if frame and _watches[-1] is self else None
        now = time.monotonic()
        if not frame or not call or call != self.call:
            self.call = call
            self.called_at = now
            return
        silence = f"The environment has not answered for {now - self.called_at:.0f} s, {_place(frame)}"
        if self.signal and now - max(self.called_at, self.signalled_at) >= GRACE_SECONDS:
            self._interrupt(silence)
        elif now - self.called_at >= self.report_after:
            console.print(f"{silence}. Still waiting; Ctrl-C stops")
            self.report_after *= 2

    def _interrupt(self, silence: str) -> None:
        """Sends the signal again. If the environment ignores that too, ends the process."""
        if not self.has_interrupted:
            self.has_interrupted = True
            self.signalled_at = time.monotonic()
            console.show_cursor(True)
            console.print(f"{silence}.\n{self.advice}")
            if hasattr(signal, "pthread_kill"):
                signal.pthread_kill(self.watched, self.signal)
            else:
                _thread.interrupt_main(signal.Signals(self.signal))
        elif self.may_exit:
            os._exit(128 + self.signal)


@contextmanager
def watching_environment(advice: str = "") -> Iterator[StallWatch]:
    """Reports any call of an environment that keeps this block waiting for long."""
    watch = StallWatch(advice)
    thread = threading.Thread(target=watch.run, name="sparring-stalls", daemon=True)
    _watches.append(watch)
    thread.start()
    try:
        yield watch
    finally:
        watch.is_over.set()
        thread.join()
        _watches.remove(watch)


def _environment_call(innermost: FrameType) -> Call | None:
    """The call by which the stack leaves our code, if an adapter made it."""
    if innermost.f_code.co_filename == EXCHANGE:
        return Call(innermost, 0, None)
    callee = None
    for frame, _ in walk_stack(innermost):
        file = frame.f_code.co_filename
        if file.startswith(ADAPTERS):
            return Call(frame, frame.f_lasti, callee)
        if file.startswith(PACKAGE):
            return None
        callee = frame
    return None


def _place(frame: FrameType) -> str:
    code = frame.f_code
    if code.co_filename == EXCHANGE:
        return "in another process"
    return f"at {code.co_filename}, line {frame.f_lineno}, in {code.co_name}"
