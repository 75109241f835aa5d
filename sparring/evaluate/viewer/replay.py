"""Episodes as frames to show, played afresh or read from traces."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import numpy as np

from sparring.agents.agent import Agent
from sparring.agents.registry import game_for, make_agent, with_opponent
from sparring.agents.scripted import Random
from sparring.checkpoints.traces import INDEX, PERSON, Shard, Traces
from sparring.configs.text import user_path
from sparring.envs.core.contract import LOSS, PLAYING
from sparring.envs.core.dice import Purpose
from sparring.envs.core.interface.env import Env
from sparring.envs.registry import make_game
from sparring.envs.restoring import restore_game
from sparring.errors import UserError
from sparring.evaluate.matches.match import Match, start_match
from sparring.evaluate.matches.opening import opening_steps, require_opening
from sparring.evaluate.viewer.frame import Frame, PlayerNames, Shown
from sparring.system.progress import console


def current_frame(match: Match, game: Shown, last: Frame | None, names: PlayerNames | None) -> Frame:
    """Where the only game of a match stands."""
    batch = match.batch
    state = game.snapshot(batch, names.person if names else None)
    now = (state, float(batch.scores[0]), int(batch.outcomes[0]), int(batch.movers[0]))
    totals = batch.totals[0].copy() if game.has_general_payoffs else None
    return last.then(*now, totals) if last else Frame(game, *now, names, totals=totals)


class Replay(ABC):
    """The episodes of one agent. With many units, it follows `unit` while that is in play, and then the first."""

    title: str
    episodes: int = 10**9

    def __init__(self, game: Env, unit: int | None, as_text: bool = False) -> None:
        self.game: Shown = game.with_rendering(as_text)
        self.unit = unit
        if (unit or 0) >= game.units:
            raise UserError(f"there is no unit {unit}: the numbers go from 0 to {game.units - 1}")

    @abstractmethod
    def moments(self, episode: int) -> Iterator[Frame]: ...

    def _names(self, agent: str, opponent: str | None, episode: int) -> PlayerNames | None:
        # Traces only name their opponent, so their game has none seated.
        colour = self.game.lineup.against(opponent).places(episode)
        return PlayerNames.of(self.game, agent, opponent, colour) if self.game.players else None

    def _followed(self, units: np.ndarray) -> int:
        return int(np.argmax(units == self.unit))


class Live(Replay):
    def __init__(
        self,
        game: Env,
        agent: Agent,
        seed: int,
        unit: int | None = None,
        purpose: Purpose = Purpose.EVALUATE,
        opening: int | None = None,
        as_text: bool = False,
    ) -> None:
        super().__init__(game, unit, as_text)
        self.agent = agent
        self.seed = seed
        self.purpose = purpose
        self.title = f"{agent.name}, seed {seed}"
        if opening is None:
            opening = opening_steps(game, agent) if purpose == Purpose.EVALUATE else 0
        self.opening = opening

    def moments(self, episode: int) -> Iterator[Frame]:
        match = start_match(self.game, self.agent, self.seed, self.purpose, range(episode, episode + 1), self.opening)
        frame = None
        names = self._names(self.agent.name, self.game.lineup.opponent_name, episode)
        while len(rows := match.waiting()):
            frame = current_frame(match, self.game, frame, names)
            turn = match.turn(rows)
            index = self._followed(rows)
            actions = match.act(turn)
            frame.unit = int(rows[index])
            frame.action = actions[index].tolist()
            frame.reasons = match.reasons(index)
            yield frame
            match.step(turn, actions)
        yield current_frame(match, self.game, frame, names)


class Recorded(Replay):
    """Traces of many units hold only what those knew, so that is what it shows, and without a score."""

    def __init__(self, traces: Traces, game: Env, unit: int | None, as_text: bool = False) -> None:
        if traces.header.observations:
            raise UserError(f"{traces.folder} was imported from logs of observations, and drawing needs the states")
        super().__init__(game, unit, as_text)
        self.traces = traces
        self.episodes = traces.header.episodes
        self.title = f"{traces.header.agent}, recorded"

    def moments(self, episode: int) -> Iterator[Frame]:
        paths = [path for path, episodes in self.traces.written().items() if episode in episodes]
        if not paths:
            raise UserError(f"{self.traces.folder} has no episode {episode}; it counts from 0 to {self.episodes - 1}")
        shard = Shard.load(paths[0])
        rows = np.flatnonzero(shard.episodes == episode)
        header = self.traces.header
        names = self._names(header.agent, header.opponent, episode)
        if self.game.simulator:
            yield from self._from_states(shard, rows, names)
        else:
            yield from self._played_again(shard, rows, episode, names)

    def _from_states(self, shard: Shard, rows: np.ndarray, names: PlayerNames | None) -> Iterator[Frame]:
        frame = None
        units, steps = (0 * rows, rows - rows[0]) if shard.places is None else shard.places[rows, 1:].T
        # Each reward is that of whoever moved in the row before.
        scores = np.cumsum(shard.rewards[rows] * shard.signs[rows - 1]) + 0.0
        running = None if shard.payoffs is None else np.cumsum(shard.payoffs[rows], axis=0)
        for step in np.unique(steps):
            now = rows[steps == step]
            numbers = units[steps == step]
            results = shard.results[now]
            index = self._followed(numbers)
            state = self.game.simulator.reassemble(numbers, shard.positions["states"][now])
            score = float(scores[step]) if shard.places is None else None
            result = PLAYING if step < steps.max() else int(min(results[results != LOSS], default=LOSS))
            if result and not self.game.is_lone_player and not state.any() and frame:  # the last of them has left play
                state = frame.state
            position = (state, score, result, 0 if shard.movers is None else int(shard.movers[now[0]]))
            totals = None if running is None else running[step]
            frame = frame.then(*position, totals) if frame else Frame(self.game, *position, names, totals=totals)
            if results[index] == PLAYING:
                frame.unit = int(numbers[index])
                frame.action = int(shard.actions[now[index]])
            yield frame

    def _played_again(self, shard: Shard, rows: np.ndarray, episode: int, names: PlayerNames | None) -> Iterator[Frame]:
        """Traces can't hold an outside environment's insides, so it gets the same seed and actions again."""
        header = self.traces.header
        game = self.game
        shares_deals = game.players and header.agent != PERSON
        luck = episode // game.lineup.against(header.opponent).rotation if shares_deals else episode
        match = start_match(game, Random(game), header.seed, Purpose.RECORD, range(luck, luck + 1))
        frame = None
        for row in rows:
            positions = match.batch.positions()
            is_same = all(np.array_equal(seen[0], shard.positions[name][row]) for name, seen in positions.items())
            if not is_same and header.is_imported and row != rows[-1]:  # a log may lack the final observation
                raise UserError(
                    f"episode {episode} was imported, and {game.name} plays its moves with other luck than the log's, "
                    "so it can't be shown"
                )
            if not is_same and not header.is_imported:
                raise UserError(f"{game.name} doesn't repeat its recorded episode {episode}, so that can't be shown")
            frame = current_frame(match, game, frame, names)
            frame.action = shard.actions[row].tolist() if shard.results[row] == PLAYING else None
            yield frame
            match.batch.step(shard.actions[row][None])


@lru_cache(maxsize=1)
def has_pictures(game: Env) -> bool:
    """Whether runs and reports show its games. An environment that offers pictures and fails to make one says why."""
    if not game.offers_pictures:
        return False
    if game.simulator:
        return True
    try:
        next(Live(game, Random(game), 0, purpose=Purpose.TRAIN).moments(0))
    except UserError as error:
        reason = str(error).removeprefix(f"{game.name}: ")
        console.print(f"No pictures of {game.name}: {reason}")
        return False
    return True


def open_replay(
    game: Any, agent: Any, opponent: Any, seed: int, unit: int | None, opening: int | None = None, as_text: bool = False
) -> Replay:
    """A folder of traces takes the place of the agent, or of both it and the game."""
    named = game if agent is None else agent
    folder = user_path(os.fspath(named) if isinstance(named, os.PathLike) else str(named))
    if agent is None or os.path.isfile(folder / INDEX):  # noqa: PTH113 (pathlib's raises for a long name)
        if not folder.is_dir():
            raise UserError(f"name an agent after the game, or a folder of traces in place of {game!r}")
        for option, value in (("--opening", opening), ("--opponent", opponent)):
            if value is not None:
                raise UserError(f"{option} is for games that are played afresh, and these are recorded")
        traces = Traces(folder)
        recorded = restore_game(traces.header.game, None if agent is None else make_game(game))
        return Recorded(traces, recorded, unit, as_text)
    played = with_opponent(game_for(game, [agent]), opponent)
    require_opening(played, opening)
    return Live(played, make_agent(agent, played), seed, unit, opening=opening, as_text=as_text)
