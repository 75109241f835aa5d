"""A side of a game, with its opponent: what learners and agents are given."""

from collections.abc import Mapping
from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from sparring.envs.core import description, kernels
from sparring.envs.core.batch import GAMES_PER_THREAD, Opponent, SideBatch, WorldBatch
from sparring.envs.core.canvas import Spot
from sparring.envs.core.contract import State, best_actions
from sparring.envs.core.dice import choose_each, make_dice
from sparring.envs.core.fixed_opponent import FixedOpponentBatch
from sparring.envs.core.game import Game, Outcome, ScriptedPolicy
from sparring.envs.core.interface import needs
from sparring.envs.core.interface.env import MOST_GAMES, Env, ObservationSpec, Positions, Speed
from sparring.envs.core.interface.lineup import SELF, Lineup
from sparring.envs.core.interface.random_play import random_moves, started_batch
from sparring.envs.core.interface.record import GameRecord
from sparring.envs.core.jit.fields import Layout
from sparring.envs.core.rules import CompiledRules
from sparring.envs.core.styles import Statistic
from sparring.errors import UserError, unknown
from sparring.system.threads import run_split


class Side(CompiledRules, Env):
    """What `make_game` gives for a game with rules: one of its sides. The `Game` itself is its `definition`."""

    alone: "Side"
    speed = Speed.COMPILED

    def __init__(self, game: Game, side: str | None, opponent: Opponent | None = None) -> None:
        self.definition = game
        self.side = side or ""
        self.alone = self
        self._take_rules(game)
        self._take_seat(game)
        if names := [name.lower() for name in self.players]:
            self.lineup = Lineup((SELF,) * (len(names) - 1), names.index(self.side) if self.side in names else None)
        if opponent:
            self.lineup = self.lineup.against(opponent)
        by_states = 2**22 // max(game.state_size, self.units * self.state_size)
        by_actions = 2**23 // (self.units * len(self.actions))  # an agent keeps several numbers for each
        self.batch_limit = max(1, min(MOST_GAMES, by_states, by_actions))

    def _take_rules(self, game: Game) -> None:
        """What is the same for every side."""
        self.name = game.name
        self.options = game.options
        self.players = tuple(game.players)
        self.max_steps = game.max_steps
        self.discount = game.discount
        self.rules = game.rules
        self.data = game.data
        self.state_dtype = game.state_dtype
        self.naming = game.naming
        self.defined_in = game.defined_in
        self.is_checked = game.is_checked
        self.ordered_units = game.ordered_units

    def _take_seat(self, game: Game) -> None:
        seat = self.seat = game.seat_of(self.side)
        if not seat.units:
            raise UserError(f"{game.name} has no {self.side} to play with these options")
        self.actions = seat.actions
        self.units = seat.units
        self.state_size = seat.view_size
        self.encoders = seat.encoders
        self.tactics = seat.tactics
        self.scripts = {
            name.lower(): script if isinstance(script, ScriptedPolicy) else ScriptedPolicy(script, role="rate")
            for name, script in seat.scripts.items()
        }
        self.rate_rules = {name: script.rule for name, script in self.scripts.items() if script.role == "rate"}
        self.is_lone_player = not seat.perceive
        if self.is_lone_player:
            self.bindings = game.bindings
            self.fallback = game.fallback
            self.has_wins = game.has_wins
            self.statistic: Statistic | None = game.statistic
        else:
            self.bindings = {name: getattr(seat, name) for name in ("perceive", "legal", "command", "earned")}
            self.fallback = 0
            self.has_wins = True
            self.statistic = None
            if view := Layout.of(seat.view_fields):
                self.naming = replace(game.naming, view=view)
                self.state_dtype = view.dtype

    @property
    def simulator(self) -> "Side":
        return self

    @classmethod
    def of(cls, game: Game, side: str | None = None) -> Self:
        """By default the side of the option `side`, or else the first."""
        usual = game.options.side or game.sides[0]
        if (side := (side or usual).lower()) not in game.sides:
            raise unknown(f"side of {game.name}", side, game.players or game.sides)
        if side != usual:
            game = copy(game)
            game.options = game.options.model_copy(update={"side": side})
        return cls(game, side)

    def initial_state(self, seed: int = 0, episode: int = 0) -> State:
        return self.definition.initial_state(seed, episode)

    def outcomes(self, state: State, action: str | int, limit: float = float("inf")) -> list[Outcome]:
        return self.definition.outcomes(state, action, limit)

    def text(self, state: State) -> str:
        return self.definition.text(state)

    def to_dict(self, state: State) -> dict[str, Any]:
        return self.definition.to_dict(state)

    def from_dict(self, position: Mapping[str, Any]) -> State:
        return self.definition.from_dict(position)

    def other_side(self) -> "Side":
        if self.players:  # an agent plays either colour
            return self.alone
        others = [side for side in self.definition.sides if side != self.side]
        if not others:
            raise UserError(f"{self.name} has no other side for an opponent to play")
        return Side.of(self.definition, others[0])

    def on_side(self, name: str) -> "Side":
        return self if name.lower() == self.side else Side.of(self.definition, name)

    def situation(self, state: State | Mapping[str, Any]) -> tuple[Positions, np.ndarray, None]:
        position = self.checked(self.from_dict(state) if isinstance(state, Mapping) else state)
        return {"states": position[None]}, self.mask(position)[None], None

    def against(self, opponent: Opponent) -> "Side":
        opposed = Side(self.definition, self.side, opponent)
        opposed.alone = self.alone
        return opposed

    def batch(self, size: int, threads: int = 1) -> SideBatch:
        worlds = WorldBatch(self.definition, size, threads)
        if self.players and self.lineup.opponent:
            return FixedOpponentBatch(self, self.seat, worlds)
        default = DefaultOpponent() if self.definition.side and not self.is_lone_player else None
        return SideBatch(self, self.seat, worlds, self.lineup.opponent or default)

    def join(self, worlds: WorldBatch) -> SideBatch:
        return SideBatch(self, self.seat, worlds)

    @cached_property
    def observations(self) -> dict[str, ObservationSpec]:
        return {name: ObservationSpec(name=name, **vars(encoder)) for name, encoder in self.encoders.items()}

    @property
    def state_spec(self) -> ObservationSpec:
        """The state itself, as a table that is keyed by it records."""
        version = self.definition.version
        shape = (self.state_size,)
        return ObservationSpec(
            name="state", version=version, shape=shape, dtype=self.state_dtype, low=-np.inf, high=np.inf
        )

    def observe(self, name: str, positions: Positions, out: np.ndarray | None = None, threads: int = 1) -> np.ndarray:
        """What a network sees: `observe("features", {"states": state[None]})` gives a batch of one."""
        states = self.flat_state(positions["states"])
        spec = self.observation(name)
        out = spec.empty(len(states)) if out is None else out
        kernel = self.compile(kernels.observe_states, encode=self.encoders[spec.name].encode)
        run_split(kernel, len(states), min(threads, len(states) // GAMES_PER_THREAD), states, self.data, out)
        return out

    def positions_of(self, states: np.ndarray) -> Positions:
        """What a batch of the real game would hold of these states."""
        return {"states": states}

    def ratings(self, script: str, states: np.ndarray, masks: np.ndarray) -> np.ndarray:
        """How much a scripted player likes each legal action in each position."""
        values = np.zeros(masks.shape)
        rate = self.compile(kernels.rate_actions, rate=self.rate_rules[script])
        rate(states, self.data, masks, states[0].copy(), values)
        return values

    @property
    def hidden(self) -> bool:
        return self.definition.hidden

    @property
    def pays_each(self) -> bool:
        return self.definition.pays_each

    @property
    def payoff_bindings(self) -> dict[str, Any]:
        return self.definition.payoff_bindings

    @cached_property
    def has_chance(self) -> bool:
        """Whether random play draws from the dice after the start."""
        batch: Any = started_batch(self.alone, 64)
        streams = batch.games.dice["stream"].copy()
        for actions in random_moves(batch, min(self.max_steps, 200)):
            batch.step(actions)
        return bool((batch.games.dice["stream"] != streams).any())

    @cached_property
    def symmetric_actions(self) -> np.ndarray:
        """What each action becomes under each symmetry, of which the first is the identity."""
        symmetries = self.definition.symmetries
        own = symmetries.actions if symmetries and self.is_lone_player else ()
        return np.array([range(len(self.actions)), *own], np.int64)

    def transformed(self, states: np.ndarray, symmetries: np.ndarray) -> np.ndarray:
        """Each state's image under that row of `symmetric_actions`."""
        images = states.copy()
        if self.definition.symmetries and symmetries.any():
            kernel = self.compile(kernels.transform_states, transform=self.definition.symmetries.transform)
            kernel(states, self.data, symmetries, images)
        return images

    @property
    def offers_pictures(self) -> bool:
        return True

    def with_rendering(self, as_text: bool) -> Self:
        return self

    def snapshot(self, batch: Any, person: int | None) -> State:
        """Where the batch's only game stands, as `definition` draws it."""
        return batch.games.states[0].copy()

    def spot(self, position: State) -> Spot | None:
        return self.seat.spot(self.fields_of(position)) if self.seat.spot else None

    def reassemble(self, units: np.ndarray, views: np.ndarray) -> State:
        game = self.definition
        layout = self.naming.state
        view = self.naming.view
        if self.seat.reassemble:
            return game.flat_state(self.seat.reassemble(units, self.fields_of(views)))
        if layout and view and set(layout.names) <= set(view.names):
            return layout.flat(view.named(views[0]))
        if view or self.state_size < game.state_size:
            raise UserError(f"the views of the {self.side} don't hold the state, so their seat needs `reassemble`")
        return views[0, : game.state_size]

    @cached_property
    def _record(self) -> GameRecord:
        return description.record_of(self)

    def record(self) -> GameRecord:
        return self._record

    def fingerprint(self) -> str:
        return super().fingerprint() + description.code_of(self)


class DefaultOpponent(Opponent):
    """Plays the side whose action `step` takes, when no agent holds it: by its first script, or at random."""

    def join(self, worlds: WorldBatch) -> Self:
        self.worlds = worlds
        self.side = Side(worlds.game, worlds.game.side)
        self.dice = make_dice(worlds.size)
        return self

    def play(self) -> None:
        games = self.worlds.games
        liked = games.masks
        if script := next(iter(self.side.rate_rules), None):
            liked = best_actions(self.side.ratings(script, games.states, liked), liked)
        self.dice["stream"] = games.dice["stream"]  # the games' own dice may be of any size
        self.worlds.actions = choose_each(self.dice, np.arange(len(liked)), liked.astype(np.float64))
        games.dice["stream"] = self.dice["stream"]


def require_side(game: Env, user: str) -> Side:
    """The game's rules, which `user` needs."""
    needs.require(game, user, needs.rules)
    return game.simulator


def require_lone_player(game: Env, user: str) -> Side:
    needs.require(game, user, needs.whole_states)
    return game.simulator


def require_searchable(game: Env, user: str) -> Side:
    needs.require(game, user, needs.whole_states, needs.lookahead)
    return game.simulator
