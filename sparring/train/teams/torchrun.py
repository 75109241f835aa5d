"""A team that `torchrun` has started, on several cards or machines. Each process has all of a config's sizes."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

import torch

# Its default arguments keep whichever group exists when it loads, which torch's optimisers do late. A group that is
# kept never ends its threads, and they can abort a process that is exiting.
import torch.distributed.nn.functional
from torch import Tensor, distributed

from sparring.train.team import ALONE, Team

T = TypeVar("T")


class TorchrunTeam(Team):
    uses_torchrun = True

    def __init__(self) -> None:
        self.rank = distributed.get_rank()
        self.size = distributed.get_world_size()

    def average(self, tensor: Tensor) -> Tensor:
        distributed.all_reduce(tensor.div_(self.size))
        return tensor

    def gathered(self, tensor: Tensor) -> Tensor:
        tensors = [tensor.new_empty(tensor.shape) for _ in range(self.size)]
        distributed.all_gather(tensors, tensor.contiguous())
        return torch.stack(tensors)

    def transfer(self, data: Tensor, source: int, target: int) -> None:
        if self.rank == source:
            distributed.send(data, target)
        elif self.rank == target:
            distributed.recv(data, source)


@contextmanager
def joined() -> Iterator[Team]:
    """Joins the other processes, if `torchrun` has started any."""
    if int(os.environ.get("WORLD_SIZE", "1")) == 1 or distributed.is_initialized():
        yield _team()
        return
    has_cards = torch.cuda.is_available() and not gpu_shortage()
    if has_cards:
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    distributed.init_process_group("cpu:gloo,cuda:nccl" if has_cards else "gloo")
    try:
        yield _team()
    finally:
        distributed.destroy_process_group()


def _team() -> Team:
    return TorchrunTeam() if distributed.is_initialized() else ALONE


def gpu_shortage() -> str:
    """Why this machine's processes can't train on its cards, or nothing if they can."""
    processes = int(os.environ.get("LOCAL_WORLD_SIZE", "1"))
    cards = torch.cuda.device_count()
    if processes <= cards:
        return ""
    return f"NCCL needs a card for each process, and torchrun has started {processes} on a machine with {cards}"


def from_leader(decide: Callable[[], T]) -> T:
    """What the function gives in the leader's process, in every process."""
    team = _team()
    decision = [decide() if team.rank == 0 else None]
    if team.size > 1:
        distributed.broadcast_object_list(decision, device=torch.device("cpu"))
    return decision[0]  # type: ignore[return-value]
