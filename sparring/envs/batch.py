"""The one batched core under every environment, match and learner."""

from abc import abstractmethod
from typing import TYPE_CHECKING, Protocol

import numpy as np

from sparring.envs import kernels
from sparring.envs.contract import DRAW
from sparring.envs.dice import NOBODY, Purpose, dice_dtype, luck_key, make_dice
from sparring.envs.playable import Batch, Positions
from sparring.memory import require_memory
from sparring.threads import run_split

if TYPE_CHECKING:
    from sparring.envs.game import Game

# Waking a thread costs about as much as playing this many games.
GAMES_PER_THREAD = 1024


class Rival(Protocol):
    """Whoever holds the other side of a batch's games."""

    def play(self) -> None:
        """Commands its units for the step to come."""

    def arrays(self) -> dict[str, np.ndarray]: ...


class SideBatch(Batch):
    """One side's rows in the games of `world`, which the other side may share."""

    world: "RulesBatch"

    @abstractmethod
    def command(self, actions: np.ndarray) -> None:
        """Fixes this side's actions for the world's next step."""

    def refresh(self) -> None:
        """Brings the rows up to date with the world, once after each of its steps."""

    def step(self, actions: np.ndarray, restart: bool = False) -> None:
        self.command(np.ascontiguousarray(actions, np.int64).reshape(self.rows))
        self.world.advance(restart)
        self.refresh()


class RulesBatch(SideBatch):
    """A batch that runs a game's compiled rules."""

    rival: Rival | None = None

    def __init__(self, game: "Game", size: int, threads: int = 1) -> None:
        game_bytes = game.state_size * np.dtype(game.state_dtype).itemsize + dice_dtype(game.ordered_units).itemsize
        require_memory(size * (game_bytes + len(game.actions)), f"{size:,} games")
        super().__init__(size, len(game.actions))
        self.game, self.threads = game, min(threads, size * game.step_cost // GAMES_PER_THREAD)
        self.actions = np.zeros(size, np.int64)
        self.games = kernels.Games(
            states=np.zeros((size, game.state_size), game.state_dtype),
            dice=make_dice(size, game.ordered_units),
            keys=np.zeros(size, np.uint64),
            episodes=np.zeros(size, np.int64),
            steps=self.steps,
            scores=self.scores,
            rewards=self.rewards,
            results=self.results,
            masks=self.masks,
        )
        self._step = game.compile(kernels.step_games)
        self._restart = game.compile(kernels.restart_games)

    def start(self, seed: int, purpose: Purpose, first: int = 0) -> None:
        self.games.keys[:] = luck_key(seed, purpose)
        self.games.episodes[:] = first + np.arange(self.size) - self.size
        self.results[:] = DRAW
        self.restart()

    @property
    def world(self) -> "RulesBatch":  # type: ignore[override]
        return self

    def command(self, actions: np.ndarray) -> None:
        self.actions = actions

    def advance(self, restart: bool) -> None:
        """Plays a step of what both sides have commanded."""
        if self.rival:
            self.rival.play()
        game = self.game
        arguments = (self.games, game.data, self.actions, game.fallback, game.max_steps, restart)
        run_split(self._step, self.size, self.threads, *arguments)
        if game.is_checked and game.seats:  # a user's `reset`, or a unit that has left play, may `decide` too
            self.games.dice["orders"] = NOBODY

    def restart(self) -> None:
        self._restart(self.games, self.game.data)

    def positions(self) -> Positions:
        return {"states": self.games.states}

    def arrays(self) -> dict[str, np.ndarray]:
        # Between steps, the stream is all that random dice hold.
        own = self.games._asdict() | {"dice": self.games.dice["stream"]}
        return own | {f"rival.{name}": array for name, array in (self.rival.arrays() if self.rival else {}).items()}
