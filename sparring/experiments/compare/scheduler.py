"""Keeps every worker busy and the comparison's time. No task can hang it, and one that fails is tried again."""

import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from sparring.errors import UserError
from sparring.experiments.compare.tasks import Failure, attempt
from sparring.experiments.workers import Call, Workers, reason_for
from sparring.system.processes.child import ChildTimedOut

COMPILING_SECONDS = 120.0  # that a task may take beyond its plan, if it is the first of its kind
GRACE_SECONDS = 15.0  # the same for any other
SHORTEST_LIMIT = 20.0
HANGING = 0.2  # of the whole time: the most that a task which hangs may waste
MOST_HANGS = 2  # after which the game itself is taken to hang
RETRY_SECONDS = 3.0  # after a failure
LATENESS = 0.05  # of the whole time: no task is waited for beyond that


@dataclass(frozen=True)
class Task:
    function: Callable[..., Any]  # in `tasks`
    inputs: dict[str, Any]
    on_done: Callable[[Any], None]  # gets the result, or a `Failure`
    seconds: float  # that it should take at most
    grace: float = GRACE_SECONDS
    folder: Path | None = None
    may_retry: bool = True


class Scheduler:
    def __init__(
        self,
        workers: Workers,
        shared: dict[str, Any],
        seconds: float,
        left: float,
        began: float,
        setup: float = 0,
        clock: Any = time,
    ) -> None:
        """`left` of the `seconds` remain at `began`. Each task gets `shared`, and `setup` to make the game."""
        self.workers = workers
        self.slots = workers.slots
        self.shared = shared
        self.seconds = seconds
        self.setup = setup
        self.clock = clock
        self.deadline = began + left
        self.keeps_time = True
        self.hangs = 0  # tasks in a row that were killed

    def now(self) -> float:
        return self.clock.monotonic()

    @property
    def left(self) -> float:
        return self.deadline - self.now()

    @contextmanager
    def off_the_clock(self, is_off: bool) -> Iterator[None]:
        left = self.left
        yield
        if is_off:
            self.deadline = self.now() + left

    def run(self, tasks: Iterable[Task]) -> None:
        """Each is drawn only once a worker is free for it."""
        self.work(partial(next, iter(tasks), None))

    def work(self, next_task: Callable[[], Task | None]) -> None:
        """Asks for a task whenever a worker is free, until there is none and none is running."""
        running: dict[Future[Any], Task] = {}
        retries: deque[tuple[float, Task]] = deque()
        while True:
            while len(running) < self.slots:
                is_due = retries and retries[0][0] <= self.now()
                if not (task := retries.popleft()[1] if is_due else next_task()):
                    break
                if self.hangs >= MOST_HANGS and self.left < 0 and self.keeps_time:
                    task.on_done(Failure("the time was over before it could start", is_timeout=True))
                else:
                    running[self._submit(task)] = task
            if not (running or retries):
                return
            if not running:
                self.clock.sleep(max(0, retries[0][0] - self.now()))
                continue
            wait(running, return_when=FIRST_COMPLETED)
            for future in [each for each in running if each.done()]:
                task = running.pop(future)
                result = self._outcome(future)
                if isinstance(result, Failure) and task.may_retry and not (result.is_timeout or result.is_refusal):
                    retries.append((self.now() + RETRY_SECONDS, replace(task, may_retry=False)))
                else:
                    task.on_done(result)

    def _submit(self, task: Task) -> Future[Any]:
        limit = task.seconds + task.grace
        if self.keeps_time:
            until_late = self.left + LATENESS * self.seconds
            until_hung = 2 * task.seconds + HANGING * self.seconds
            limit = min(limit, max(SHORTEST_LIMIT, min(until_late, until_hung)))
        function = partial(attempt, task.function)
        return self.workers.submit(Call(function, self.shared | task.inputs, task.folder, True, limit + 2 * self.setup))

    def _outcome(self, future: Future[Any]) -> Any:
        error = future.exception()
        is_timeout = isinstance(error, ChildTimedOut)
        self.hangs = self.hangs + 1 if is_timeout else 0
        if not error:
            return future.result()
        return Failure(str(error) if isinstance(error, UserError) else reason_for(error), is_timeout)
