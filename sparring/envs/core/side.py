"""A side of a game, with its opponent: what learners and agents are given."""

import sys
from collections.abc import Mapping
from copy import copy
from functools import cached_property
from typing import Any, Self

import numpy as np

from sparring.envs import BUILT_IN_GAMES
from sparring.envs.core import kernels
from sparring.envs.core.batch import GAMES_PER_THREAD, Opponent, SideBatch, WorldBatch
from sparring.envs.core.canvas import Spot
from sparring.envs.core.contract import State, best_actions
from sparring.envs.core.declarations import rules_of
from sparring.envs.core.dice import Purpose, choose_each, make_dice
from sparring.envs.core.env import MOST_GAMES, Env, GameRecord, ObservationSpec, Positions
from sparring.envs.core.fixed_opponent import FixedOpponentBatch
from sparring.envs.core.game import Game, ScriptedPolicy
from sparring.envs.core.jit.compiling import code_digest
from sparring.envs.core.jit.source import rules_digest, source_digest
from sparring.envs.core.rules import CompiledRules, Encoder
from sparring.envs.core.styles import Statistic
from sparring.envs.core.users_modules import module_digests
from sparring.errors import UserError, unknown
from sparring.system.threads import run_split

DATA = "data."  # in a record, before the name of each of its fields, or alone if it has none


class Side(CompiledRules, Env):
    """What `make_game` gives for a game with rules: one of its sides, which has all the game's attributes too."""

    encoders: Mapping[str, Encoder]
    statistic: Statistic | None
    alone: "Side"
    opponent: Opponent | None

    def __init__(self, world: Game, side: str | None, opponent: Opponent | None = None) -> None:
        self.world, self.side, self.seat, self.opponent = world, side or "", world.seat_of(side), opponent
        if not self.seat.units:
            raise UserError(f"{world.name} has no {side} to play with these options")
        self.state_size, self.is_lone_player = self.seat.view_size, not self.seat.perceive
        self.players, self.alone = tuple(world.players), self
        self.is_self_play, names = bool(self.players and not opponent), [name.lower() for name in self.players]
        self.colour = names.index(self.side) if self.side in names else None  # the player that it always is
        self.swaps_colours = bool(self.players and opponent) and self.colour is None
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

    def __getattr__(self, name: str) -> Any:
        seat = self.__getattribute__("seat")
        return getattr(seat if name in vars(seat) else self.world, name)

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
        others = [side for side in self.world.sides if side != self.side]
        if not others:
            raise UserError(f"{self.name} has no other side for an opponent to play")
        return Side.of(self.world, others[0])

    def against(self, opponent: Opponent) -> "Side":
        opposed = Side(self.world, self.side, opponent)
        opposed.alone = self.alone
        return opposed

    def batch(self, size: int, threads: int = 1) -> SideBatch:
        world = WorldBatch(self.world, size, threads)
        if self.players and self.opponent:
            return FixedOpponentBatch(self, self.seat, world, self.opponent, self.colour)
        default = DefaultOpponent() if self.world.side and not self.is_lone_player else None
        return SideBatch(self, self.seat, world, self.opponent or default)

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

    @cached_property
    def has_chance(self) -> bool:
        """Whether random play draws from the dice after the start."""
        batch, random = self.alone.batch(min(64, self.batch_limit)), np.random.default_rng(0)
        batch.start(0, Purpose.TRAIN)
        streams = batch.games.dice["stream"].copy()
        for _ in range(min(self.max_steps, 200)):
            batch.step((random.random(batch.masks.shape) * batch.masks).argmax(axis=1))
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
        if self.state_size < self.world.state_size:
            raise UserError(f"the views of the {self.side} don't hold the state, so their seat needs `reassemble`")
        return views[0, : self.world.state_size]

    def observers(self, name: str) -> list[Any]:
        """The rules that make an observation. In a seat, its encoder reads what `perceive` has made."""
        return [self.encoders[name].encode, *filter(None, [self.seat.perceive])]

    @cached_property
    def _encoder_digests(self) -> dict[str, str]:
        """A hash of each encoder that a user wrote, and of the `data` that they get. Ours have versions instead."""
        digests = {name: digest for name in self.encoders if (digest := rules_digest(*self.observers(name)))}
        fields = self.data._asdict() if hasattr(self.data, "_asdict") else {"": self.data}
        return digests and digests | {DATA + field: source_digest(value) for field, value in fields.items()}

    @cached_property
    def _module_digests(self) -> dict[str, str]:
        return module_digests(kind.__module__ for kind in type(self.world).__mro__)

    def record(self) -> GameRecord:
        return GameRecord(
            name=self.name,
            origin="built-in"
            if f"{self.defined_in}:{type(self.world).__name__}" in BUILT_IN_GAMES.values()
            else "file",
            version=self.version,
            digest=getattr(sys.modules.get(self.defined_in), "RULES_DIGEST", ""),
            options=self.options.model_dump(mode="json"),
            files=self.files,
            actions=self.actions,
            seat="" if self.is_lone_player else self.side,
            modules=self._module_digests,
            encoders=self._encoder_digests,
        )

    def fingerprint(self) -> str:
        encoders = tuple((name, *vars(encoder).values()) for name, encoder in self.encoders.items())
        sizes = (self.state_size, self.state_dtype, self.units, self.max_steps)
        return super().fingerprint() + code_digest((*rules_of(self.world), encoders, sizes, self.data))


class DefaultOpponent(Opponent):
    """Plays the side whose action `step` takes, when no agent holds it: by its first script, or at random."""

    def join(self, world: WorldBatch) -> Self:
        self.world, self.side, self.dice = world, Side(world.game, world.game.side), make_dice(world.size)
        return self

    def play(self) -> None:
        games = self.world.games
        liked = games.masks
        for script in list(self.side.rate_rules)[:1]:
            liked = best_actions(self.side.ratings(script, games.states, liked), liked)
        self.dice["stream"] = games.dice["stream"]  # the games' own dice may be of any size
        self.world.actions = choose_each(self.dice, np.arange(len(liked)), liked.astype(np.float64))
        games.dice["stream"] = self.dice["stream"]


def require_side(game: Env, user: str) -> Side:
    """The game, unless it is an outside environment."""
    if not isinstance(game, Side):
        raise UserError(f"{user} needs the game's rules, and {game.name} can only be played")
    return game


def require_lone_player(game: Env, user: str) -> Side:
    """The game, if its positions are whole states."""
    if not (side := require_side(game, user)).is_lone_player:
        raise UserError(f"{user} needs a side of one unit, and the {side.side} of {side.name} are many")
    return side


def require_searchable(game: Env, user: str) -> Side:
    """The game, if `user` can look ahead in it."""
    if (side := require_lone_player(game, user)).hidden:
        raise UserError(f"{user} would cheat: it reads the whole state, and {side.name} hides some from its players")
    return side
