"""Plays a fixed set of episodes with one agent."""

import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from sparring.baselines.agent import Agent, Turn
from sparring.baselines.solver import Solution
from sparring.envs.canvas import Spot
from sparring.envs.compiled import Compiled
from sparring.envs.contract import LOSS, PLAYING, TIMEOUT
from sparring.envs.dice import Purpose, Stream, episode_dice, luck_key
from sparring.envs.playable import Batch, Playable
from sparring.errors import UserError

MOST_DEATHS = 20_000


class Match:
    """Some episodes, all played at once and each to its end, so that short ones count no more than long."""

    def __init__(self, game: Playable, agent: Agent, seed: int, purpose: Purpose, episodes: range) -> None:
        self.batch = game.batch(len(episodes))
        self.batch.start(seed, purpose, episodes.start)
        # Each unit of each episode has a number, which fixes its own luck.
        self.numbers = np.arange(episodes.start * game.units, episodes.stop * game.units)
        self._dice = episode_dice(luck_key(seed, purpose, Stream.AGENT), self.numbers)
        agent.begin(self.batch.rows)

    def turn(self, rows: np.ndarray) -> Turn:
        return Turn.of(self.batch, rows, self._dice)

    def waiting(self) -> np.ndarray:
        """The rows that are to move. There are none only when every game has ended."""
        while not len(rows := np.flatnonzero(self.batch.results == PLAYING)) and self.unfinished():
            self.batch.step(np.zeros(self.batch.rows, np.int64))
        return rows

    def unfinished(self) -> int:
        return int(np.count_nonzero(self.batch.outcomes == PLAYING))

    def step(self, turn: Turn, actions: np.ndarray) -> None:
        everyone = np.zeros(self.batch.rows, np.int64)
        everyone[turn.rows], self.batch.orders[turn.rows] = actions, turn.orders
        self.batch.step(everyone)


@dataclass(frozen=True)
class Episodes:
    """How each episode went, and how long the agent thought in all."""

    results: np.ndarray
    scores: np.ndarray
    steps: np.ndarray
    seconds: float
    gaps: np.ndarray | None  # to the optimum, where it is known
    deaths: list[Spot] | None = None  # the first MOST_DEATHS, in a game that has places


def rehearse(game: Playable, agent: Agent) -> None:
    """Plays one move, which compiles the agent and any opponent, and shows whether they can play this game at all."""
    match = Match(game, agent, 0, Purpose.TRAIN, range(1))
    turn = match.turn(match.waiting())
    match.step(turn, agent.act(turn))


def play(
    game: Playable,
    agent: Agent,
    episodes: int,
    seed: int,
    purpose: Purpose = Purpose.EVALUATE,
    on_finished: Callable[[int], object] = lambda count: None,
    solution: Solution | None = None,
) -> Episodes:
    """Plays episodes 0 to `episodes - 1` of the seed."""
    rehearse(game, agent)
    columns, seconds = [], 0.0
    deaths = _Deaths(game) if isinstance(game, Compiled) and purpose == Purpose.EVALUATE else None
    for first in range(0, episodes, game.batch_limit):
        match = Match(game, agent, seed, purpose, range(first, min(first + game.batch_limit, episodes)))
        rows, gaps = match.waiting(), np.zeros(match.batch.size)
        while len(rows):
            turn, playing = match.turn(rows), match.unfinished()
            began = time.perf_counter()
            actions = agent.act(turn)
            seconds += time.perf_counter() - began
            if solution:
                gaps[rows] += _forgone(solution, match, rows, actions)
            match.step(turn, actions)
            if deaths:
                deaths.add(turn, match.batch)
            rows = match.waiting()
            on_finished(playing - match.unfinished())
        if solution and len(cut_short := np.flatnonzero(match.batch.results == TIMEOUT)):
            gaps[cut_short] += _forgone(solution, match, cut_short, None)
        columns.append((match.batch.outcomes, match.batch.scores, match.batch.steps, gaps))
    results, scores, steps, gaps = map(np.concatenate, zip(*columns, strict=True))
    if not np.isfinite(scores).all():
        raise UserError(f"{game.name} gave a reward that is not a finite number; `sparring check` tests a game's rules")
    return Episodes(results, scores, steps, seconds, gaps if solution else None, deaths.spots if deaths else None)


class _Deaths:
    def __init__(self, game: Compiled) -> None:
        self.game, batch = game, game.batch(1)
        batch.start(0, Purpose.TRAIN)
        self.spots: list[Spot] | None = [] if game.spot(batch.positions()["states"][0]) else None

    def add(self, turn: Turn, batch: Batch) -> None:
        if self.spots is not None and len(self.spots) < MOST_DEATHS:
            lost = batch.results[turn.rows] == LOSS
            # A unit that has left play knows nothing, so its last view has to do.
            views = (
                batch.positions()["states"][turn.rows[lost]]
                if self.game is self.game.world
                else turn.positions["states"][lost]
            )
            self.spots += filter(None, map(self.game.spot, views[: MOST_DEATHS - len(self.spots)]))


def _forgone(solution: Solution, match: Match, rows: np.ndarray, actions: np.ndarray | None) -> np.ndarray:
    """What these moves give up against the best ones, or with none what a timeout does, discounted to the start.

    Over an episode it sums, on average, to the optimal return less the agent's, but without the noise of luck.
    """
    q = solution.q[solution.numbers(match.batch.positions()["states"][rows])]
    kept = 0.0 if actions is None else q[np.arange(len(rows)), actions]
    return solution.game.discount ** match.batch.steps[rows] * (q.max(axis=1) - kept)
