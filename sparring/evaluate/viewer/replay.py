"""Episodes as frames to show, played afresh or read from traces."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from PIL.Image import Image

from sparring.agents.agent import Agent, Reasons
from sparring.agents.registry import game_for, make_agent, with_opponent
from sparring.checkpoints.traces import INDEX, Shard, Traces
from sparring.configs.text import user_path
from sparring.envs.core.canvas import Scene
from sparring.envs.core.contract import LOSS, PLAYING, RESULT_NAMES, State
from sparring.envs.core.dice import Purpose
from sparring.envs.core.side import Side, require_side
from sparring.envs.custom.loading import user_code_errors
from sparring.envs.registry import make_game, restore_game
from sparring.errors import UserError
from sparring.evaluate.match import Match, start_match
from sparring.evaluate.opening import opening_steps, require_opening

LOG_LINES = 9


@dataclass
class Frame:
    game: Side
    state: State
    score: float | None
    result: int
    step: int = 0
    before: State | None = None
    log: tuple[str, ...] = ()  # of the last steps
    story: str = ""  # of the very last
    unit: int = 0  # of whom the rest is told
    action: int | None = None  # about to be played
    reasons: Reasons = field(default_factory=dict)

    def then(self, state: State, score: float | None, result: int) -> "Frame":
        """The next frame, with the story of the step between."""
        game, story = self.game, ""
        if self.action is not None and game.is_lone_player:
            story = game.world.narrate(self.state, self.action, state)
        log = (*self.log, *story.splitlines())[-LOG_LINES:]
        return Frame(game, state.copy(), score, result, self.step + 1, self.state, log, story)

    @property
    def headline(self) -> str:
        return f"Step {self.step}" + ("" if self.score is None else f"   Score {self.score:g}")

    @property
    def ending(self) -> str:
        return f"Result: {RESULT_NAMES[self.result]}" if self.result else ""

    @property
    def choice(self) -> str:
        who = f"Unit {self.unit}" if self.game.units > 1 else "Next"
        return "" if self.action is None else f"{who}: {self.game.actions[self.action]}"

    def board(self) -> str:
        with user_code_errors(Path(self.game.name)):
            return self.game.world.text(self.state)

    def picture(self, zoom: float) -> Image:
        focus = self.unit if self.game.units > 1 and not self.result else None
        with user_code_errors(Path(self.game.name)):
            return self.game.world.draw(Scene(self.state, self.before, self.step, zoom, focus))

    def explanation(self) -> str:
        if isinstance(self.reasons, str):
            return self.reasons
        return "  ".join(f"{name} {value:.4g}" for name, value in self.reasons.items())

    def text(self) -> str:
        parts = (self.story, self.headline, self.board(), self.choice, self.explanation(), self.ending)
        return "\n".join(filter(None, parts))


def moment_of(match: Match, game: Side, last: Frame | None) -> Frame:
    """Where the only game of a match stands."""
    batch = match.batch
    now = (batch.world.games.states[0].copy(), float(batch.scores[0]), int(batch.outcomes[0]))  # type: ignore[attr-defined]
    return last.then(*now) if last else Frame(game, *now)


class Replay(ABC):
    """The episodes of one agent. With many units, it follows `unit` while that is in play, and then the first."""

    title: str
    episodes: int = 10**9

    def __init__(self, game: Side, unit: int | None) -> None:
        self.game, self.unit = game, unit
        if (unit or 0) >= game.units:
            raise UserError(f"there is no unit {unit}: the {game.side} have the numbers 0 to {game.units - 1}")

    @abstractmethod
    def moments(self, episode: int) -> Iterator[Frame]: ...

    def _followed(self, units: np.ndarray) -> int:
        return int(np.argmax(units == self.unit))


class Live(Replay):
    def __init__(
        self,
        game: Side,
        agent: Agent,
        seed: int,
        unit: int | None = None,
        purpose: Purpose = Purpose.EVALUATE,
        opening: int | None = None,
    ) -> None:
        super().__init__(game, unit)
        self.agent, self.seed, self.purpose, self.title = agent, seed, purpose, f"{agent.name}, seed {seed}"
        if opening is None:
            opening = opening_steps(game, agent) if purpose == Purpose.EVALUATE else 0
        self.opening = opening

    def moments(self, episode: int) -> Iterator[Frame]:
        match = start_match(self.game, self.agent, self.seed, self.purpose, range(episode, episode + 1), self.opening)
        frame = None
        while len(rows := match.waiting()):
            frame, turn, index = moment_of(match, self.game, frame), match.turn(rows), self._followed(rows)
            actions = match.act(turn)
            frame.unit, frame.action, frame.reasons = (int(rows[index]), int(actions[index]), match.reasons(index))
            yield frame
            match.step(turn, actions)
        yield moment_of(match, self.game, frame)


class Recorded(Replay):
    """Traces of many units hold only what those knew, so that is what it shows, and without a score."""

    def __init__(self, traces: Traces, game: Side, unit: int | None) -> None:
        super().__init__(game, unit)
        self.traces, self.episodes, self.title = traces, traces.header.episodes, f"{traces.header.agent}, recorded"

    def moments(self, episode: int) -> Iterator[Frame]:
        paths = [path for path, episodes in self.traces.written().items() if episode in episodes]
        if not paths:
            raise UserError(f"{self.traces.folder} has no episode {episode}; it counts from 0 to {self.episodes - 1}")
        shard, frame = Shard.load(paths[0]), None
        rows = np.flatnonzero(shard.episodes == episode)
        units, steps = (0 * rows, rows - rows[0]) if shard.places is None else shard.places[rows, 1:].T
        for step in np.unique(steps):
            now, numbers = rows[steps == step], units[steps == step]
            views, results, index = shard.positions["states"][now], shard.results[now], self._followed(numbers)
            state = self.game.reassemble(numbers, views)
            score = float(shard.rewards[rows[0] : now[0] + 1].sum()) if shard.places is None else None
            result = PLAYING if step < steps.max() else int(min(results[results != LOSS], default=LOSS))
            if result and not state.any() and frame:  # the last of them has left play
                state = frame.state
            frame = frame.then(state, score, result) if frame else Frame(self.game, state, score, result)
            if results[index] == PLAYING:
                frame.unit, frame.action = int(numbers[index]), int(shard.actions[now[index]])
            yield frame


def film_of(game: Any, agent: Any, opponent: Any, seed: int, unit: int | None, opening: int | None = None) -> Replay:
    """A folder of traces takes the place of the agent, or of both it and the game."""
    folder = user_path(str(game if agent is None else agent))
    if agent is None or (folder / INDEX).is_file():
        if not folder.is_dir():
            raise UserError(f"name an agent after the game, or a folder of traces in place of {game!r}")
        traces = Traces(folder)
        recorded = restore_game(traces.header.game, None if agent is None else make_game(game))
        return Recorded(traces, require_side(recorded, "watching"), unit)
    played = require_side(with_opponent(game_for(game, [agent]), opponent), "watching")
    require_opening(played, opening)
    return Live(played, make_agent(agent, played), seed, unit, opening=opening)
