"""Holds Ctrl-C and SIGTERM back until work has been saved."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import FrameType

from sparring.system.progress import console
from sparring.system.shell import command_line
from sparring.system.stalls import watching_environment
from sparring.system.watchdog import SIGNALS, listening


@contextmanager
def deferred_signals(folder: Path, *overrides: str) -> Iterator[list[int]]:
    """Gives a list that receives the first signal, which acts once the block is left.

    A second acts at once, and so does the first if an environment has stopped answering.
    """
    received: list[int] = []
    resume = f"Continue with: {command_line('sparring', 'resume', folder, *overrides)}"
    unsaved = f"Stopped without a new save; the last one is intact. {resume}"
    is_main = threading.current_thread() is threading.main_thread()
    usual = {number: signal.getsignal(number) for number in SIGNALS if is_main}

    def restore() -> None:
        for number, handler in usual.items():
            signal.signal(number, handler)

    def defer(number: int, frame: FrameType | None) -> None:
        received.append(number)
        restore()
        watch.hear(number)

    with watching_environment(unsaved) as watch, listening(watch.hear):
        for number in usual:
            signal.signal(number, defer)
        try:
            yield received
        except KeyboardInterrupt:
            if not watch.has_interrupted:
                console.print(unsaved)
            raise
        finally:
            restore()
    if received:
        console.print(f"Stopped and saved. {resume}")
        signal.raise_signal(received[0])
        raise KeyboardInterrupt  # if the usual handler lets the program go on, this work has still stopped
