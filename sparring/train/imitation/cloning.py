"""Supervised pretraining: the policy fits an expert's choices, and the value fits its returns."""

from collections.abc import Iterator
from itertools import chain, count
from math import prod
from typing import Annotated, Self, TypeAlias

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
from sparring.envs.core.styles import STYLE
from sparring.models.network import log_policy
from sparring.train.algorithms.optimiser import (
    Averages,
    Optimiser,
    from_arrays,
    initial_network,
    network_checkpoint,
    to_arrays,
)
from sparring.train.algorithms.scaling import learnt_scale, scale_for, update_standardisers
from sparring.train.hardware.graphs import graphed
from sparring.train.imitation.dataset import PADDING, ShuffleBuffer, TraceDataset
from sparring.train.learner import Job, stepping

METRICS = ("policy_loss", "value_loss", "accuracy")
CHUNK_NUMBERS = 2**22  # observations are made, and sent to the device, about this many numbers at a time

Chance = Annotated[float, Field(ge=0, le=1)]
Minibatch: TypeAlias = tuple[int, list[Tensor]]  # how many examples it has, and the arguments of `_metrics`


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
    won_only: bool = False
    """Learn only from games that were won, and with many units only from their survivors."""
    sequence_length: int = Field(16, ge=1, le=10_000)
    """For an LSTM: how many steps its gradient goes back. Its memory goes on through the whole episode."""
    style_kept: tuple[Chance, Chance] = (0.8, 0.5)
    """For a network that sees `style`: the chances that it is shown an episode's order, and its counts."""

    def for_trial(self) -> Self:
        """For a few games of random play."""
        return self.model_copy(update={"won_only": False, "validation": 0.0})


class FinetuneOptions(CloneOptions):
    epochs: int = Field(1, ge=1)
    """Passes over the traces, unless the run's `steps` examples come first."""
    learning_rate: float = Field(3e-4, ge=0)
    """Adam's rate at the start. It falls to 0 in a straight line."""
    won_only: bool = True
    """Learn only from games that were won, and with many units only from their survivors."""


class Cloning:
    """Counts one step for each example that it trains on."""

    name = "clone"
    buffer_bytes = 0

    def __init__(self, job: Job, options: CloneOptions) -> None:
        assert job.traces is not None  # the config insists
        self.job, self.options, self.num_timesteps = job, options, 0
        self.network = network = initial_network(job)
        experts, names = Traces.by_expert(job.traces), network.options.observation
        self.examples = TraceDataset(experts, job.game, names, job.reward, options.validation, options.won_only)
        if job.reward.adaptive:
            scale = learnt_scale(job.start) or scale_for(self.examples.typical_returns())
            self.examples.reward = job.reward.scaled(scale)
        network.styles = network.styles | self.examples.styles()
        self.optimiser = Optimiser(network, max_grad_norm=5.0)
        self.averages = Averages(METRICS, job.device)
        self.update = graphed(self._update, job.gpu.graphs is True)
        # With a memory, a minibatch is the next steps of several lanes of whole episodes.
        self.length = options.sequence_length if network.core else 1
        self.slots = max(1, options.batch_size // self.length)
        self.batch_size, self.hidden_state = self.slots * self.length, network.initial_state(self.slots)
        numbers = sum(prod(spec.shape) for spec in network.observations)
        self.chunk_size = self.batch_size * min(64, max(1, CHUNK_NUMBERS // (numbers * self.batch_size)))

    def planned_steps(self, steps: int) -> int:
        return min(steps, self.options.epochs * self.examples.training_size)

    def set_logger(self, logger: Logger) -> None:
        self.logger = logger

    def iterate(self, total: int, callback: BaseCallback | None = None) -> Iterator[None]:
        return stepping(self._iterations(total), callback)

    def _iterations(self, total: int) -> Iterator[None]:
        size = self.examples.training_size
        if self.network.standardisers and not self.num_timesteps:
            self._fit_standardisers()
        for epoch in count(self.num_timesteps // size):
            random, position = np.random.default_rng([self.job.seed, epoch]), epoch * size
            for window in self.examples.windows(random):
                order = self._order(window, window.training, random)
                counts = position + np.cumsum(order != PADDING)
                position += int(window.training.sum())
                order[counts > total] = PADDING
                # After a resume, the examples already trained on are passed over.
                first, last = np.searchsorted(counts, [self.num_timesteps + 1, total])
                if self.network.core:
                    first, last = first - first % self.batch_size, last - last % self.batch_size + self.batch_size - 1
                remaining = order[first : (last + 1) * (position > self.num_timesteps)]
                for batches in self._chunks(window, remaining, random):
                    for examples, batch in batches:
                        self.optimiser.rate.fill_(self.options.learning_rate * (1 - self.num_timesteps / total))
                        self.update(*batch)
                        self.num_timesteps += examples
                    if self.num_timesteps >= total or self.num_timesteps % size == 0:
                        self._validate()
                    yield
                if self.num_timesteps >= total:
                    return

    def _fit_standardisers(self) -> None:
        random = np.random.default_rng(self.job.seed)
        for window in self.examples.windows():
            for batches in self._chunks(window, np.flatnonzero(window.training), random):
                _, _, _, real, _, *seen = map(torch.cat, zip(*(batch for _, batch in batches), strict=True))
                update_standardisers(self.network, dict(zip(self.network.options.observation, seen, strict=True)), real)

    def _order(self, window: ShuffleBuffer, chosen: np.ndarray, random: np.random.Generator) -> np.ndarray:
        if self.network.core:
            return window.sequences(chosen, self.slots, self.length, random)
        return random.permutation(np.flatnonzero(chosen))

    def _chunks(
        self, window: ShuffleBuffer, order: np.ndarray, random: np.random.Generator
    ) -> Iterator[list[Minibatch]]:
        """These rows on the device, many minibatches at a time."""
        device, examples, names = self.job.device, self.examples, self.network.options.observation
        kept = random.random((len(window.ends) * bool(examples.statistic), 2)) < self.options.style_kept
        for first in range(0, len(order), self.chunk_size):
            rows = order[first : first + self.chunk_size]
            positions = {name: array.take(rows, 0) for name, array in window.positions.items()}
            seen = {name: examples.game.observe(name, positions, threads=self.job.threads) for name in names}
            ends, real = window.ends[rows], rows != PADDING
            if examples.statistic and window.z is not None:
                wanted = examples.statistic.kept(window.z[ends], kept[ends])
                seen[STYLE] = examples.statistic.observe(wanted, window.z[rows])
            arrays = (window.labels[rows], window.masks[rows], window.returns[rows], real, real & (rows + 1 < ends))
            columns = [torch.from_numpy(array) for array in (*arrays, *seen.values())]
            if device.type != "cpu":
                columns = [column.pin_memory().to(device, non_blocking=True) for column in columns]
            parts = (slice(start, start + self.batch_size) for start in range(0, len(rows), self.batch_size))
            yield [(int(real[part].sum()), [column[part] for column in columns]) for part in parts]

    def _metrics(
        self,
        hidden_state: Tensor,
        labels: Tensor,
        masks: Tensor,
        returns: Tensor,
        real: Tensor,
        continues: Tensor,
        *seen: Tensor,
    ) -> Tensor:
        """The means of FIGURES over a minibatch. Carries `hidden_state` on to the next."""
        observations = dict(zip(self.network.options.observation, seen, strict=True))
        logits, values, after = self.network.unroll(observations, hidden_state.clone(), continues.view(self.length, -1))
        hidden_state.copy_(after.detach())
        policy = log_policy(logits, masks).T
        errors = (values[0] - returns.nan_to_num()) * returns.isfinite()
        chosen = policy.gather(0, labels[None])[0]
        return torch.stack([-chosen, errors.square(), (chosen >= policy.amax(0)).float()]) @ (real / real.sum())

    def _update(self, *batch: Tensor) -> None:
        policy_loss, value_loss, accuracy = self._metrics(self.hidden_state, *batch)
        self.optimiser.step(policy_loss + self.options.vf_coef * value_loss)
        self.averages.add(policy_loss, value_loss, accuracy)

    @torch.no_grad()
    def _validate(self) -> None:
        sums, total, random = np.zeros(len(METRICS)), 0, np.random.default_rng(0)
        for window in self.examples.windows() if self.options.validation else ():
            hidden_state, order = torch.zeros_like(self.hidden_state), self._order(window, window.held_out, random)
            for examples, batch in chain.from_iterable(self._chunks(window, order, random)):
                sums += examples * self._metrics(hidden_state, *batch).cpu().numpy()
                total += examples
        if total:
            for name, figure in zip(METRICS, sums, strict=True):
                self.logger.record(f"validation/{name}", figure / total)

    def dump_logs(self) -> None:
        for name, mean in (self.averages.drain() | {"learning_rate": self.optimiser.rate.item()}).items():
            self.logger.record(f"train/{name}", mean)
        self.logger.dump(self.num_timesteps)

    def checkpoint(self) -> Checkpoint:
        return network_checkpoint(self.network, self.job.game, self.examples.reward, self.name, self.num_timesteps)

    def _tensors(self) -> dict[str, dict[str, Tensor]]:
        return {
            "optimiser": self.optimiser.tensors(),
            "standardisers": self.network.standardisers.state_dict(),
            "memory": {"network": self.hidden_state} if self.network.core else {},
        }

    def arrays(self) -> Arrays:
        return to_arrays(**self._tensors())

    def restore(self, arrays: Arrays, steps: int) -> None:
        self.num_timesteps = steps
        from_arrays(arrays, **self._tensors())
