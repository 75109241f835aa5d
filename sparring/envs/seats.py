"""Sides of many units. One policy drives them all, and each unit is a row that sees only its own view."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from sparring.envs.batch import RulesBatch, SideBatch
from sparring.envs.canvas import Spot
from sparring.envs.compiled import Brain, Compiled, Encoder
from sparring.envs.compiling import template
from sparring.envs.contract import (
    DRAW,
    LOSS,
    PLAYING,
    TIMEOUT,
    WIN,
    State,
    always_legal,
    command,
    earned,
    perceive,
    shared_points,
    through_dice,
)
from sparring.envs.declarations import place_of
from sparring.envs.dice import Purpose, choose_each, make_dice
from sparring.envs.kernels import Games, playable_action, write_mask
from sparring.envs.meaning import encoder_digests
from sparring.envs.playable import GameRecord, Positions
from sparring.envs.tactics import Tactics
from sparring.errors import UserError
from sparring.memory import require_memory
from sparring.threads import run_split

if TYPE_CHECKING:
    from sparring.envs.game import Game

REVERSED = np.array((PLAYING, LOSS, WIN, DRAW, TIMEOUT), np.int8)


@dataclass(frozen=True)
class Seat:
    """A side's rules (see `contract`) and players. All but `perceive`, `command` and `earned` get a unit's view."""

    actions: tuple[str, ...]
    units: int
    view_size: int
    perceive: Callable[..., bool]
    encoders: Mapping[str, Encoder]
    legal: Callable[..., bool] = always_legal
    command: Callable[..., None] = through_dice
    earned: Callable[..., float] = shared_points
    opposes: bool = True  # the points and the result that `step` returns are the other side's
    order_size: int = 0
    scripts: Mapping[str, Callable[..., float]] = field(default_factory=dict)
    brains: Mapping[str, Brain] = field(default_factory=dict)
    tactics: type[Tactics] | None = None
    # For replaying traces: a state that shows what the units with these numbers and views know. By default, a view
    # is taken to begin with the whole state.
    reassemble: Callable[[np.ndarray, np.ndarray], State] | None = None
    spot: Callable[[State], Spot] | None = None


class SeatGame(Compiled):
    """A game as one of its seats plays it."""

    def __init__(self, world: "Game", side: str) -> None:
        self._world, self.side, self.seat = world, side, world.seats[side]
        if not self.seat.units:
            raise UserError(f"{world.name} has no {side} to play with these options")
        for name in ("name", "data", "state_dtype", "max_steps", "discount", "options"):
            setattr(self, name, getattr(world, name))
        for name in ("actions", "units", "order_size", "encoders", "scripts", "brains", "tactics"):
            setattr(self, name, getattr(self.seat, name))
        self.state_size = self.seat.view_size
        self.batch_limit = max(1, min(world.batch_limit, 2**22 // (self.units * self.state_size)))
        self.bindings = {name: getattr(self.seat, name) for name in ("perceive", "legal", "command", "earned")}

    @property
    def world(self) -> "Game":
        return self._world

    def batch(self, size: int, threads: int = 1) -> "SeatBatch":
        world = RulesBatch(self.world, size, threads)
        world.rival = self.opposition(world) if self.opposition else House(world) if self.world.side else None
        return self.join(world)

    def join(self, world: RulesBatch) -> "SeatBatch":
        return SeatBatch(self, world)

    def spot(self, state: State) -> Spot | None:
        return self.seat.spot(state) if self.seat.spot else None

    def reassemble(self, units: np.ndarray, views: np.ndarray) -> State:
        if self.seat.reassemble:
            return self.seat.reassemble(units, views)
        if self.state_size < self.world.state_size:
            raise UserError(f"the views of the {self.side} don't hold the state, so their seat needs `reassemble`")
        return views[0, : self.world.state_size]

    def record(self) -> GameRecord:
        own = {"actions": self.actions, "seat": self.side, "encoders": encoder_digests(self)}
        return self.world.record().model_copy(update=own)


class House:
    """Plays the side whose action `step` takes, when no agent holds it: by its first script, or at random."""

    def __init__(self, world: RulesBatch) -> None:
        self.world, self.dice = world, make_dice(world.size)

    def play(self) -> None:
        game, games = self.world.game, self.world.games
        liked = games.masks
        for script in list(game.scripts)[:1]:
            values = np.where(liked, game.ratings(script, games.states, liked), -np.inf)
            liked = values == values.max(axis=1, keepdims=True)
        self.dice["stream"] = games.dice["stream"]  # the games' own dice may be of any size
        self.world.command(choose_each(self.dice, np.arange(len(liked)), liked.astype(np.float64)))
        games.dice["stream"] = self.dice["stream"]

    def arrays(self) -> dict[str, np.ndarray]:
        return {}


class Units(NamedTuple):
    """A row for each unit of each game."""

    views: np.ndarray
    masks: np.ndarray
    rewards: np.ndarray
    results: np.ndarray


@template
def refresh_units(
    start: int, stop: int, units: Units, games: Games, data: Any, outcomes: np.ndarray, sign: float
) -> None:
    """A unit that leaves play has lost. One that is yet to enter counts as having ended in a draw."""
    count = len(units.results) // len(outcomes)
    for game in range(start, stop):
        state, is_new = games.states[game], games.steps[game] == 0
        for unit in range(count):
            row = game * count + unit
            was_playing = units.results[row] == PLAYING and not is_new
            units.rewards[row] = earned(state, data, unit, sign * games.rewards[game]) if was_playing else 0.0
            if not was_playing and outcomes[game] != PLAYING:
                continue
            if perceive(state, data, unit, units.views[row]):
                write_mask(units.views[row], data, units.masks[row])
                units.results[row] = outcomes[game]
            elif was_playing or is_new:
                for index in range(units.views.shape[1]):
                    units.views[row, index] = 0
                for action in range(units.masks.shape[1]):
                    units.masks[row, action] = action == 0
                units.results[row] = LOSS if was_playing else DRAW


@template
def command_units(units: Units, games: Games, data: Any, actions: np.ndarray, orders: np.ndarray) -> None:
    count = len(actions) // len(games.states)
    for row in range(len(actions)):
        if units.results[row] == PLAYING:
            game, action = row // count, playable_action(units.masks[row], actions[row], 0)
            command(games.states[game], data, games.dice[game], row % count, action, orders[row])


class SeatBatch(SideBatch):
    def __init__(self, game: SeatGame, world: RulesBatch) -> None:
        view_bytes = game.state_size * np.dtype(game.state_dtype).itemsize
        require_memory(world.size * game.units * view_bytes, f"{world.size:,} games of {game.units:,} units")
        super().__init__(world.size, len(game.actions), game.units)
        self.game, self.world, self.steps = game, world, world.steps
        self.outcomes = np.zeros(self.size, np.int8)
        self.orders = np.full((self.rows, game.order_size), np.nan)
        views = np.zeros((self.rows, game.state_size), game.state_dtype)
        self.units = Units(views, self.masks, self.rewards, self.results)
        self._refresh, self._command = game.compile(refresh_units), game.compile(command_units)

    def start(self, seed: int, purpose: Purpose, first: int = 0) -> None:
        self.world.start(seed, purpose, first)
        self.refresh()

    def restart(self) -> None:
        self.world.restart()
        self.refresh()

    def command(self, actions: np.ndarray) -> None:
        self._command(self.units, self.world.games, self.game.data, actions, self.orders)
        self.orders[:] = np.nan

    def refresh(self) -> None:
        world, sign = self.world, -1.0 if self.game.seat.opposes else 1.0
        self.outcomes[:] = REVERSED[world.results] if sign < 0 else world.results
        self.scores[:] = sign * world.scores + 0.0  # without the sum, 0 would print as -0
        run_split(self._refresh, self.size, world.threads, self.units, world.games, self.game.data, self.outcomes, sign)
        if world.game.is_checked and not self.masks[self.results == PLAYING].any(axis=1).all():
            raise UserError(
                f"{place_of(self.game.seat.legal)}: no action is legal for a unit of the {self.game.side} "
                "that is in play; give it one that passes"
            )

    def positions(self) -> Positions:
        return {"states": self.units.views}

    def own_arrays(self) -> dict[str, np.ndarray]:
        own = {**self.units._asdict(), "outcomes": self.outcomes, "scores": self.scores}
        return {f"units.{name}": array for name, array in own.items()}

    def arrays(self) -> dict[str, np.ndarray]:
        return self.world.arrays() | self.own_arrays()
