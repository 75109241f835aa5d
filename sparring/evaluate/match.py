"""Plays a fixed set of episodes with one agent."""

import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from sparring.agents.agent import Agent, Reasons, Turn
from sparring.agents.exact.solver import Solution
from sparring.agents.opponent import AgentOpponent
from sparring.envs.core.canvas import Spot
from sparring.envs.core.contract import LOSS, PLAYING, TIMEOUT
from sparring.envs.core.dice import Purpose, Stream, choose_each, episode_dice, rng_key
from sparring.envs.core.env import Batch, Env
from sparring.envs.core.side import Side
from sparring.errors import UserError
from sparring.evaluate.repeats import Repeats

MOST_DEATHS = 20_000


class Match:
    """Some episodes, all played at once and each to its end, so that short ones count no more than long.

    For the first `opening` steps, the agent and its opponent play at random.
    """

    def __init__(self, game: Env, agent: Agent, seed: int, purpose: Purpose, episodes: range, opening: int = 0) -> None:
        self.batch = game.batch(len(episodes))
        self.batch.start(seed, purpose, episodes.start)
        # Each unit of each episode has a number, which fixes its own luck.
        self.numbers = np.arange(episodes.start * game.units, episodes.stop * game.units)
        self._dice = episode_dice(rng_key(seed, purpose, Stream.AGENT), self.numbers)
        agent.begin(self.batch.rows)
        self.player = agent
        if opening:
            opponent = getattr(self.batch, "opponent", None)
            assert isinstance(opponent, AgentOpponent)
            key = rng_key(seed, purpose, Stream.NOISE)
            self.player = _Opener(agent, self.batch, opening, key, episodes)
            opponent.agent = _Opener(opponent.agent, self.batch, opening, ~key, episodes)

    def turn(self, rows: np.ndarray) -> Turn:
        return Turn.of(self.batch, rows, self._dice)

    def waiting(self) -> np.ndarray:
        """The rows that are to move. There are none only when every game has ended."""
        while not len(rows := np.flatnonzero(self.batch.results == PLAYING)) and self.unfinished():
            self.batch.step(np.zeros(self.batch.rows, np.int64))
        return rows

    def unfinished(self) -> int:
        return int(np.count_nonzero(self.batch.outcomes == PLAYING))

    def act(self, turn: Turn) -> np.ndarray:
        return self.player.act(turn)

    def by_row(self, turn: Turn, actions: np.ndarray) -> np.ndarray:
        everyone = np.zeros(self.batch.rows, np.int64)
        everyone[turn.rows] = actions
        return everyone

    def step(self, turn: Turn, actions: np.ndarray) -> None:
        self.batch.orders[turn.rows] = turn.orders
        self.batch.step(self.by_row(turn, actions))


class _Opener(Agent):
    """An agent whose first moves are replaced by random ones. It still sees those turns, for the sake of its memory."""

    def __init__(self, agent: Agent, batch: Batch, steps: int, key: np.uint64, episodes: range) -> None:
        super().__init__(agent.game)
        self.agent, self.batch, self.steps, units = agent, batch, steps, agent.game.units
        self.dice = episode_dice(key, np.arange(episodes.start * units, episodes.stop * units))

    @property
    def is_opening(self) -> bool:
        return bool(self.batch.steps.max() < self.steps)

    def act(self, turn: Turn) -> np.ndarray:
        actions = self.agent.act(turn)
        if not self.is_opening:
            return actions
        turn.orders[:] = np.nan
        return choose_each(self.dice, turn.rows, turn.masks.astype(np.float64))

    def reasons(self, index: int) -> Reasons:
        return "A random opening move" if self.is_opening else self.agent.reasons(index)


@dataclass(frozen=True)
class Episodes:
    """How each episode went, and how long the agent thought in all."""

    results: np.ndarray
    scores: np.ndarray
    steps: np.ndarray
    seconds: float
    gaps: np.ndarray | None  # to the optimum, where it is known
    deaths: list[Spot] | None = None  # the first MOST_DEATHS, in a game that has places
    opening: int = 0  # steps that both sides played at random
    copies: int = 0  # episodes that only repeat another, and so tell nothing new

    @property
    def counted(self) -> int:
        return len(self.scores) - self.copies


def warm_up(game: Env, agent: Agent) -> None:
    """Plays one move, which compiles the agent and any opponent, and shows whether they can play this game at all."""
    match = Match(game, agent, 0, Purpose.TRAIN, range(1))
    turn = match.turn(match.waiting())
    match.step(turn, agent.act(turn))


def play(
    game: Env,
    agent: Agent,
    episodes: int,
    seed: int,
    purpose: Purpose = Purpose.EVALUATE,
    on_finished: Callable[[int], object] = lambda count: None,
    solution: Solution | None = None,
    opening: int = 0,
) -> Episodes:
    """Plays episodes 0 to `episodes - 1` of the seed."""
    warm_up(game, agent)
    columns, seconds = [], 0.0
    deaths = _Deaths(game) if isinstance(game, Side) and purpose == Purpose.EVALUATE else None
    repeats = Repeats(game, episodes, opening > 0) if purpose == Purpose.EVALUATE else None
    for first in range(0, episodes, game.batch_limit):
        match = Match(game, agent, seed, purpose, range(first, min(first + game.batch_limit, episodes)), opening)
        rows, gaps = match.waiting(), np.zeros(match.batch.size)
        while len(rows):
            turn, playing = match.turn(rows), match.unfinished()
            began = time.perf_counter()
            actions = match.act(turn)
            seconds += time.perf_counter() - began
            if repeats and not repeats.by_chance:
                repeats.add(match.batch, first, match.by_row(turn, actions))
            if solution:
                gaps[rows] += _regret(solution, match, rows, actions)
            match.step(turn, actions)
            if deaths:
                deaths.add(turn, match.batch)
            rows = match.waiting()
            on_finished(playing - match.unfinished())
        if solution and len(cut_short := np.flatnonzero(match.batch.results == TIMEOUT)):
            gaps[cut_short] += _regret(solution, match, cut_short, None)
        if repeats:
            repeats.add(match.batch, first)
        columns.append((match.batch.outcomes, match.batch.scores, match.batch.steps, gaps))
    results, scores, steps, gaps = map(np.concatenate, zip(*columns, strict=True))
    if not np.isfinite(scores).all():
        raise UserError(f"{game.name} gave a reward that is not a finite number; `sparring check` tests a game's rules")
    spots, copies = deaths.spots if deaths else None, episodes - repeats.count() if repeats else 0
    return Episodes(results, scores, steps, seconds, gaps if solution else None, spots, opening, copies)


class _Deaths:
    def __init__(self, game: Side) -> None:
        self.game, batch = game, game.batch(1)
        batch.start(0, Purpose.TRAIN)
        self.spots: list[Spot] | None = [] if game.spot(batch.positions()["states"][0]) else None

    def add(self, turn: Turn, batch: Batch) -> None:
        if self.spots is not None and len(self.spots) < MOST_DEATHS:
            lost = batch.results[turn.rows] == LOSS
            # A unit that has left play knows nothing, so its last view has to do.
            views = (
                batch.positions()["states"][turn.rows[lost]]
                if self.game.is_lone_player
                else turn.positions["states"][lost]
            )
            self.spots += filter(None, map(self.game.spot, views[: MOST_DEATHS - len(self.spots)]))


def _regret(solution: Solution, match: Match, rows: np.ndarray, actions: np.ndarray | None) -> np.ndarray:
    """What these moves give up against the best ones, or with none what a timeout does, discounted to the start.

    Over an episode it sums, on average, to the optimal return less the agent's, but without the noise of luck.
    """
    q = solution.q[solution.numbers(match.batch.positions()["states"][rows])]
    kept = 0.0 if actions is None else q[np.arange(len(rows)), actions]
    return solution.game.discount ** match.batch.steps[rows] * (q.max(axis=1) - kept)
