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
from sparring.checkpoints.traces import INDEX, Shard, Traces
from sparring.configs.text import user_path
from sparring.envs.core.contract import LOSS, PLAYING
from sparring.envs.core.dice import Purpose
from sparring.envs.core.interface.env import Env
from sparring.envs.core.side import Side, require_side
from sparring.envs.external.display import snapshot
from sparring.envs.external.gym_game import GymGame
from sparring.envs.external.outside_game import is_large_image
from sparring.envs.registry import make_game
from sparring.envs.restoring import restore_game
from sparring.errors import UserError
from sparring.evaluate.matches.match import Match, start_match
from sparring.evaluate.matches.opening import opening_steps, require_opening
from sparring.evaluate.viewer.frame import Frame, Lineup, Shown
from sparring.system.progress import console


def current_frame(match: Match, game: Shown, last: Frame | None, lineup: Lineup | None) -> Frame:
    """Where the only game of a match stands."""
    batch, games = match.batch, match.batch.games  # type: ignore[attr-defined]
    if isinstance(game, Side):
        state = games.states[0].copy()
    else:
        with game.running():
            state = snapshot(games.instances[0], batch.positions())
    now = (state, float(batch.scores[0]), int(batch.outcomes[0]), int(games.movers[0]))
    return last.then(*now) if last else Frame(game, *now, lineup)


class Replay(ABC):
    """The episodes of one agent. With many units, it follows `unit` while that is in play, and then the first."""

    title: str
    episodes: int = 10**9

    def __init__(self, game: Env, unit: int | None, as_text: bool = False) -> None:
        self.game: Shown = game.with_rendering(as_text) if isinstance(game, GymGame) else require_side(game, "watching")
        self.unit = unit
        if (unit or 0) >= game.units:
            raise UserError(f"there is no unit {unit}: the numbers go from 0 to {game.units - 1}")

    @abstractmethod
    def moments(self, episode: int) -> Iterator[Frame]: ...

    def _lineup(self, agent: str, opponent: str | None, episode: int) -> Lineup | None:
        colour = self.game.lineup.places(episode)
        return Lineup.of(agent, opponent, colour) if self.game.players else None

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
        self.agent, self.seed, self.purpose, self.title = agent, seed, purpose, f"{agent.name}, seed {seed}"
        if opening is None:
            opening = opening_steps(game, agent) if purpose == Purpose.EVALUATE else 0
        self.opening = opening

    def moments(self, episode: int) -> Iterator[Frame]:
        match = start_match(self.game, self.agent, self.seed, self.purpose, range(episode, episode + 1), self.opening)
        frame, lineup = None, self._lineup(self.agent.name, self.game.lineup.opponent_name, episode)
        while len(rows := match.waiting()):
            frame, turn, index = current_frame(match, self.game, frame, lineup), match.turn(rows), self._followed(rows)
            actions = match.act(turn)
            frame.unit, frame.action, frame.reasons = (int(rows[index]), actions[index].tolist(), match.reasons(index))
            yield frame
            match.step(turn, actions)
        yield current_frame(match, self.game, frame, lineup)


class Recorded(Replay):
    """Traces of many units hold only what those knew, so that is what it shows, and without a score."""

    def __init__(self, traces: Traces, game: Env, unit: int | None, as_text: bool = False) -> None:
        super().__init__(game, unit, as_text)
        self.traces, self.episodes, self.title = traces, traces.header.episodes, f"{traces.header.agent}, recorded"

    def moments(self, episode: int) -> Iterator[Frame]:
        paths = [path for path, episodes in self.traces.written().items() if episode in episodes]
        if not paths:
            raise UserError(f"{self.traces.folder} has no episode {episode}; it counts from 0 to {self.episodes - 1}")
        shard, frame = Shard.load(paths[0]), None
        rows = np.flatnonzero(shard.episodes == episode)
        units, steps = (0 * rows, rows - rows[0]) if shard.places is None else shard.places[rows, 1:].T
        header = self.traces.header
        lineup = self._lineup(header.agent, header.opponent, episode)
        if not isinstance(self.game, Side):
            yield from self._played_again(shard, rows, episode, lineup)
            return
        # Each reward is that of whoever moved in the row before.
        scores = np.cumsum(shard.rewards[rows] * shard.signs[rows - 1]) + 0.0
        for step in np.unique(steps):
            now, numbers = rows[steps == step], units[steps == step]
            views, results, index = shard.positions["states"][now], shard.results[now], self._followed(numbers)
            state = self.game.reassemble(numbers, views)
            score = float(scores[step]) if shard.places is None else None
            result = PLAYING if step < steps.max() else int(min(results[results != LOSS], default=LOSS))
            if result and not self.game.is_lone_player and not state.any() and frame:  # the last of them has left play
                state = frame.state
            position = (state, score, result, 0 if shard.movers is None else int(shard.movers[now[0]]))
            frame = frame.then(*position) if frame else Frame(self.game, *position, lineup)
            if results[index] == PLAYING:
                frame.unit, frame.action = int(numbers[index]), int(shard.actions[now[index]])
            yield frame

    def _played_again(self, shard: Shard, rows: np.ndarray, episode: int, lineup: Lineup | None) -> Iterator[Frame]:
        """Traces can't hold an outside environment's insides, so it gets the same seed and actions again."""
        header, frame, game = self.traces.header, None, self.game
        episodes_per_seed = 1 + bool(game.players and header.opponent)
        match = start_match(
            game,
            Random(game),
            header.seed,
            Purpose.RECORD,
            range(episode // episodes_per_seed, episode // episodes_per_seed + 1),
        )
        for row in rows:
            if any(
                not np.array_equal(seen[0], shard.positions[name][row])
                for name, seen in match.batch.positions().items()
            ):
                raise UserError(f"{game.name} doesn't repeat its recorded episode {episode}, so that can't be shown")
            frame = current_frame(match, game, frame, lineup)
            frame.action = shard.actions[row].tolist() if shard.results[row] == PLAYING else None
            yield frame
            match.batch.step(shard.actions[row][None])


@lru_cache(maxsize=1)
def has_pictures(game: Env) -> bool:
    """Whether runs and reports show its games. An environment that offers pictures and fails to make one says why."""
    if not isinstance(game, GymGame):
        return True
    if not {"rgb_array", "ansi"} & set(game.render_modes) and not any(map(is_large_image, game.select(()))):
        return False
    try:
        next(Live(game, Random(game), 0, purpose=Purpose.TRAIN).moments(0))
    except UserError as error:
        console.print(f"No pictures of {game.name}: {error}")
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
