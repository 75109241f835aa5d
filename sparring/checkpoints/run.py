"""A run: the folder that holds all of one training."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal, NamedTuple

from pydantic import BaseModel

from sparring import __version__
from sparring.checkpoints.checkpoint import BEST, Checkpoint, CheckpointHeader, checkpoint_path
from sparring.checkpoints.checksums import array_checksum
from sparring.checkpoints.files import Arrays, Header, exclusive, is_vacant, link_or_copy
from sparring.checkpoints.migrations import migrated_resume_arrays
from sparring.configs.text import relative_path, with_paths
from sparring.envs.core.interface.record import GameRecord
from sparring.errors import UserError
from sparring.system.cache import versions
from sparring.system.shell import command_line
from sparring.system.tables import Tabulated, TextTable

INDEX = "run.json"
INPUT_KEYS = ("traces", "opponent")  # a run reads these where they are, and keeps no copy
LARGE_CHECKPOINT = 10**7  # bytes. A smaller one is written for each of its names, so that damage to one spares the rest
USUALLY_KEPT = 10  # periodic checkpoints of a stage, as far as they fit in KEPT_BYTES
KEPT_BYTES = 10**8


class Hardware(BaseModel):
    """Where and how a run trains."""

    device: Literal["cpu", "cuda"] = "cpu"
    kernels: bool = False
    graphs: bool = False
    cpu_bf16: bool = False  # the processor has it, and has had it since the run began
    card: str = ""
    reasons: list[str] = []  # for whatever could have been used and is not
    steps_per_second: dict[str, int] = {}  # of each setup in the trial
    trial: str = ""  # a hash of all that the trial's verdict depends on


class RunHeader(Header):
    kind = "run"

    config: dict[str, Any]
    game: GameRecord
    evaluation_game: GameRecord | None = None
    versions: dict[str, str]
    opponent_digest: str = ""
    bots: dict[str, str] = {}  # a hash of the agents of each key of the config that names a bot
    inputs: dict[str, str] = {}  # each path in its traces and opponent, as seen from the run's folder
    hardware: Hardware | None = None  # of its latest start or resume
    stage_files: dict[str, str] = {}  # for a stage that has been renamed since the run began, the name in its files


class Evaluation(BaseModel):
    """A point of the learning curve, on the episodes that pick the best checkpoint."""

    stage: str
    steps: int
    seconds: float
    win_rate: float | None
    mean_score: float
    cpu_seconds: float | None = None  # of all its stages so far, which a run of format 2 has not kept
    mean_return: float | None = None  # discounted, in a game that has a discount
    exploitability: float | None = None  # by self-play in a hidden game that is small enough to list
    margin: float = 0.0  # of that score's 95% interval
    mean_steps: float = 0.0
    sample: bool = False  # these are the figures of sampling from the policy, which did better than greedy play


class Progress(Header):
    """How far a run has come. With the learner's arrays, this is the resume state."""

    kind = "resume state"

    stage: str = ""
    steps: int = 0
    seconds: float = 0.0
    cpu_seconds: float | None = None
    evaluations: list[Evaluation] = []
    references: dict[str, dict[str, float]] = {}  # each baseline's figures on the same episodes
    # A large table is not stored twice. These arrays are in that checkpoint, with these checksums.
    shared_file: str = ""
    shared_arrays: dict[str, int] = {}


class _Written(NamedTuple):
    """A large checkpoint that is on disk."""

    path: Path
    header: CheckpointHeader
    checksums: dict[str, int]


def _checksums(arrays: Arrays) -> dict[str, int]:
    return {name: array_checksum(array) for name, array in arrays.items()}


def _in_checkpoint(key: str) -> str:
    """A resume state has a prefix before the names of its model's arrays."""
    return key.partition(".")[2]


def _bytes(arrays: Arrays) -> int:
    return sum(array.nbytes for array in arrays.values())


def _renamed(name: str, stages: dict[str, str]) -> str:
    stage, dash, rest = name.partition("-")
    return stages.get(stage, stage) + dash + rest


def _inputs(config: dict[str, Any], folder: Path) -> dict[str, str]:
    found = {}

    def note(path: Path) -> Path:
        found[str(path)] = relative_path(path, folder.resolve())
        return path

    for key in INPUT_KEYS:
        with_paths(config.get(key) or "", note)
    return found


def _with_moved(spec: str, old: str, new: Path) -> str:
    """Another path in it may begin with the old one, as demos-2 does with demos."""
    return re.sub(rf"(?<![^=\s]){re.escape(old)}(?=\s*(?:[,:]|$))", lambda _: str(new), spec)


class Run(Tabulated):
    """A training run's `folder`, with the paths of its `best` and `last` checkpoints. It also serves as an agent."""

    def __init__(self, folder: Path) -> None:
        if not (folder / INDEX).is_file():
            raise UserError(f"{folder} is not a run folder: it has no {INDEX}")
        self.folder = folder
        self.header = RunHeader.read_json(folder / INDEX)
        self.best = folder / BEST
        self.last = self.named("last")
        self.tensorboard = folder / "tensorboard"
        self._resume = folder / "resume.safetensors"
        self._written: _Written | None = None  # the newest

    def __fspath__(self) -> str:
        return str(self.folder)

    def tables(self) -> list[TextTable]:
        """Its learning curve."""
        rows = [
            [
                point.stage,
                f"{point.steps:,}",
                f"{point.seconds:.0f}",
                "-" if point.win_rate is None else f"{point.win_rate:.1%}",
                f"{point.mean_score:,.5g}",
            ]
            for point in self.evaluations()
        ]
        title = f"{self.folder}, on {self.header.game.name}"
        return [TextTable(title, ["Stage", "Steps", "Seconds", "Wins", "Score"], rows)]

    @staticmethod
    def require_vacant(folder: Path) -> None:
        if not is_vacant(folder):
            resume = command_line("sparring", "resume", folder)
            advice = f", or continue it with `{resume}`" if (folder / INDEX).exists() else ""
            raise UserError(f"{folder} already exists and is never overwritten; choose another folder{advice}")

    @classmethod
    @contextmanager
    def create(cls, folder: Path, start: Checkpoint | None, **description: Any) -> Iterator["Run"]:
        """A new run with that `RunHeader`, locked. Its folder appears with all that a resume needs already in it."""
        header = RunHeader(versions={"sparring": __version__} | versions(), **description)
        header.inputs = _inputs(header.config, folder)

        def fill(place: Path) -> None:
            if start:
                start.save(checkpoint_path(place, "start"))
            header.write_json(place / INDEX)

        cls.require_vacant(folder)
        is_new = not folder.exists()
        if is_new:
            try:
                folder.parent.mkdir(parents=True, exist_ok=True)
                with TemporaryDirectory(prefix=".", dir=folder.parent) as scratch:
                    fill(Path(scratch) / "run")
                    (Path(scratch) / "run").rename(folder)
            except OSError as error:
                raise UserError(f"can't create {folder}: {error.strerror}") from None
        with exclusive(folder):
            if not is_new:
                cls.require_vacant(folder)
                fill(folder)
            yield cls(folder)

    def config(self) -> dict[str, Any]:
        """With the new place of any input that has moved along with the run."""
        config = dict(self.header.config)
        for old, relative in self.header.inputs.items():
            if not Path(old).exists() and (new := (self.folder / relative).resolve()).exists():
                config |= {key: _with_moved(config[key], old, new) for key in INPUT_KEYS if config.get(key)}
        return config

    def set_config(self, config: dict[str, Any], hardware: Hardware) -> None:
        self.header.config = config
        self.header.hardware = hardware
        self.header.inputs = _inputs(config, self.folder)
        self.header.write_json(self.folder / INDEX)

    def named(self, name: str) -> Path:
        """The path of the checkpoint called `name`."""
        return checkpoint_path(self.folder, self.in_files(name))

    def in_files(self, name: str) -> str:
        """How the run's files spell a name that may begin with a stage's."""
        return _renamed(name, self.header.stage_files)

    def save(self, checkpoint: Checkpoint, path: Path) -> None:
        """A large checkpoint that has just been saved under another name is not written again."""
        if _bytes(checkpoint.arrays) < LARGE_CHECKPOINT:
            self._written = None
            checkpoint.save(path)
            return
        before = self._written
        now = _Written(path, checkpoint.header, _checksums(checkpoint.arrays))
        if before and before._replace(path=path) == now and before.path.exists():
            link_or_copy(before.path, path)
        else:
            checkpoint.save(path)
        self._written = now

    def save_periodic(self, stage: str, checkpoint: Checkpoint, keep: int | None) -> None:
        """Saves a checkpoint as the last, and among the newest `keep` of its stage."""
        self.save(checkpoint, self.periodic_path(stage, checkpoint.header.steps))
        self.save(checkpoint, self.last)
        if keep is None:
            keep = max(1, min(USUALLY_KEPT, KEPT_BYTES // self.last.stat().st_size))
        for old in self.periodic(stage)[::-1][keep:]:
            old.unlink()

    def periodic_path(self, stage: str, steps: int) -> Path:
        return self.named(f"{stage}-{steps:012}")

    def periodic(self, stage: str = "*") -> list[Path]:
        """The periodic checkpoints that are kept, by stage and then oldest first."""
        return sorted(self.best.parent.glob(f"{self.in_files(stage)}-{'[0-9]' * 12}.safetensors"))

    def save_progress(self, progress: Progress, arrays: Arrays) -> None:
        """Arrays that are in the large checkpoint just saved stay there, and it gets a name that outlasts `last`."""
        shared = self._already_written(arrays)
        name = ""
        if self._written and shared:
            name = f"resume-{progress.stage}-{progress.steps:012}.safetensors"
            link_or_copy(self._written.path, self.folder / name)
        progress = progress.model_copy(update={"shared_file": name, "shared_arrays": shared})
        progress.write_with({key: array for key, array in arrays.items() if key not in shared}, self._resume)
        for old in self.folder.glob(f"resume-*-{'[0-9]' * 12}.safetensors"):
            if old.name != name:
                old.unlink()

    def _already_written(self, arrays: Arrays) -> dict[str, int]:
        """The checksums of the arrays that the newest checkpoint holds too, if they are most of the resume state."""
        if not (self._written and self._written.path.exists()):
            return {}
        on_disk = self._written.checksums
        namesakes = {key: array for key, array in arrays.items() if _in_checkpoint(key) in on_disk}
        if 2 * _bytes(namesakes) < _bytes(arrays):
            return {}
        return {key: found for key, found in _checksums(namesakes).items() if found == on_disk[_in_checkpoint(key)]}

    def progress(self) -> Progress:
        if self._resume.exists():
            return self._resume_state(skip="")[0]
        # Starting over would replace what the run has learnt.
        if any(Checkpoint.load(path).header.steps for path in (self.last, self.best) if path.exists()):
            raise self._cannot_resume(f"{self._resume} is missing, so the run can't be resumed")
        return Progress()

    def evaluations(self) -> list[Evaluation]:
        """Its learning curve, which is empty if the resume state is gone or damaged: its checkpoints still play."""
        try:
            return self.progress().evaluations
        except UserError:
            return []

    def learner_arrays(self) -> Arrays:
        progress, arrays = self._resume_state()
        if progress.shared_arrays:
            arrays |= self._shared_arrays(progress)
        return migrated_resume_arrays(arrays)

    def _shared_arrays(self, progress: Progress) -> Arrays:
        path = self.folder / Path(progress.shared_file).name
        try:
            stored = CheckpointHeader.read_with_arrays(path)[1]
        except UserError as error:
            raise self._cannot_resume(str(error)) from None
        arrays = {key: stored[_in_checkpoint(key)] for key in progress.shared_arrays if _in_checkpoint(key) in stored}
        if _checksums(arrays) != progress.shared_arrays:
            raise self._cannot_resume(f"{path} is not the checkpoint that {self._resume} was saved with")
        return arrays

    def _resume_state(self, skip: str | None = None) -> tuple[Progress, Arrays]:
        try:
            progress, arrays = Progress.read_with_arrays(self._resume, skip)
        except UserError as error:
            raise self._cannot_resume(str(error)) from None
        stages = {old: new for new, old in self.header.stage_files.items()}
        progress.stage = _renamed(progress.stage, stages)
        for point in progress.evaluations:
            point.stage = _renamed(point.stage, stages)
        return progress, arrays

    def _cannot_resume(self, reason: str) -> UserError:
        return UserError(f"{reason}. To go on from its weights, train a new run with start={self.folder}")
