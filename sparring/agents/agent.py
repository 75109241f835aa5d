"""The one interface of everything that plays."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Annotated, Any, TypeAlias

import numpy as np
from pydantic import Field

from sparring.configs.options import Options
from sparring.envs.core.contract import State, best_actions
from sparring.envs.core.dice import Purpose, Stream, choose_each, episode_dice, rng_key
from sparring.envs.core.interface.env import Batch, Env, Positions
from sparring.envs.core.interface.needs import Need, discrete_actions, incompatibility, require
from sparring.errors import UserError

TIE = 1e-9

Temperature: TypeAlias = Annotated[float, Field(ge=0, le=1e9)]
Reasons: TypeAlias = dict[str, float] | str  # scored options, or a plan


@dataclass(frozen=True)
class Decision:
    """The games, or units, that wait for a move. It holds none of their dice, so no agent can see their draws."""

    positions: Positions
    masks: np.ndarray
    rows: np.ndarray  # which of the rows announced by `Agent.begin` these are
    dice: np.ndarray  # the agent's own, for each of those rows
    orders: np.ndarray = field(default_factory=lambda: np.zeros((0, 0)))  # a script writes its finer orders here
    instances: np.ndarray | None = None  # of a game in Python. Only its forward model may read them
    movers: np.ndarray | None = None  # which player it is, in a game under way

    @classmethod
    def of(cls, batch: Batch, rows: np.ndarray, dice: np.ndarray) -> "Decision":
        positions = {name: array[rows] for name, array in batch.positions().items()}
        instances = batch.instances_at(rows)
        return cls(positions, batch.masks[rows], rows, dice, batch.orders[rows], instances, batch.movers[rows])

    def part(self, indices: np.ndarray | slice) -> "Decision":
        """Some of these games, for an agent that gives no orders."""
        positions = {name: array[indices] for name, array in self.positions.items()}
        instances = None if self.instances is None else self.instances[indices]
        movers = None if self.movers is None else self.movers[indices]
        masks = self.masks[indices]
        rows = self.rows[indices]
        return Decision(positions, masks, rows, self.dice, instances=instances, movers=movers)

    def choose(self, weights: np.ndarray) -> np.ndarray:
        """A random action in each game, in proportion to its row of `weights`."""
        return choose_each(self.dice, self.rows, weights.astype(np.float64))


def blank_orders(game: Env, rows: int) -> np.ndarray:
    return np.full((rows, game.simulator.seat.order_size if game.simulator else 0), np.nan)


def _first_dice() -> np.ndarray:
    return episode_dice(rng_key(0, Purpose.EVALUATE, Stream.AGENT), np.arange(1))


def only_first(scores: np.ndarray) -> np.ndarray:
    """Marks the first of each row's best actions."""
    return scores.argmax(axis=1)[:, None] == np.arange(scores.shape[1])


class Agent(ABC):
    """Plays many games at once."""

    name = "agent"
    digest = ""  # of what it has learnt, since a file of the same name may later hold something else
    is_bound = False  # it may see what its player can't, so its score is only a bound on fair play's
    is_deep = False  # it plays with a network
    policy_samples = 400_000  # the moves that an estimate of its whole policy may take, or 0 if it can tell exactly
    Options: type[Options] = Options
    needs: tuple[Need, ...] = ()

    def __init__(self, game: Env, options: object = None, threads: int = 1) -> None:
        self.game = game
        self.threads = threads
        self.memory: dict[str, np.ndarray] = {}  # all that it keeps between moves, by row; zeros at first

    def __repr__(self) -> str:
        return f"<the agent {self.name}, for {self.game.name}>"

    @property
    def family(self) -> str:
        """The agents of one family differ only in how long they think."""
        return self.name

    @classmethod
    def variant(cls, game: Env, options: Any) -> type["Agent"]:
        """The class that plays that game with those options."""
        return cls

    @classmethod
    def incompatibility(cls, game: Env) -> str | None:
        """Why it doesn't suit the game, as a sentence after its name, or None if it does."""
        return incompatibility(game, cls.needs)

    @classmethod
    def ladder(cls, game: Env) -> list[str]:
        """The specs that a comparison tries, cheapest first. It climbs until they stop gaining or are too slow."""
        return [] if cls.incompatibility(game) else cls._ladder(game)

    @classmethod
    def _ladder(cls, game: Env) -> list[str]:
        """In a game that it suits."""
        return [cls.name]

    @classmethod
    def half_rungs(cls) -> dict[str, str]:
        """What to try in place of a rung that takes too long for a move. It is still above the rung below."""
        return {}

    def begin(self, rows: int) -> None:  # noqa: B027
        """Announces new episodes, with a row for each unit in each. An agent with memory makes it afresh."""

    def forget(self, rows: np.ndarray) -> None:
        """These rows begin another episode."""
        for column in self.memory.values():
            column[rows] = 0

    def note_played(self, rows: np.ndarray, actions: np.ndarray) -> None:  # noqa: B027
        """What was played in these rows, which may not be what it chose."""

    @abstractmethod
    def choose_actions(self, turn: Decision) -> np.ndarray:
        """A legal action in each game."""

    def probabilities(self, turn: Decision) -> np.ndarray:
        """The chance of each action in each game, in place of a move.

        Unless `policy_samples` is 0, it is right only on average over the agent's own luck.
        """
        return 1.0 * (self.choose_actions(turn)[:, None] == np.arange(turn.masks.shape[1]))

    def action_probabilities(self, state: State | Mapping[str, Any], samples: int = 100) -> dict[str, float]:
        """The chance that it plays each legal action in one position. If it can't tell, it chooses that many times."""
        require(self.game, self.name, discrete_actions)
        turns = [self._turn_at(state)] * (samples if self.policy_samples else 1)
        chances = np.zeros(len(self.game.actions))
        for turn in turns:
            self.begin(1)
            chances += self.probabilities(turn)[0] / len(turns)
        return {self.game.actions[action]: float(chances[action]) for action in np.flatnonzero(turns[0].masks)}

    def act(self, state: State | Mapping[str, Any]) -> str:
        """The name of the action that it would play in a position, with no memory of how that came about."""
        return self.game.actions[int(self.choose_actions(self._turn_at(state))[0])]

    def _turn_at(self, state: State | Mapping[str, Any]) -> Decision:
        positions, masks, instances = self.game.situation(state)
        if not masks.any():
            raise UserError("no action is legal in this position")
        self.begin(1)
        return Decision(positions, masks, np.arange(1), self._own_dice, blank_orders(self.game, 1), instances)

    @cached_property
    def _own_dice(self) -> np.ndarray:
        return _first_dice()

    def remarks(self) -> Iterator[str]:
        """What a reader of its results must know about how it has played so far."""
        return iter(())

    def reasons(self, index: int) -> Reasons:
        """Why it chose as it did at that index of its last turn."""
        return {}


class ValueAgent(Agent):
    """Plays the action that it values most, and breaks ties at random. With a `temperature`, it also plays others."""

    value_scale: float | None = None  # what a point of score counts for in its values, if they are returns
    temperature = 0.0
    policy_samples = 0

    @abstractmethod
    def values(self, turn: Decision) -> np.ndarray:
        """The value of each action in each game. Those of illegal actions are ignored."""

    def choose_actions(self, turn: Decision) -> np.ndarray:
        self._values = np.where(turn.masks, self.values(turn), -np.inf)
        return self.pick(turn, self._values)

    def pick(self, turn: Decision, values: np.ndarray) -> np.ndarray:
        return turn.choose(self._weights(turn, values))

    def probabilities(self, turn: Decision) -> np.ndarray:
        weights = self._weights(turn, np.where(turn.masks, self.values(turn), -np.inf)).astype(np.float64)
        return weights / weights.sum(axis=1, keepdims=True)

    def _weights(self, turn: Decision, values: np.ndarray) -> np.ndarray:
        if not self.temperature:
            return self.favourites(turn, values)
        logits = self.logits(values)
        return np.exp((logits - logits.max(axis=1, keepdims=True)) / self.temperature)

    def favourites(self, turn: Decision, values: np.ndarray) -> np.ndarray:
        """Marks the actions among which it draws at a temperature of 0."""
        return best_actions(values, turn.masks, TIE)

    def logits(self, values: np.ndarray) -> np.ndarray:
        """What a temperature divides. By default the values, in points."""
        return values / (self.value_scale or 1.0)

    def reasons(self, index: int) -> Reasons:
        pairs = zip(self.game.actions, self._values[index].tolist(), strict=True)
        return {action: value for action, value in pairs if value > -np.inf}

    def action_values(self, state: State | Mapping[str, Any]) -> dict[str, float]:
        """The value of each legal action in one position."""
        turn = replace(self._turn_at(state), dice=_first_dice())  # the same for every call
        values = self.values(turn)[0]
        return {self.game.actions[action]: float(values[action]) for action in np.flatnonzero(turn.masks)}
