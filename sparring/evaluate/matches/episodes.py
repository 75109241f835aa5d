"""Plays a fixed set of episodes with one agent."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sparring.agents.agent import Agent, Decision
from sparring.agents.exact.solver import Solution
from sparring.envs.core.canvas import Spot
from sparring.envs.core.contract import LOSS, PLAYING, TIMEOUT
from sparring.envs.core.dice import Purpose
from sparring.envs.core.interface.env import Batch, Env
from sparring.envs.core.interface.random_play import started_batch
from sparring.envs.core.side import Side
from sparring.errors import UserError
from sparring.evaluate.matches.match import Match, start_match
from sparring.evaluate.matches.repeats import Repeats
from sparring.evaluate.statistics import UNBOUNDED, UNIT, Bounds, effective_sample_size

MOST_DEATHS = 20_000
MANY_EPISODES = 10  # enough to show that a game has only two or three scores


@dataclass(frozen=True)
class Episodes:
    """How each episode went, and how long the agent thought in all."""

    results: np.ndarray
    scores: np.ndarray
    steps: np.ndarray
    seconds: float
    gaps: np.ndarray | None  # to the optimum, where it is known
    deaths: list[Spot] | None = None  # the first MOST_DEATHS, in a game that has places
    opening: int = 0  # steps that were played at random
    copies: int = 0  # episodes that only repeat another, and so tell nothing new
    moves: int = 0  # that the agent chose, for all its units at once
    colours: np.ndarray | None = None  # in a turn-based game, which player it was
    rotation: int = 1  # so many episodes in a row share their deal and their opening
    has_running_score: bool = False  # some points came before the end of their game
    returns: np.ndarray | None = None  # discounted, in a game that has a discount
    seat_results: np.ndarray | None = None  # in a turn-based game, every player's: [episode, player]
    seat_scores: np.ndarray | None = None
    has_general_payoffs: bool = False

    @classmethod
    def joined(cls, parts: Sequence["Episodes"]) -> "Episodes":
        """Of consecutive episodes that were played in parts."""
        first = parts[0]
        columns = [name for name, value in vars(first).items() if isinstance(value, np.ndarray)]
        whole: dict[str, Any] = {name: np.concatenate([getattr(part, name) for part in parts]) for name in columns}
        whole |= {name: sum(getattr(part, name) for part in parts) for name in ("seconds", "copies", "moves")}
        is_one_game = all(part.counted == 1 < len(part.scores) for part in parts)
        if is_one_game and not np.ptp(whole["scores"]):
            whole["copies"] = len(whole["scores"]) - 1
        if first.deaths is not None:
            whole["deaths"] = [spot for part in parts for spot in part.deaths or ()][:MOST_DEATHS]
        return replace(first, **whole, has_running_score=any(part.has_running_score for part in parts))

    @property
    def ms_per_move(self) -> float:
        return 1000 * self.seconds / max(1, self.moves)

    @property
    def counted(self) -> int:
        return len(self.scores) - self.copies

    @property
    def is_duel(self) -> bool:
        """Whether what the agent has won, its one opponent has lost."""
        return self.colours is not None and not self.has_general_payoffs

    @property
    def seats(self) -> tuple[np.ndarray, np.ndarray]:
        """Every player's result and score, in a turn-based game."""
        assert self.seat_results is not None and self.seat_scores is not None
        return self.seat_results, self.seat_scores

    @property
    def score_bounds(self) -> Bounds:
        """Known only where the scores plainly stand for success and failure, or for a win, a draw and a loss."""
        are_many = len(self.scores) >= MANY_EPISODES
        if self.has_running_score and not are_many:  # points that add up may well not have passed 1 yet
            return UNBOUNDED
        if self.has_general_payoffs:
            return _prizes(self.seats[1], are_many)
        if np.isin(self.scores, (0, 0.5, 1)).all() and not self.is_duel:
            return UNIT
        stake = 1.0
        if self.is_duel and are_many and self.scores.any():
            stake = float(np.abs(self.scores).max())
        if np.isin(self.scores, (-stake, 0, stake)).all():
            return Bounds(-stake, stake)
        return UNBOUNDED

    @property
    def gap_bounds(self) -> Bounds:
        """No move gains on the optimum, but a timeout does if it spares the agent a loss."""
        if self.gaps is None or self.gaps.min() < 0:
            return UNBOUNDED
        return Bounds(lowest=0.0)

    def samples(self, values: np.ndarray) -> int:
        """How many independent samples a figure of each episode is worth."""
        return effective_sample_size(values, self.counted, self.rotation)


def _prizes(scores: np.ndarray, are_many: bool) -> Bounds:
    """The bounds of all the players' scores, if they share one point, or there is one prize and one penalty."""
    seen = np.unique(scores)
    share_a_point = seen[0] >= 0 and np.allclose(scores.sum(axis=1), 1)
    if share_a_point or np.isin(seen, (0, 0.5, 1)).all():
        return UNIT
    if np.isin(seen, (-1, 0, 1)).all():
        return Bounds(-1.0, 1.0)
    if are_many and np.sign(seen[seen != 0]).tolist() == [-1, 1]:
        return Bounds(float(seen[0]), float(seen[-1]))
    return UNBOUNDED


def whole_deals(game: Env, episodes: int) -> int:
    """Rounds up, so that the agent has each seat equally often. A duel plays as many as it is asked to."""
    return episodes + -episodes % game.lineup.rotation if game.has_general_payoffs else episodes


def warm_up(game: Env, agent: Agent) -> None:
    """Plays one move, which compiles the agent and any opponent, and shows whether they can play this game at all."""
    match = start_match(game, agent, 0, Purpose.TRAIN, range(2 if game.players else 1))
    turn = match.turn(match.waiting())
    match.step(turn, match.act(turn))


def play(
    game: Env,
    agent: Agent,
    episodes: int,
    seed: int,
    purpose: Purpose = Purpose.EVALUATE,
    on_finished: Callable[[int], object] = lambda count: None,
    solution: Solution | None = None,
    opening: int = 0,
    skipped: int = 0,
    on_move: Callable[[Match, Decision, np.ndarray], object] = lambda match, turn, actions: None,
) -> Episodes:
    """Plays that many episodes of the seed, after the `skipped` ones."""
    warm_up(game, agent)
    columns = []
    seating = []
    seconds = 0.0
    moves = 0
    has_running_score = False
    maps_deaths = game.simulator and not game.players and purpose == Purpose.EVALUATE
    deaths = _Deaths(game.simulator) if maps_deaths else None
    repeats = Repeats(game, episodes, opening) if purpose == Purpose.EVALUATE else None
    for first in range(0, episodes, game.batch_limit):
        numbers = range(skipped + first, skipped + min(first + game.batch_limit, episodes))
        match = start_match(game, agent, seed, purpose, numbers, opening)
        rows = match.waiting()
        gaps = np.zeros(match.batch.size)
        returns = _Returns(game.discount, match)
        so_far = match.batch.totals if game.has_general_payoffs else match.batch.scores
        while len(rows):
            turn = match.turn(rows)
            playing = match.unfinished()
            actions = match.act(turn)
            own = match.is_own(rows)
            moves += int(own.sum()) if game.players else playing
            if repeats and not repeats.by_chance:
                repeats.add(match.batch, first, match.by_row(turn, actions))
            if solution:
                own &= match.batch.steps[rows] >= opening
                gaps[rows[own]] += _regret(solution, match, rows[own], actions[own])
            on_move(match, turn, actions)
            match.step(turn, actions)
            returns.add()
            has_running_score = has_running_score or bool(so_far[match.batch.outcomes == PLAYING].any())
            if deaths:
                deaths.add(turn, match.batch)
            rows = match.waiting()
            on_finished(playing - match.unfinished())
        if solution and not game.players and len(cut_short := np.flatnonzero(match.batch.results == TIMEOUT)):
            gaps[cut_short] += _regret(solution, match, cut_short, None)
        if repeats:
            repeats.add(match.batch, first)
        columns.append((*match.ending(), match.batch.steps, gaps, returns.add()))
        if game.players:
            seating.append((match.colours, *game.standings(match.batch)))
        seconds += match.seconds
    results, scores, steps, gaps, discounted = map(np.concatenate, zip(*columns, strict=True))
    colours, seat_results, seat_scores = map(np.concatenate, zip(*seating, strict=True)) if seating else [None] * 3
    if not np.isfinite(scores if seat_scores is None else seat_scores).all():
        raise UserError(f"{game.name} gave a reward that is not a finite number; `sparring check` tests a game's rules")
    return Episodes(
        results,
        scores,
        steps,
        seconds,
        gaps=gaps if solution else None,
        deaths=deaths.spots if deaths else None,
        opening=opening,
        copies=episodes - repeats.count() if repeats else 0,
        moves=moves,
        colours=colours,
        rotation=game.lineup.rotation,
        has_running_score=has_running_score,
        returns=discounted if game.discount < 1 else None,
        seat_results=seat_results,
        seat_scores=seat_scores,
        has_general_payoffs=game.has_general_payoffs,
    )


class _Returns:
    def __init__(self, discount: float, match: Match) -> None:
        self.discount = discount
        self.match = match
        self.scores = np.zeros(match.batch.size)
        self.returns = np.zeros(match.batch.size)

    def add(self) -> np.ndarray:
        """Counts the points of the last step, and gives the returns so far."""
        if self.discount < 1:
            scores = self.match.ending()[1].copy()
            self.returns += self.discount ** (self.match.batch.steps - 1.0) * (scores - self.scores)
            self.scores = scores
        return self.returns


class _Deaths:
    def __init__(self, game: Side) -> None:
        self.game = game
        batch = started_batch(game, 1)
        self.spots: list[Spot] | None = [] if game.spot(batch.positions()["states"][0]) else None

    def add(self, turn: Decision, batch: Batch) -> None:
        if self.spots is not None and len(self.spots) < MOST_DEATHS:
            lost = batch.results[turn.rows] == LOSS
            if self.game.is_lone_player:
                views = batch.positions()["states"][turn.rows[lost]]
            else:  # a unit that has left play knows nothing, so its last view has to do
                views = turn.positions["states"][lost]
            self.spots += filter(None, map(self.game.spot, views[: MOST_DEATHS - len(self.spots)]))


def _regret(solution: Solution, match: Match, rows: np.ndarray, actions: np.ndarray | None) -> np.ndarray:
    """The regret V*(s) - Q*(s, a) of each move, discounted to the start. With no moves, V*(s): a timeout's loss.

    Over an episode it sums, on average, to the optimal return less the agent's, but without the noise of luck.
    """
    q = solution.q[solution.numbers_at(match.turn(rows))]
    kept = 0.0 if actions is None else q[np.arange(len(rows)), actions]
    return solution.game.discount ** match.batch.steps[rows] * (q.max(axis=1) - kept)
