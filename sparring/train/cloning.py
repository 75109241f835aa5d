"""Supervised pretraining: the policy fits an expert's choices, and the value fits its returns."""

from collections.abc import Iterator, Sequence
from itertools import count
from math import prod

import numpy as np
import torch
from pydantic import Field
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.logger import Logger
from torch import Tensor

from sparring.checkpoints.checkpoint import Checkpoint
from sparring.checkpoints.files import Arrays
from sparring.checkpoints.traces import Traces
from sparring.configs.options import Options
from sparring.models.network import log_policy
from sparring.train.examples import Examples, Window, recorded_game
from sparring.train.gpu import graphed
from sparring.train.learner import Job, with_callbacks
from sparring.train.optimiser import Averages, Optimiser, from_arrays, initial_network, network_checkpoint, to_arrays

FIGURES = ("policy_loss", "value_loss", "accuracy")
CHUNK_NUMBERS = 2**22  # observations are made, and sent to the device, about this many numbers at a time


class CloneOptions(Options):
    epochs: int = Field(10, ge=1)
    """Passes over the traces, unless the run's `steps` examples come first."""
    batch_size: int = Field(512, ge=1)
    """Examples in a minibatch."""
    learning_rate: float = Field(3e-3, ge=0)
    """Adam's rate at the start. It falls to 0 in a straight line."""
    vf_coef: float = Field(0.1, ge=0)
    """The weight of the value loss."""
    validation: float = Field(0.1, ge=0, lt=1)
    """The share of episodes that is held out."""


class Cloning:
    """Counts one step for each example that it trains on."""

    name = "clone"

    def __init__(self, job: Job, options: CloneOptions) -> None:
        assert job.traces is not None  # the config insists
        traces = Traces(job.traces)
        self.job, self.options, self.num_timesteps = job, options, 0
        self.examples = Examples(traces, job.reward, options.validation)
        self.network = initial_network(job.game, job.start or job.network, job.seed, job.device, job.gpu)
        self.recorded_game = recorded_game(traces, job.game, self.network.options.observation)
        self.optimiser = Optimiser(self.network, max_grad_norm=5.0)
        self.averages = Averages(FIGURES, job.device)
        self.update = graphed(self._update, job.device.type == "cuda" and job.gpu.graphs)
        numbers = sum(prod(view.shape) for view in self.network.observations)
        self.chunk_size = options.batch_size * min(64, max(1, CHUNK_NUMBERS // (numbers * options.batch_size)))

    def planned_steps(self, steps: int) -> int:
        return min(steps, self.options.epochs * self.examples.training_size)

    def set_logger(self, logger: Logger) -> None:
        self.logger = logger

    def iterate(self, total: int, callbacks: Sequence[BaseCallback]) -> Iterator[None]:
        return with_callbacks(self, self._iterations(total), callbacks)

    def _iterations(self, total: int) -> Iterator[None]:
        size, batch_size = self.examples.training_size, self.options.batch_size
        for epoch in count(self.num_timesteps // size):
            random, position = np.random.default_rng([self.job.seed, epoch]), epoch * size
            for window in self.examples.windows(random):
                order = random.permutation(np.flatnonzero(window.decisions & ~window.held_out))
                # After a resume, the examples already trained on are passed over.
                remaining = order[max(0, self.num_timesteps - position) : max(0, total - position)]
                position += len(order)
                for chunk in self._chunks(window, remaining):
                    for first in range(0, len(chunk[0]), batch_size):
                        batch = [column[first : first + batch_size] for column in chunk]
                        self.optimiser.rate.fill_(self.options.learning_rate * (1 - self.num_timesteps / total))
                        self.update(*batch)
                        self.num_timesteps += len(batch[0])
                    if self.num_timesteps >= total or self.num_timesteps % size == 0:
                        self._validate()
                    yield
                if self.num_timesteps >= total:
                    return

    def _chunks(self, window: Window, order: np.ndarray) -> Iterator[list[Tensor]]:
        """These examples' labels, masks, returns and observations, on the device."""
        device = self.job.device
        for first in range(0, len(order), self.chunk_size):
            rows = order[first : first + self.chunk_size]
            positions = {name: array.take(rows, 0) for name, array in window.positions.items()}
            names = self.network.options.observation
            observations = (self.recorded_game.observe(name, positions, threads=self.job.threads) for name in names)
            chunk = map(
                torch.from_numpy, (window.labels[rows], window.masks[rows], window.returns[rows], *observations)
            )
            yield [
                column if device.type == "cpu" else column.pin_memory().to(device, non_blocking=True)
                for column in chunk
            ]

    def _figures(self, labels: Tensor, masks: Tensor, returns: Tensor, *seen: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        preferences, values = self.network(dict(zip(self.network.options.observation, seen, strict=True)))
        policy = log_policy(preferences, masks).T
        errors = (values - returns.nan_to_num()) * returns.isfinite()
        chosen = policy.gather(0, labels[None])[0]
        return -chosen.mean(), errors.square().mean(), (chosen >= policy.amax(0)).float().mean()

    def _update(self, *batch: Tensor) -> None:
        policy_loss, value_loss, accuracy = self._figures(*batch)
        self.optimiser.descend(policy_loss + self.options.vf_coef * value_loss)
        self.averages.add(policy_loss, value_loss, accuracy)

    @torch.no_grad()
    def _validate(self) -> None:
        sums, examples = np.zeros(len(FIGURES)), 0
        for window in self.examples.windows() if self.options.validation else ():
            for chunk in self._chunks(window, np.flatnonzero(window.decisions & window.held_out)):
                sums += len(chunk[0]) * torch.stack(self._figures(*chunk)).cpu().numpy()
                examples += len(chunk[0])
        if examples:
            for name, total in zip(FIGURES, sums, strict=True):
                self.logger.record(f"validation/{name}", total / examples)

    def dump_logs(self) -> None:
        for name, mean in (self.averages.drain() | {"learning_rate": self.optimiser.rate.item()}).items():
            self.logger.record(f"train/{name}", mean)
        self.logger.dump(self.num_timesteps)

    def checkpoint(self) -> Checkpoint:
        return network_checkpoint(self.network, self.job.game, self.job.reward, self.name, self.num_timesteps)

    def arrays(self) -> Arrays:
        return to_arrays(optimiser=self.optimiser.tensors())

    def restore(self, arrays: Arrays, steps: int) -> None:
        self.num_timesteps = steps
        from_arrays(arrays, optimiser=self.optimiser.tensors())
