"""The one interface of everything that plays."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np

from sparring.configs.options import Options
from sparring.envs.core.contract import State, best_actions
from sparring.envs.core.dice import Purpose, Stream, choose_each, episode_dice, rng_key
from sparring.envs.core.env import Batch, Env, Positions
from sparring.envs.core.side import require_lone_player

TIE = 1e-9

Reasons: TypeAlias = dict[str, float] | str  # scored options, or a plan


@dataclass(frozen=True)
class Turn:
    """The games, or units, that wait for a move. It holds none of their dice, so no agent can see their draws."""

    positions: Positions
    masks: np.ndarray
    rows: np.ndarray  # which of the rows announced by `Agent.begin` these are
    dice: np.ndarray  # the agent's own, for each of those rows
    orders: np.ndarray = field(default_factory=lambda: np.zeros((0, 0)))  # a script writes its finer orders here

    @classmethod
    def of(cls, batch: Batch, rows: np.ndarray, dice: np.ndarray) -> "Turn":
        positions = {name: array[rows] for name, array in batch.positions().items()}
        return cls(positions, batch.masks[rows], rows, dice, batch.orders[rows])

    def part(self, indices: np.ndarray | slice) -> "Turn":
        """Some of these games, for an agent that gives no orders."""
        positions = {name: array[indices] for name, array in self.positions.items()}
        return Turn(positions, self.masks[indices], self.rows[indices], self.dice)

    def choose(self, weights: np.ndarray) -> np.ndarray:
        """A random action in each game, in proportion to its row of `weights`."""
        return choose_each(self.dice, self.rows, weights.astype(np.float64))


class Agent(ABC):
    """Plays many games at once."""

    name = "agent"
    digest = ""  # of what it has learnt, since a file of the same name may later hold something else
    Options: type[Options] = Options

    def __init__(self, game: Env, options: object = None, threads: int = 1) -> None:
        self.game, self.threads = game, threads
        self.memory: dict[str, np.ndarray] = {}  # all that it keeps between moves, by row; zeros at first

    def begin(self, rows: int) -> None:  # noqa: B027
        """Announces new episodes, with a row for each unit in each. An agent with memory makes it afresh."""

    def forget(self, rows: np.ndarray) -> None:
        """These rows begin another episode."""
        for column in self.memory.values():
            column[rows] = 0

    @abstractmethod
    def act(self, turn: Turn) -> np.ndarray:
        """A legal action in each game."""

    def reasons(self, index: int) -> Reasons:
        """Why it chose as it did at that index of its last turn."""
        return {}


class ValueAgent(Agent):
    """Plays the action that it values most, and breaks ties at random."""

    value_scale: float | None = None  # what a point of score counts for in its values, if they are returns

    @abstractmethod
    def values(self, turn: Turn) -> np.ndarray:
        """The value of each action in each game. Those of illegal actions are ignored."""

    def act(self, turn: Turn) -> np.ndarray:
        self._values = np.where(turn.masks, self.values(turn), -np.inf)
        return self.pick(turn, self._values)

    def pick(self, turn: Turn, values: np.ndarray) -> np.ndarray:
        return turn.choose(best_actions(values, turn.masks, TIE))

    def reasons(self, index: int) -> Reasons:
        pairs = zip(self.game.actions, self._values[index].tolist(), strict=True)
        return {action: value for action, value in pairs if value > -np.inf}

    def action_values(self, state: State) -> dict[str, float]:
        """The value of each legal action in one position."""
        game = require_lone_player(self.game, "action_values")
        mask, rows = game.mask(state), np.arange(1)
        dice = episode_dice(rng_key(0, Purpose.EVALUATE, Stream.AGENT), rows)
        self.begin(1)
        values = self.values(Turn({"states": game.checked(state)[None]}, mask[None], rows, dice))[0]
        return {game.actions[action]: float(values[action]) for action in np.flatnonzero(mask)}
