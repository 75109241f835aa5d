"""One process runs the run as usual. It tells the others when to learn, and when to take or hand over their state."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntEnum, auto
from typing import Any

import torch
from safetensors.numpy import load, save

from sparring.checkpoints.files import Arrays
from sparring.checkpoints.run import Run
from sparring.system.stalls import watching_environment
from sparring.train.learner import Hook, Learner, MetricSink
from sparring.train.team import Team
from sparring.train.teams.resume_state import shares_of, to_store


class Order(IntEnum):
    LEARN = auto()
    HAND_OVER = auto()
    RESTORE = auto()
    STOP = auto()


def _exchange_orders(team: Team, order: int = 0, cpu_seconds: float = 0.0) -> tuple[Order, float]:
    """The leader's order, and the followers' CPU seconds."""
    messages = team.gathered(torch.tensor([order, cpu_seconds], dtype=torch.float64))
    orders, seconds = messages.T.tolist()
    return Order(int(orders[0])), sum(seconds)


def _sent(team: Team, arrays: Arrays, source: int, target: int) -> Arrays:
    """The source's arrays, in the target's process."""
    is_source = team.rank == source
    packed = bytearray(save({name: array.copy() for name, array in arrays.items()}) if is_source else b"")
    length = team.announced(len(packed), source)
    data = torch.frombuffer(packed, dtype=torch.uint8) if is_source else torch.empty(length, dtype=torch.uint8)
    team.transfer(data, source, target)
    return load(data.numpy().tobytes()) if team.rank == target else {}


class Leader:
    """A learner whose followers keep in step with it."""

    def __init__(self, learner: Learner) -> None:
        self._learner = learner
        self._team = learner.job.team
        self._followers_seconds = 0.0

    def __getattr__(self, name: str) -> Any:
        return getattr(self._learner, name)

    @property
    def metrics(self) -> MetricSink:
        return self._learner.metrics

    @metrics.setter
    def metrics(self, sink: MetricSink) -> None:
        self._learner.metrics = sink

    @property
    def buffer_bytes(self) -> int:
        return self._learner.buffer_bytes * self._team.size

    def cpu_seconds(self) -> float:
        return self._learner.cpu_seconds() + self._followers_seconds

    def _give(self, order: Order) -> None:
        _, self._followers_seconds = _exchange_orders(self._team, order)

    def iterate(self, total: int, hook: Hook | None = None) -> Iterator[None]:
        self._give(Order.LEARN)
        for _ in self._learner.iterate(total, hook):
            yield
            self._give(Order.LEARN)

    def arrays(self) -> Arrays:
        self._give(Order.HAND_OVER)
        followers = [_sent(self._team, {}, rank, 0) for rank in range(1, self._team.size)]
        return to_store([self._learner.arrays(), *followers], self._team)


def _restore(learner: Learner, stored: Arrays, steps: int) -> None:
    team = learner.job.team
    own, *others = shares_of(stored, team, learner)
    _exchange_orders(team, Order.RESTORE)
    team.announced(steps)
    for rank, share in enumerate(others, 1):
        _sent(team, share, 0, rank)
    learner.resume(own, steps)


@contextmanager
def leading(learner: Learner, resumed: Run | None) -> Iterator[Any]:
    """The learner, where any run has left it. After a failure, whoever has started its followers ends them."""
    if resumed:
        _restore(learner, resumed.learner_arrays(), resumed.progress().steps)
    team = learner.job.team
    yield Leader(learner) if team.size > 1 else learner
    _exchange_orders(team, Order.STOP)


def follow(learner: Learner) -> None:
    team = learner.job.team
    iterations = learner.iterate(learner.job.steps)
    began = time.process_time()
    with watching_environment():
        while (order := _exchange_orders(team, cpu_seconds=time.process_time() - began)[0]) != Order.STOP:
            if order == Order.LEARN:
                next(iterations, None)
            elif order == Order.HAND_OVER:
                for rank in range(1, team.size):
                    _sent(team, learner.arrays() if rank == team.rank else {}, rank, 0)
            else:
                steps = team.announced(0)
                shares = [_sent(team, {}, 0, rank) for rank in range(1, team.size)]
                learner.resume(shares[team.rank - 1], steps)
