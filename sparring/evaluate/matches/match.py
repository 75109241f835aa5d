"""Episodes under way, and who plays each of their moves."""

import time
from copy import copy

import numpy as np

from sparring.agents.agent import Agent, Decision, Reasons
from sparring.agents.opponent import AgentOpponent
from sparring.agents.search.openings import opening_moves
from sparring.envs.core.contract import PLAYING
from sparring.envs.core.dice import Purpose, Stream, choose_each, episode_dice, rng_key
from sparring.envs.core.fixed_opponent import seen_by
from sparring.envs.core.interface.env import Batch, Env

OPENING = "A random opening move"


class Match:
    """Some episodes, all played at once and each to its end, so that short ones count no more than long.

    For the first `opening` steps, the agent and its opponent play at random.
    """

    seconds = 0.0  # that the agent has thought
    colours: np.ndarray | None = None  # in a turn-based game, which player the agent is in each episode

    def __init__(self, game: Env, agent: Agent, seed: int, purpose: Purpose, episodes: range, opening: int = 0) -> None:
        self.batch = game.batch(len(episodes))
        self.batch.start(seed, purpose, episodes.start)
        # Each unit of each episode has a number, which fixes its own luck.
        self.numbers = np.arange(episodes.start * game.units, episodes.stop * game.units)
        self._dice = episode_dice(rng_key(seed, purpose, Stream.AGENT), self.numbers)
        agent.begin(self.batch.rows)
        self.player = agent
        self.opening = opening
        if opening:
            opponent = getattr(self.batch, "opponent", None)
            assert isinstance(opponent, AgentOpponent)
            key = rng_key(seed, purpose, Stream.NOISE)
            self._opening_dice = episode_dice(key, self.numbers)
            opponent.agent = _Opener(opponent.agent, self.batch, opening, ~key, episodes)

    @property
    def is_opening(self) -> bool:
        return bool(self.opening and self.batch.steps.max() < self.opening)

    def turn(self, rows: np.ndarray) -> Decision:
        return Decision.of(self.batch, rows, self._dice)

    def waiting(self) -> np.ndarray:
        """The rows that are to move. There are none only when every game has ended."""
        while not len(rows := np.flatnonzero(self.batch.results == PLAYING)) and self.unfinished():
            self.batch.step(np.zeros(self.batch.rows, np.int64))
        return rows

    def unfinished(self) -> int:
        return int(np.count_nonzero(self.batch.outcomes == PLAYING))

    def ending(self) -> tuple[np.ndarray, np.ndarray]:
        """The result and the score of each game so far, from the agent's side."""
        return self.batch.outcomes, self.batch.scores

    def is_own(self, rows: np.ndarray) -> np.ndarray:
        """Whether it is the agent that chooses in these rows."""
        return np.ones(len(rows), np.bool_)

    def choose(self, turn: Decision) -> np.ndarray:
        """What each row's player wants to play."""
        began, actions = time.perf_counter(), self.player.choose_actions(turn)
        self.seconds += time.perf_counter() - began
        return actions

    def opened(self, turn: Decision, actions: np.ndarray) -> np.ndarray:
        """What is played, given what was chosen."""
        return _at_random(turn, self._opening_dice) if self.is_opening else actions

    def act(self, turn: Decision) -> np.ndarray:
        return self.opened(turn, self.choose(turn))

    def reasons(self, index: int) -> Reasons:
        """For that index of the last turn."""
        return OPENING if self.is_opening else self.player.reasons(index)

    def by_row(self, turn: Decision, actions: np.ndarray) -> np.ndarray:
        everyone = np.zeros((self.batch.rows, *actions.shape[1:]), actions.dtype)
        everyone[turn.rows] = actions
        return everyone

    def step(self, turn: Decision, actions: np.ndarray) -> None:
        self.batch.orders[turn.rows] = turn.orders
        self.batch.step(self.by_row(turn, actions))


def _at_random(turn: Decision, dice: np.ndarray) -> np.ndarray:
    turn.orders[:] = np.nan
    return choose_each(dice, turn.rows, turn.masks.astype(np.float64))


class _Opener(Agent):
    """An opponent whose first moves are replaced by random ones. It still sees those turns, for its memory's sake."""

    def __init__(self, agent: Agent, batch: Batch, steps: int, key: np.uint64, episodes: range) -> None:
        super().__init__(agent.game)
        self.agent, self.batch, self.steps, units = agent, batch, steps, agent.game.units
        self.dice = episode_dice(key, np.arange(episodes.start * units, episodes.stop * units))

    def choose_actions(self, turn: Decision) -> np.ndarray:
        actions = self.agent.choose_actions(turn)
        return _at_random(turn, self.dice) if self.batch.steps.max() < self.steps else actions


class TurnMatch(Match):
    """A turn-based game, a move at a time. With no opponent, the agent plays both colours.

    With one, episodes 2k and 2k+1 have the same opening and the same dice, and the agent is first in one and second in
    the other. The `opening` counts the moves of both players.
    """

    colours: np.ndarray

    def __init__(self, game: Env, agent: Agent, seed: int, purpose: Purpose, episodes: range, opening: int) -> None:
        self.game, self.opening, self.numbers = game.alone, opening, np.arange(episodes.start, episodes.stop)
        self.batch, episodes_per_seed = self.game.batch(len(episodes)), game.lineup.rotation
        self.batch.start(seed, purpose, episodes.start, episodes_per_seed)
        self.colours = game.lineup.places(self.numbers)
        rival = game.lineup.opponent.agent if isinstance(game.lineup.opponent, AgentOpponent) else None
        self.player, self.other, self.plays_itself = agent, copy(rival or agent), rival is None
        key = rng_key(seed, purpose, Stream.AGENT)
        self._dice, self._other_dice = episode_dice(key, self.numbers), episode_dice(~key, self.numbers)
        self._opening_dice = episode_dice(rng_key(seed, purpose, Stream.OPENING), self.numbers // episodes_per_seed)
        for player in (self.player, self.other):  # each has its own memory
            player.begin(self.batch.rows)

    def ending(self) -> tuple[np.ndarray, np.ndarray]:
        return seen_by(self.colours, self.batch)

    def is_own(self, rows: np.ndarray) -> np.ndarray:
        return (self.batch.movers[rows] == self.colours[rows]) | self.plays_itself

    def choose(self, turn: Decision) -> np.ndarray:
        actions = np.zeros(len(turn.rows), np.int64)
        self._is_players = own = self.batch.movers[turn.rows] == self.colours[turn.rows]
        if own.any():
            actions[own] = super().choose(self.turn(turn.rows[own]))
        if not own.all():
            actions[~own] = self.other.choose_actions(Decision.of(self.batch, turn.rows[~own], self._other_dice))
        return actions

    def opened(self, turn: Decision, actions: np.ndarray) -> np.ndarray:
        if not self.is_opening:
            return actions
        return choose_each(self._opening_dice, turn.rows, opening_moves(self.game, turn).astype(np.float64))

    def reasons(self, index: int) -> Reasons:
        is_players = self._is_players[index]
        place = int(np.count_nonzero(self._is_players[:index] == is_players))
        return OPENING if self.is_opening else (self.player if is_players else self.other).reasons(place)


def start_match(game: Env, agent: Agent, seed: int, purpose: Purpose, episodes: range, opening: int = 0) -> Match:
    if game.players:
        return TurnMatch(game, agent, seed, purpose, episodes, opening)
    return Match(game, agent, seed, purpose, episodes, opening)
