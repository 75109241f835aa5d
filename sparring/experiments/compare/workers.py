"""Runs tasks side by side, each in a process that may fail or be stopped without harm to the others."""

from collections import deque
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, wait
from functools import partial
from typing import Any, NamedTuple

from sparring.errors import UserError
from sparring.experiments.compare.tasks import Recipe, ready
from sparring.system.processes.child import ChildFailed
from sparring.system.processes.pool import ProcessPool


class Task(NamedTuple):
    function: Callable[..., Any]  # which takes the game's recipe first
    arguments: tuple[Any, ...]
    seconds: float | None = None


class Failure(NamedTuple):
    reason: str


class Workers:
    def __init__(self, recipe: Recipe) -> None:
        self.recipe = recipe
        self.pool = ProcessPool(partial(ready, recipe))

    def run(self, tasks: Mapping[str, Task], at_once: int) -> Iterator[tuple[str, Any]]:
        """Starts them in order, and gives each one's name with its result or `Failure` as it ends."""
        pending = deque(tasks)
        running: dict[Future[Any], str] = {}
        while pending or running:
            while pending and len(running) < at_once:
                name = pending.popleft()
                running[self._submit(tasks[name])] = name
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                yield running.pop(future), _outcome(future)

    def _submit(self, task: Task) -> Future[Any]:
        return self.pool.submit(_attempt, task.function, self.recipe, *task.arguments, seconds=task.seconds)

    def close(self) -> None:
        self.pool.close()


def _attempt(function: Callable[..., Any], *arguments: Any) -> Any:
    """A refusal leaves the process sound, and a new one would take seconds to start."""
    try:
        return function(*arguments)
    except UserError as error:
        return Failure(str(error))


def _outcome(future: Future[Any]) -> Any:
    try:
        return future.result()
    except (ChildFailed, UserError) as error:
        return Failure(str(error))
