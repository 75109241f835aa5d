"""A trained agent in one file."""

import hashlib
import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, TypeAlias

import numpy as np

from sparring.checkpoints.files import Arrays, Header, prefixed, under
from sparring.configs.text import completed
from sparring.envs.core.description.encoders import changed_meaning
from sparring.envs.core.interface.env import Env, ObservationSpec
from sparring.envs.core.interface.record import GameRecord, Use
from sparring.envs.core.styles import Styles
from sparring.envs.ports.agreements import agreed_observations
from sparring.envs.rewards import Reward
from sparring.errors import UserError

BEST = Path("checkpoints/best.safetensors")
MAIN = "{side}-main"  # a run that trains several sides keeps the newest agent of each under this name
NORMALISERS = "normalisers"  # in the names of a network's arrays
PORT_ADVICE = (
    ". If one is a port of the other, run `sparring check PORT --against ORIGINAL`, "
    "with the code and options that it was trained with and those that it is to play"
)

# What a model's outputs mean: a policy's logits, Q-values, or advantages to be added to the state's value.
OutputKind: TypeAlias = Literal["policy", "q", "dueling"]


def checkpoint_path(run: Path, name: str) -> Path:
    return run / BEST.with_stem(name)


class CheckpointHeader(Header):
    kind = "checkpoint"

    model: str  # what the arrays are, and so which agent plays them
    options: dict[str, Any]  # of that model
    outputs: OutputKind = "policy"
    observations: tuple[ObservationSpec, ...]
    game: GameRecord
    reward: Reward  # the units of its values
    learner: str
    steps: int
    other_values: int = 0  # how many players it has a value for, besides the mover
    styles: Styles = {}
    sample: bool = False  # by default it draws each action from its policy
    hyperparameters: dict[str, Any] = {}  # the learner's options


def _for_side(run: Path, game: Env | None) -> Path:
    """The run's main agent of the game's side or, with no game, of its own side. If it has none, the run itself."""

    def seat(path: Path) -> str:
        return CheckpointHeader.read_with_arrays(path, skip="")[0].game.seat

    mains = {seat(main): main for main in (run / BEST.parent).glob(MAIN.format(side="*") + BEST.suffix)}
    if not mains:
        return run
    return mains.get(game.record().seat if game else seat(run / BEST), run)


def _why_no_checkpoint(folder: Path) -> str:
    index = folder / "compare.json"
    if not index.exists():
        return f"{folder} is not a run folder with a checkpoint: it has no {BEST}"
    advice = "name one of the run folders in it"
    with suppress(OSError, ValueError, LookupError, TypeError):  # it may be damaged, or have no champion yet
        network = checkpoint_path(folder / json.loads(index.read_bytes())["deep_folder"], "last")
        if network.exists():
            advice = f"for its deep champion's network, name {network}"
    return f"{folder} is a comparison; {advice}"


@dataclass(frozen=True)
class Checkpoint:
    header: CheckpointHeader
    arrays: Arrays

    def save(self, path: Path) -> None:
        self.header.write_with(self.arrays, path)

    @classmethod
    def load(cls, path: Path, game: Env | None = None) -> "Checkpoint":
        """Reads a file, or the checkpoint that a run folder stands for, and refuses one that can't play `game`."""
        path = completed(_for_side(path, game))
        if path.is_dir() and not (path / BEST).exists():
            raise UserError(_why_no_checkpoint(path))
        file = path / BEST if path.is_dir() else path
        checkpoint = cls(*CheckpointHeader.read_with_arrays(file))
        if not checkpoint.is_finite():
            raise UserError(f"{file} is damaged: some of its weights are NaN or infinite")
        return checkpoint if game is None else checkpoint.for_game(game, str(path))

    def with_header(self, **changes: Any) -> "Checkpoint":
        return Checkpoint(self.header.model_copy(update=changes), self.arrays)

    def with_normaliser(self, statistics: Mapping[str, tuple[np.ndarray, np.ndarray]], clip: float) -> "Checkpoint":
        """A network that takes raw observations, where this one was trained on (raw - mean) / deviation, clipped.

        `statistics` has the mean and the deviation of each observation that was normalised, by its name and in its
        shape. The header must describe the raw observations. `normaliser` gives these arguments back.
        """
        arrays = self.without_normaliser().arrays
        for number, spec in enumerate(self.header.observations):
            if spec.name in statistics:
                mean, deviation = (np.reshape(each, spec.shape).astype(np.float32) for each in statistics[spec.name])
                own = {"mean": mean, "deviation": deviation, "clip": np.array(min(clip, 1e30), np.float32)}
                arrays |= prefixed(f"{NORMALISERS}.{number}", own)
        return Checkpoint(self.header, arrays)

    def normaliser(self) -> tuple[dict[str, tuple[np.ndarray, np.ndarray]], float] | None:
        statistics = {}
        clip = None
        for number, spec in enumerate(self.header.observations):
            if own := under(f"{NORMALISERS}.{number}", self.arrays):
                statistics[spec.name] = own["mean"], own["deviation"]
                clip = float(own["clip"])
        return None if clip is None else (statistics, clip)

    def without_normaliser(self) -> "Checkpoint":
        arrays = {name: array for name, array in self.arrays.items() if not name.startswith(f"{NORMALISERS}.")}
        return Checkpoint(self.header, arrays)

    def is_finite(self) -> bool:
        floats = (array for array in self.arrays.values() if array.dtype.kind == "f")
        return all(np.isfinite(array).all() for array in floats)

    def digest(self) -> str:
        hasher = hashlib.sha256()
        for name in sorted(self.arrays):
            hasher.update(np.ascontiguousarray(self.arrays[name]).data)
        return hasher.hexdigest()[:16]

    def for_game(self, game: Env, name: str = "the checkpoint") -> "Checkpoint":
        """This checkpoint if it can play the game, or its like if the game has passed a check against its own."""
        if not (reason := self.incompatibility(game)):
            return self
        agreed = agreed_observations(self.header.game, game.record())
        if not agreed:
            raise UserError(f"{name} can't play this game: {reason}{PORT_ADVICE if self._may_be_port(game) else ''}")
        if reason := self._not_portable(game, agreed):
            raise UserError(f"{name} can't play this game: the two games agree, but {reason}")
        specs = tuple(_renamed(spec, game.observations[agreed[spec.name]]) for spec in self.header.observations)
        options = self.header.options | {"observation": [spec.name for spec in specs]}
        return self.with_header(game=game.record(), observations=specs, options=options)

    def _may_be_port(self, game: Env) -> bool:
        """Whether only the game's identity stands in the way."""
        then = self.header.game
        now = game.record()
        shapes = {spec.shape for spec in game.observations.values()}
        fits = len(then.actions) == len(now.actions) and all(spec.shape in shapes for spec in self.header.observations)
        is_another = (then.bare_name, then.origin) != (now.bare_name, now.origin)
        return fits and is_another and self.header.model == "network"

    def _not_portable(self, game: Env, agreed: Mapping[str, str]) -> str | None:
        if self.header.model != "network":
            return f"only a network carries over, and this is a {self.header.model}"
        for spec in self.header.observations:
            if spec.name not in agreed:
                return f"it sees {spec.name!r}, which only one of them has"
            offered = game.observations[agreed[spec.name]]
            if _renamed(spec, offered).unit != spec.unit:  # a network scales bytes, and no other numbers
                return f"it needs {spec.name!r} as {spec.dtype}, and the game gives {offered.dtype}"
        return None

    def incompatibility(self, game: Env) -> str | None:
        """Why this checkpoint can't play the game, if it can't."""
        trained_on = self.header.game
        if reason := trained_on.incompatibility(game.record(), Use.OBSERVATIONS):
            return f"it was trained {reason}"
        if self.header.model == "table" and trained_on.incompatibility(game.record(), Use.POSITIONS):
            return f"its table holds the positions of {', '.join(trained_on.files)}"
        for needed in self.header.observations:
            if reason := _not_offered(needed, game):
                return reason + _other_options(trained_on, game.record())
            if game.simulator and (reason := changed_meaning(game.simulator, needed.name, trained_on)):
                return reason
        return None


def _other_options(then: GameRecord, now: GameRecord) -> str:
    """An option that was left out is the likeliest cause of another observation."""
    pairs = [f"{key}={value}" for key, value in then.options.items() if now.options.get(key) != value]
    return f". It was trained with {','.join(pairs)}" if pairs else ""


def _not_offered(needed: ObservationSpec, game: Env) -> str | None:
    offered = game.observations.get(needed.name)
    if offered is None and needed.name == "state" and game.is_lone_player:
        offered = game.simulator.state_spec
    if offered is None or offered.version != needed.version:
        return f"it needs version {needed.version} of the observation {needed.name!r}"
    if (offered.shape, offered.dtype) != (needed.shape, needed.dtype):
        return (
            f"it needs {needed.name!r} as {needed.dtype} {needed.shape}, "
            f"and the game gives {offered.dtype} {offered.shape}"
        )
    return None


def _renamed(needed: ObservationSpec, offered: ObservationSpec) -> ObservationSpec:
    """It keeps its bounds, by which a network was built."""
    return needed.model_copy(update={"name": offered.name, "version": offered.version, "dtype": offered.dtype})
