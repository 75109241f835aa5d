"""A process for each of this machine's cores, each with its share of a learner's games and minibatches."""

import gc
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import fields, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

import torch
from torch import Tensor

from sparring.agents.bots import name_bot
from sparring.agents.registry import seat_opponent
from sparring.envs.core.interface.env import Env
from sparring.envs.registry import recipe_for
from sparring.errors import UserError
from sparring.models.device import matrix_products, torch_threads
from sparring.models.user_module import NAMED
from sparring.system.processes.child import Child, ChildFailed
from sparring.system.processes.pool import close_all
from sparring.system.progress import console
from sparring.train.job import Job
from sparring.train.learner import Learner
from sparring.train.team import Team
from sparring.train.teams.exchange import Exchange, shared_bytes
from sparring.train.teams.identity import identity
from sparring.train.teams.leader import follow

LEADERS_OWN = {"game", "opponent", "evaluation_game", "clone_expert", "on_evaluation", "team"}  # of a job's fields

CLOSING_SECONDS = 10

_held: dict[str, Any] = {}  # in a follower


class CoreTeam(Team):
    def __init__(self, exchange: Exchange) -> None:
        self.exchange = exchange
        self.rank = exchange.rank
        self.size = exchange.size

    def average(self, tensor: Tensor) -> Tensor:
        on_host = tensor.cpu()
        self.exchange.average(on_host.numpy().reshape(-1))
        return tensor.copy_(on_host)

    def gathered(self, tensor: Tensor) -> Tensor:
        rows = self.exchange.gathered(tensor.cpu().numpy().ravel())
        return torch.from_numpy(rows).view(self.size, *tensor.shape).to(tensor.device)

    def transfer(self, data: Tensor, source: int, target: int) -> None:
        self.exchange.transfer(data.numpy(), source, target)


def _hold_game(make_game: Callable[[], Env], opponent: Any, modules: dict[str, Any], learners: Any) -> tuple[Any, ...]:
    """It is sent the `learners` so that it imports them while the leader is busy."""
    torch.set_num_threads(1)
    NAMED.update(modules)
    name_bot(opponent)
    _held["game"] = seat_opponent(make_game(), opponent)
    return identity(_held["game"])


def _join(learner: type[Learner], job: dict[str, Any], options: Any, file: Path, rank: int, size: int) -> None:
    gc.collect()  # the last stage's learner refers to itself, and holds its buffers
    exchange = _held["exchange"] = Exchange(file, rank, size)
    _held["make_learner"] = partial(learner, Job(_held["game"], team=CoreTeam(exchange), **job), options)


def _follow() -> None:
    exchange = _held.pop("exchange")
    try:
        with matrix_products():
            follow(_held.pop("make_learner")())
    except BaseException:
        exchange.give_up()
        raise


def _close_game() -> None:
    _held.clear()
    gc.collect()


class Cores:
    """The other processes of a run. They start at once, since loading torch takes them seconds."""

    def __init__(self, job: Job, stages: list[tuple[type[Learner], Any]]) -> None:
        self.job = job
        self.counts = {learner: learner.processes(job, options) for learner, options in stages}
        self.children = [Child() for _ in range(max(self.counts.values()) - 1)]
        self.are_ready = False
        with self._or_alone():
            for child in self.children:
                child.send(_hold_game, recipe_for(job.game), job.opponent, dict(NAMED), list(self.counts))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        try:
            if self.are_ready and not error:
                for child in self.children:
                    with suppress(ChildFailed):
                        child.call(_close_game, seconds=CLOSING_SECONDS)
        finally:
            self._end()

    def _end(self) -> None:
        close_all(self.children)
        self.children = []

    @contextmanager
    def _or_alone(self) -> Iterator[None]:
        try:
            yield
        except (ChildFailed, UserError) as error:
            self._end()
            console.print(f"Training in one process, since others can't have the game or the network: {error}")

    def _followers(self, learner: type[Learner]) -> list[Child]:
        if self.counts[learner] > 1 and not self.are_ready:
            self.are_ready = True
            with self._or_alone():
                own = identity(self.job.game)
                if any(child.receive() != own for child in self.children):
                    raise UserError("the game or its opponent comes out differently there")
        return self.children[: self.counts[learner] - 1]

    @contextmanager
    def learner(self, learner: type[Learner], job: Job, options: Any) -> Iterator[Learner]:
        """This process's learner, while the others follow its `Leader`."""
        if not (followers := self._followers(learner)):
            yield learner(job, options)
            return
        size = 1 + len(followers)
        job = replace(job, threads=1)
        sent = {field.name: getattr(job, field.name) for field in fields(job) if field.name not in LEADERS_OWN}
        with TemporaryDirectory(ignore_cleanup_errors=True) as folder, torch_threads(1):
            file = Path(folder, "exchange")
            file.write_bytes(bytes(shared_bytes(size)))
            exchange = Exchange(file, 0, size, partial(self._check, followers))
            for rank, child in enumerate(followers, 1):
                child.call(_join, learner, sent, options, file, rank, size, seconds=None)
                child.send(_follow)
            shutil.rmtree(folder, ignore_errors=True)  # so that a kill leaves nothing behind. Windows refuses
            yield learner(replace(job, team=CoreTeam(exchange)), options)
        for child in followers:
            child.receive()

    def _check(self, followers: list[Child], exchange: Exchange) -> None:
        for rank, child in enumerate(followers, 1):
            if exchange.has_given_up(rank) or not child.is_running:
                try:
                    child.receive()
                except ChildFailed as error:
                    raise UserError(
                        f"training on {self.job.game.name} failed in another process: {error}. What the run has saved "
                        "is intact, and `sparring resume` goes on from there. With processes=1 it uses no other"
                    ) from None
