"""Turns Ctrl-C and SIGTERM into a request to stop at the next safe point."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import FrameType

SIGNALS = (signal.SIGINT, signal.SIGTERM)


class Interrupted(KeyboardInterrupt):
    """Work stopped on a signal, after saving."""

    def __init__(self, folder: Path, number: int) -> None:
        super().__init__(f"Stopped and saved. Continue with: sparring resume {folder}")
        self.exit_code = 128 + number


@contextmanager
def deferred_signals() -> Iterator[list[int]]:
    """Gives a list that receives the first signal. A second one acts as usual, at once."""
    received: list[int] = []
    if threading.current_thread() is not threading.main_thread():
        yield received
        return
    usual = {number: signal.getsignal(number) for number in SIGNALS}

    def restore() -> None:
        for number, handler in usual.items():
            signal.signal(number, handler)

    def defer(number: int, frame: FrameType | None) -> None:
        received.append(number)
        restore()

    for number in SIGNALS:
        signal.signal(number, defer)
    try:
        yield received
    finally:
        restore()
