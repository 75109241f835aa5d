"""Makes a folder of traces from logs."""

import hashlib
import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import is_dataclass
from functools import cached_property
from math import prod
from pathlib import Path
from typing import Any

import numpy as np

from sparring.checkpoints.folders import new_folder
from sparring.checkpoints.traces import INDEX, Shard, TracesHeader, shard_name
from sparring.configs.text import user_path
from sparring.envs.core.interface.env import Env
from sparring.envs.registry import GameLike, make_game
from sparring.errors import MissingFile, UserError
from sparring.system.progress import progress_bar
from sparring.train.importing.checking import Checker
from sparring.train.importing.minari_datasets import data_folder, from_minari, read_minari
from sparring.train.importing.moves import Replayer
from sparring.train.importing.reading.arrays import read_episode, read_npz
from sparring.train.importing.reading.text_files import read_csv, read_json_lines
from sparring.train.importing.steps import Steps, shards_of
from sparring.train.importing.summary import ImportedTraces, Summary

AGENT = "logs"
MOVES = ".txt"
NPZ = ".npz"
TEXT_READERS = {
    ".jsonl": read_json_lines,
    ".ndjson": read_json_lines,
    ".json": read_json_lines,
    ".csv": read_csv,
    ".tsv": read_csv,
}
TABLE_ROWS = 2**13
TABLE_NUMBERS = 2**20


def import_traces(
    game: GameLike,
    logs: str | os.PathLike[str] | Mapping[str, Any] | Iterable[Any],
    out: str | Path,
    observation: str | None = None,
    actions: str | None = None,
    quiet: bool = False,
) -> ImportedTraces:
    """Checks logs against a game, and makes traces of them in the new folder `out`. The result says what it read.

    `logs` is a file, or any iterable of files or of episodes. An episode is a dict of arrays with a row for each step:
    `observations`, `actions`, and optionally `rewards`, `masks`, `terminated`, `truncated`, `won` and `player`.
    In a game that pays each player, `payoffs`, with a column for each, take the place of `rewards`.
    `observation` names the one of a compiled game that the logs hold. `actions` is "names" or "numbers", for a game
    whose actions have digits as names.
    """
    folder = user_path(out)
    importer = Importer(make_game(game), observation, actions)
    sources = _sources(logs)
    with new_folder(folder) as staging, progress_bar(quiet) as bar:
        task = bar.add_task("import", total=None, status="")
        for shard in shards_of(importer.game, importer.steps(sources)):
            importer.write(shard, staging)
            bar.update(task, status=f"{importer.summary.steps:,} steps")
        importer.finish(staging)
    return ImportedTraces(folder, importer.summary)


def _sources(logs: Any) -> Iterable[Any]:
    """A list's files are looked for before any is read."""
    if isinstance(logs, str | os.PathLike | Mapping):
        logs = [logs]
    if not isinstance(logs, Iterable):
        raise UserError(f"logs are files, or episodes as dicts of arrays, and not a {type(logs).__name__}")
    if not isinstance(logs, list | tuple):
        return logs
    seen = set()
    for source in logs:
        if isinstance(source, str | os.PathLike):
            path = user_path(Path(source))
            _format_of(path)
            if path.resolve() in seen:
                raise UserError(f"{path} is named twice")
            seen.add(path.resolve())
    return logs


def _format_of(path: Path) -> str | None:
    """Its suffix, or None for a Minari dataset."""
    if not os.path.exists(path):  # noqa: PTH110 (pathlib's raises for a long name)
        raise MissingFile(f"{path}: No such file")
    if data_folder(path):
        return None
    if path.is_dir():
        raise UserError(f"{path} is a folder, but not a Minari dataset; name the files in it")
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if suffix not in (*TEXT_READERS, MOVES, NPZ):
        raise UserError(f"{path}: logs are .jsonl, .csv, .tsv or .npz files, a .txt of moves, or a Minari dataset")
    return suffix


class Importer:
    def __init__(self, game: Env, observation: str | None, actions: str | None) -> None:
        self.game = game
        self.summary = Summary(has_players=bool(game.players), pays_each=game.pays_each)
        self.checker = Checker(game, observation, actions, self.summary)
        largest = max(game.action_space.size, *(prod(spec.shape) for spec in game.observations.values()))
        self.table_rows = max(1, min(TABLE_ROWS, TABLE_NUMBERS // largest))
        self.holds_moves: bool | None = None
        self.shard_starts: list[int] = []
        self.digest = hashlib.sha256()

    @cached_property
    def replayer(self) -> Replayer:
        return Replayer(self.game)

    def steps(self, sources: Iterable[Any]) -> Iterator[Steps]:
        for number, source in enumerate(sources):
            if not isinstance(source, str | os.PathLike):
                yield from self._episode(f"episode {number}", source)
                continue
            path = user_path(Path(source))
            is_empty = True
            for steps in self._file(path):
                is_empty = False
                yield steps
            if is_empty:
                raise UserError(f"{path} holds no steps")

    def _file(self, path: Path) -> Iterator[Steps]:
        suffix = _format_of(path)
        self._require_one_kind(str(path), holds_moves=suffix == MOVES)
        if folder := data_folder(path):
            for number, episode in enumerate(read_minari(folder)):
                yield from self._episode(f"{path}, episode {number}", episode)
        elif suffix == MOVES:
            yield from self.replayer.steps(path)
        elif suffix == NPZ:
            yield from self.checker.steps(read_npz(path, self.table_rows), may_be_one_episode=True)
        else:
            yield from self.checker.steps(TEXT_READERS[str(suffix)](path, self.table_rows), may_be_one_episode=False)

    def _episode(self, name: str, episode: Any) -> Iterator[Steps]:
        self._require_one_kind(name, holds_moves=False)
        if is_dataclass(episode) and hasattr(episode, "observations"):  # as a Minari dataset gives them
            episode = from_minari(vars(episode))
        if not isinstance(episode, Mapping):
            raise UserError(f"{name} is a {type(episode).__name__}, and must be a dict of arrays")
        return self.checker.steps(read_episode(name, episode, self.table_rows), may_be_one_episode=True)

    def _require_one_kind(self, name: str, holds_moves: bool) -> None:
        if self.holds_moves not in (None, holds_moves):
            raise UserError(f"{name}: lists of moves and logs of observations can't share a folder; import them apart")
        self.holds_moves = holds_moves

    def write(self, shard: Shard, folder: Path) -> None:
        shard.save(folder / shard_name(len(self.shard_starts)))
        self.shard_starts.append(shard.first_episode)
        self.summary.add(shard)
        for array in (*shard.positions.values(), shard.masks, shard.actions, shard.rewards, shard.results, shard.signs):
            self.digest.update(np.ascontiguousarray(array).data)
        if shard.payoffs is not None:
            self.digest.update(np.ascontiguousarray(shard.payoffs).data)

    def finish(self, folder: Path) -> None:
        summary = self.summary
        game = self.game
        if not summary.episodes:
            raise UserError("there are no episodes to import")
        has_rewards = bool(self.holds_moves or self.checker.has_rewards)
        if not has_rewards:
            summary.note("There are no rewards, so a clone learns no values and can't tell good games from poor ones")
        if summary.longest > game.max_steps:
            summary.note(f"An episode has {summary.longest:,} steps, and the game's limit is {game.max_steps:,}")
        header = TracesHeader(
            game=game.record(),
            agent=AGENT,
            agent_digest=self.digest.hexdigest()[:16],  # a sweep knows its traces by this
            seed=0,
            noise=0,
            episodes=summary.episodes,
            episodes_per_shard=int(np.diff([*self.shard_starts, summary.episodes]).max()),
            shard_starts=tuple(self.shard_starts),
            is_imported=True,
            has_rewards=has_rewards,
            observations=() if self.holds_moves else tuple(spec.name for spec in self.checker.observations.specs),
        )
        header.write_json(folder / INDEX)
