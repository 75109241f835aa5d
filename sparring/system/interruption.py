"""Holds Ctrl-C and SIGTERM back until work has been saved."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from shlex import join
from types import FrameType

from sparring.system.progress import console

SIGNALS = (signal.SIGINT, signal.SIGTERM)


@contextmanager
def deferred_signals(folder: Path, *overrides: str) -> Iterator[list[int]]:
    """Gives a list that receives the first signal, which acts once the block is left. A second acts at once."""
    received: list[int] = []
    is_main = threading.current_thread() is threading.main_thread()
    usual = {number: signal.getsignal(number) for number in SIGNALS if is_main}

    def restore() -> None:
        for number, handler in usual.items():
            signal.signal(number, handler)

    def defer(number: int, frame: FrameType | None) -> None:
        received.append(number)
        restore()

    for number in usual:
        signal.signal(number, defer)
    try:
        yield received
    finally:
        restore()
    if received:
        console.print(f"Stopped and saved. Continue with: sparring resume {join([str(folder), *overrides])}")
        signal.raise_signal(received[0])
        raise KeyboardInterrupt  # if the usual handler lets the program go on, this work has still stopped
