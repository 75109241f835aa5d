"""The base class of every game whose rules are known."""

import sys
from collections.abc import Mapping
from copy import copy
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np
from PIL.Image import Image
from pydantic import Field

from sparring.configs.options import Options
from sparring.envs import BUILT_IN_GAMES, kernels
from sparring.envs.batch import RulesBatch
from sparring.envs.canvas import Scene, text_picture
from sparring.envs.compiled import Compiled, Encoder
from sparring.envs.compiling import users_rules
from sparring.envs.contract import RESULT_NAMES, Rules, State, through_dice
from sparring.envs.declarations import place_of, require_well_formed, rules_of
from sparring.envs.dice import MAX_CHOICES, Purpose, make_dice
from sparring.envs.meaning import encoder_digests
from sparring.envs.playable import GameRecord, Observation, Playable
from sparring.envs.seats import Seat, SeatGame
from sparring.envs.styles import STYLE, no_style
from sparring.errors import UserError, unknown

if TYPE_CHECKING:
    from sparring.envs.admission import Verdict


class GameOptions(Options):
    observing: ClassVar[tuple[str, ...]] = ()  # the options that change only what is observed

    max_steps: int | None = Field(None, ge=1, le=10**9)
    """Steps after which an episode is a timeout. By default, the game's own limit."""
    discount: float | None = Field(None, gt=0, le=1)
    """The discount that searches and solvers use. By default, the game's own."""
    side: str | None = None
    """The side that agents play. By default, the game's first."""


class TooManyOutcomes(UserError):
    """A step can be sampled, but not listed."""


class Outcome(NamedTuple):
    probability: float
    reward: float
    result: str | None
    state: State


class Game(Compiled):
    """A game's rules, observations and players.

    A subclass gives the attributes below, in its body or, where they depend on its options, in `setup`.
    """

    rules: Rules
    side: str = "player"  # whose action `step` plays; nobody's if all sides are seats
    seats: Mapping[str, Seat] = {}  # sides of many units, by name
    scripted_opponent: str | None = None  # how `solve` names the opponent that the rules play
    colours: Mapping[str, str] = {}  # in a terminal: a rich style for each of these characters of `text`
    step_cost: int = 1  # in steps of a simple game, which decides when threads pay
    max_steps: int = 1000
    version: int = 1  # raised whenever play, or the layout of the state, changes
    Options: type[GameOptions] = GameOptions
    verdict: "Verdict | None" = None  # of the contract test, once that has run

    def __init__(self, files: Mapping[str, str] | None = None, /, **options: Any) -> None:
        self.name = vars(type(self)).get("name", type(self).__name__)
        self.options = self.Options.parse(options, self.name)
        self.files = self.read_files() if files is None else dict(files)
        self.setup()
        require_well_formed(self)
        self.is_checked = bool(users_rules(rules_of(self)))  # it has rules that a user wrote
        self.encoders = {name.lower(): encoder for name, encoder in self.encoders.items()}
        if self.statistic:
            self.encoders[STYLE] = Encoder(no_style, (self.statistic.observation_size,))
        self.bindings = self.rules._asdict() | self._dead_end_checks()
        self.max_steps = self.options.max_steps or self.max_steps
        self.discount = self.options.discount or self.discount
        self.batch_limit = max(1, min(self.batch_limit, 2**22 // self.state_size))

    def _dead_end_checks(self) -> dict[str, Any]:
        if not users_rules([self.rules.legal]):
            return {"own_step": self.rules.step}
        mistake = "no action is legal in a game that goes on; `step` should have ended it, or an action should pass"
        return {
            "reset": kernels.checked_reset,
            "step": kernels.checked_step,
            "own_reset": self.rules.reset,
            "own_step": self.rules.step,
            "CHECKED": True,
            "ACTIONS": len(self.actions),
            "STUCK": f"{place_of(self.rules.legal)}: {mistake}",
        }

    @property
    def ordered_units(self) -> int:
        """How many units get their orders through the dice."""
        return max((seat.units for seat in self.seats.values() if seat.command is through_dice), default=0)

    def read_files(self) -> dict[str, str]:
        """The text of the files that the options name. Runs and traces keep it, and so outlive the files."""
        return {}

    def setup(self) -> None:
        """Sets what depends on `self.options` and `self.files`."""

    def to_dict(self, state: State) -> dict[str, Any]:
        """The state as plain data."""
        return {"state": state.tolist()}

    def from_dict(self, position: Mapping[str, Any]) -> State:
        """The inverse of `to_dict`."""
        return self.checked(np.array(position["state"], self.state_dtype))

    def text(self, state: State) -> str:
        """The state, drawn in characters."""
        return str(self.to_dict(state))

    def draw(self, scene: Scene) -> Image:
        """The state as a picture."""
        return text_picture(self.text(scene.state), scene.zoom)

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
        """The start of that episode of an evaluation."""
        batch = self.batch(1)
        batch.start(seed, Purpose.EVALUATE, episode)
        return batch.games.states[0]

    def legal_actions(self, state: State) -> list[str]:
        return [action for action, legal in zip(self.actions, self.mask(state), strict=True) if legal]

    def outcomes(self, state: State, action: str, limit: float = float("inf")) -> list[Outcome]:
        """Everything that can follow the action, each distinct outcome once. Over `limit` ways are refused."""
        if action not in self.actions:
            raise unknown("action", action, self.actions)
        if action not in self.legal_actions(state):
            raise UserError(f"{action!r} is illegal here; choose from {', '.join(self.legal_actions(state))}")
        play, dice, more = self.compile(kernels.play_outcome), make_dice(1), True
        found: dict[tuple[bytes, float, int], Outcome] = {}
        while more:
            if (limit := limit - 1) < 0:
                raise TooManyOutcomes(f"{action!r} has too many outcomes to list")
            after = self.checked(state).copy()
            probability, reward, result, more = play(after, self.data, self.actions.index(action), dice)
            key = (after.tobytes(), reward, result)
            probability += found[key].probability if key in found else 0.0
            found[key] = Outcome(probability, float(reward), RESULT_NAMES[result], after)
        self.require_listed(dice)
        return list(found.values())

    def require_listed(self, dice: np.ndarray) -> None:
        """Refuses a result for which these dice failed to list every outcome."""
        if dice["unlistable"].any():
            raise TooManyOutcomes(
                f"the outcomes of {self.name} can't be listed: a step draws a real number "
                f"or makes over {MAX_CHOICES} choices"
            )

    @property
    def state_view(self) -> Observation:
        """The state itself, as a table that is keyed by it records."""
        shape, limit = (self.state_size,), float("inf")
        return Observation(
            name="state", version=self.version, shape=shape, dtype=self.state_dtype, low=-limit, high=limit
        )

    def batch(self, size: int, threads: int = 1) -> RulesBatch:
        batch = RulesBatch(self, size, threads)
        batch.rival = self.opposition and self.opposition(batch)
        return batch

    def join(self, world: RulesBatch) -> RulesBatch:
        return world

    def seated(self, side: str | None = None) -> Compiled:
        """The game as one of its sides plays it: by default that of the option `side`, or else the first."""
        side = (side or self.options.side or self.sides[0]).lower()
        if side not in self.sides:
            raise unknown(f"side of {self.name}", side, self.sides)
        game = self
        if side != (self.options.side or self.sides[0]):
            game = copy(self)
            game.options, game.opposition = self.options.model_copy(update={"side": side}), None
        return SeatGame(game, side) if side in self.seats else game

    @property
    def sides(self) -> tuple[str, ...]:
        return tuple(filter(None, (self.side, *self.seats)))

    @property
    def world(self) -> "Game":
        return self

    def record(self) -> GameRecord:
        kind = type(self)
        return GameRecord(
            name=self.name,
            origin="built-in" if f"{kind.__module__}:{kind.__name__}" in BUILT_IN_GAMES.values() else "file",
            version=self.version,
            digest=getattr(sys.modules.get(kind.__module__), "RULES_DIGEST", ""),
            options=self.options.model_dump(mode="json"),
            files=self.files,
            actions=self.actions,
            encoders=encoder_digests(self),
        )


def with_rules(game: Playable, user: str) -> Game:
    """The game, if `user` can look ahead in it."""
    if isinstance(game, SeatGame):
        raise UserError(f"{user} needs a side of one unit, and the {game.side} of {game.name} are many")
    if not isinstance(game, Game):
        raise UserError(f"{user} needs the game's rules, and {game.name} can only be played")
    return game
