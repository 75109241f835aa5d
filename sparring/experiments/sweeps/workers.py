"""Where trials run: in processes here, or on a Ray cluster that shares no disk with this machine."""

import logging
import os
from concurrent.futures import Future
from contextlib import chdir
from dataclasses import replace
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import Any, Protocol

from sparring.configs.text import with_paths
from sparring.errors import UserError
from sparring.experiments.sweeps.plan import SweepConfig
from sparring.experiments.sweeps.trial import Result, Trial, run_trial
from sparring.system.processes.child import children_that_fit
from sparring.system.processes.pool import ProcessPool
from sparring.system.threads import USEFUL_THREADS, cores

MAX_SENT_BYTES = 2**30
RETRIES = 3  # of a trial whose machine or process is lost


class Workers(Protocol):
    slots: int

    def submit(self, trial: Trial) -> Future[Result]: ...

    def close(self) -> None: ...


class Processes:
    """A process for each running trial, so that one that crashes takes only its own trial with it."""

    def __init__(self, plan: SweepConfig, slots: int | None) -> None:
        self.slots = min(plan.size, slots or children_that_fit(plan.cpus or 1))
        self.threads = plan.cpus or min(USEFUL_THREADS, max(1, cores() // self.slots))
        self.pool = ProcessPool()

    def submit(self, trial: Trial) -> Future[Result]:
        return self.pool.submit(run_trial, replace(trial, threads=self.threads))

    def close(self) -> None:
        self.pool.close()


class Cluster:
    def __init__(self, plan: SweepConfig, slots: int | None, address: str) -> None:
        os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
        import ray

        if address == "local":
            raise UserError("--ray takes the address of a running cluster; without it, trials run on this machine")
        try:
            ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
        except (ConnectionError, ValueError) as error:
            raise UserError(f"--ray {address}: {error}") from None
        self.ray = ray
        self.threads = plan.cpus or 1
        needs = {name: amount for name, amount in (("CPU", self.threads), ("GPU", plan.gpus)) if amount}
        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
        room = sum(int(min(node.get(name, 0) / amount for name, amount in needs.items())) for node in nodes)
        self.slots = slots or room
        if not self.slots:
            self.close()
            raise UserError(f"no node of the cluster has {needs} for a trial; to wait for one, give --workers")
        self.task = ray.remote(num_cpus=self.threads, num_gpus=plan.gpus, max_retries=RETRIES)(run_elsewhere)

    def submit(self, trial: Trial) -> Future[Result]:
        files: dict[str, bytes] = {}
        config = _packed(trial.config, files)
        portable = replace(trial, config=config, threads=self.threads, folder=Path("run"))
        return self.task.remote(portable, files).future()

    def close(self) -> None:
        self.ray.shutdown()


def _packed(value: Any, files: dict[str, bytes]) -> Any:
    """The value with each path in it replaced by one under `inputs`, whose content is added to `files`."""
    if isinstance(value, dict):
        return {name: _packed(item, files) for name, item in value.items()}
    if isinstance(value, list):
        return [_packed(item, files) for item in value]

    def sent(path: Path) -> PurePosixPath:
        home = PurePosixPath("inputs", str(len(files)))  # the cluster may have another system than this machine
        # A game's file may import those beside it.
        for file in path.parent.glob("*.py") if path.suffix == ".py" else [path, *path.rglob("*")]:
            if file.is_file():
                if file.stat().st_size + sum(map(len, files.values())) > MAX_SENT_BYTES:
                    raise UserError(f"with {path}, a trial's files come to over 1 GiB, which is too much to send")
                files[str(home / file.relative_to(path.parent).as_posix())] = file.read_bytes()
        return home / path.name

    return with_paths(value, sent) if isinstance(value, str) else value


def run_elsewhere(trial: Trial, files: dict[str, bytes]) -> Result:
    with TemporaryDirectory() as scratch, chdir(scratch):
        write_files(Path(), files)
        result = run_trial(trial)
        made = (path.relative_to(trial.folder) for path in trial.folder.rglob("*") if path.is_file())
        kept = (path for path in made if not any(part.startswith("traces") for part in path.parts))
        return replace(result, files={path.as_posix(): (trial.folder / path).read_bytes() for path in kept})


def write_files(folder: Path, files: dict[str, bytes]) -> None:
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
