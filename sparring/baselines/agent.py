"""The one interface of everything that plays."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from sparring.configs.options import Options
from sparring.envs.contract import State
from sparring.envs.dice import Purpose, Stream, choose_each, episode_dice, luck_key
from sparring.envs.game import with_rules
from sparring.envs.playable import Playable, Positions

TIE = 1e-9


@dataclass(frozen=True)
class Turn:
    """The games that wait for a move. It holds none of their dice, so no agent can see their luck."""

    positions: Positions
    masks: np.ndarray
    rows: np.ndarray  # which of the episodes announced by `Agent.begin` these are
    dice: np.ndarray  # the agent's own, for each of those episodes

    def choose(self, weights: np.ndarray) -> np.ndarray:
        """A random action in each game, in proportion to its row of `weights`."""
        return choose_each(self.dice, self.rows, weights.astype(np.float64))


class Agent(ABC):
    """Plays many games at once."""

    name = "agent"
    digest = ""  # of what it has learnt, since a file of the same name may later hold something else
    Options: type[Options] = Options

    def __init__(self, game: Playable, options: object = None, threads: int = 1) -> None:
        self.game, self.threads = game, threads

    def begin(self, episodes: int) -> None:  # noqa: B027
        """Announces new episodes, so that an agent with memory can clear it."""

    @abstractmethod
    def act(self, turn: Turn) -> np.ndarray:
        """A legal action in each game."""


class ValueAgent(Agent):
    """Plays the action that it values most, and breaks ties at random."""

    unit: float | None = None  # what a point of score counts for in its values, if they are returns

    @abstractmethod
    def values(self, turn: Turn) -> np.ndarray:
        """The value of each action in each game. Those of illegal actions are ignored."""

    def act(self, turn: Turn) -> np.ndarray:
        values = np.where(turn.masks, self.values(turn), -np.inf)
        return turn.choose(turn.masks & (values >= values.max(axis=1, keepdims=True) - TIE))

    def action_values(self, state: State) -> dict[str, float]:
        """The value of each legal action in one position."""
        game = with_rules(self.game, "action_values")
        mask, rows = game.mask(state), np.arange(1)
        dice = episode_dice(luck_key(0, Purpose.EVALUATE, Stream.AGENT), rows)
        self.begin(1)
        values = self.values(Turn({"states": game.checked(state)[None]}, mask[None], rows, dice))[0]
        return {game.actions[action]: float(values[action]) for action in np.flatnonzero(mask)}
