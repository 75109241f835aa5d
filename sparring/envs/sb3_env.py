"""Any game as a Stable-Baselines3 `VecEnv`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from stable_baselines3.common.vec_env import VecEnv
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices, VecEnvStepReturn

from sparring.envs.adapter import Adapter, row_of
from sparring.envs.core.contract import PLAYING, TIMEOUT, WIN
from sparring.envs.core.dice import MAX_SEED, Purpose
from sparring.envs.registry import GameLike


def episode_infos(
    results: np.ndarray, outcomes: np.ndarray, scores: np.ndarray, steps: np.ndarray, has_wins: bool
) -> list[dict[str, Any]]:
    """SB3's `infos`, which are empty until a row ends. A game's figures go to the first of its rows."""
    infos: list[dict[str, Any]] = [{} for _ in range(len(results))]
    for row in np.flatnonzero(results != PLAYING):
        infos[row]["TimeLimit.truncated"] = bool(results[row] == TIMEOUT)
    for game in np.flatnonzero(outcomes != PLAYING):
        info = infos[game * len(results) // len(outcomes)]
        info["episode"] = {"r": float(scores[game]), "l": int(steps[game])}
        if has_wins:
            info["is_success"] = bool(outcomes[game] == WIN)
    return infos


class GameVecEnv(VecEnv):
    """Many games in one compiled loop. Keywords other than those named are the game's options.

    Each unit of a game is an environment of its own. While it is out of play, it is done on every step.
    """

    render_mode = None

    def __init__(
        self, game: GameLike, num_envs: int = 1, observation: str | Sequence[str] = (), threads: int = 1, **options: Any
    ) -> None:
        self.adapter = Adapter.of(game, num_envs, observation, threads, **options)
        self._seeder = np.random.default_rng()
        super().__init__(
            self.adapter.batch.rows, self.adapter.observation_space, self.adapter.game.action_space.for_gymnasium()
        )

    def reset(self) -> Any:
        if self._seeds[0] is not None:
            self._seeder = np.random.default_rng(self._seeds[0])
        self._reset_seeds()
        self.adapter.batch.start(int(self._seeder.integers(MAX_SEED)), Purpose.TRAIN)
        return self.adapter.observe()

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = self.adapter.game.action_space.from_outside(actions, self.num_envs)

    def step_wait(self) -> VecEnvStepReturn:
        adapter = self.adapter
        batch = self.adapter.batch
        batch.step(self._actions)
        rewards = batch.rewards.astype(np.float32)
        dones = batch.results != PLAYING
        infos = episode_infos(batch.results, batch.outcomes, batch.scores, batch.steps, adapter.game.has_wins)
        if len(ended := np.flatnonzero(dones)):
            last_seen = adapter.observe({name: array[ended] for name, array in batch.positions().items()})
            for index, row in enumerate(ended):
                infos[row]["terminal_observation"] = row_of(last_seen, index)
            batch.restart()
        return adapter.observe(), rewards, dones, infos

    def action_masks(self) -> np.ndarray:
        return self.adapter.batch.masks.copy()

    def env_method(self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any) -> Any:
        """Calls a method of this class that answers with a row for each game, as `action_masks` does."""
        rows = getattr(self, method_name)(*args, **kwargs)
        return rows if indices is None else rows[list(self._get_indices(indices))]

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        return [getattr(self, attr_name)] * len(list(self._get_indices(indices)))

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        setattr(self, attr_name, value)

    def env_is_wrapped(self, wrapper_class: type, indices: VecEnvIndices = None) -> list[bool]:
        return [False] * len(list(self._get_indices(indices)))

    def close(self) -> None:
        """There is nothing to release."""


def adapter_of(env: object) -> Adapter | None:
    """The compiled games behind a `VecEnv`, which a learner can step without it."""
    return env.adapter if isinstance(env, GameVecEnv) else None
