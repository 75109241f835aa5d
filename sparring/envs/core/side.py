"""A side of a game, with its opponent: what learners and agents are given."""

from collections.abc import Mapping
from copy import copy
from functools import cached_property
from typing import Any, Self

import numpy as np

from sparring.envs.core import description, kernels
from sparring.envs.core.batch import GAMES_PER_THREAD, Opponent, SideBatch, WorldBatch
from sparring.envs.core.canvas import Spot
from sparring.envs.core.contract import State, best_actions
from sparring.envs.core.dice import choose_each, make_dice
from sparring.envs.core.fixed_opponent import FixedOpponentBatch
from sparring.envs.core.game import Game, ScriptedPolicy
from sparring.envs.core.interface import needs
from sparring.envs.core.interface.env import MOST_GAMES, Env, ObservationSpec, Positions, Speed
from sparring.envs.core.interface.lineup import SELF, Lineup
from sparring.envs.core.interface.random_play import random_moves, started_batch
from sparring.envs.core.interface.record import GameRecord
from sparring.envs.core.rules import CompiledRules, Encoder
from sparring.envs.core.styles import Statistic
from sparring.errors import UserError, unknown
from sparring.system.threads import run_split


class Side(CompiledRules, Env):
    """What `make_game` gives for a game with rules: one of its sides, which has all the game's attributes too."""

    encoders: Mapping[str, Encoder]
    statistic: Statistic | None
    alone: "Side"
    speed = Speed.COMPILED

    def __init__(self, world: Game, side: str | None, opponent: Opponent | None = None) -> None:
        self.definition = world
        self.side = side or ""
        self.seat = world.seat_of(side)
        if not self.seat.units:
            raise UserError(f"{world.name} has no {side} to play with these options")
        self.state_size, self.is_lone_player = self.seat.view_size, not self.seat.perceive
        self.players, self.alone = tuple(world.players), self
        if names := [name.lower() for name in self.players]:
            self.lineup = Lineup((SELF,) * (len(names) - 1), names.index(self.side) if self.side in names else None)
        if opponent:
            self.lineup = self.lineup.against(opponent)
        by_states = 2**22 // max(world.state_size, self.units * self.state_size)
        by_actions = 2**23 // (self.units * len(self.actions))  # an agent keeps several numbers for each
        self.batch_limit = max(1, min(MOST_GAMES, by_states, by_actions))
        self.scripts = {
            name.lower(): script if isinstance(script, ScriptedPolicy) else ScriptedPolicy(script, role="rate")
            for name, script in self.seat.scripts.items()
        }
        self.rate_rules = {name: script.rule for name, script in self.scripts.items() if script.role == "rate"}
        if not self.is_lone_player:
            self.bindings = {name: getattr(self.seat, name) for name in ("perceive", "legal", "command", "earned")}
            self.fallback, self.has_wins, self.statistic = 0, True, None

    @property
    def simulator(self) -> "Side":
        return self

    def __getattr__(self, name: str) -> Any:
        seat = self.__getattribute__("seat")
        return getattr(seat if name in vars(seat) else self.definition, name)

    @classmethod
    def of(cls, world: Game, side: str | None = None) -> Self:
        """By default the side of the option `side`, or else the first."""
        usual = world.options.side or world.sides[0]
        if (side := (side or usual).lower()) not in world.sides:
            raise unknown(f"side of {world.name}", side, world.players or world.sides)
        if side != usual:
            world = copy(world)
            world.options = world.options.model_copy(update={"side": side})
        return cls(world, side)

    def other_side(self) -> "Side":
        if self.players:  # an agent plays either colour
            return self.alone
        others = [side for side in self.definition.sides if side != self.side]
        if not others:
            raise UserError(f"{self.name} has no other side for an opponent to play")
        return Side.of(self.definition, others[0])

    def against(self, opponent: Opponent) -> "Side":
        opposed = Side(self.definition, self.side, opponent)
        opposed.alone = self.alone
        return opposed

    def batch(self, size: int, threads: int = 1) -> SideBatch:
        world = WorldBatch(self.definition, size, threads)
        if self.players and self.lineup.opponent:
            return FixedOpponentBatch(self, self.seat, world, self.lineup)
        default = DefaultOpponent() if self.definition.side and not self.is_lone_player else None
        return SideBatch(self, self.seat, world, self.lineup.opponent or default)

    def join(self, world: WorldBatch) -> SideBatch:
        return SideBatch(self, self.seat, world)

    @cached_property
    def observations(self) -> dict[str, ObservationSpec]:
        return {name: ObservationSpec(name=name, **vars(encoder)) for name, encoder in self.encoders.items()}

    @property
    def state_spec(self) -> ObservationSpec:
        """The state itself, as a table that is keyed by it records."""
        shape, dtype = (self.state_size,), self.state_dtype
        return ObservationSpec(name="state", version=self.version, shape=shape, dtype=dtype, low=-np.inf, high=np.inf)

    def observe(self, name: str, positions: Positions, out: np.ndarray | None = None, threads: int = 1) -> np.ndarray:
        """What a network sees: `observe("features", {"states": state[None]})` gives a batch of one."""
        states, spec = positions["states"], self.observation(name)
        out = spec.empty(len(states)) if out is None else out
        kernel = self.compile(kernels.observe_states, encode=self.encoders[spec.name].encode)
        run_split(kernel, len(states), min(threads, len(states) // GAMES_PER_THREAD), states, self.data, out)
        return out

    def ratings(self, script: str, states: np.ndarray, masks: np.ndarray) -> np.ndarray:
        """How much a scripted player likes each legal action in each position."""
        values, rate = np.zeros(masks.shape), self.compile(kernels.rate_actions, rate=self.rate_rules[script])
        rate(states, self.data, masks, states[0].copy(), values)
        return values

    @property
    def hidden(self) -> bool:
        return self.definition.hidden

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
        own = self.symmetries.actions if self.symmetries and self.is_lone_player else ()
        return np.array([range(len(self.actions)), *own], np.int64)

    def transformed(self, states: np.ndarray, symmetries: np.ndarray) -> np.ndarray:
        """Each state's image under that row of `symmetric_actions`."""
        images = states.copy()
        if symmetries.any():
            kernel = self.compile(kernels.transform_states, transform=self.symmetries.transform)
            kernel(states, self.data, symmetries, images)
        return images

    def spot(self, position: State) -> Spot | None:
        return self.seat.spot(position) if self.seat.spot else None

    def reassemble(self, units: np.ndarray, views: np.ndarray) -> State:
        if self.seat.reassemble:
            return self.seat.reassemble(units, views)
        if self.state_size < self.definition.state_size:
            raise UserError(f"the views of the {self.side} don't hold the state, so their seat needs `reassemble`")
        return views[0, : self.definition.state_size]

    @cached_property
    def _record(self) -> GameRecord:
        return description.record_of(self)

    def record(self) -> GameRecord:
        return self._record

    def fingerprint(self) -> str:
        return super().fingerprint() + description.code_of(self)


class DefaultOpponent(Opponent):
    """Plays the side whose action `step` takes, when no agent holds it: by its first script, or at random."""

    def join(self, world: WorldBatch) -> Self:
        self.worlds, self.side, self.dice = world, Side(world.game, world.game.side), make_dice(world.size)
        return self

    def play(self) -> None:
        games = self.worlds.games
        liked = games.masks
        for script in list(self.side.rate_rules)[:1]:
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
    needs.require(game, user, needs.lookahead)
    return game.simulator
