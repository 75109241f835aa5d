"""What matches, recordings and learners need of a game, whether or not its rules are known."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from enum import IntEnum
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from gymnasium import spaces
from pydantic import BaseModel, ConfigDict

from sparring.envs.core.dice import Purpose
from sparring.envs.core.interface.actions import ActionSpace
from sparring.envs.core.interface.lineup import Lineup
from sparring.envs.core.interface.record import GameRecord
from sparring.envs.core.interface.transitions import TransitionTable
from sparring.envs.core.payoffs import results_by_player
from sparring.errors import UserError, unknown

MOST_GAMES = 4096  # that a match plays at once

# Several moments of a game, a row each: enough to make any of its observations later.
Positions: TypeAlias = Mapping[str, np.ndarray]


class ObservationSpec(BaseModel):
    """One way to see a game. Checkpoints record this, so a changed meaning needs a new name or version."""

    model_config = ConfigDict(frozen=True, ser_json_inf_nan="strings")

    name: str
    version: int
    shape: tuple[int, ...]
    dtype: str
    low: float
    high: float
    entities: bool = False  # a list in no order, a row each, whose first column is 0 in the padding

    def empty(self, *leading: int) -> np.ndarray:
        return np.zeros((*leading, *self.shape), self.dtype)

    @property
    def is_binary(self) -> bool:
        return self.dtype == "uint8" and self.high == 1

    @property
    def unit(self) -> float:
        """What a network divides it by: bytes come to it between 0 and 1."""
        return self.high if self.dtype == "uint8" and self.high else 1.0


def observation_space(specs: Sequence[ObservationSpec]) -> spaces.Space:
    boxes = {spec.name: spaces.Box(spec.low, spec.high, spec.shape, np.dtype(spec.dtype).type) for spec in specs}
    return boxes[specs[0].name] if len(boxes) == 1 else spaces.Dict(list(boxes.items()))


class Batch(ABC):
    """Many games in step. Game i plays episode `first + i`, then `first + i + size`, and so on.

    A row is one unit of one game, and most games have a single unit. Only a row that is PLAYING acts.

    In self-play a row holds the moves of all players. Its reward and result are those of whoever has just moved, and
    its score is the first player's. Where payoffs are general, `payoffs` and `totals` have a column for each player.

    The arrays are overwritten in place, so copy what you keep.
    """

    opponent: Any = None  # who plays the other side in these games, as `Opponent.join` gave it

    def __init__(self, size: int, actions: int, units: int = 1) -> None:
        self.size = size
        self.rows = size * units
        self.acting = self.rows  # what one call of `step` adds to a learner's count of steps
        self.masks = np.zeros((self.rows, actions), np.bool_)  # what is legal now
        self.rewards = np.zeros(self.rows)  # of the last step
        self.results = np.zeros(self.rows, np.int8)  # PLAYING, or how the row's part in the episode has ended
        self.orders = np.zeros((self.rows, 0))  # for the next step: a finer order than the action, or NaN
        self.movers = np.zeros(self.rows, np.int8)  # in self-play: who is to move, or at the end who moved last
        self.outcomes = self.results  # as `results`, but for each game, like the arrays below
        self.scores = np.zeros(size)  # of the episode so far
        self.steps = np.zeros(size, np.int32)
        self.payoffs = np.zeros((size, 1))
        self.totals = np.zeros((size, 1))

    @abstractmethod
    def start(self, seed: int, purpose: Purpose, first: int = 0, episodes_per_seed: int = 1) -> None:
        """Begins a new episode in every row. Each `episodes_per_seed` episodes in a row have the same luck."""

    @abstractmethod
    def step(self, actions: np.ndarray, restart: bool = False) -> None:
        """Plays one action in each row. A game that had ended stays so, or with `restart` begins anew."""

    @abstractmethod
    def restart(self) -> None:
        """Begins the next episode of every game that has ended."""

    @abstractmethod
    def positions(self) -> Positions:
        """Where the games stand."""

    def instances_at(self, rows: np.ndarray) -> np.ndarray | None:
        """The objects that play these rows, if their positions are not enough to go on from."""
        return None

    def own_arrays(self) -> dict[str, np.ndarray]:
        """Those of its `arrays` that are not shared with the other side's rows."""
        return {}

    def whole_positions(self) -> Positions:
        """A row for each game, with all that is known of it, whoever may see that."""
        return self.positions()

    def distinct(self) -> int:
        """How many different positions there are."""
        return len(np.unique(np.hstack([array.reshape(self.rows, -1) for array in self.positions().values()]), axis=0))

    @abstractmethod
    def arrays(self) -> dict[str, np.ndarray]:
        """Views of all that `restore` needs to go on from here."""

    def restore(self, arrays: Mapping[str, np.ndarray]) -> None:
        """Goes on from where `arrays` was called."""
        for name, array in self.arrays().items():
            array[:] = arrays[name]


class Speed(IntEnum):
    """What a step of a game costs. It is declared, and never timed, so that defaults are the same on every machine."""

    COMPILED = 0
    PYTHON = 1
    SLOW = 2  # milliseconds


class Env(ABC):
    """A game that can be played in batches. Its attributes say what it offers, and `needs` what a method asks of it."""

    name: str
    actions: tuple[str, ...]
    max_steps: int
    discount: float
    has_wins: bool
    fallback: int  # played in place of an illegal action from outside code
    batch_limit: int  # the most games that a match plays at once
    units: int  # rows for each game
    is_lone_player = False  # it has rules, and its positions are their states
    players: tuple[str, ...] = ()  # of a turn-based game
    lineup = Lineup()
    alone: "Env"  # without its opponent
    speed = Speed.PYTHON
    simulator: Any = None  # its rules as a `Side`, if they are compiled. Its positions are then their states
    parts: Any = None  # the `SpaceAdapter` of an outside environment, whose own observations are not arrays of ours
    scripts: Mapping[str, Any] = {}  # its own scripted players, by name
    is_python_game = False  # a `PythonGame` or one of OpenSpiel's, whose seed and moves are all there is to an episode
    is_copyable = True  # more of it can be made: for a match beside training, or in another process

    @property
    def hidden(self) -> bool:
        """Whether its players can't see all of the state."""
        return False

    @property
    def pays_each(self) -> bool:
        """Whether a step gives each player a reward of its own, and the totals decide the places."""
        return False

    @property
    def has_general_payoffs(self) -> bool:
        """Whether it has several players, and is more than a duel, in which one's gain is the other's loss."""
        return len(self.players) > 2 or self.pays_each

    @property
    def value_shape(self) -> tuple[int, ...]:
        """Of a position's value: one number, or with general payoffs one for each player."""
        return (len(self.players),) if self.has_general_payoffs else ()

    @property
    def values_mirror(self) -> bool:
        """Whether the next observation shows the same position to the same player or its rival, whose value tells."""
        return not (self.players and (self.hidden or self.has_general_payoffs))

    def standings(self, games: Any) -> tuple[np.ndarray, np.ndarray]:
        """Each player's result and score, shaped [game, player], in a batch that holds all their moves."""
        totals = games.totals if self.has_general_payoffs else games.scores[:, None] * (1, -1) + 0.0  # never -0
        return results_by_player(games.results, games.movers, totals, self.pays_each), totals

    def seen_by(self, places: np.ndarray, games: Any) -> tuple[np.ndarray, np.ndarray]:
        """The result and the score of each of those games, for the player in that place."""
        results, scores = self.standings(games)
        rows = np.arange(len(places))
        return results[rows, places], scores[rows, places]

    @property
    def has_chance(self) -> bool:
        """Whether the same moves can lead to different games."""
        return True

    @property
    def forward_model(self) -> Any:
        """The `Side` that a search plays on in imagination, unless there is an `imagining_fault`."""
        return self.simulator

    @property
    def exact_model(self) -> Any:
        """The `Side` that the solver lists, in a `solvable` game that has no table."""
        return self.simulator

    def tree_model(self) -> Any:
        """A `Side` for one walk through its histories, whose chance is listed in full."""
        return self.simulator

    def instances_of(self, objects: Iterable[Any]) -> np.ndarray:
        """For a `Decision` at these objects of a game in Python."""
        raise NotImplementedError

    @property
    def imagining_fault(self) -> str | None:
        """Why it has no forward model, as a sentence after the name of a method."""
        return None if self.simulator else f"needs the game's rules, and {self.name} can only be played"

    @property
    def model_may_peek(self) -> bool:
        """Whether its forward model may know what its player can't."""
        return False

    @property
    def keyword_defaults(self) -> dict[str, Any]:
        """The options that a game in Python declares itself, with their usual values."""
        return {}

    @property
    def transition_table(self) -> TransitionTable | None:
        """Where each action leads, if it lists that in place of rules. One that is wrong raises `TableMismatch`."""
        return None

    @property
    def episode_steps(self) -> int:
        """About how long the episodes of a good player may be."""
        return self.max_steps

    def __repr__(self) -> str:
        seen = ", ".join(f"{name} {spec.shape}" for name, spec in self.observations.items())
        return f"<the game {self.name}: actions {self.action_space.for_gymnasium()}; observations {seen}>"

    @cached_property
    def action_space(self) -> ActionSpace:
        return ActionSpace(len(self.actions), self.fallback)

    def other_side(self) -> "Env":
        """What an opponent plays."""
        raise UserError(f"{self.name} has no other side for an opponent to play")

    def on_side(self, name: str) -> "Env":
        """The game as that side or player has it."""
        raise UserError(f"{self.name} has no sides to choose from")

    def situation(self, state: Any) -> tuple[Positions, np.ndarray, np.ndarray | None]:
        """The positions, masks and instances of one game that is in that state."""
        raise UserError(f"a move in a given position needs the game's rules, and {self.name} can only be played")

    def against(self, opponent: Any) -> "Env":
        """The game with that `Opponent` on its other side."""
        raise NotImplementedError

    def join(self, worlds: Any) -> Batch:
        """This side's rows in games that another batch plays."""
        raise NotImplementedError

    def as_recorded(self, records: Iterable[GameRecord]) -> "Env":
        """The version of the game that these files were made with. They are read only if it has several."""
        return self

    @property
    def offers_pictures(self) -> bool:
        """Whether it has something better to show than the numbers that it observes."""
        return False

    def with_rendering(self, as_text: bool) -> Any:
        """The same game, for a viewer: its `definition` draws what its `snapshot` takes."""
        raise UserError(f"watching needs the game's rules, and {self.name} can only be played")

    @property
    @abstractmethod
    def observations(self) -> dict[str, ObservationSpec]:
        """The observations on offer, by name."""

    @abstractmethod
    def batch(self, size: int, threads: int = 1) -> Batch:
        """`size` copies of the game. Call `start` before playing them."""

    def training_batch(self, size: int, threads: int) -> Batch:
        """The fastest batch for a learner, which only starts it and steps it with `restart`."""
        return self.batch(size, threads)

    @abstractmethod
    def observe(self, name: str, positions: Positions, out: np.ndarray | None = None, threads: int = 1) -> np.ndarray:
        """The observation called `name` of each position."""

    @abstractmethod
    def record(self) -> GameRecord:
        """The description that goes into checkpoints, traces and runs."""

    def fingerprint(self) -> str:
        """Changes with the game's options and, as far as that is known, with its code."""
        return self.record().model_dump_json()

    def observation(self, name: str) -> ObservationSpec:
        if name.lower() not in self.observations:
            raise unknown(f"observation of {self.name}", name, self.observations)
        return self.observations[name.lower()]

    def select(self, names: tuple[str, ...]) -> tuple[ObservationSpec, ...]:
        """The observations with these names, or with no names the game's first."""
        return tuple(self.observation(name) for name in names or list(self.observations)[:1])
