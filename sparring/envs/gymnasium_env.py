"""Any game as a Gymnasium `Env` or `VectorEnv`."""

from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from sparring.envs.adapter import Adapter, row_of
from sparring.envs.core.batch import SideBatch
from sparring.envs.core.canvas import Scene
from sparring.envs.core.contract import DRAW, PLAYING, WIN
from sparring.envs.core.dice import MAX_SEED, Purpose
from sparring.envs.core.fixed_opponent import AgainstOpponent
from sparring.envs.core.interface.env import Positions
from sparring.envs.core.side import require_side
from sparring.envs.registry import GameLike
from sparring.errors import UserError


class SideAdapter(Adapter):
    """A batch with a whole side as Gymnasium's one agent. With many units, spaces gain an axis for them."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.rows: np.ndarray = np.arange(self.batch.rows)  # by game, and then by unit
        if (units := self.game.units) > 1:
            self.observation_space = batch_space(self.observation_space, units)
            self.action_space = batch_space(self.action_space, units)
            self.rows = self.rows.reshape(-1, units)

    def start(self, random: np.random.Generator) -> None:
        self.batch.start(*self._first_episode(random))

    def _first_episode(self, random: np.random.Generator) -> tuple[int, Purpose, int]:
        seed = int(random.integers(MAX_SEED))
        return seed, Purpose.TRAIN, seed % self.game.lineup.rotation  # an odd episode plays second

    def restart(self, games: np.ndarray, random: np.random.Generator | None) -> None:
        """Begins new episodes in only these games. With `random`, they are those that `start` would begin."""
        batch = self.batch
        world: Any = batch.worlds if isinstance(batch, SideBatch) else getattr(batch, "games", batch)
        if random:
            world.reseed(games, *self._first_episode(random))
        others = world.results[~games]  # any that have ended still wait for their next step
        world.results[:] = np.where(games, DRAW, PLAYING)
        world.restart()
        world.results[~games] = others
        if isinstance(batch, SideBatch | AgainstOpponent):
            batch.refresh()

    def step(self, actions: Any, restart: bool) -> np.ndarray:
        """Returns the change in each game's score."""
        before = self.batch.scores.copy()
        space = self.game.action_space
        actions = actions if space.is_discrete else space.from_outside(actions, self.batch.rows)
        self.batch.step(actions, restart)
        if self.rows.ndim == 1:
            return self.batch.rewards.copy()
        return np.where(self.batch.steps > 0, self.batch.scores - before, 0.0)

    def observe(self, positions: Positions | None = None) -> Any:
        seen = super().observe(positions)
        return seen if self.rows.ndim == 1 else row_of(seen, self.rows)

    def info(self) -> dict[str, np.ndarray]:
        batch = self.batch
        # The mask is int8 because `Discrete.sample` takes nothing else.
        info = {"action_mask": batch.masks.astype(np.int8)[self.rows], "is_success": batch.outcomes == WIN}
        if self.rows.ndim > 1:
            info["in_play"] = batch.results[self.rows] == PLAYING
        return info

    def render(self, mode: str) -> tuple[Any, ...]:
        world = require_side(self.game, "render").definition
        states = self.batch.games.states  # type: ignore[attr-defined]
        return tuple(world.text(state) if mode == "ansi" else np.array(world.draw(Scene(state))) for state in states)


class GameEnv(gymnasium.Env):
    """One game. Keywords other than those named are the game's options."""

    metadata = {"render_modes": ["ansi", "rgb_array"], "render_fps": 10}

    def __init__(
        self, game: GameLike, observation: str | Sequence[str] = (), render_mode: str | None = None, **options: Any
    ) -> None:
        self.adapter = SideAdapter.of(game, 1, observation, 1, **options)
        self.observation_space = self.adapter.observation_space
        self.action_space = self.adapter.action_space
        self.render_mode = render_mode

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict]:
        super().reset(seed=seed)
        self.adapter.start(self.np_random)
        return row_of(self.adapter.observe(), 0), row_of(self.adapter.info(), 0)

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict]:
        reward = float(self.adapter.step(action, restart=False)[0])
        terminated, truncated = (bool(flags[0]) for flags in self.adapter.endings())
        return row_of(self.adapter.observe(), 0), reward, terminated, truncated, row_of(self.adapter.info(), 0)

    def action_masks(self) -> np.ndarray:
        """The legal actions, where sb3-contrib looks for them."""
        return self.adapter.batch.masks.flatten()

    def render(self) -> Any:
        return self.adapter.render(self.render_mode)[0] if self.render_mode else None


class GymnasiumVectorEnv(VectorEnv):
    """Many games in one compiled loop. A game that has ended restarts on the next step."""

    metadata = GameEnv.metadata | {"autoreset_mode": AutoresetMode.NEXT_STEP}

    def __init__(
        self,
        game: GameLike,
        num_envs: int = 1,
        observation: str | Sequence[str] = (),
        render_mode: str | None = None,
        threads: int = 1,
        **options: Any,
    ) -> None:
        if limit := options.pop("max_episode_steps", None):  # Gymnasium's name for it
            options["max_steps"] = limit
        self.adapter = SideAdapter.of(game, num_envs, observation, threads, **options)
        self.num_envs = num_envs
        self.render_mode = render_mode
        self._has_started = False
        self.single_observation_space = self.adapter.observation_space
        self.single_action_space = self.adapter.action_space
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict]:
        games = (options or {}).get("reset_mask")
        if games is not None and (np.shape(games) != (self.num_envs,) or np.asarray(games).dtype != np.bool_):
            raise UserError(f"reset_mask must be an array of {self.num_envs} booleans, not {games!r}")
        super().reset(seed=seed)
        if games is None or not self._has_started:
            self.adapter.start(self.np_random)
        else:
            self.adapter.restart(np.asarray(games), None if seed is None else self.np_random)
        self._has_started = True
        return self.adapter.observe(), self._info(games)

    def step(self, actions: np.ndarray) -> tuple[Any, np.ndarray, np.ndarray, np.ndarray, dict]:
        rewards = self.adapter.step(actions, restart=True)
        return self.adapter.observe(), rewards, *self.adapter.endings(), self._info()

    def _info(self, games: np.ndarray | None = None) -> dict[str, np.ndarray]:
        info = self.adapter.info()
        return info | {f"_{key}": np.full(self.num_envs, True if games is None else games) for key in info}

    def render(self) -> Any:
        return self.adapter.render(self.render_mode) if self.render_mode else None
