"""Any Gymnasium environment with discrete actions, as a game that can be played but not searched."""

import weakref
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Literal

import numpy as np
from gymnasium import spaces
from pydantic import Field

from sparring.configs.options import Options
from sparring.envs.core.contract import DRAW, PLAYING, TIMEOUT
from sparring.envs.core.dice import Purpose, rng_key
from sparring.envs.core.env import Batch, Env, GameRecord, ObservationSpec, Positions
from sparring.envs.custom.loading import user_code_errors
from sparring.envs.external.global_generators import Streams, lent, loaded_generators
from sparring.envs.external.instance import Instance, Step
from sparring.envs.external.making import make_environment
from sparring.envs.external.pool import Pool, episode_seed
from sparring.envs.external.spaces import SpaceAdapter
from sparring.errors import UserError

MATCH_WIDTH = 64


class GymOptions(Options):
    """Any other option goes to `gymnasium.make`."""

    max_steps: int | None = Field(None, ge=1, le=10**9)
    """Steps after which an episode is a timeout. By default the environment's own limit, or 10,000."""
    channels: Literal["auto", "first", "last"] = "auto"
    """An image's axis of channels: first, last, or auto (last if that is the shortest)."""


class GymGame(Env):
    has_wins, discount, fallback, units = False, 1.0, 0, 1

    def __init__(self, env_id: str, /, **options: Any) -> None:
        self.name, self.env_id, self.written = f"gym:{env_id}", env_id, options
        own = GymOptions.parse({key: options[key] for key in options.keys() & GymOptions.model_fields}, self.name)
        keywords = {key: value for key, value in options.items() if key not in GymOptions.model_fields}
        make = partial(make_environment, env_id, keywords, own.max_steps)
        with self.running():
            env = make()
            if not isinstance(env.action_space, spaces.Discrete):
                raise UserError(f"{self.name} has the actions {env.action_space}, and only Discrete ones work")
            self.first_action = int(env.action_space.start)
            self.actions = tuple(str(self.first_action + action) for action in range(env.action_space.n))
            self.parts = SpaceAdapter(env.observation_space, own.channels, self.name)
            self.max_steps = own.max_steps or (env.spec and env.spec.max_episode_steps) or 10_000
        self.pool = Pool(make, env, self.parts)

    @contextmanager
    def running(self) -> Iterator[None]:
        """Around all calls of the environment's own code."""
        with user_code_errors(Path(self.name)), lent():
            yield

    @cached_property
    def batch_limit(self) -> int:  # type: ignore[override]
        with self.running():
            return MATCH_WIDTH if self.pool.is_seedable() else 1

    @property
    def observations(self) -> dict[str, ObservationSpec]:
        return self.parts.observations

    def select(self, names: tuple[str, ...]) -> tuple[ObservationSpec, ...]:
        return super().select(names or tuple(self.parts.default))

    def batch(self, size: int, threads: int = 1) -> "GymBatch":
        return GymBatch(self, size)

    def observe(self, name: str, positions: Positions, out: np.ndarray | None = None, threads: int = 1) -> np.ndarray:
        spec = self.observation(name)
        seen = self.parts.observe(spec.name, positions)
        if spec.dtype == "float32" and not (is_finite := np.isfinite(seen)).all():
            row, *place = np.argwhere(~is_finite)[0].tolist()
            raise UserError(
                f"{self.name}: the observation {spec.name!r} is {seen[row, *place]} at {place}, "
                "and a network needs finite numbers"
            )
        out = spec.empty(len(seen)) if out is None else out
        out[:] = seen
        return out

    def positions_of(self, observation: Any) -> tuple[Positions, bool]:
        """The environment's own observation, or a batch of them, as positions; and whether it was a batch."""
        return self.parts.positions_of(observation)

    def record(self) -> GameRecord:
        return GameRecord(name=self.name, origin="gym", version=1, options=self.written, files={}, actions=self.actions)


def _hand_back(pool: Pool, trainees: dict[int, Instance]) -> None:
    pool.for_training += reversed(trainees.values())


class GymBatch(Batch):
    """In training, a row keeps one instance. In a match, it borrows one for each episode."""

    def __init__(self, game: GymGame, size: int) -> None:
        super().__init__(size, game.action_space.size)
        self.game, self.pool, self.seen = game, game.pool, game.parts.empty(size)
        self.episodes, self.keys = np.zeros(size, np.int64), np.zeros(size, np.uint64)
        self.instances: dict[int, Instance] = {}  # by row
        self.trainees: dict[int, Instance] = {}
        weakref.finalize(self, _hand_back, self.pool, self.trainees)
        self.is_seeded = np.zeros(size, np.bool_)
        self.streams = Streams(loaded_generators())  # for draws that the pool's probe didn't see

    def start(self, seed: int, purpose: Purpose, first: int = 0) -> None:
        self.is_training = purpose == Purpose.TRAIN
        self.reseed(np.ones(self.size, np.bool_), seed, purpose, first)
        with self.game.running():
            self.is_seedable = self.pool.is_seedable()
            self.streams.seed(episode_seed(int(self.keys[0]), first) + 2**31)
        self.results[:] = DRAW
        self.restart()

    def reseed(self, games: np.ndarray, seed: int, purpose: Purpose, first: int = 0) -> None:
        """Gives these games the luck that `start` would, from their next episode on."""
        self.keys[games], self.is_seeded[games] = rng_key(seed, purpose), False
        self.episodes[games] = first + np.flatnonzero(games) - self.size

    def restart(self) -> None:
        with self.game.running(), self.streams:
            for row in np.flatnonzero(self.results != PLAYING).tolist():
                self._restart(row)

    def _restart(self, row: int) -> None:
        self.episodes[row] += self.size
        key, episode = int(self.keys[row]), int(self.episodes[row])
        if self.is_training:
            instance = self.instances[row] = self.trainees[row] = self.trainees.get(row) or self.pool.to_train()
            # Gymnasium's custom is to seed once. More is safe only where the seed decides the episode.
            step = instance.reset(episode_seed(key, episode) if self.is_seedable or not self.is_seeded[row] else None)
        else:
            self.instances[row], step = self.pool.begin(key, episode)
        self.steps[row], self.scores[row], self.is_seeded[row] = 0, 0, True
        self._write(row, step)

    def step(self, actions: np.ndarray, restart: bool = False) -> None:
        game, playing = self.game, self.results == PLAYING
        chosen = game.action_space.legalise(np.reshape(actions, self.size), self.masks).tolist()
        self.rewards[:] = 0
        with game.running(), self.streams:
            for row in np.flatnonzero(playing).tolist():
                self._write(row, self.instances[row].step(chosen[row]))
            self.scores += self.rewards
            self.steps += playing
            self.results[(self.results == PLAYING) & (self.steps >= game.max_steps)] = TIMEOUT
            for row in () if self.is_training else np.flatnonzero(playing & (self.results != PLAYING)).tolist():
                self.pool.end(int(self.keys[row]), int(self.episodes[row]), self.instances.pop(row))
            for row in np.flatnonzero(~playing).tolist() if restart else ():
                self._restart(row)

    def _write(self, row: int, step: Step) -> None:
        for name, array in step.seen.items():
            self.seen[name][row] = array
        self.masks[row], self.rewards[row], self.results[row] = step.mask, step.reward, step.result

    def positions(self) -> Positions:
        return self.seen

    def arrays(self) -> dict[str, np.ndarray]:
        columns = {name: getattr(self, name) for name in ("episodes", "masks", "rewards", "results")}
        return columns | {"key": self.keys} | {f"seen.{name}": array for name, array in self.seen.items()}

    def restore(self, arrays: Mapping[str, np.ndarray]) -> None:
        # Format 1 kept only one of the entries whose keys differ in case.
        super().restore({f"seen.{name}": array for name, array in self.seen.items()} | dict(arrays))
        # An environment's insides can't be stored, so the games in progress end here, as if at a step limit.
        self.results[self.results == PLAYING] = TIMEOUT
        self.is_seeded[:] = False
