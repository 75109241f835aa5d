"""What all outside environments share: spaces but no rules, and batches that hold observations in place of states."""

from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from sparring.envs.core.contract import PLAYING, TIMEOUT
from sparring.envs.core.interface.actions import ActionSpace
from sparring.envs.core.interface.env import Batch, Env, ObservationSpec, Positions
from sparring.envs.core.interface.record import GameRecord
from sparring.envs.core.interface.stored_spaces import restored, stored
from sparring.envs.custom.user_errors import user_code_errors
from sparring.envs.external.global_generators import preserve_global_rng
from sparring.envs.external.spaces import SpaceAdapter
from sparring.errors import UserError

LARGE_IMAGE = 64  # pixels along the shorter side


class OutsideGame(Env):
    """On its own, it is what a stored file tells of an environment: enough to choose actions, but not to play."""

    has_wins = False
    discount = 1.0
    fallback = 0
    units = 1
    max_steps = 10_000
    batch_limit = 1
    is_copyable = False
    parts: SpaceAdapter

    def __init__(self, seen: spaces.Space, actions: spaces.Space, channels: str, /, **described: Any) -> None:
        """`described` are fields of its record."""
        self.name = described["name"]
        self.alone = self
        self.action_space = ActionSpace.of(actions, self.name)
        self.parts = SpaceAdapter(seen, channels, self.name)
        self.actions = described.get("actions") or self.action_space.names
        own = {"observation": stored(seen), "action": stored(actions)}
        usual = {"origin": "gym", "version": 1, "options": {}, "files": {}}
        self._record = GameRecord(**usual | described | {"actions": self.actions, "spaces": own})

    @staticmethod
    def described_by(record: GameRecord) -> "OutsideGame":
        seen, actions = (restored(record.spaces[key]) for key in ("observation", "action"))
        return OutsideGame(seen, actions, str(record.options.get("channels", "auto")).lower(), **vars(record))

    def blamed(self) -> AbstractContextManager[None]:
        """An error within it is the environment's."""
        return user_code_errors(Path(self.name), with_calls=self.is_python_game)

    @contextmanager
    def running(self) -> Iterator[None]:
        """Around all calls of the environment's own code."""
        with self.blamed(), preserve_global_rng():
            yield

    @property
    def observations(self) -> dict[str, ObservationSpec]:
        return self.parts.observations

    def select(self, names: tuple[str, ...]) -> tuple[ObservationSpec, ...]:
        return super().select(names or tuple(self.parts.default))

    def batch(self, size: int, threads: int = 1) -> Batch:
        return OutsideBatch(self, size)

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

    def record(self) -> GameRecord:
        return self._record


def is_large_image(spec: ObservationSpec) -> bool:
    return len(spec.shape) == 3 and min(spec.shape[1:]) >= LARGE_IMAGE


def changing_wrappers(env: Any) -> tuple[str, ...]:
    """Those that give observations or actions another meaning, from the inside out."""
    if not isinstance(env, gymnasium.Wrapper):
        return ()
    inner = changing_wrappers(env.env)
    if isinstance(env, gymnasium.ObservationWrapper | gymnasium.ActionWrapper):
        return (*inner, type(env).__name__)
    return inner


class OutsideBatch(Batch):
    """Every kind stores the same arrays, so a run may resume with another."""

    def __init__(self, game: OutsideGame, size: int, units: int = 1) -> None:
        super().__init__(size, game.action_space.size, units)
        self.game = game
        self.seen = game.parts.empty(self.rows)
        self.outcomes = np.zeros(size, np.int8)
        self.episodes = np.zeros(size, np.int64)
        self.keys = np.zeros(size, np.uint64)
        self.masks[:] = True
        if game.has_general_payoffs:
            self.payoffs, self.totals = np.zeros((2, size, len(game.players)))
        self.moves = np.zeros((size, 0), np.int32)  # of each episode so far, where they can be played again

    def start(self, seed: int, purpose: Any, first: int = 0, episodes_per_seed: int = 1) -> None:
        """There is nothing to start."""

    def step(self, actions: np.ndarray, restart: bool = False) -> None:
        raise UserError(f"a checkpoint doesn't hold the environment {self.game.name}; give it, as with env=")

    def restart(self) -> None:
        raise NotImplementedError("a learner's batch restarts within its steps")

    def positions(self) -> Positions:
        return self.seen

    def note_moves(self, rows: np.ndarray, actions: np.ndarray) -> None:
        """Before these games play them. `actions` has a place for every game."""
        if self.game.is_python_game:
            if self.steps.max() >= self.moves.shape[1]:
                self.moves = np.pad(self.moves, ((0, 0), (0, 16 + self.steps.max())))
            self.moves[rows, self.steps[rows]] = actions[rows]

    def columns(self) -> dict[str, np.ndarray]:
        """Those of its `arrays` that keep their shape."""
        names = ["episodes", "masks", "rewards", "results"]
        if self.game.players:
            names.append("movers")
        if self.game.has_general_payoffs:
            names += ["payoffs", "totals"]
        if self.game.is_python_game:
            names += ["steps", "scores", "outcomes"]
        seen = {f"seen.{name}": array for name, array in self.seen.items()}
        return {name: getattr(self, name) for name in names} | {"key": self.keys} | seen

    def arrays(self) -> dict[str, np.ndarray]:
        moves = {"moves": self.moves[:, : self.steps.max()].copy()} if self.game.is_python_game else {}
        return self.columns() | moves

    def restore(self, arrays: Mapping[str, np.ndarray]) -> None:
        for name, column in self.columns().items():
            # Format 1 kept only one of the entries whose keys differ in case.
            # Format 2 took every game of two for a duel.
            may_lack = name.startswith("seen.") or name in ("payoffs", "totals")
            column[:] = arrays.get(name, column) if may_lack else arrays[name]
        if self.game.is_python_game:
            self.moves = arrays["moves"].copy()
        else:  # an environment's insides can't be stored, so the games in progress end here, as if at a step limit
            self.results[self.results == PLAYING] = self.outcomes[:] = TIMEOUT
