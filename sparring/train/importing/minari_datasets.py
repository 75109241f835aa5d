"""Reads and writes Minari's datasets, through its storage alone. Nothing here builds an environment that one names."""

import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium import spaces

from sparring.checkpoints.folders import new_folder
from sparring.checkpoints.traces import Shard, Traces, recorded_game
from sparring.configs.text import user_path
from sparring.envs.core.contract import LOSS, PLAYING, TIMEOUT, WIN
from sparring.envs.core.interface.env import Env, observation_space
from sparring.envs.core.payoffs import LEVEL
from sparring.envs.external.outside_game import OutsideGame
from sparring.envs.external.spaces import NOTHING
from sparring.envs.registry import GameLike, make_game
from sparring.envs.restoring import restore_game
from sparring.errors import UserError, require_extra

DATA = "data"
METADATA = "metadata.json"
HAS_REWARDS = "sparring_has_rewards"  # Minari has no way to leave them out


def data_folder(path: Path) -> Path | None:
    """Of the dataset that the path is, or is a file of."""
    folder = path if path.is_dir() else path.parent
    is_meant = path.is_dir() or path.name == METADATA or path.suffix == ".hdf5"
    return next((each for each in (folder / DATA, folder) if is_meant and (each / METADATA).is_file()), None)


def read_minari(folder: Path) -> Iterator[dict[str, Any]]:
    require_extra("minari", "minari", "h5py")
    from minari.dataset.minari_storage import MinariStorage

    try:
        metadata = json.loads((folder / METADATA).read_bytes())
        if not {"observation_space", "action_space"} <= metadata.keys():
            raise UserError(f"{folder} doesn't state its spaces, and Minari would run code that it names to find them")
        storage = MinariStorage.read(folder)
        for episode in storage.get_episodes(range(storage.total_episodes)):
            if not metadata.get(HAS_REWARDS, True):
                del episode["rewards"]
                (episode.get("infos") or {}).pop("payoffs", None)
            yield from_minari(episode)
    except UserError:
        raise
    except Exception as error:  # its readers raise a dozen kinds
        raise UserError(f"{folder} can't be read as a Minari dataset: {error!r}") from None


def from_minari(episode: Mapping[str, Any]) -> dict[str, Any]:
    kept = {key: values for key, values in episode.items() if key != "id" and values is not None}
    return kept | {"observations": _tuples_as_dicts(episode["observations"])}


def _tuples_as_dicts(values: Any) -> Any:
    """Minari's tuples hold the parts of a Tuple space, where ours would hold rows."""
    if isinstance(values, tuple):
        values = dict(enumerate(values))
    return {key: _tuples_as_dicts(part) for key, part in values.items()} if isinstance(values, dict) else values


def export_traces(
    traces: str | Path | Traces, out: str | Path, game: GameLike | None = None, observation: str | None = None
) -> Path:
    """Writes traces as a Minari dataset, in the new folder `out`. Images are stored exactly.

    A compiled game's dataset holds one `observation`, by default its first. If the game is a user's, `game` names it
    again. Masks, movers and wins are in the infos, as `action_mask`, `player` and `is_success`.
    Rewards are the mover's; where payoffs are general, the info `payoffs` has every player's.
    """
    require_extra("minari", "minari", "h5py")
    import minari
    from minari.dataset.minari_storage import MinariStorage

    source = Traces(user_path(Path(traces)))
    folder = user_path(out)
    played, name = _game_of(source, game, observation)
    seen = observation_space([played.observation(name)]) if name else _without_blanks(played.parts.space)
    dataset_id = re.sub(r"[^-\w]", "-", folder.resolve().name)
    with new_folder(folder) as staging:
        storage = MinariStorage.new(staging / DATA, seen, played.action_space.for_gymnasium(), jpeg_encoding=False)
        metadata = {
            "dataset_id": dataset_id if re.search(r"-v\d+$", dataset_id) else f"{dataset_id}-v0",
            "minari_version": minari.__version__,
            "algorithm_name": source.header.agent,
            "description": f"Episodes of {source.header.game.name}",
            HAS_REWARDS: source.header.has_rewards,
        }
        storage.update_metadata(metadata)
        for path in source.written():
            storage.update_episodes(_buffers(played, name, seen, Shard.load(path)))
    return folder


def _game_of(traces: Traces, named: GameLike | None, observation: str | None) -> tuple[Env, str | None]:
    """And which observation of a compiled game is written."""
    record = traces.header.game
    like = None if named is None else make_game(named)
    if record.origin == "gym":
        if observation:
            raise UserError(f"--observation is for compiled games; {record.name} has its own observations")
        return OutsideGame.described_by(record) if record.spaces and not like else restore_game(record, like), None
    game = restore_game(record, like)
    name = game.select((observation,) if observation else traces.header.observations)[0].name
    return recorded_game(traces, game, (name,)), name


def _without_blanks(space: spaces.Space) -> spaces.Space:
    """Without the keys that traces don't store, such as MiniGrid's mission."""
    if not isinstance(space, spaces.Dict):
        return space
    return spaces.Dict([(key, _without_blanks(part)) for key, part in space.items() if part is not NOTHING])


def _within(space: spaces.Space, values: Any) -> Any:
    if not isinstance(space, spaces.Dict):
        return values
    return {key: _within(part, values[key]) for key, part in space.items()}


def _buffers(game: Env, name: str | None, space: spaces.Space, shard: Shard) -> Iterator[Any]:
    from minari.data_collector import EpisodeBuffer

    ends = np.flatnonzero(shard.results != PLAYING)
    for first, last in zip(np.append(0, ends[:-1] + 1), ends, strict=True):
        rows = slice(first, last + 1)
        positions = {key: array[rows] for key, array in shard.positions.items()}
        results = shard.results[first + 1 : last + 1]
        actions = shard.actions[first:last].astype(game.action_space.dtype)
        infos = {"action_mask": shard.masks[rows]} if game.action_space.kind != "continuous" else {}
        if shard.movers is not None:
            infos["player"] = shard.movers[rows]
        is_joint = shard.movers is None
        if shard.payoffs is not None:
            infos["payoffs"] = np.roll(shard.payoffs[rows], -1, axis=0)  # in the row of their action, as `player` is
            is_joint = np.ptp(infos["payoffs"].sum(axis=0)) <= LEVEL
        if is_joint and results[-1] in (WIN, LOSS):
            infos["is_success"] = shard.results[rows] == WIN
        columns: dict[str, Any] = {
            "observations": game.observe(name, positions) if name else _within(space, game.parts.native(positions)),
            "actions": game.action_space.to_outside(actions),
            "rewards": shard.rewards[first + 1 : last + 1],
            "terminations": (results != PLAYING) & (results != TIMEOUT),
            "truncations": results == TIMEOUT,
        }
        yield EpisodeBuffer(**columns, infos=infos)
