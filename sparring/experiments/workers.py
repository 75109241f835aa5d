"""Where the work of a sweep or a comparison runs: in processes here, or on a Ray cluster that shares no disk."""

import logging
import os
import shutil
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import chdir
from functools import cache, partial
from hashlib import sha256
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple, Protocol

from sparring.checkpoints.files import replacing
from sparring.configs.text import with_paths
from sparring.errors import UserError
from sparring.system.processes.pool import ProcessPool

MAX_SENT_BYTES = 2**30
RETRIES = 3  # of a call whose machine is lost
REMOTE_FOLDER = "run"

Files = dict[str, bytes]


class Call(NamedTuple):
    """`function(**inputs)`. Any file that a string among the inputs names goes with it to another machine."""

    function: Callable[..., Any]
    inputs: dict[str, Any]
    folder: Path | None = None  # which the function writes, and gets as the keyword `folder`
    reads_folder: bool = False
    seconds: float | None = None  # after which it is killed

    def run(self) -> Any:
        folder = {"folder": self.folder} if self.folder else {}
        return self.function(**self.inputs, **folder)


class Workers(Protocol):
    slots: int  # calls at once

    def submit(self, call: Call) -> Future[Any]: ...

    def close(self) -> None: ...


class Processes:
    """A process for each running call, so that one that crashes takes only its own call with it.

    Each first calls `initialiser`, and no time limit counts that.
    """

    def __init__(self, slots: int, initialiser: Callable[[], None] | None = None) -> None:
        self.slots = slots
        self.pool = ProcessPool(initialiser)

    def submit(self, call: Call) -> Future[Any]:
        return self.pool.submit(call.run, seconds=call.seconds)

    def close(self) -> None:
        self.pool.close()


class Cluster:
    def __init__(
        self,
        address: str,
        slots: int | None,
        cpus: int = 1,
        gpus: float = 0,
        initialiser: Callable[[], None] | None = None,
    ) -> None:
        os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
        import ray

        if address == "local":
            raise UserError("--ray takes the address of a running cluster; without it, the work runs on this machine")
        try:
            ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
        except (ConnectionError, ValueError) as error:
            raise UserError(f"--ray {address}: {error}") from None
        self.ray = ray
        self.initialiser = initialiser
        needs = {name: amount for name, amount in (("CPU", cpus), ("GPU", gpus)) if amount}
        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
        room = sum(int(min(node.get(name, 0) / amount for name, amount in needs.items())) for node in nodes)
        self.slots = slots or room
        if not self.slots:
            self.close()
            raise UserError(f"no node of the cluster has {needs} for a trial; to wait for one, give --workers")
        self.task = ray.remote(num_cpus=cpus, num_gpus=gpus, max_retries=RETRIES)(run_elsewhere)

    def submit(self, call: Call) -> Future[Any]:
        files: Files = {}
        portable = call._replace(inputs=_packed(call.inputs, files))
        if call.folder:
            portable = portable._replace(folder=Path(REMOTE_FOLDER))
        if call.folder and call.reads_folder:
            files |= {f"{REMOTE_FOLDER}/{name}": content for name, content in _files_in(call.folder)}
        answer: Future[Any] = Future()
        remote = self.task.remote(portable, files, self.initialiser).future()
        remote.add_done_callback(partial(_bring_back, answer, call.folder))
        return answer

    def close(self) -> None:
        self.ray.shutdown()


def reason_for(error: BaseException) -> str:
    """Why a call has failed, in a line."""
    lines = str(error).strip().splitlines()
    return lines[0] if lines else type(error).__name__


def _bring_back(answer: Future[Any], folder: Path | None, remote: Future[Any]) -> None:
    try:
        result, files = remote.result()
        if folder:
            _write(folder, files)
    except BaseException as error:
        answer.set_exception(getattr(error, "cause", None) or error)  # Ray wraps it in a traceback
    else:
        answer.set_result(result)


def _packed(value: Any, files: Files) -> Any:
    """The value with each path in it replaced by one under `inputs`, whose content is added to `files`."""
    if isinstance(value, dict):
        return {name: _packed(item, files) for name, item in value.items()}
    if isinstance(value, list):
        return [_packed(item, files) for item in value]

    def sent(path: Path) -> PurePosixPath:
        # The same in every call, so that a run finds its inputs again. The cluster may have another system.
        home = PurePosixPath("inputs", sha256(bytes(path.resolve().parent)).hexdigest()[:12])
        # A game's file may import those beside it.
        needed = path.parent.glob("*.py") if path.suffix == ".py" else [path, *path.rglob("*")]
        for file in needed:
            if file.is_file():
                if file.stat().st_size + sum(map(len, files.values())) > MAX_SENT_BYTES:
                    raise UserError(f"with {path}, the files come to over 1 GiB, which is too much to send")
                files[str(home / file.relative_to(path.parent).as_posix())] = file.read_bytes()
        return home / path.name

    return with_paths(value, sent) if isinstance(value, str) else value


@cache
def _scratch() -> TemporaryDirectory[str]:
    """It lasts as long as the process, so that a game's file is compiled once."""
    return TemporaryDirectory()


@cache
def _pool(initialiser: Callable[[], None] | None) -> ProcessPool:
    return ProcessPool(initialiser)


def run_elsewhere(call: Call, files: Files, initialiser: Callable[[], None] | None) -> tuple[Any, Files]:
    """The result, and the files of the call's folder."""
    with chdir(_scratch().name):
        try:
            _write(Path(), files)
            if call.seconds is None:
                result = call.run()
            else:
                result = _pool(initialiser).submit(call.run, seconds=call.seconds).result()
            return result, dict(_files_in(Path(REMOTE_FOLDER)))
        finally:
            shutil.rmtree(REMOTE_FOLDER, ignore_errors=True)


def _files_in(folder: Path) -> Iterator[tuple[str, bytes]]:
    """Without traces, which are large. A run's index comes after its checkpoints and its resume state."""
    for path in sorted(folder.rglob("*")):
        name = path.relative_to(folder)
        if path.is_file() and not name.parts[0].startswith("traces"):
            yield name.as_posix(), path.read_bytes()


def _write(folder: Path, files: Files) -> None:
    for name, content in files.items():
        path = folder / name
        if not (path.is_file() and path.read_bytes() == content):
            path.parent.mkdir(parents=True, exist_ok=True)
            with replacing(path) as partial_file:
                partial_file.write_bytes(content)
