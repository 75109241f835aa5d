"""Any Gymnasium environment with discrete actions, as a game that can be played but not searched."""

import json
import weakref
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, Literal

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import iterate
from pydantic import Field

from sparring.configs.options import Options
from sparring.envs.contract import DRAW, PLAYING, TIMEOUT
from sparring.envs.dice import Purpose, luck_key
from sparring.envs.foreign_spaces import Parts
from sparring.envs.playable import Batch, GameRecord, Observation, Playable, Positions
from sparring.errors import UserError

MASK = "action_mask"


class GymOptions(Options):
    """Any other option goes to `gymnasium.make`."""

    max_steps: int | None = Field(None, ge=1, le=10**9)
    """Steps after which an episode is a timeout. By default the environment's own limit, or 10,000."""
    channels: Literal["auto", "first", "last"] = "auto"
    """An image's axis of channels: first, last, or auto (last if that is the shortest)."""


class GymGame(Playable):
    has_wins = False
    batch_limit = 64

    def __init__(self, env_id: str, /, **options: Any) -> None:
        self.name, self.env_id, self.written = f"gym:{env_id}", env_id, options
        own = GymOptions.parse({key: options[key] for key in options.keys() & GymOptions.model_fields}, self.name)
        self._keywords = {key: _literal(value) for key, value in options.items() if key not in GymOptions.model_fields}
        with self.make() as env:
            if not isinstance(env.action_space, spaces.Discrete):
                raise UserError(f"{self.name} has the actions {env.action_space}, and only Discrete ones work")
            self.first_action = int(env.action_space.start)
            self.actions = tuple(str(self.first_action + action) for action in range(env.action_space.n))
            self.parts = Parts(env.observation_space, own.channels, self.name)
            self.max_steps = own.max_steps or (env.spec and env.spec.max_episode_steps) or 10_000

    def make(self) -> gymnasium.Env:
        if self._keywords.get("render_mode") == "human":
            raise UserError(f"{self.name}: render_mode=human would open a window for each of many games at once")
        try:
            spec = gymnasium.registry.get(self.env_id)
            if spec and not spec.entry_point:
                return _OneOf(gymnasium.make_vec(self.env_id, 1, **self._keywords))
            return gymnasium.make(self.env_id, disable_env_checker=True, **self._keywords)
        except (gymnasium.error.Error, ImportError, TypeError, KeyError, ValueError) as error:
            raise UserError(f"{self.name}: {str(error).split(' was raised from')[0]}") from None

    @property
    def observations(self) -> dict[str, Observation]:
        return self.parts.observations

    def select(self, names: tuple[str, ...]) -> tuple[Observation, ...]:
        return super().select(names or tuple(self.parts.default))

    def batch(self, size: int, threads: int = 1) -> "GymBatch":
        return GymBatch(self, size)

    def observe(self, name: str, positions: Positions, out: np.ndarray | None = None, threads: int = 1) -> np.ndarray:
        view = self.observation(name)
        seen = self.parts.observe(view.name, positions)
        out = view.empty(len(seen)) if out is None else out
        out[:] = seen
        return out

    def positions_of(self, observation: Any) -> tuple[Positions, bool]:
        """The environment's own observation, or a batch of them, under each of our names; and whether it is a batch."""
        positions, is_batch = self.parts.positions_of(observation)
        return {name: self.observe(name, positions) for name in self.observations}, is_batch

    def record(self) -> GameRecord:
        return GameRecord(name=self.name, origin="gym", version=1, options=self.written, files={}, actions=self.actions)


def _literal(value: Any) -> Any:
    """Text as the number, truth value or null that it spells, if it does."""
    with suppress(ValueError, AttributeError):
        return json.loads(value.lower().replace("none", "null"))
    return value


class _OneOf(gymnasium.Env):
    """An environment that exists only as a vector, in either autoreset mode. Its episodes are reset by us."""

    def __init__(self, vector: VectorEnv) -> None:
        self.vector, self.spec = vector, vector.spec
        self.observation_space, self.action_space = vector.single_observation_space, vector.single_action_space

    def _only(self, observations: Any, info: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
        return next(iterate(self.vector.observation_space, observations)), {MASK: info[MASK][0]} if MASK in info else {}

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        return self._only(*self.vector.reset(seed=seed))

    def step(self, action: int) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        observations, rewards, terminated, truncated, info = self.vector.step(np.array([action]))
        observation, own = self._only(observations, info)
        if self.vector.metadata.get("autoreset_mode") == AutoresetMode.SAME_STEP and (terminated | truncated)[0]:
            observation, own = info["final_obs"][0], self._only(observations, info["final_info"])[1]
        return observation, rewards[0], terminated[0], truncated[0], own

    def close(self) -> None:
        self.vector.close()


def _close(envs: list[gymnasium.Env]) -> None:
    for env in envs:
        env.close()


class GymBatch(Batch):
    def __init__(self, game: GymGame, size: int) -> None:
        super().__init__(size, len(game.actions))
        self.game, self.envs = game, [game.make() for _ in range(size)]
        weakref.finalize(self, _close, self.envs)
        self.episodes, self.key = np.zeros(size, np.int64), np.zeros(1, np.uint64)
        self.seen = game.parts.empty(size)
        self._has_mask_method = self.envs[0].has_wrapper_attr("action_masks")

    def start(self, seed: int, purpose: Purpose, first: int = 0) -> None:
        self.key[:] = luck_key(seed, purpose)
        self.episodes[:] = first + np.arange(self.size) - self.size
        self.results[:] = DRAW
        self.restart()

    def restart(self) -> None:
        for row in np.flatnonzero(self.results != PLAYING).tolist():
            self._restart(row)

    def _restart(self, row: int) -> None:
        self.episodes[row] += self.size
        seed = np.random.SeedSequence([int(self.key[0]), int(self.episodes[row])]).generate_state(1)[0]
        self._see(row, *self.envs[row].reset(seed=int(seed)))
        self.steps[row] = self.scores[row] = self.rewards[row] = 0
        self.results[row] = PLAYING

    def step(self, actions: np.ndarray, restart: bool = False) -> None:
        game, playing = self.game, self.results == PLAYING
        actions = game.playable(np.reshape(actions, self.size), self.masks) + game.first_action
        self.rewards[:] = 0
        for row in np.flatnonzero(playing).tolist():
            observation, reward, terminated, truncated, info = self.envs[row].step(int(actions[row]))
            self._see(row, observation, info)
            self.rewards[row] = reward
            self.results[row] = DRAW if terminated else TIMEOUT if truncated else PLAYING
        self.scores += self.rewards
        self.steps += playing
        self.results[(self.results == PLAYING) & (self.steps >= game.max_steps)] = TIMEOUT
        for row in np.flatnonzero(~playing).tolist() if restart else ():
            self._restart(row)

    def _see(self, row: int, observation: Any, info: dict[str, Any]) -> None:
        for name, array in self.game.parts.split(observation).items():
            self.seen[name][row] = array
        if self._has_mask_method:
            self.masks[row] = self.envs[row].get_wrapper_attr("action_masks")()
        else:
            self.masks[row] = info.get(MASK, observation.get(MASK, True) if isinstance(observation, dict) else True)

    def positions(self) -> Positions:
        return self.seen

    def arrays(self) -> dict[str, np.ndarray]:
        columns = {name: getattr(self, name) for name in ("key", "episodes", "masks", "rewards", "results")}
        return columns | {f"seen.{name}": array for name, array in self.seen.items()}

    def restore(self, arrays: Mapping[str, np.ndarray]) -> None:
        super().restore(arrays)
        # An environment's insides can't be stored, so the games in progress end here, as if at a step limit.
        self.results[self.results == PLAYING] = TIMEOUT
