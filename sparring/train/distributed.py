"""Several processes, started by `torchrun`, that train one policy.

Each plays its own games, and they average their gradients. The leader runs the run as usual, and tells the
others when to learn and when to hand over their state.
"""

import os
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import torch

# Its default arguments keep whichever group exists when it loads, which torch's optimisers do late. A group that is
# kept never ends its threads, and they can abort a process that is exiting.
import torch.distributed.nn.functional
from safetensors.numpy import load, save
from torch import Tensor, distributed

from sparring.checkpoints.files import Arrays, prefixed, under
from sparring.errors import UserError
from sparring.system.stalls import watching_environment
from sparring.system.watchdog import SIGNALS
from sparring.train.learner import Hook, MetricSink

T = TypeVar("T")

LEARN, HAND_OVER, STOP = range(3)


@contextmanager
def joined() -> Iterator[None]:
    """Joins the other processes, if `torchrun` has started any."""
    if int(os.environ.get("WORLD_SIZE", "1")) == 1 or distributed.is_initialized():
        yield
        return
    has_cards = torch.cuda.is_available() and not gpu_shortage()
    if has_cards:
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    distributed.init_process_group("cpu:gloo,cuda:nccl" if has_cards else "gloo")
    try:
        yield
    finally:
        distributed.destroy_process_group()


def gpu_shortage() -> str:
    """Why this machine's processes can't train on its cards, or nothing if they can."""
    processes, cards = int(os.environ.get("LOCAL_WORLD_SIZE", "1")), torch.cuda.device_count()
    if processes <= cards:
        return ""
    return f"NCCL needs a card for each process, and torchrun has started {processes} on a machine with {cards}"


def from_leader(decide: Callable[[], T]) -> T:
    """What the function gives in the leader's process, in every process."""
    decision = [decide() if rank() == 0 else None]
    if size() > 1:
        distributed.broadcast_object_list(decision, device=torch.device("cpu"))
    return decision[0]  # type: ignore[return-value]


def size() -> int:
    return distributed.get_world_size() if distributed.is_initialized() else 1


def rank() -> int:
    return distributed.get_rank() if distributed.is_initialized() else 0


def average(tensor: Tensor) -> None:
    if size() > 1:
        distributed.all_reduce(tensor.div_(size()))


def gathered(tensor: Tensor) -> list[Tensor]:
    """Every process's value of the tensor, by rank."""
    if size() == 1:
        return [tensor]
    tensors = [torch.empty_like(tensor) for _ in range(size())]
    distributed.all_gather(tensors, tensor)
    return tensors


def _announce(number: int = 0, source: int = 0) -> int:
    message = torch.tensor([number])
    distributed.broadcast(message, source)
    return int(message)


def _gather(own: Arrays) -> Arrays:
    """Everyone's arrays, on the leader."""
    arrays = prefixed("0", own)
    for process in range(1, size()):
        packed = bytearray(save({name: array.copy() for name, array in own.items()}) if process == rank() else b"")
        length = _announce(len(packed), process)
        if process == rank():
            distributed.send(torch.frombuffer(packed, dtype=torch.uint8), 0)
        elif rank() == 0:
            distributed.recv(received := torch.empty(length, dtype=torch.uint8), process)
            arrays |= prefixed(str(process), load(received.numpy().tobytes()))
    return arrays


def own_share(arrays: Arrays) -> Arrays:
    """This process's part of stored resume state."""
    processes = len({name.partition(".")[0] for name in arrays if name[0].isdigit()}) or 1
    if processes != size():
        raise UserError(f"this run was trained by {processes} processes, and must go on with as many, not {size()}")
    return under(str(rank()), arrays) if processes > 1 else arrays


class Leader:
    """A learner whose followers keep in step with it."""

    def __init__(self, learner: Any) -> None:
        self._learner = learner

    def __getattr__(self, name: str) -> Any:
        return getattr(self._learner, name)

    @property
    def metrics(self) -> MetricSink:
        return self._learner.metrics

    @metrics.setter
    def metrics(self, sink: MetricSink) -> None:
        self._learner.metrics = sink

    def iterate(self, total: int, hook: Hook | None = None) -> Iterator[None]:
        iterations = self._learner.iterate(total, hook)
        while _announce(LEARN) == LEARN and next(iterations, STOP) is None:
            yield

    def arrays(self) -> Arrays:
        _announce(HAND_OVER)
        return _gather(self._learner.arrays())


@contextmanager
def leading(learner: Any) -> Iterator[Any]:
    """The learner, followed by any other processes. After a failure, `torchrun` ends the followers."""
    yield Leader(learner) if size() > 1 else learner
    if size() > 1:
        _announce(STOP)


def follow(learner: Any, total: int) -> None:
    for number in SIGNALS:  # the leader gets them too, and must still collect everyone's state
        signal.signal(number, signal.SIG_IGN)
    iterations = learner.iterate(total)
    with watching_environment():
        while (order := _announce()) != STOP:
            if order == LEARN:
                next(iterations, None)
            else:
                _gather(learner.arrays())
