"""The one batched core under every environment, match and learner."""

from typing import TYPE_CHECKING

import numpy as np

from sparring.envs import kernels
from sparring.envs.contract import DRAW
from sparring.envs.dice import DICE, Purpose, luck_key, make_dice
from sparring.envs.playable import Batch, Positions
from sparring.memory import require_memory
from sparring.threads import run_split

if TYPE_CHECKING:
    from sparring.envs.game import Game

# Waking a thread costs about as much as playing this many games.
GAMES_PER_THREAD = 1024


class RulesBatch(Batch):
    """A batch that runs a game's compiled rules."""

    def __init__(self, game: "Game", size: int, threads: int = 1) -> None:
        require_memory(
            size * (game.state_size * np.dtype(game.state_dtype).itemsize + DICE.itemsize), f"{size:,} games"
        )
        super().__init__(size, len(game.actions))
        self.game, self.threads = game, min(threads, size // GAMES_PER_THREAD)
        self.games = kernels.Games(
            states=np.zeros((size, game.state_size), game.state_dtype),
            dice=make_dice(size),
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

    def step(self, actions: np.ndarray, restart: bool = False) -> None:
        actions = np.ascontiguousarray(actions, np.int64).reshape(self.size)
        game = self.game
        arguments = (self.games, game.data, actions, game.fallback, game.max_steps, restart)
        run_split(self._step, self.size, self.threads, *arguments)

    def restart(self) -> None:
        self._restart(self.games, self.game.data)

    def positions(self) -> Positions:
        return {"states": self.games.states}

    def arrays(self) -> dict[str, np.ndarray]:
        # Between steps, the stream is all that random dice hold.
        return self.games._asdict() | {"dice": self.games.dice["stream"]}
