"""Approximate Q-learning: Q is a weighted sum of features."""

from math import prod
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided
from pydantic import Field

from sparring.agents.tables import named_weights
from sparring.checkpoints.files import Arrays
from sparring.envs.core.contract import State
from sparring.envs.core.interface.env import Env, ObservationSpec
from sparring.envs.core.interface.random_play import random_moves, started_batch
from sparring.envs.core.jit.compiling import template
from sparring.envs.core.kernels import observe_one
from sparring.envs.core.styles import STYLE
from sparring.models.tiling import Tiling, bin_widths
from sparring.system.memory import require_memory
from sparring.train.algorithms.defaults import rounded
from sparring.train.learner import Config
from sparring.train.q_learning.learner import QLearner, QOptions

MAX_LOGGED_WEIGHTS = 40
TILES = 4096  # weights of each tiling for each action. Its cells share them by their hashes


class ApproximateOptions(QOptions):
    features: str | None = None
    """An observation. One shaped [action, feature] shares its weights between actions. By default the first."""
    tilings: int = Field(16, ge=0, le=1024)
    """Without compiled rules, an observation with real numbers is coded by this many grids of tiles, unless it has
    more than twice as many numbers. With 0, the numbers themselves are always the features."""
    bins: int = Field(4, ge=1, le=10_000)
    """How many tiles of a grid cover a real number's range in random play. More lie beyond it."""


class Linear(NamedTuple):
    """`features` and `weights` are both [action, feature]; one of them is the same row over and over."""

    observation: np.ndarray  # shares its memory with `features`
    features: np.ndarray
    weights: np.ndarray
    origins: np.ndarray  # by feature, like the scales
    scales: np.ndarray


@template
def q_values(linear: Linear, state: State, data: Any, q: np.ndarray) -> None:
    observe_one(state, data, linear.observation)
    for action in range(len(q)):
        q[action] = 0.0
        for feature in range(linear.features.shape[1]):
            q[action] += linear.weights[action, feature] * linear.features[action, feature]


@template
def update_q(linear: Linear, state: State, data: Any, action: int, change: float) -> None:
    observe_one(state, data, linear.observation)
    for feature in range(linear.features.shape[1]):
        linear.weights[action, feature] += change * linear.features[action, feature]


@template
def update_standardised(linear: Linear, state: State, data: Any, action: int, change: float) -> None:
    """The same step for (feature - origin) x scale, made on the weights of the raw features. It never overshoots."""
    observe_one(state, data, linear.observation)
    features = linear.features[action]
    weights = linear.weights[action]
    length = 0.0
    for feature in range(len(features)):
        length += ((features[feature] - linear.origins[feature]) * linear.scales[feature]) ** 2
    for feature in range(len(features)):
        step = change / max(1.0, length) * (features[feature] - linear.origins[feature]) * linear.scales[feature] ** 2
        weights[feature] += step
        weights[-1] -= step * linear.origins[feature]  # the bias; without one, every origin is 0


@template
def tiled_q_values(weights: np.ndarray, cells: State, data: Any, q: np.ndarray) -> None:
    """A feature is 1 for the tile in which the observation lies. `weights` is [grid, tile, action]."""
    for action in range(len(q)):
        q[action] = 0.0
        for grid in range(len(weights)):
            q[action] += weights[grid, cells[grid] % TILES, action]


@template
def update_tiles(weights: np.ndarray, cells: State, data: Any, action: int, change: float) -> None:
    for grid in range(len(weights)):
        weights[grid, cells[grid] % TILES, action] += change / len(weights)


def ranges(game: Env, spec: ObservationSpec) -> tuple[np.ndarray, np.ndarray]:
    """The lowest and highest of each number of the observation in random play."""
    batch = started_batch(game, 64)
    extremes = []
    for actions in random_moves(batch, 200):
        seen = game.observe(spec.name, batch.positions())
        extremes += [seen.min(axis=0), seen.max(axis=0)]
        batch.step(actions, restart=True)
    return np.min(extremes, axis=0).astype(float), np.max(extremes, axis=0).astype(float)


def repeated(row: np.ndarray, times: int) -> np.ndarray:
    return as_strided(row, (times, len(row)), (0, row.itemsize))


class ApproximateQ(QLearner):
    name = "approx"
    summary = "approximate Q-learning."
    title = "Approximate Q"
    Options = ApproximateOptions
    model_kind = "linear"
    options: ApproximateOptions
    weights: np.ndarray
    labels: tuple[str, ...]

    @classmethod
    def entry(cls, game: Env) -> tuple[str, Config]:
        """Features of each move suit a linear model far better than features of the position."""
        title, config = super().entry(game)
        per_move = [name for name, spec in game.observations.items() if spec.shape[:-1] == (game.action_space.size,)]
        if per_move:
            config[cls.name]["features"] = per_move[-1]
        if per_move and not game.players:
            config["reward"] = {"discount": 0.8}
        return title, config

    @classmethod
    def variants(cls, game: Env, options: ApproximateOptions) -> list[Config]:
        own: list[Config] = [{"learning_rate": rounded(options.learning_rate * factor)} for factor in (0.2, 4)]
        if cls.reads_states(game):
            (usual,) = game.select((options.features,) if options.features else ())
            others = (name for name, spec in game.observations.items() if spec != usual and len(spec.shape) == 1)
            own[1:1] = [{"features": name} for name in others if name not in (STYLE, "table")][:1]
        return [{cls.name: each} for each in own]

    def observations(self) -> tuple[ObservationSpec, ...]:
        return self.game.select((self.options.features,) if self.options.features else ())

    def build_for_states(self) -> None:
        (spec,) = self.specs
        encoder = self.game.simulator.encoders[spec.name]
        extremes = ranges(self.game, spec) if self.job.standardises else None
        self._build_linear(spec.shape, spec.dtype, extremes, encoder.labels)
        self.bindings["encode"] = encoder.encode

    def build_for_observations(self, sample: np.ndarray) -> None:
        shape = self.specs[0].shape if len(self.specs) == 1 else sample.shape[1:]
        widths = bin_widths(sample, self.options.bins)
        if widths.any() and len(widths) <= 2 * self.options.tilings and not self._is_by_action(shape):
            self._build_tiles(widths)
        else:
            low, high = (extreme(sample, axis=0).astype(float).reshape(shape) for extreme in (np.min, np.max))
            self._build_linear(shape, "float32", (low, high) if self.job.standardises else None, ())

    def _is_by_action(self, shape: tuple[int, ...]) -> bool:
        return shape[:-1] == (self.game.action_space.size,)

    def _build_tiles(self, widths: np.ndarray) -> None:
        shape = (self.options.tilings, TILES, self.game.action_space.size)
        require_memory(8 * prod(shape), "approx.tilings")
        self.tiling = Tiling.tiles(widths, self.options.tilings)
        self.model = self.weights = np.zeros(shape)
        self.labels = ()
        self.bindings = {"q_values": tiled_q_values, "update_q": update_tiles}

    def _build_linear(
        self, shape: tuple[int, ...], dtype: str, extremes: tuple[Any, Any] | None, labels: tuple[str, ...]
    ) -> None:
        actions = self.game.action_space.size
        low, high = extremes or (np.zeros(shape), np.ones(shape))
        if self._is_by_action(shape):
            features = np.zeros(shape, dtype)
            self.weights = np.zeros(shape[1])
            origins = np.zeros(shape[1])
            spreads = np.maximum(-low, high).max(axis=0)
            arrays = (features, features, repeated(self.weights, actions))
            self.labels = labels or tuple(f"feature {index}" for index in range(shape[1]))
        else:
            with_bias = np.ones(prod(shape) + 1, dtype)
            self.weights = np.zeros((actions, prod(shape) + 1))
            origins = np.append(low, 0)
            spreads = np.append(high - low, 1)
            arrays = (with_bias[:-1].reshape(shape), repeated(with_bias, actions), self.weights)
            named = len(labels) == prod(shape)
            self.labels = (*(labels if named else (f"feature {index}" for index in range(prod(shape)))), "bias")
        self.model = Linear(*arrays, origins, 1 / np.where(spreads > 0, spreads, 1))
        self.bindings = {"q_values": q_values, "update_q": update_standardised if extremes else update_q}

    def model_options(self) -> dict[str, Any]:
        return {"labels": list(self.labels)}

    def learnt(self) -> Arrays:
        return {"weights": self.weights.copy()}

    def load(self, arrays: Arrays) -> None:
        self.weights[:] = arrays["weights"]

    def model_metrics(self) -> dict[str, float]:
        weights = named_weights(self.checkpoint()) if self.weights.size <= MAX_LOGGED_WEIGHTS else {}
        return {f"weights/{name}": weight for name, weight in weights.items()}
