"""A batch of worlds, and one side's rows in it: the core under every environment, match and learner."""

from typing import Any, NamedTuple, Self

import numpy as np

from sparring.envs.core import kernels
from sparring.envs.core.contract import DRAW, LOSS, PLAYING, REVERSED, command, earned, legal_action, perceive
from sparring.envs.core.declarations import place_of
from sparring.envs.core.dice import NOBODY, Purpose, dice_dtype, make_dice, rng_key
from sparring.envs.core.game import Game, Seat
from sparring.envs.core.interface.env import Batch, Positions
from sparring.envs.core.jit.compiling import template
from sparring.envs.core.kernels import Games, write_mask
from sparring.envs.core.rules import CompiledRules
from sparring.errors import UserError
from sparring.system.memory import require_memory
from sparring.system.threads import run_split

# Waking a thread costs about as much as playing this many games.
GAMES_PER_THREAD = 1024


class WorldBatch:
    """Games that both sides may share."""

    def __init__(self, game: Game, size: int, threads: int = 1) -> None:
        game_bytes = game.state_size * np.dtype(game.state_dtype).itemsize + dice_dtype(game.ordered_units).itemsize
        require_memory(size * (game_bytes + len(game.actions)), f"{size:,} games")
        self.game = game
        self.size = size
        self.threads = min(threads, size * game.step_cost // GAMES_PER_THREAD)
        self.actions = np.zeros(size, np.int64)
        self.results = np.zeros(size, np.int8)
        self.games = Games(
            states=np.zeros((size, game.state_size), game.state_dtype),
            dice=make_dice(size, game.ordered_units),
            keys=np.zeros(size, np.uint64),
            episodes=np.zeros(size, np.int64),
            steps=np.zeros(size, np.int32),
            scores=np.zeros(size),
            rewards=np.zeros(size),
            results=self.results,
            masks=np.zeros((size, len(game.actions)), np.bool_),
            movers=np.zeros(size, np.int8),
            payoffs=game.blank_payoffs(size),
            totals=game.blank_payoffs(size),
        )
        self._step = game.compile(kernels.step_games)
        self._restart = game.compile(kernels.restart_rows)

    def reseed(self, games: np.ndarray, seed: int, purpose: Purpose, first: int) -> None:
        """Gives these games the luck that `start` would, from their next episode on."""
        self.games.keys[games] = rng_key(seed, purpose)
        self.games.episodes[games] = first + np.flatnonzero(games) - self.size

    def start(self, seed: int, purpose: Purpose, first: int = 0, episodes_per_seed: int = 1) -> None:
        """Each `episodes_per_seed` episodes in a row have the same luck."""
        self.games.keys[:] = rng_key(seed, purpose)
        self.games.episodes[:] = (first + np.arange(self.size)) // episodes_per_seed - self.size
        self.restart(np.arange(self.size))

    def advance(self, restart: bool) -> None:
        """Plays a step of what both sides have commanded."""
        game = self.game
        arguments = (self.games, game.data, self.actions, game.fallback, game.max_steps, restart)
        run_split(self._step, self.size, self.threads, *arguments)
        if game.is_checked and game.seats:  # a user's `reset`, or a unit that has left play, may `decide` too
            self.games.dice["opponent_actions"] = NOBODY

    def restart(self, games: np.ndarray | None = None) -> None:
        """Begins the next episode of these games, or of all that have ended."""
        self._restart(np.flatnonzero(self.results != PLAYING) if games is None else games, self.games, self.game.data)


class Opponent:
    """Whoever plays the other side. This one leaves it to the game's own rules."""

    name: str | None = None  # of an agent
    digest = ""  # of what it has learnt

    def join(self, worlds: WorldBatch) -> Self:
        """A copy that plays in these games."""
        return self

    def play(self) -> None:
        """Commands its units for the step to come."""

    def begin(self, rows: np.ndarray) -> None:
        """These rows have begun an episode."""

    def reply(self, rows: np.ndarray) -> np.ndarray:
        """In a turn-based game, its move in each of these games."""
        raise NotImplementedError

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
        state = games.states[game]
        is_new = games.steps[game] == 0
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
            game = row // count
            action = legal_action(units.masks[row], actions[row], 0)
            command(games.states[game], data, games.dice[game], row % count, action, orders[row])


class SideBatch(Batch):
    """A row for each unit of a seat. A lone player's rows are the world's own arrays, at no copy."""

    def __init__(self, rules: CompiledRules, seat: Seat, worlds: WorldBatch, opponent: Opponent | None = None) -> None:
        view_bytes = seat.view_size * np.dtype(rules.state_dtype).itemsize
        require_memory(worlds.size * seat.units * view_bytes, f"{worlds.size:,} games of {seat.units:,} units")
        super().__init__(worlds.size, len(seat.actions), seat.units)
        self.seat = seat
        self.worlds = worlds
        self.opponent = (opponent or Opponent()).join(worlds)
        games = self.games = worlds.games
        self.steps = games.steps
        self.orders = np.full((self.rows, seat.order_size), np.nan)
        if seat.perceive:
            self.outcomes = np.zeros(self.size, np.int8)
            views = np.zeros((self.rows, seat.view_size), rules.state_dtype)
            self.units = Units(views, self.masks, self.rewards, self.results)
            self._refresh = rules.compile(refresh_units)
            self._command = rules.compile(command_units)
        else:
            self.units = Units(games.states, games.masks, games.rewards, games.results)
            self.masks = games.masks
            self.rewards = games.rewards
            self.results = games.results
            self.outcomes = games.results
            self.scores = games.scores
            self.movers = games.movers
            self.payoffs = games.payoffs
            self.totals = games.totals

    def start(self, seed: int, purpose: Purpose, first: int = 0, episodes_per_seed: int = 1) -> None:
        self.worlds.start(seed, purpose, first, episodes_per_seed)
        self.refresh()

    def restart(self) -> None:
        self.worlds.restart()
        self.refresh()

    def step(self, actions: np.ndarray, restart: bool = False) -> None:
        self.command(np.ascontiguousarray(actions, np.int64).reshape(self.rows))
        self.opponent.play()
        self.worlds.advance(restart)
        self.refresh()

    def command(self, actions: np.ndarray) -> None:
        """Fixes this side's actions for the world's next step."""
        if self.seat.perceive:
            self._command(self.units, self.games, self.worlds.game.data, actions, self.orders)
            self.orders[:] = np.nan
        else:
            self.worlds.actions = actions

    def refresh(self) -> None:
        """Brings the rows up to date with the world, once after each of its steps."""
        if not self.seat.perceive:
            return
        games = self.games
        game = self.worlds.game
        sign = -1.0 if self.seat.opposes else 1.0
        self.outcomes[:] = REVERSED[games.results] if sign < 0 else games.results
        self.scores[:] = sign * games.scores + 0.0  # without the sum, 0 would print as -0
        run_split(self._refresh, self.size, self.worlds.threads, self.units, games, game.data, self.outcomes, sign)
        if game.is_checked and not self.masks[self.results == PLAYING].any(axis=1).all():
            raise UserError(
                f"{place_of(self.seat.legal)}: no action is legal for a unit in play; give it a pass action"
            )

    def positions(self) -> Positions:
        return {"states": self.units.views}

    def whole_positions(self) -> Positions:
        return {"states": self.games.states}

    def own_arrays(self) -> dict[str, np.ndarray]:
        own = {**self.units._asdict(), "outcomes": self.outcomes, "scores": self.scores} if self.seat.perceive else {}
        return {f"units.{name}": array for name, array in own.items()}

    def arrays(self) -> dict[str, np.ndarray]:
        # Between steps, the stream is all that random dice hold.
        world = self.games._asdict() | {"dice": self.games.dice["stream"]}
        if not self.worlds.game.players:
            del world["movers"]
        if not self.worlds.game.payoff_bindings["GENERAL"]:
            del world["payoffs"], world["totals"]
        return world | self.own_arrays() | {f"rival.{name}": array for name, array in self.opponent.arrays().items()}
