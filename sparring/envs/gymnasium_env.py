"""Any game as a Gymnasium `Env` or `VectorEnv`."""

from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from sparring.envs.adapter import Adapter, row_of
from sparring.envs.contract import WIN
from sparring.envs.dice import MAX_SEED, Purpose
from sparring.envs.game import with_rules
from sparring.envs.playable import Playable


def _info(adapter: Adapter) -> dict[str, np.ndarray]:
    batch = adapter.batch
    # The mask is int8 because `Discrete.sample` takes nothing else.
    return {"action_mask": batch.masks.astype(np.int8), "is_success": batch.results == WIN}


def _texts(adapter: Adapter) -> tuple[str, ...]:
    return tuple(map(with_rules(adapter.game, "render").text, adapter.batch.positions()["states"]))


class GameEnv(gymnasium.Env):
    """One game. Keywords other than those named are the game's options."""

    metadata = {"render_modes": ["ansi"], "render_fps": 10}

    def __init__(
        self,
        game: str | Playable,
        observation: str | Sequence[str] = (),
        render_mode: str | None = None,
        **options: Any,
    ) -> None:
        self.adapter = Adapter(game, 1, observation, 1, **options)
        self.observation_space, self.action_space = self.adapter.observation_space, self.adapter.action_space
        self.render_mode = render_mode

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict]:
        super().reset(seed=seed)
        self.adapter.batch.start(int(self.np_random.integers(MAX_SEED)), Purpose.TRAIN)
        return row_of(self.adapter.observe(), 0), row_of(_info(self.adapter), 0)

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict]:
        adapter = self.adapter
        adapter.batch.step(action)
        terminated, truncated = (bool(flags[0]) for flags in adapter.endings())
        reward = float(adapter.batch.rewards[0])
        return row_of(adapter.observe(), 0), reward, terminated, truncated, row_of(_info(adapter), 0)

    def action_masks(self) -> np.ndarray:
        """The legal actions, where sb3-contrib looks for them."""
        return self.adapter.batch.masks[0].copy()

    def render(self) -> Any:
        return _texts(self.adapter)[0] if self.render_mode else None


class GameVectorEnv(VectorEnv):
    """Many games in one compiled loop. A game that has ended restarts on the next step."""

    metadata = GameEnv.metadata | {"autoreset_mode": AutoresetMode.NEXT_STEP}

    def __init__(
        self,
        game: str | Playable,
        num_envs: int = 1,
        observation: str | Sequence[str] = (),
        render_mode: str | None = None,
        threads: int = 1,
        **options: Any,
    ) -> None:
        if "max_episode_steps" in options:  # Gymnasium's name for it
            options["max_steps"] = options.pop("max_episode_steps")
        self.adapter = Adapter(game, num_envs, observation, threads, **options)
        self.num_envs, self.render_mode = num_envs, render_mode
        self.single_observation_space = self.adapter.observation_space
        self.single_action_space = self.adapter.action_space
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict]:
        super().reset(seed=seed)
        self.adapter.batch.start(int(self.np_random.integers(MAX_SEED)), Purpose.TRAIN)
        return self.adapter.observe(), self._info()

    def step(self, actions: np.ndarray) -> tuple[Any, np.ndarray, np.ndarray, np.ndarray, dict]:
        adapter = self.adapter
        adapter.batch.step(actions, restart=True)
        return adapter.observe(), adapter.batch.rewards.copy(), *adapter.endings(), self._info()

    def _info(self) -> dict[str, np.ndarray]:
        info = _info(self.adapter)
        return info | {f"_{key}": np.ones(self.num_envs, np.bool_) for key in info}

    def render(self) -> Any:
        return _texts(self.adapter) if self.render_mode else None
