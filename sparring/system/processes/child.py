"""Calls functions in another process, so that a crash or an endless loop there can't take this one with it.

Unlike `multiprocessing`, it never runs the user's script again, and it can send what that script defines.
"""

import os
import pickle
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

import cloudpickle
import psutil

from sparring.errors import UserError
from sparring.system.garbage import collect_less_often
from sparring.system.memory import total_memory
from sparring.system.threads import cores

T = TypeVar("T")

CHILD_BYTES = 500 * 10**6  # of a process that has loaded torch and Numba, and trains a small network


class ChildFailed(Exception):
    """The call raised an error, took too long, or ended its process."""


class ChildDied(ChildFailed):
    """The call took too long, or ended its process."""


class ChildTimedOut(ChildDied):
    pass


class Child:
    """Starts on the first call, and again after any failure, which may have left the process unsound."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None

    def start(self) -> None:
        self._process = self._process or _start()

    @property
    def is_running(self) -> bool:
        return self._process is not None and self._process.poll() is None

    def call(self, function: Callable[..., T], *arguments: Any, seconds: float | None) -> T:
        """The function's result. A `UserError` is raised again here."""
        self.send(function, *arguments)
        if seconds is None:
            return self.receive()
        assert self._process
        timer = threading.Timer(seconds, self._process.kill)
        timer.start()
        try:
            return self.receive()
        except ChildDied:
            if timer.finished.wait(0.1):
                raise ChildTimedOut(f"it took over {seconds:.0f} s") from None
            raise
        finally:
            timer.cancel()

    def send(self, function: Callable[..., Any], *arguments: Any) -> None:
        """Starts a call, so that this process can work until it needs the result."""
        try:
            request = cloudpickle.dumps((function, arguments))
        except Exception as error:  # each library refuses with its own kind
            raise ChildFailed(f"it can't be sent to another process: {error}") from None
        self.start()
        process = self._process
        assert process and process.stdin
        with suppress(OSError):  # a broken pipe, which is EINVAL on Windows. `receive` says why
            pickle.dump(request, process.stdin)
            process.stdin.flush()

    def receive(self) -> Any:
        assert self._process and self._process.stdout
        try:
            answer = pickle.load(self._process.stdout)
        except (EOFError, pickle.UnpicklingError):
            code = self._process.wait()
            answer = ChildDied(f"the process crashed ({signal.strsignal(-code) if code < 0 else f'exit {code}'})")
        if isinstance(answer, Exception):
            self.close()
            raise answer
        return answer

    def kill(self) -> None:
        """Safe from another thread, whose call then fails."""
        if process := self._process:
            process.kill()
            process.wait()

    def close(self) -> None:
        if process := self._process:
            self._process = None
            with suppress(OSError), process:
                process.kill()


def children_that_fit(threads: int = 1) -> int:
    """How many can work at once with this many threads each, on the cores and in the memory that we may use."""
    return max(1, min(cores() // threads, total_memory() // CHILD_BYTES - 1))


def _start() -> "subprocess.Popen[bytes]":
    """With -P, or a user's signal.py in the working folder would take the place of Python's."""
    folders = os.pathsep.join(entry for entry in sys.path if isinstance(entry, str))  # Python ignores other entries
    return subprocess.Popen(
        [sys.executable, "-P", "-c", f"from {__name__} import _serve; _serve({os.getpid()})"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        # A debugger would read our requests as its commands.
        env=os.environ | {"PYTHONPATH": folders, "PYTHONIOENCODING": "utf-8", "PYTHONBREAKPOINT": "0"},
    )


def _serve(parent: int) -> None:
    def end_with_parent() -> None:
        with suppress(psutil.NoSuchProcess):
            psutil.Process(parent).wait()
        os._exit(1)

    collect_less_often()
    for number in (signal.SIGINT, signal.SIGTERM):  # the parent gets them too, and may need this process while it saves
        signal.signal(number, signal.SIG_IGN)
    threading.Thread(target=end_with_parent, daemon=True).start()
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what the function prints must not get among the answers
    while True:
        request = pickle.load(sys.stdin.buffer)
        try:
            function, arguments = pickle.loads(request)
            answer = function(*arguments)
        except UserError as error:
            answer = UserError(str(error))
        except Exception as error:
            answer = ChildFailed(f"{type(error).__name__}: {first_line(error)}")
        pickle.dump(answer, answers)
        answers.flush()


def first_line(error: Exception) -> str:
    """Without the preamble that Numba gives its errors."""
    return next((line for line in str(error).splitlines() if line and "Failed in" not in line), "")
