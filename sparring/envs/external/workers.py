"""A learner's batch, shared out between this process and workers. Its games go just as they would in one process."""

import weakref
from collections.abc import Callable, Mapping
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from sparring.envs.core.contract import PLAYING
from sparring.envs.core.dice import Purpose
from sparring.envs.core.interface.env import Batch
from sparring.envs.external.outside_game import OutsideBatch, OutsideGame
from sparring.errors import UserError
from sparring.system.processes.child import Child, ChildFailed
from sparring.system.processes.pool import ProcessPool, close_all

PartMaker = Callable[[int, int], Batch]  # gets the sizes of a part and of the whole batch

_held: dict[str, Any] = {}  # in a worker


class Workers(ProcessPool):
    """Processes that each hold the game."""

    def __init__(self, make_game: Callable[[], Any]) -> None:
        super().__init__(partial(_hold_game, make_game))

    def acquire(self, count: int) -> list[Child]:
        """No workers, if the game can't be made in another process."""
        try:
            return self.borrow(count)
        except (ChildFailed, UserError):
            return []


def _hold_game(make_game: Callable[[], Any]) -> None:
    _held["game"] = make_game()


def _hold_part(size: int, stride: int) -> None:
    _held.pop("part", None)
    _held["part"] = _held["game"].part(size, stride)


def _columns(batch: Any) -> dict[str, np.ndarray]:
    return batch.columns() | {name: getattr(batch, name) for name in ("outcomes", "scores", "steps")}


def _call_part(method: str, *arguments: Any) -> dict[str, np.ndarray]:
    getattr(_held["part"], method)(*arguments)
    return _columns(_held["part"])


class WorkerBatch(OutsideBatch):
    def __init__(self, game: OutsideGame, size: int, part: PartMaker, workers: Workers, children: list[Child]) -> None:
        super().__init__(game, size)
        edges = np.linspace(0, size, len(children) + 2).astype(int).tolist()
        self.shares = [slice(*pair) for pair in pairwise(edges)]
        self.children = children
        self.own = part(edges[1], size)
        self.handing_back = weakref.finalize(self, workers.give_back, children)
        for child, rows in zip(children, self.shares[1:], strict=True):
            child.call(_hold_part, rows.stop - rows.start, size, seconds=600)

    def _call(self, method: str, arguments: Callable[[slice], tuple[Any, ...]]) -> None:
        try:
            for child, rows in zip(self.children, self.shares[1:], strict=True):
                child.send(_call_part, method, *arguments(rows))
            getattr(self.own, method)(*arguments(self.shares[0]))
            answers = [_columns(self.own), *(child.receive() for child in self.children)]
        except BaseException as error:  # the others' answers are still on their way
            self.handing_back.detach()
            close_all(self.children)
            if not isinstance(error, ChildFailed):
                raise
            raise UserError(
                f"{self.game.name} failed in a worker: {error}. What the run has saved is intact, and "
                "`sparring resume` goes on from there. With threads=1 it uses no workers"
            ) from None
        for name, column in _columns(self).items():
            np.concatenate([answer[name] for answer in answers], out=column)

    def start(self, seed: int, purpose: Purpose, first: int = 0, episodes_per_seed: int = 1) -> None:
        self._call("start", lambda rows: (seed, purpose, first + rows.start))

    def step(self, actions: np.ndarray, restart: bool = False) -> None:
        self.note_moves(np.flatnonzero(self.results == PLAYING), actions)
        self._call("step", lambda rows: (actions[rows], restart))

    def restore(self, arrays: Mapping[str, np.ndarray]) -> None:
        super().restore(arrays)
        self._call("restore", lambda rows: ({name: array[rows] for name, array in arrays.items()},))
