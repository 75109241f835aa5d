"""What one side of a game with compiled rules offers its players."""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numba
import numpy as np

from sparring.configs.options import Options
from sparring.envs import kernels
from sparring.envs.batch import GAMES_PER_THREAD, Rival, RulesBatch, SideBatch
from sparring.envs.canvas import Spot
from sparring.envs.compiling import code_digest, specialise
from sparring.envs.contract import State
from sparring.envs.declarations import rules_of
from sparring.envs.dice import dice_dtype
from sparring.envs.playable import Observation, Playable, Positions
from sparring.envs.styles import Statistic
from sparring.errors import UserError
from sparring.threads import run_split

if TYPE_CHECKING:
    from sparring.envs.game import Game
    from sparring.envs.tactics import Tactics


@dataclass(frozen=True)
class Encoder:
    """A rule `encode(state, data, out)` and the array it fills: a vector, planes [channel, y, x], or entities."""

    encode: Callable[..., None]
    shape: tuple[int, ...]
    dtype: str = "float32"
    low: float = 0.0
    high: float = 1.0
    version: int = 1
    labels: tuple[str, ...] = ()  # names along the last axis, for showing a linear learner's weights
    entities: bool = False


class BrainOptions(Options):
    def numbers(self) -> tuple[float, ...]:
        """What the brain's rule gets as `weights`."""
        return ()


@dataclass(frozen=True)
class Brain:
    """A scripted player that draws its own luck and gives orders: a `think` rule, and the options that it scores."""

    think: Callable[..., int]
    Options: type[BrainOptions] = BrainOptions
    scored: tuple[str, ...] = ()
    scratch: int = 0  # the length of its `scores`, if it works in more than these


class Compiled(Playable):
    """Its players' positions are flat arrays: the game's state, or in a seat what one unit knows of it."""

    side: str
    options: Any
    state_size: int
    state_dtype: str = "int32"
    data: Any = ()  # what the rules get as `data`: numbers and arrays, in a named tuple
    encoders: Mapping[str, Encoder] = {}
    scripts: Mapping[str, Callable[..., float]] = {}  # scripted players, as `rate` rules by name
    brains: Mapping[str, Brain] = {}
    tactics: "type[Tactics] | None" = None  # what planners can know and do
    statistic: Statistic | None = None
    bindings: dict[str, Any]  # the rules, by their placeholders' names
    opposition: Callable[[RulesBatch], Rival] | None = None

    @property
    @abstractmethod
    def world(self) -> "Game":
        """The game of which this is a side."""

    @abstractmethod
    def batch(self, size: int, threads: int = 1) -> SideBatch: ...

    @abstractmethod
    def join(self, world: RulesBatch) -> SideBatch:
        """This side's rows in games that another batch plays."""

    def other_side(self) -> "Compiled":
        others = [side for side in self.world.sides if side != self.side]
        if not others:
            raise UserError(f"{self.name} has no other side for an opponent to play")
        return self.world.seated(others[0])

    def opposed_by(self, opposition: Callable[[RulesBatch], Rival]) -> Self:
        """The same game, with the other side of each new batch given to whoever `opposition` seats there."""
        game = copy(self)
        game.opposition = opposition
        return game

    def spot(self, state: State) -> Spot | None:
        """Where in the game's picture the player of this position is, for a map of deaths."""
        return None

    def mask(self, state: State) -> np.ndarray:
        mask = np.zeros(len(self.actions), np.bool_)
        self.compile(kernels.write_mask)(self.checked(state), self.data, mask)
        return mask

    def ratings(self, script: str, states: np.ndarray, masks: np.ndarray) -> np.ndarray:
        """How much a scripted player likes each legal action in each position."""
        values = np.zeros(masks.shape)
        self.compile(kernels.rate_actions, rate=self.scripts[script])(
            states, self.data, masks, states[0].copy(), values
        )
        return values

    def checked(self, state: State) -> State:
        """The state as the rules expect it. Ours check no bounds, so its size must be right."""
        if np.shape(state) != (self.state_size,):
            raise UserError(f"a state of this game has {self.state_size} numbers, not {np.shape(state)}")
        return np.ascontiguousarray(state, self.state_dtype)

    def compile(self, function: Callable[..., Any], **rules: Any) -> Callable[..., Any]:
        """The template `function`, specialised to this game's rules and to any further `rules`."""
        size = int(self.state_size) if self.world.is_checked else 0
        return specialise(function, self._data_layout, size, **(self.bindings | rules))

    def fingerprint(self) -> str:
        encoders = tuple((name, *vars(encoder).values()) for name, encoder in self.encoders.items())
        sizes = (self.state_size, self.state_dtype, self.units, self.max_steps)
        return super().fingerprint() + code_digest((*rules_of(self.world), encoders, sizes, self.data))

    @cached_property
    def _data_layout(self) -> str:
        orders = dice_dtype(self.world.ordered_units)["orders"]
        return f"{type(self.world).__module__}{numba.typeof(self.data)}{getattr(self.data, '_fields', '')}{orders}"

    @cached_property
    def observations(self) -> dict[str, Observation]:
        return {name: Observation(name=name, **vars(encoder)) for name, encoder in self.encoders.items()}

    def observe(self, name: str, positions: Positions, out: np.ndarray | None = None, threads: int = 1) -> np.ndarray:
        states, observation = positions["states"], self.observation(name)
        out = observation.empty(len(states)) if out is None else out
        kernel = self.compile(kernels.observe_states, encode=self.encoders[observation.name].encode)
        run_split(kernel, len(states), min(threads, len(states) // GAMES_PER_THREAD), states, self.data, out)
        return out


def compiled(game: Playable, user: str) -> Compiled:
    """The game, unless it is a Gymnasium environment."""
    if not isinstance(game, Compiled):
        raise UserError(f"{user} needs the game's rules, and {game.name} can only be played")
    return game
