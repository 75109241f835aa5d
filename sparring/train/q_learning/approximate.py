"""Approximate Q-learning: Q is a weighted sum of features."""

from math import prod
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided

from sparring.agents.tables import named_weights
from sparring.checkpoints.files import Arrays
from sparring.envs.core.contract import State
from sparring.envs.core.interface.env import Env, ObservationSpec
from sparring.envs.core.interface.random_play import random_moves, started_batch
from sparring.envs.core.jit.compiling import template
from sparring.envs.core.kernels import observe_one
from sparring.envs.core.side import Side
from sparring.train.learner import Config
from sparring.train.q_learning.learner import FALLING, QLearner, QOptions

MAX_LOGGED_WEIGHTS = 40


class ApproximateOptions(QOptions):
    features: str | None = None
    """An observation. One shaped [action, feature] shares its weights between actions. By default the first."""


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
    features, weights, length = linear.features[action], linear.weights[action], 0.0
    for feature in range(len(features)):
        length += ((features[feature] - linear.origins[feature]) * linear.scales[feature]) ** 2
    for feature in range(len(features)):
        step = change / max(1.0, length) * (features[feature] - linear.origins[feature]) * linear.scales[feature] ** 2
        weights[feature] += step
        weights[-1] -= step * linear.origins[feature]  # the bias; without one, every origin is 0


def ranges(game: Side, spec: ObservationSpec) -> tuple[np.ndarray, np.ndarray]:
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

    @classmethod
    def preset(cls) -> Config:
        return {cls.name: FALLING | {"learning_rate": 0.05, "exploration": 0.1}, "network": {"standardise": True}}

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

    def build(self) -> None:
        actions = self.game.action_space.size
        (self.spec,) = self.game.select((self.options.features,) if self.options.features else ())
        encoder, shape = self.game.encoders[self.spec.name], self.spec.shape
        low, high = ranges(self.game, self.spec) if self.job.standardises else (np.zeros(shape), np.ones(shape))
        if len(shape) == 2 and shape[0] == actions:
            features, self.weights = self.spec.empty(), np.zeros(shape[1])
            origins, spreads = np.zeros(shape[1]), np.maximum(-low, high).max(axis=0)
            arrays = (features, features, repeated(self.weights, actions))
            self.labels = encoder.labels or tuple(f"feature {index}" for index in range(shape[1]))
        else:
            with_bias, self.weights = (np.ones(prod(shape) + 1, self.spec.dtype), np.zeros((actions, prod(shape) + 1)))
            origins, spreads = np.append(low, 0), np.append(high - low, 1)
            arrays = (with_bias[:-1].reshape(shape), repeated(with_bias, actions), self.weights)
            named = len(encoder.labels) == prod(shape)
            self.labels = (*(encoder.labels if named else (f"feature {index}" for index in range(prod(shape)))), "bias")
        self.model = Linear(*arrays, origins, 1 / np.where(spreads > 0, spreads, 1))
        update = update_standardised if self.job.standardises else update_q
        self.bindings = {"encode": encoder.encode, "q_values": q_values, "update_q": update}

    def model_options(self) -> dict[str, Any]:
        return {"labels": list(self.labels)}

    def learnt(self) -> Arrays:
        return {"weights": self.weights.copy()}

    def load(self, arrays: Arrays) -> None:
        self.weights[:] = arrays["weights"]

    def model_metrics(self) -> dict[str, float]:
        weights = named_weights(self.checkpoint()) if self.weights.size <= MAX_LOGGED_WEIGHTS else {}
        return {f"weights/{name}": weight for name, weight in weights.items()}
