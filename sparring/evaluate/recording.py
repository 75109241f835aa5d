"""Records any agent's games as traces."""

import re
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from math import inf
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import Field

from sparring.agents.agent import Agent, Decision
from sparring.agents.opponent import OWN_STREAM
from sparring.agents.registry import game_for, make_agent, with_opponent
from sparring.checkpoints.files import exclusive, is_vacant, prefixed, under
from sparring.checkpoints.traces import INDEX, UNLABELLED, Shard, Traces, TracesHeader
from sparring.configs.options import Options, parse_pairs
from sparring.configs.text import user_path, with_paths
from sparring.envs.core.contract import PLAYING, TIMEOUT
from sparring.envs.core.dice import Purpose, Stream, choose_each, episode_dice, rng_key, uniform_each
from sparring.envs.core.interface.env import Batch, Env
from sparring.envs.core.side import Side
from sparring.envs.registry import GameLike
from sparring.errors import UserError
from sparring.evaluate.matches.episodes import warm_up
from sparring.evaluate.matches.match import Match, start_match
from sparring.evaluate.matches.match_options import MAX_EPISODES, MatchOptions
from sparring.evaluate.matches.opening import opening_steps
from sparring.system.interruption import deferred_signals
from sparring.system.progress import progress_bar

LESSON = "lesson"
EPISODES_PER_SHARD = 250
SHARD_BYTES = 2**27  # even if every episode lasts to the step limit


class RecordOptions(Options):
    expert: str | tuple[str, ...] = "expectimax:depth=2"
    """The agent whose games are recorded; a list of STYLE=AGENT; or `lesson`, for the examples that a game has."""
    episodes: int = Field(1000, ge=1, le=MAX_EPISODES)
    """How many games of each expert to record."""
    guided: bool = False
    """The expert is a search, and the run's latest checkpoint guides it once there is one."""
    dagger: bool = False
    """From the second round on, the run's latest network plays and the expert only labels. All rounds are pooled."""
    noise: float = Field(0.0, ge=0, le=1)
    """The chance that a random move is played instead. The label is still the expert's own choice."""

    @property
    def by_name(self) -> dict[str, str]:
        """Each expert, by the folder of its traces within the run's."""
        if isinstance(self.expert, str):
            return {"": self.expert}
        experts = parse_pairs(list(self.expert), "record.expert")
        if not experts or not all(re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,63}", name) for name in experts):
            raise UserError("record.expert: a list holds STYLE=AGENT, and a style's name has letters, digits, - and _")
        return experts


def record(
    game: GameLike,
    agent: Any,
    episodes: int,
    out: str | Path,
    seed: int = 0,
    noise: float = 0.0,
    threads: int | None = None,
    device: str = "auto",
    quiet: bool = False,
    opponent: Any = None,
) -> Traces:
    """Records an agent's games as traces in the folder `out`. The same call finishes a recording that was cut short."""
    settings = MatchOptions.parse({"episodes": episodes, "seed": seed, "threads": threads, "device": device}, "record")
    played = with_opponent(game_for(game, [agent]), opponent, settings.threads, settings.device)
    expert = make_agent(agent, played, threads=settings.threads, device=settings.device)
    folder = user_path(out)
    warm_up(played, expert)
    noise = RecordOptions.parse({"noise": noise}, "record").noise
    header = traces_header(played, expert, settings.seed, noise, settings.episodes)
    if not is_vacant(folder) and not ((folder / INDEX).exists() and Traces(folder).header == header):
        raise UserError(f"{folder} already holds something else and is never overwritten; choose another folder")
    with exclusive(folder):
        if (folder / INDEX).exists() and Traces(folder).header != header:  # another process was quicker
            raise UserError(f"{folder} already holds other traces")
        header.write_json(folder / INDEX)
        traces = Traces(folder)
        finish_recording(traces, played, expert, quiet)
    return traces


def traces_header(game: Env, agent: Agent, seed: int, noise: float, episodes: int) -> TracesHeader:
    size = episodes_per_shard(game)
    return TracesHeader(
        game=game.record(),
        agent=agent.name,
        agent_digest=agent.digest,
        opponent=game.lineup.opponent_name and with_paths(game.lineup.opponent_name, Path.resolve),
        opponent_digest=game.lineup.opponent_digest,
        seed=seed,
        noise=noise,
        episodes=episodes,
        episodes_per_shard=size,
    )


def write_lesson(game: Side, folder: Path) -> None:
    """Stores a game's lesson as traces: each example is an episode cut short after one step."""
    examples = game.definition.lesson()
    count = len(examples)
    states, labels = (np.repeat(column, 2, axis=0) for column in zip(*examples, strict=True))
    masks = np.array([game.mask(state) for state in states])
    header = TracesHeader(game=game.record(), agent=LESSON, seed=0, noise=0, episodes=count, episodes_per_shard=count)
    header.write_json(folder / INDEX)
    results = np.tile(np.array([PLAYING, TIMEOUT], np.int8), count)
    (path,) = Traces(folder).planned()
    Shard(0, {"states": states}, masks, labels, labels, np.zeros(2 * count), results).save(path)


def finish_recording(
    traces: Traces,
    game: Env,
    expert: Agent,
    quiet: bool,
    resumable: Path | None = None,
    deadline: float = inf,
    player: Agent | None = None,
) -> None:
    """Writes the shards that are missing, but begins no further one after that time of `time.monotonic`."""
    header = traces.header
    missing = traces.missing()
    if expert.digest != header.agent_digest:
        raise UserError(f"the agent {header.agent} has changed since {traces.folder} was begun")
    if game.lineup.opponent_digest != header.opponent_digest:
        raise UserError(f"the opponent {header.opponent} has changed since {traces.folder} was begun")
    if header.player and not player:
        raise UserError(f"{traces.folder} is a round of DAgger; resume its run")
    opening = opening_steps(game, expert)
    with deferred_signals(resumable or traces.folder) as signals, progress_bar(quiet) as bar:
        done = header.episodes - sum(map(len, missing.values()))
        task = bar.add_task(f"record {header.agent}", total=header.episodes, completed=done, status="")
        for path, episodes in missing.items():
            advance = partial(bar.advance, task)
            shard = play_shard(
                game, expert, header.seed, header.noise, episodes, advance, opening=opening, player=player
            )
            shard.save(path)
            if signals or time.monotonic() >= deadline:
                break


def episodes_per_shard(game: Env) -> int:
    row_bytes = sum(array.nbytes for array in game.batch(1).positions().values())
    return max(1, min(EPISODES_PER_SHARD, game.batch_limit, SHARD_BYTES // (row_bytes * game.max_steps)))


def stored_dtype(game: Env) -> Any:
    """Of the actions in its traces."""
    space = game.action_space
    if space.kind == "continuous":
        return space.dtype
    return np.int16 if space.size <= 2**15 else np.int32


def _of_players(game: Env, batch: Batch) -> dict[str, np.ndarray]:
    """The columns that only turn-based games have."""
    if game.has_general_payoffs:
        return {"movers": batch.movers, "payoffs": batch.payoffs}
    return {"movers": batch.movers} if game.players else {}


class _StandIn:
    """Moves in the expert's place. One with a memory keeps it for each player, so none recalls what another saw."""

    def __init__(self, agent: Agent, game: Env, match: Match, seed: int) -> None:
        self.agent = agent
        self.batch = match.batch
        agent.begin(match.batch.rows)
        self.seats = len(game.players) if game.players and agent.memory else 1
        if self.seats > 1:
            agent.begin(match.batch.rows * self.seats)
            numbers = (match.numbers[:, None] * self.seats + np.arange(self.seats)).ravel()
            self.dice = episode_dice(rng_key(seed, Purpose.RECORD, Stream.AGENT) ^ OWN_STREAM, numbers)

    def choose(self, turn: Decision) -> np.ndarray:
        if self.seats > 1:
            turn = replace(turn, rows=turn.rows * self.seats + self.batch.movers[turn.rows], dice=self.dice)
        return self.agent.choose_actions(turn)


def play_shard(
    game: Env,
    expert: Agent,
    seed: int,
    noise: float,
    episodes: range,
    on_finished: Callable[[int], object] = lambda count: None,
    on_step: Callable[[Match], object] = lambda match: None,  # at every position, the last included
    opening: int = 0,
    player: Agent | None = None,  # who moves in the expert's place
) -> Shard:
    match = start_match(game, expert, seed, Purpose.RECORD, episodes, opening)
    batch = match.batch
    noise_dice = episode_dice(rng_key(seed, Purpose.RECORD, Stream.NOISE), match.numbers)
    columns: dict[str, list[np.ndarray]] = defaultdict(list)

    space = game.action_space
    dtype = stored_dtype(game)

    def with_noise(turn: Decision, chosen: np.ndarray, chances: np.ndarray) -> np.ndarray:
        """Each is replaced by a random action with its own chance."""
        if not space.is_discrete:
            is_random = uniform_each(noise_dice, turn.rows, 1) < chances[:, None]
            return np.where(is_random, space.random(turn.masks, noise_dice, turn.rows), chosen)
        weights = chances[:, None] * turn.masks / turn.masks.sum(axis=1, keepdims=True)
        weights[np.arange(len(chosen)), chosen] += 1 - chances
        return choose_each(noise_dice, turn.rows, weights)

    def keep(rows: np.ndarray, labels: np.ndarray, actions: np.ndarray) -> None:
        current = prefixed("positions", batch.positions()) | {
            "masks": batch.masks, "rewards": batch.rewards, "results": batch.results
        }  # fmt: skip
        for name, array in (current | _of_players(game, batch)).items():
            columns[name].append(array[rows])
        for name, array in {"labels": labels, "actions": actions}.items():
            columns[name].append(array.astype(dtype))
        columns["rows"].append(rows)
        if game.units > 1:
            places = (*np.divmod(match.numbers[rows], game.units), batch.steps[rows // game.units])
            columns["places"].append(np.column_stack(places).astype(np.int32))

    stand_in = player and _StandIn(player, game, match, seed)
    while len(rows := match.waiting()):
        on_step(match)
        turn = match.turn(rows)
        playing = match.unfinished()
        labels = match.choose(turn)
        is_own = match.is_own(rows)
        chosen = labels.copy()
        if stand_in and is_own.any():
            chosen[is_own] = stand_in.choose(turn.part(np.flatnonzero(is_own)))
        actions = with_noise(turn, match.opening.played(turn, chosen), noise * is_own)
        keep(rows, np.where(is_own, labels.T, UNLABELLED).T, actions)
        turn.orders[(actions != labels).reshape(len(rows), -1).any(axis=1)] = np.nan
        match.step(turn, actions)
        ended = rows[batch.results[rows] != PLAYING]
        keep(ended, space.empty(len(ended)), space.empty(len(ended)))
        on_finished(playing - match.unfinished())

    on_step(match)
    order = np.argsort(np.concatenate(columns.pop("rows")), kind="stable")
    arrays = {name: np.concatenate(parts)[order] for name, parts in columns.items()}
    plain = {name: array for name, array in arrays.items() if "." not in name}
    return Shard(episodes.start, under("positions", arrays), **plain)
