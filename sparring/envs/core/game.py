"""What a game's author declares: the game, its seats and its encoders."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, wraps
from inspect import getattr_static, isfunction
from typing import Any, ClassVar, Literal, NamedTuple, TypeAlias

import numpy as np
from PIL.Image import Image
from pydantic import Field

from sparring.configs.options import Options
from sparring.envs.core import kernels
from sparring.envs.core.canvas import Scene, Spot, text_picture
from sparring.envs.core.contract import RESULT_NAMES, Rules, State, always_legal, no_mask, shared_points, through_dice
from sparring.envs.core.declarations import MAX_STEPS, place_of, require_well_formed, rules_of
from sparring.envs.core.dice import MAX_CHOICES, MAX_OUTCOMES, Purpose, make_dice, rng_key, seed_each
from sparring.envs.core.jit.compiling import users_rules
from sparring.envs.core.jit.fields import Fields, Layout
from sparring.envs.core.jit.naming import Naming
from sparring.envs.core.rules import CompiledRules, Encoder, Symmetries
from sparring.envs.core.styles import Statistic
from sparring.envs.core.tactics import Tactics
from sparring.errors import UserError, unknown


class ScriptOptions(Options):
    def numbers(self) -> tuple[float, ...]:
        """What a `think` rule gets as `weights`."""
        return ()


@dataclass(frozen=True)
class ScriptedPolicy:
    """A scripted player, whose rule either rates each action or picks one and gives orders (see `contract`)."""

    rule: Callable[..., Any]
    Options: type[ScriptOptions] = ScriptOptions
    scored: tuple[str, ...] = ()  # what a `think` rule's `scores` are of
    scratch: int = 0  # their length, if it works in more than these
    role: Literal["rate", "think"] = "think"


Scripts: TypeAlias = Mapping[str, ScriptedPolicy | Callable[..., float]]  # a bare rule is a `rate`


@dataclass(frozen=True)
class Seat:
    """A side's rules and players. All but `perceive`, `command` and `earned` get a unit's view."""

    actions: tuple[str, ...]
    units: int
    view_size: int = 0
    perceive: Callable[..., bool] | None = None  # None for a lone player, whose view is the state
    encoders: Mapping[str, Encoder] = field(default_factory=dict)
    legal: Callable[..., bool] = always_legal
    command: Callable[..., None] = through_dice
    earned: Callable[..., float] = shared_points
    opposes: bool = True  # the points and the result that `step` returns are the other side's
    order_size: int = 0
    scripts: Scripts = field(default_factory=dict)
    tactics: type[Tactics] | None = None
    # For replaying traces: a state that shows what the units with these numbers and views know. By default, a view
    # is taken to begin with the whole state.
    reassemble: Callable[[np.ndarray, np.ndarray], State] | None = None
    spot: Callable[[State], Spot] | None = None
    view_fields: Fields = field(default_factory=dict)  # in place of `view_size`

    def __post_init__(self) -> None:
        if layout := Layout.of(self.view_fields):
            object.__setattr__(self, "view_size", layout.size)


class GameOptions(Options):
    """The options of every game. A game's own `Options` subclass this, with a field for each further one."""

    observing: ClassVar[tuple[str, ...]] = ()  # the options that change only what is observed
    redefining: ClassVar[tuple[str, ...]] = ()  # those of them that a checkpoint can't play with other values of

    max_steps: int | None = Field(None, ge=1, le=MAX_STEPS)
    """Steps after which an episode is a timeout. By default, the game's own limit."""
    discount: float | None = Field(None, gt=0, le=1)
    """The discount that searches and solvers use. By default, the game's own."""
    side: str | None = None
    """The side that agents play. By default the game's first, or in a turn-based game each player in turn."""


class TooManyOutcomes(UserError):
    """A step can be sampled, but not listed."""


SAMPLE_INSTEAD = "Use mcts or a learner, which only sample them"
MANY_OUTCOMES = 50_000  # of one step, which is then what makes a listing slow


class Outcome(NamedTuple):
    """A step's `probability`, `reward`, `result` and next `state`.

    `result` is None while the game goes on, and otherwise "win", "loss" or "draw" for the player who moved. Where
    `step` returns a reward for each player, `reward` is a tuple of those.
    """

    probability: float
    reward: Any
    result: str | None
    state: State


# The methods of a game that are given states, and which of their arguments those are.
SHOWN_STATES = {"text": (0,), "to_dict": (0,), "spot": (0,), "draw": (0,), "narrate": (0, 2)}


def _showing_fields(method: Callable[..., Any], places: tuple[int, ...]) -> Callable[..., Any]:
    """The author's method, which sees fields although its callers hold flat arrays."""

    def shown(game: "Game", value: Any) -> Any:
        if not isinstance(value, Scene):
            return game.fields_of(value)
        before = None if value.before is None else game.fields_of(value.before)
        return replace(value, state=game.fields_of(value.state), before=before)

    @wraps(method)
    def with_fields(game: "Game", *arguments: Any, **keywords: Any) -> Any:
        given = (shown(game, each) if place in places else each for place, each in enumerate(arguments))
        return method(game, *given, **keywords)

    vars(with_fields)["shows_fields"] = True
    return with_fields


class Game(CompiledRules):
    """A game's rules, observations and players.

    A subclass gives `actions`, `state_fields` or `state_size`, `rules`, `encoders` and any other attribute in its
    body or, where they depend on its options, in `setup`.
    """

    rules: Rules
    state_fields: Fields = {}  # in place of `state_size` and `state_dtype`
    state_dtype = "int32"
    data: Any = ()
    encoders: Mapping[str, Encoder] = {}
    scripts: Scripts = {}  # scripted players, by name
    tactics: type[Tactics] | None = None  # what planners can know and do
    statistic: Statistic | None = None
    side: str | None = "player"  # whose action `step` plays; None if all sides are seats
    seats: Mapping[str, Seat] = {}  # sides of many units, by name
    hidden: bool = False  # the players can't see the whole state
    symmetries: Symmetries | None = None
    scripted_opponent: str | None = None  # how `solve` names the opponent that the rules play
    colours: Mapping[str, str] = {}  # in a terminal: a rich style for each of these characters of `text`
    step_cost: int = 1  # in steps of a simple game, which decides when threads pay
    max_steps: int = 1000
    discount: float = 1.0
    has_wins: bool = True
    fallback: int = 0  # played in place of an illegal action from outside code
    version: int = 1  # raised whenever play, or the layout of the state, changes
    Options: type[GameOptions] = GameOptions
    verdict: Any = None  # of the contract test, once that has run

    def __init_subclass__(cls, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        for name, places in SHOWN_STATES.items():
            method = getattr_static(cls, name)
            if isfunction(method) and method is not vars(Game)[name] and not hasattr(method, "shows_fields"):
                setattr(cls, name, _showing_fields(method, places))

    def __init__(self, files: Mapping[str, str] | None = None, /, **options: Any) -> None:
        self.name = vars(type(self)).get("name", type(self).__name__)
        self.defined_in = type(self).__module__
        self.options: Any = self.Options.parse(options, self.name)
        self.files = self.read_files() if files is None else dict(files)
        self.setup()
        layout = self._lay_out()
        require_well_formed(self)
        if layout or any(seat.view_fields for seat in self.seats.values()):
            self.naming = Naming(layout, layout, frozenset(rules_of(self)))
        self.is_checked = bool(users_rules(rules_of(self)))
        self.encoders = {name.lower(): encoder for name, encoder in self.encoders.items()}
        self.seats = {name.lower(): seat for name, seat in self.seats.items()}
        self.side = self.side and self.side.lower()
        self.state_dtype = np.dtype(self.state_dtype).name
        self.bindings = self.rules._asdict() | self._mask_bindings() | {"PLAYERS": len(self.players)}
        self.max_steps = self.options.max_steps or self.max_steps
        self.discount = self.options.discount or self.discount
        self.ordered_units = max(
            (seat.units for seat in self.seats.values() if seat.command is through_dice), default=0
        )

    def _lay_out(self) -> Layout | None:
        if not (layout := Layout.of(self.state_fields)):
            return None
        if hasattr(self, "state_size"):
            raise UserError(f"{self.name}: `state_fields` takes the place of `state_size`, so give only one of them")
        self.state_size = layout.size
        self.state_dtype = layout.dtype
        return layout

    def _mask_bindings(self) -> dict[str, Any]:
        has_mask = self.rules.mask is not no_mask
        if not users_rules([rule := self.rules.mask if has_mask else self.rules.legal]):
            return {"HAS_MASK": has_mask}
        mistake = "no action is legal in a game that goes on; `step` should have ended it, or add a pass action"
        return {"HAS_MASK": has_mask, "CHECKED": True, "STUCK": f"{place_of(rule)}: {mistake}"}

    @cached_property
    def pays_each(self) -> bool:
        """Whether `step` returns a reward for each player."""
        if not (self.players and self.is_checked):
            return False
        state = np.zeros(self.state_size, self.state_dtype)
        dice = make_dice(1)
        mask = np.zeros(len(self.actions), np.bool_)
        return self._specialise(kernels.tries_payoffs, {})(state, self.data, dice, mask)

    @property
    def payoff_bindings(self) -> dict[str, Any]:
        return {"PAYS_EACH": self.pays_each, "GENERAL": self.pays_each or len(self.players) > 2}

    def read_files(self) -> dict[str, str]:
        """The text of the files that the options name. Runs and traces keep it, and so outlive the files."""
        return {}

    def setup(self) -> None:
        """Sets what depends on `self.options` and `self.files`."""

    def to_dict(self, state: State) -> dict[str, Any]:
        """The state as plain data."""
        return self.naming.state.to_dict(state) if self.naming.state else {"state": state.tolist()}

    def from_dict(self, position: Mapping[str, Any]) -> State:
        """The inverse of `to_dict`."""
        if self.naming.state:
            return self.naming.state.from_dict(position)
        return self.checked(np.array(position["state"], self.state_dtype))

    def text(self, state: State) -> str:
        """The state, drawn in characters. By default all of it or, if some is hidden, what the mover observes."""
        if not (self.hidden and self.encoders):
            return str(self.to_dict(state))
        encoder = next(iter(self.encoders.values()))
        seen = np.zeros((1, *encoder.shape), encoder.dtype)
        self.compile(kernels.observe_states, encode=encoder.encode)(0, 1, self.checked(state)[None], self.data, seen)
        return f"observation: {seen[0]}"

    def draw(self, scene: Scene) -> Image:
        """The state as a picture."""
        return text_picture(self.text(scene.state), scene.zoom)

    def spot(self, state: State) -> Spot | None:
        """Where in the picture the player is, for a map of deaths."""
        return None

    def action_spots(self) -> dict[str, Spot]:
        """Where in the picture each action is played, for those that a click on the board should play."""
        return {}

    def narrate(self, before: State, action: int, after: State) -> str:
        """What happened in a step, in words, for a game that keeps a log."""
        return ""

    def cells(self) -> dict[tuple[int, int], State]:
        """The state for each (x, y), in a game whose state is just a place."""
        return {}

    def lesson(self) -> list[tuple[State, int]]:
        """Positions and the right action in each, to be cloned in place of an expert's games."""
        raise UserError(f"{self.name} has no lesson; record an expert instead")

    def initial_state(self, seed: int = 0, episode: int = 0) -> State:
        """The start of that episode of an evaluation. Other numbers give other dice."""
        state = np.zeros(self.state_size, self.state_dtype)
        dice = make_dice(1, self.ordered_units)
        seed_each(dice, np.arange(1), rng_key(seed, Purpose.EVALUATE), np.array([episode]))
        self.compile(kernels.begin_episode)(state, self.data, dice[0])
        return state

    def outcomes(self, state: State, action: str | int, limit: float = float("inf")) -> list[Outcome]:
        """Everything that can follow an action, given by its name or its index. Over `limit` ways are refused."""
        if not isinstance(action, str) and action in range(len(self.actions)):
            action = self.actions[int(action)]
        if action not in self.actions:
            raise unknown("action", str(action), self.actions)
        if action not in self.legal_actions(state):
            raise UserError(f"{action!r} is illegal here; choose from {', '.join(self.legal_actions(state))}")
        play = self.compile(kernels.play_outcome)
        dice = make_dice(1)
        more = True
        found: dict[tuple[bytes, Any, int], Outcome] = {}
        payoffs = self.blank_payoffs()
        mover = self.mover(state) if self.players else 0
        while more:
            if (limit := limit - 1) < 0:
                raise TooManyOutcomes(f"{action!r} has too many outcomes to list")
            if dice["listed"][0] == MANY_OUTCOMES:  # compiled code finds out sooner whether there is an end to them
                self.require_listable(state, str(action))
            after = self.checked(state).copy()
            probability, result, more = play(after, self.data, self.actions.index(str(action)), dice, payoffs)
            reward = tuple(payoffs.tolist()) if self.pays_each else float(payoffs[mover])
            key = (after.tobytes(), reward, result)
            probability += found[key].probability if key in found else 0.0
            found[key] = Outcome(probability, reward, RESULT_NAMES[result], after)
        self.require_listed(dice)
        return list(found.values())

    def require_listable(self, state: State, action: str) -> None:
        """Refuses a move whose outcomes can't be listed."""
        state = self.checked(state)
        dice = make_dice(1)
        play_all = self.compile(kernels.play_all_outcomes)
        play_all(state, state.copy(), self.data, self.actions.index(action), dice, self.blank_payoffs())
        self.require_listed(dice)

    def require_listed(self, dice: np.ndarray) -> None:
        """Refuses a result for which these dice failed to list every outcome."""
        if dice["has_too_many"].any():
            raise TooManyOutcomes(
                f"one step of {self.name} has too many outcomes to list: over {MAX_OUTCOMES:,}. {SAMPLE_INSTEAD}"
            )
        if dice["unlistable"].any():
            raise TooManyOutcomes(
                f"the outcomes of {self.name} can't be listed: a step draws a real number "
                f"or makes over {MAX_CHOICES} choices. {SAMPLE_INSTEAD}"
            )

    @property
    def sides(self) -> tuple[str, ...]:
        """In a turn-based game, the first is either player."""
        return tuple(filter(None, (self.side, *map(str.lower, self.players), *self.seats)))

    def seat_of(self, side: str | None) -> Seat:
        """The side whose action `step` plays is a seat of one unit."""
        if side and side in self.seats:
            return self.seats[side]
        players = {name: getattr(self, name) for name in ("scripts", "tactics", "spot")}
        encoders = {**self.encoders, **(self.statistic.encoders if self.statistic else {})}
        return Seat(self.actions, 1, self.state_size, None, encoders, self.rules.legal, opposes=False, **players)
