"""Runs tasks side by side, each in a process that may fail or be stopped without harm to the others."""

from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor, as_completed
from queue import LifoQueue
from typing import Any, NamedTuple

from sparring.errors import UserError
from sparring.experiments.compare.tasks import Recipe, ready
from sparring.system.processes.child import Child, ChildFailed

DAY = 86_400.0


class Task(NamedTuple):
    function: Callable[..., Any]  # which takes the game's recipe first
    arguments: tuple[Any, ...]
    seconds: float = 30 * DAY


class Failure(NamedTuple):
    reason: str


class Workers:
    def __init__(self, recipe: Recipe) -> None:
        self.recipe, self.idle, self.children = recipe, LifoQueue[Child](), list[Child]()
        self.is_closed = False

    def run(self, tasks: Mapping[str, Task], at_once: int) -> Iterator[tuple[str, Any]]:
        """Starts them in order, and gives each one's name with its result or `Failure` as it ends."""
        while len(self.children) < min(at_once, len(tasks)):
            self.children.append(Child())
            self.idle.queue.insert(0, self.children[-1])
        threads = ThreadPoolExecutor(at_once)
        try:
            names = {threads.submit(self._run, task): name for name, task in tasks.items()}
            for future in as_completed(names):
                yield names[future], future.result()
        finally:
            threads.shutdown(wait=False, cancel_futures=True)

    def _run(self, task: Task) -> Any:
        child = self.idle.get()
        try:
            child.call(ready, self.recipe, seconds=DAY)
            if self.is_closed:  # while this worker was starting
                return child.close()
            return child.call(_attempt, task.function, self.recipe, *task.arguments, seconds=task.seconds)
        except (ChildFailed, UserError) as error:
            return Failure(str(error))
        finally:
            self.idle.put(child)

    def close(self) -> None:
        self.is_closed = True
        for child in self.children:
            child.kill()


def _attempt(function: Callable[..., Any], *arguments: Any) -> Any:
    """A refusal leaves the process sound, and a new one would take seconds to start."""
    try:
        return function(*arguments)
    except UserError as error:
        return Failure(str(error))
