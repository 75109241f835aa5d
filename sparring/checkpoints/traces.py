"""Recorded games: a folder of shards, each holding whole episodes.

Positions are stored rather than observations, so one recording serves every observation of the game.
Only logs that were imported for a compiled game hold observations.
"""

from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np

from sparring.checkpoints.files import Arrays, Header, prefixed, under
from sparring.checkpoints.logged_game import LoggedGame
from sparring.envs.core.contract import PLAYING, turn_sign
from sparring.envs.core.description.encoders import changed_meaning
from sparring.envs.core.interface.env import Env
from sparring.envs.core.interface.record import GameRecord, Use
from sparring.envs.core.payoffs import results_by_player
from sparring.envs.restoring import restore_game
from sparring.errors import UserError

INDEX = "traces.json"
UNLABELLED = -1
PERSON = "person"  # the agent of the traces from `sparring play`


class TracesHeader(Header):
    kind = "trace set"

    game: GameRecord
    agent: str
    agent_digest: str = ""
    opponent: str | None = None
    opponent_digest: str = ""
    seed: int
    noise: float
    episodes: int
    episodes_per_shard: int
    player: str = ""  # in DAgger: the stage whose network has played, while the agent has only labelled
    is_imported: bool = False
    has_rewards: bool = True  # without them, the shards' rewards are zeros
    observations: tuple[str, ...] = ()  # the only ones that it holds, if it holds no states or whole positions
    shard_starts: tuple[int, ...] = ()  # the first episode of each shard, if they differ in size


class ShardHeader(Header):
    kind = "trace shard"

    first_episode: int


@dataclass(frozen=True)
class Shard:
    """A row for each position of each episode, in order. An episode's last row is where it ended.

    In a game of many units, each unit's part in an episode is stored in the same way, one after another.
    """

    first_episode: int
    positions: Arrays
    masks: np.ndarray
    labels: np.ndarray  # what the agent chose, or UNLABELLED for a move of its opponent
    actions: np.ndarray  # what was played, which noise may have changed
    rewards: np.ndarray  # of the step that led to the row
    results: np.ndarray  # PLAYING in all but each episode's last row
    places: np.ndarray | None = None  # with many units: each row's episode, unit and step
    movers: np.ndarray | None = None  # in a turn-based game, as in a self-play `Batch`
    payoffs: np.ndarray | None = None  # where those are general: [row, player], of the step that led to the row

    @property
    def episodes(self) -> np.ndarray:
        """The number of each row's episode."""
        ends = self.results != PLAYING
        return self.first_episode + np.cumsum(ends) - ends if self.places is None else self.places[:, 0]

    @property
    def signs(self) -> np.ndarray:
        """For each row: 1 if its mover is the first player or the only one, and otherwise -1. Not for `payoffs`."""
        return np.ones(len(self.results)) if self.movers is None else turn_sign(0, self.movers)

    def standings(self, pays_each: bool) -> tuple[np.ndarray, np.ndarray]:
        """Each player's result and score, shaped [episode, player], where payoffs are general."""
        assert self.payoffs is not None and self.movers is not None
        ends = np.flatnonzero(self.results != PLAYING)
        totals = np.add.reduceat(self.payoffs, np.append(0, ends[:-1] + 1))
        return results_by_player(self.results[ends], self.movers[ends], totals, pays_each), totals

    def of_movers(self, by_player: np.ndarray) -> np.ndarray:
        """Each row's entry for its own mover."""
        return by_player[np.arange(len(by_player)), self.movers]

    def save(self, path: Path) -> None:
        arrays = {name: value for name, value in vars(self).items() if value is not None}
        header = ShardHeader(first_episode=arrays.pop("first_episode"))
        header.write_with(prefixed("positions", arrays.pop("positions")) | arrays, path)

    @classmethod
    def load(cls, path: Path, positions: bool = True) -> "Shard":
        header, arrays = ShardHeader.read_with_arrays(path, skip=None if positions else "positions.")
        columns = {name: array for name, array in arrays.items() if name in cls.__annotations__}
        return cls(header.first_episode, under("positions", arrays), **columns)


def shard_name(number: int) -> str:
    return f"{number:06}.safetensors"


class Traces:
    def __init__(self, folder: Path) -> None:
        if not (folder / INDEX).is_file():
            raise UserError(f"{folder} holds no traces: it has no {INDEX}. `sparring record` and `import` make them")
        self.folder = folder
        self.header = TracesHeader.read_json(folder / INDEX)

    def __fspath__(self) -> str:
        return str(self.folder)

    def __repr__(self) -> str:
        header = self.header
        return f"{header.episodes:,} episodes of {header.agent} on {header.game.name}, in {self.folder}"

    @classmethod
    def by_expert(cls, folder: Path) -> dict[str, "Traces"]:
        """The traces in the folder or, each named after its own, in the folders inside it."""
        inside = [index.parent for index in sorted(folder.glob(f"*/{INDEX}"))]
        if (folder / INDEX).exists() or not inside:
            return {"expert": cls(folder)}
        experts: dict[str, Traces] = {}
        for own in inside:
            if namesake := experts.get(own.name.lower()):
                raise UserError(f"{namesake.folder} and {own} would be the same expert; rename one of them")
            experts[own.name.lower()] = cls(own)
        first, *others = experts.values()
        for other in others:
            if other.header.game.incompatibility(first.header.game, Use.EPISODES):
                raise UserError(f"{other.folder} and {first.folder} hold different games")
            if set(other.header.observations) != set(first.header.observations):
                raise UserError(
                    f"{other.folder} and {first.folder} hold different observations, so they can't be pooled"
                )
        return experts

    def planned(self) -> dict[Path, range]:
        """Each shard of the finished recording, and its episodes."""
        header = self.header
        starts = header.shard_starts or range(0, header.episodes, header.episodes_per_shard)
        spans = pairwise([*starts, header.episodes])
        return {self.folder / shard_name(number): range(*span) for number, span in enumerate(spans)}

    def is_finished(self) -> bool:
        return not self.missing()

    def missing(self) -> dict[Path, range]:
        """The shards still to be recorded. One that is there but damaged is refused, not replaced."""
        written = self.written()
        for path in written:
            Shard.load(path)
        missing = {path: episodes for path, episodes in self.planned().items() if path not in written}
        if missing and self.header.is_imported:
            raise UserError(f"{next(iter(missing))} is missing; import the logs again")
        return missing

    def written(self) -> dict[Path, range]:
        return {path: episodes for path, episodes in self.planned().items() if path.exists()}


def recorded_game(traces: Traces, game: Env, observations: tuple[str, ...]) -> Env:
    """The game that makes sense of these traces' positions, if they can teach `game`."""
    record = traces.header.game
    own = game.record()
    if reason := record.incompatibility(own, Use.OBSERVATIONS):
        raise UserError(f"{traces.folder} was recorded {reason}")
    if traces.header.observations:
        return _logged_game(traces, game, observations)
    if game.simulator:  # the learner sees the positions as it will see its own
        seeing = {key: own.options[key] for key in game.simulator.definition.options.observing}
        record = record.model_copy(update={"options": record.options | seeing})
    recorded = game if record == own else restore_game(record, game)
    if recorded.simulator:
        for path in list(traces.written())[:1]:
            recorded.simulator.checked(Shard.load(path).positions["states"][0])
    for name in observations:
        given = recorded.observation(name).shape
        needed = game.observation(name).shape
        if given != needed:
            raise UserError(f"{traces.folder} gives {name!r} as {given}, and the game as {needed}")
    return recorded


def _logged_game(traces: Traces, game: Env, observations: tuple[str, ...]) -> Env:
    header = traces.header
    restore_game(header.game, game)  # which refuses another version of the rules
    stored = [Shard.load(path).positions for path in list(traces.written())[:1]]
    for spec in map(game.observation, observations):
        if spec.name not in header.observations:
            held = ",".join(header.observations)
            raise UserError(
                f"{traces.folder} was imported with only the observation {held}, and the network needs {spec.name}; "
                f"give network.observation={held}"
            )
        if reason := changed_meaning(game.simulator, spec.name, header.game):
            raise UserError(f"{traces.folder} doesn't fit this game: {reason}")
        for positions in stored:
            given = positions[spec.name].shape[1:]
            if given != spec.shape:
                raise UserError(f"{traces.folder} gives {spec.name!r} as {given}, and the game as {spec.shape}")
    return LoggedGame(game, header.observations)
