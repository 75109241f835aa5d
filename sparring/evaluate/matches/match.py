"""Episodes under way, and who plays each of their moves."""

import time
from dataclasses import dataclass

import numpy as np

from sparring.agents.agent import Agent, Decision, Reasons
from sparring.agents.opponent import AgentOpponent
from sparring.agents.search.openings import opening_moves
from sparring.envs.core.contract import PLAYING
from sparring.envs.core.dice import Purpose, Stream, choose_each, episode_dice, rng_key
from sparring.envs.core.interface.env import Batch, Env

OPENING = "A random opening move"


@dataclass(frozen=True)
class RandomOpening:
    """Replaces the moves of a batch's first `steps` by random ones. Players still choose, for their memory's sake."""

    game: Env
    batch: Batch
    steps: int
    dice: np.ndarray  # for each row

    @property
    def is_under_way(self) -> bool:
        return bool(self.steps and self.batch.steps.max() < self.steps)

    def played(self, turn: Decision, chosen: np.ndarray) -> np.ndarray:
        if not self.is_under_way:
            return chosen
        turn.orders[:] = np.nan
        return choose_each(self.dice, turn.rows, opening_moves(self.game, turn).astype(np.float64))


class _Opened(Agent):
    """An opponent that moves within the batch's own step, and so has to bring its opening with it."""

    def __init__(self, agent: Agent, opening: RandomOpening) -> None:
        super().__init__(agent.game)
        self.agent = agent
        self.opening = opening

    def choose_actions(self, turn: Decision) -> np.ndarray:
        return self.opening.played(turn, self.agent.choose_actions(turn))


def _unit_numbers(game: Env, episodes: range) -> np.ndarray:
    """Each unit of each episode has a number, which fixes its own luck."""
    return np.arange(episodes.start * game.units, episodes.stop * game.units)


class Match:
    """Some episodes, all played at once and each to its end, so that short ones count no more than long.

    For the first `opening` steps, the agent and its opponent play at random.
    """

    seconds = 0.0  # that the agent has thought
    colours: np.ndarray | None = None  # in a turn-based game, which player the agent is in each episode

    def __init__(self, game: Env, agent: Agent, seed: int, purpose: Purpose, episodes: range, opening: int = 0) -> None:
        self.batch = game.batch(len(episodes))
        self.batch.start(seed, purpose, episodes.start)
        self.numbers = _unit_numbers(game, episodes)
        self._dice = episode_dice(rng_key(seed, purpose, Stream.AGENT), self.numbers)
        agent.begin(self.batch.rows)
        self.player = agent
        key = rng_key(seed, purpose, Stream.NOISE)
        self.opening = RandomOpening(game, self.batch, opening, episode_dice(key, self.numbers))
        if opening:
            other = self.batch.opponent.agent
            dice = episode_dice(~key, _unit_numbers(other.game, episodes))
            self.batch.opponent.agent = _Opened(other, RandomOpening(other.game, self.batch, opening, dice))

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
        began = time.perf_counter()
        actions = self.player.choose_actions(turn)
        self.seconds += time.perf_counter() - began
        return actions

    def act(self, turn: Decision) -> np.ndarray:
        return self.opening.played(turn, self.choose(turn))

    def reasons(self, index: int) -> Reasons:
        """For that index of the last turn."""
        return OPENING if self.opening.is_under_way else self.player.reasons(index)

    def by_row(self, turn: Decision, actions: np.ndarray) -> np.ndarray:
        everyone = np.zeros((self.batch.rows, *actions.shape[1:]), actions.dtype)
        everyone[turn.rows] = actions
        return everyone

    def step(self, turn: Decision, actions: np.ndarray) -> None:
        self._tell(turn.rows, actions)
        self.batch.orders[turn.rows] = turn.orders
        self.played = self.by_row(turn, actions)
        self.batch.step(self.played)

    def _tell(self, rows: np.ndarray, actions: np.ndarray) -> None:
        self.player.note_played(rows, actions)


class TurnMatch(Match):
    """A turn-based game, a move at a time. With no opponent, the agent takes every place.

    With one, that takes all the other places. As many episodes in a row as there are players have the same opening and
    the same dice, with the agent in each place in turn. The `opening` counts the moves of all players.
    """

    colours: np.ndarray

    def __init__(self, game: Env, agent: Agent, seed: int, purpose: Purpose, episodes: range, opening: int) -> None:
        self.game = game
        lineup = game.lineup
        self.batch = game.alone.batch(len(episodes))
        self.batch.start(seed, purpose, episodes.start, lineup.rotation)
        self.numbers = _unit_numbers(game, episodes)
        self.colours = lineup.places(self.numbers)
        opening_dice = episode_dice(rng_key(seed, purpose, Stream.OPENING), self.numbers // lineup.rotation)
        self.opening = RandomOpening(game.alone, self.batch, opening, opening_dice)
        key = rng_key(seed, purpose, Stream.AGENT)
        self._dice = episode_dice(key, self.numbers)
        agent.begin(self.batch.rows)
        self.player = agent
        self.plays_itself = not isinstance(lineup.opponent, AgentOpponent)
        other = AgentOpponent(agent) if self.plays_itself else lineup.opponent
        self.other = other.seated(self.batch, episode_dice(~key, other.seats_of(self.numbers)))

    def ending(self) -> tuple[np.ndarray, np.ndarray]:
        return self.game.seen_by(self.colours, self.batch)

    def is_own(self, rows: np.ndarray) -> np.ndarray:
        return (self.batch.movers[rows] == self.colours[rows]) | self.plays_itself

    def choose(self, turn: Decision) -> np.ndarray:
        actions = np.zeros(len(turn.rows), np.int64)
        self._is_players = own = self.batch.movers[turn.rows] == self.colours[turn.rows]
        if own.any():
            actions[own] = super().choose(self.turn(turn.rows[own]))
        if not own.all():
            began = time.perf_counter()
            actions[~own] = self.other.reply(turn.rows[~own])
            if self.plays_itself:
                self.seconds += time.perf_counter() - began
        return actions

    def _tell(self, rows: np.ndarray, actions: np.ndarray) -> None:
        own = self.batch.movers[rows] == self.colours[rows]
        self.player.note_played(rows[own], actions[own])
        self.other.note_played(rows[~own], actions[~own])

    def reasons(self, index: int) -> Reasons:
        if self.opening.is_under_way:
            return OPENING
        is_players = self._is_players[index]
        place = int(np.count_nonzero(self._is_players[:index] == is_players))
        return (self.player if is_players else self.other.agent).reasons(place)


def start_match(game: Env, agent: Agent, seed: int, purpose: Purpose, episodes: range, opening: int = 0) -> Match:
    if game.players:
        return TurnMatch(game, agent, seed, purpose, episodes, opening)
    return Match(game, agent, seed, purpose, episodes, opening)
