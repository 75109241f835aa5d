"""Child processes that outlast one piece of work, because they are slow to start."""

import sys
import weakref
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

from sparring.system.processes.child import Child

T = TypeVar("T")


class ProcessPool:
    """Starts a process whenever none is idle, so its caller decides how many work at once.

    Each new process first calls `initialiser`, and no time limit counts that. One that fails is never used again.
    """

    def __init__(self, initialiser: Callable[[], None] | None = None) -> None:
        self._initialiser = initialiser
        self._children: list[Child] = []
        self._idle: list[Child] = []
        self._waiting = ThreadPoolExecutor(max_workers=sys.maxsize)  # a thread for each call in progress
        weakref.finalize(self, close_all, self._children)

    def submit(self, function: Callable[..., T], *arguments: Any, seconds: float | None = None) -> Future[T]:
        """Starts a call in a process of its own. The future raises what `Child.call` would."""
        is_new = not self._idle
        child = self._start() if is_new else self._idle.pop()

        def call() -> T:
            try:
                if is_new and self._initialiser:
                    child.call(self._initialiser, seconds=None)
                result = child.call(function, *arguments, seconds=seconds)
            except BaseException:
                child.close()
                raise
            self._idle.append(child)
            return result

        return self._waiting.submit(call)

    def borrow(self, count: int) -> list[Child]:
        """Processes for work that keeps its state in them between calls. Give them back, or close them."""
        new = [self._start() for _ in range(count - len(self._idle))]
        if self._initialiser:
            try:
                for child in new:
                    child.send(self._initialiser)
                for child in new:
                    child.receive()
            except BaseException:
                close_all(new)
                raise
        self._idle += new
        return [self._idle.pop() for _ in range(count)]

    def give_back(self, children: Iterable[Child]) -> None:
        self._idle.extend(children)

    def close(self) -> None:
        """Ends every process. Calls in progress fail."""
        for child in self._children:
            child.kill()
        self._waiting.shutdown()
        close_all(self._children)

    def _start(self) -> Child:
        """In the caller's thread, or a process could start after `close` had killed the rest."""
        child = Child()
        self._children.append(child)
        child.start()
        return child


def close_all(children: Iterable[Child]) -> None:
    for child in children:
        child.close()
