"""Supervised pretraining: the policy fits an expert's choices, and the value fits its returns."""

from collections.abc import Iterator
from itertools import chain, count
from math import ceil, prod
from typing import Annotated, Self, TypeAlias

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from sparring.checkpoints.checkpoint import Checkpoint
from sparring.checkpoints.traces import Traces
from sparring.configs.options import Options
from sparring.envs.core.styles import STYLE
from sparring.errors import UserError
from sparring.models.distributions import Categorical
from sparring.train.algorithms.deep_learner import DeepLearner
from sparring.train.hardware.graphs import graphed
from sparring.train.imitation.dataset import PADDING, ShuffleBuffer, TraceDataset
from sparring.train.job import Job
from sparring.train.updates.scaling import learnt_scale, scale_for, tamed, update_standardisers

CHUNK_NUMBERS = 2**22  # observations are made, and sent to the device, about this many numbers at a time

MOST_VALIDATIONS = 20

Chance = Annotated[float, Field(ge=0, le=1)]
Minibatch: TypeAlias = tuple[int, list[Tensor]]  # how many examples it has, and the columns that `_metrics` takes


class CloneOptions(Options):
    epochs: int = Field(10, ge=1)
    """Passes over the traces."""
    least_updates: int = Field(0, ge=0, le=10**9)
    """Few traces get as many further passes as make this many updates."""
    steps: int | None = Field(None, ge=1, lt=10**12)
    """The most examples. The run's `steps` limit them too, but only if it does nothing but clone."""
    quality: float = Field(0.9, ge=0, lt=1)
    """Logs, and the games of several agents, are weighted until their mean return is this far from random play's to
    the best. With 0, all count alike."""
    smoothing: float = Field(0.0, ge=0, lt=1)
    """The share of each label that is spread over the legal actions, so that the clone can still explore."""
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
    """For an LSTM: how many steps its gradient goes back. Its hidden state goes on through the whole episode."""
    style_kept: tuple[Chance, Chance] = (0.8, 0.5)
    """For a network that sees `style`: the chances that it is shown an episode's order, and its counts."""
    symmetries: bool = True
    """In a game that has symmetries, show each position under one of them, drawn afresh in each epoch."""

    def for_trial(self) -> Self:
        """For a few games of random play."""
        return self.model_copy(update={"won_only": False, "validation": 0.0})


class FinetuneOptions(CloneOptions):
    epochs: int = Field(1, ge=1)
    """Passes over the traces."""
    learning_rate: float = Field(3e-4, ge=0)
    """Adam's rate at the start. It falls to 0 in a straight line."""
    won_only: bool = True
    """Learn only from games that were won, and with many units only from their survivors."""


class Cloning(DeepLearner):
    """Counts one step for each example that it trains on."""

    name = "clone"
    summary = "supervised pretraining on traces."
    Options = CloneOptions
    traces = "needed"
    ended_by = "epochs"
    update_metrics = ("policy_loss", "value_loss", "accuracy")

    def __init__(self, job: Job, options: CloneOptions) -> None:
        super().__init__(job, options, max_grad_norm=5.0)
        assert job.traces is not None  # the config insists
        network = self.network
        names = network.options.observation
        experts = Traces.by_expert(job.traces)
        earlier = [traces for folder in job.earlier_traces for traces in Traces.by_expert(folder).values()]
        self.accuracy: float | None = None  # on the held-out episodes
        self.dataset = TraceDataset(
            experts, job.game, names, job.reward, options.validation, options.won_only, options.quality, earlier
        )
        if job.reward.adaptive:
            scale = learnt_scale(job.start) or scale_for(self.dataset.typical_returns())
            self.dataset.reward = job.reward.scaled(scale)
        self.styles = self.styles | self.dataset.styles()
        self.update = graphed(self._update, job.gpu.graphs is True)
        # With an LSTM, a minibatch is the next steps of several slots, each of which holds whole episodes.
        self.length = options.sequence_length if network.core else 1
        self.slots = max(1, options.batch_size // self.length)
        self.batch_size = self.slots * self.length
        self.hidden_state = network.initial_state(self.slots)
        numbers = sum(prod(spec.shape) for spec in network.observations)
        self.chunk_size = self.batch_size * min(64, max(1, CHUNK_NUMBERS // (numbers * self.batch_size)))

    @classmethod
    def check(cls, job: Job, options: CloneOptions) -> None:
        if options.won_only and not job.game.has_wins:
            raise UserError(f"nobody wins {job.game.name}, so there are no won games to learn from")
        super().check(job, options)

    @classmethod
    def why_games_stay_on_cpu(cls, job: Job, options: CloneOptions) -> str | None:
        return "cloning plays no games"

    @property
    def epochs(self) -> int:
        updates = ceil(self.dataset.training_size / self.batch_size)
        return max(self.options.epochs, ceil(self.options.least_updates / updates))

    def planned_steps(self, steps: int) -> int:
        limits = [self.epochs * self.dataset.training_size, self.options.steps, self.job.only_clones and steps]
        return min(filter(None, limits))

    def findings(self, score: float) -> str:
        if self.accuracy is None:
            sentences = ["None of the episodes that count was held out, so the clone's match is unknown."]
        else:
            sentences = [f"The clone matches {self.accuracy:.1%} of the moves in held-out episodes."]
        if scores := self.dataset.scores():
            plain, weighted = scores
            theirs = f"the expert {plain:,.4g} in its traces"
            if self.dataset.weighting.steepness:
                theirs = f"the traces {plain:,.4g}, or {weighted:,.4g} as it has weighted them"
            sentences.append(f"It scores {score:,.4g}, and {theirs}.")
        if (epochs := self.num_timesteps / self.dataset.training_size) < self.epochs:
            sentences.append(f"Its steps ended it after {epochs:.2g} of {self.epochs} epochs.")
        return " ".join(sentences)

    def _iterations(self, total: int) -> Iterator[None]:
        if self.network.standardisers and not self.num_timesteps:
            self._fit_standardisers()
        between_validations = self.dataset.training_size * ceil(self.epochs / MOST_VALIDATIONS)
        for chunk in self._remaining_chunks(total):
            for examples, batch in chunk:
                self.optimiser.rate.fill_(self.options.learning_rate * (1 - self.num_timesteps / total))
                with self.network.seeded(self.job.seed + self.num_timesteps):
                    self.update(*batch)
                self.num_timesteps += examples
            if self.num_timesteps >= total or self.num_timesteps % between_validations == 0:
                self._validate()
            yield

    def _remaining_chunks(self, total: int) -> Iterator[list[Minibatch]]:
        """Shuffled epochs, up to `total` examples. After a resume, those already trained on are passed over."""
        size = self.dataset.training_size
        for epoch in count(self.num_timesteps // size):
            random = np.random.default_rng([self.job.seed, epoch])
            position = epoch * size
            for buffer in self.dataset.buffers(random):
                order = self._order(buffer, buffer.training, random)
                counts = position + np.cumsum(order != PADDING)
                position += int(buffer.training.sum())
                order[counts > total] = PADDING
                first, last = np.searchsorted(counts, [self.num_timesteps + 1, total])
                if self.network.core:  # its minibatches must stay whole
                    first -= first % self.batch_size
                    last += self.batch_size - 1 - last % self.batch_size
                # A buffer that is passed over still draws its random numbers, so that later ones get the same.
                remaining = order[first : last + 1] if position > self.num_timesteps else order[:0]
                yield from self._chunks(buffer, remaining, random)
                if self.num_timesteps >= total:
                    return

    def _fit_standardisers(self) -> None:
        random = np.random.default_rng(self.job.seed)
        for buffer in self.dataset.buffers():
            for batches in self._chunks(buffer, np.flatnonzero(buffer.training), random):
                _, _, _, weights, _, *seen = map(torch.cat, zip(*(batch for _, batch in batches), strict=True))
                observations = dict(zip(self.network.options.observation, seen, strict=True))
                update_standardisers(self.network, observations, weights > 0)

    def _order(self, buffer: ShuffleBuffer, chosen: np.ndarray, random: np.random.Generator) -> np.ndarray:
        if self.network.core:
            return buffer.sequences(chosen, self.slots, self.length, random)
        return random.permutation(np.flatnonzero(chosen))

    def _chunks(
        self, buffer: ShuffleBuffer, order: np.ndarray, random: np.random.Generator
    ) -> Iterator[list[Minibatch]]:
        """These rows on the device, many minibatches at a time."""
        device = self.job.device
        dataset = self.dataset
        names = self.network.options.observation
        styled_rows = len(buffer.ends) if dataset.statistic else 0
        kept = random.random((styled_rows, 2)) < self.options.style_kept
        game = dataset.game.simulator if self.options.symmetries else None
        images = len(game.symmetric_actions) if game and not self.network.core else 1
        symmetries = random.integers(images, size=len(buffer.labels)) if images > 1 else None
        for first in range(0, len(order), self.chunk_size):
            rows = order[first : first + self.chunk_size]
            positions = {name: array.take(rows, 0) for name, array in buffer.positions.items()}
            labels = buffer.labels[rows]
            masks = buffer.masks[rows]
            if game and symmetries is not None:
                actions = game.symmetric_actions[symmetries[rows]]
                positions["states"] = game.transformed(positions["states"], symmetries[rows])
                labels = actions[np.arange(len(rows)), labels]
                np.put_along_axis(masks, actions, masks.copy(), axis=1)
            seen = {name: dataset.game.observe(name, positions, threads=self.job.threads) for name in names}
            ends = buffer.ends[rows]
            real = rows != PADDING
            if dataset.statistic and buffer.z is not None:
                wanted = dataset.statistic.kept(buffer.z[ends], kept[ends])
                seen[STYLE] = dataset.statistic.observe(wanted, buffer.z[rows])
            continues = real & (rows + 1 < buffer.memory_ends[rows])
            arrays = (labels, masks, buffer.returns[rows], real * buffer.weights[rows], continues)
            columns = [torch.from_numpy(array) for array in (*arrays, *seen.values())]
            if device.type != "cpu":
                columns = [column.pin_memory().to(device, non_blocking=True) for column in columns]
            parts = (slice(start, start + self.batch_size) for start in range(0, len(rows), self.batch_size))
            yield [(int(real[part].sum()), [column[part] for column in columns]) for part in parts]

    def _metrics(self, hidden_state: Tensor, *batch: Tensor) -> Tensor:
        """The `update_metrics` of a minibatch. Carries `hidden_state` on to the next."""
        labels, masks, returns, weights, continues, *seen = batch
        observations = dict(zip(self.network.options.observation, seen, strict=True))
        logits, values, after = self.network.unroll(observations, hidden_state.clone(), continues.view(self.length, -1))
        hidden_state.copy_(after.detach())
        policy = self.network.distribution(logits, masks)
        returns = tamed(returns) if self.job.reward.adaptive else returns
        errors = (values[0] - returns.nan_to_num()) * returns.isfinite()
        losses = -policy.log_prob(labels)
        if (smoothing := self.options.smoothing) and isinstance(policy, Categorical):
            spread = -policy.log_probs.where(masks.T, 0).sum(0) / masks.sum(1).clamp(min=1)
            losses = losses + smoothing * (spread - losses)
        terms = [losses, errors.square(), policy.favours(labels).float()]
        return torch.stack(terms) @ (weights / weights.sum())

    def _update(self, *batch: Tensor) -> None:
        policy_loss, value_loss, accuracy = self._metrics(self.hidden_state, *batch)
        loss = policy_loss + self.options.vf_coef * value_loss
        self._step(*self._differentiate(loss, policy_loss, value_loss, accuracy))

    @torch.no_grad()
    def _validate(self) -> None:
        if not self.options.validation:
            return
        sums = np.zeros(len(self.update_metrics))
        total = 0
        random = np.random.default_rng(0)
        for buffer in self.dataset.buffers():
            hidden_state = torch.zeros_like(self.hidden_state)
            order = self._order(buffer, buffer.held_out, random)
            for examples, batch in chain.from_iterable(self._chunks(buffer, order, random)):
                sums += examples * self._metrics(hidden_state, *batch).cpu().numpy()
                total += examples
        if total:
            self.accuracy = sums[-1] / total
            for name, summed in zip(self.update_metrics, sums, strict=True):
                self.metrics.record(f"validation/{name}", summed / total)

    def checkpoint(self) -> Checkpoint:
        return self._checkpoint(self.dataset.reward)

    def _tensors(self) -> dict[str, dict[str, Tensor]]:
        return super()._tensors() | {"memory": {"network": self.hidden_state} if self.network.core else {}}


class Finetuning(Cloning):
    name = "finetune"
    summary = "further cloning, at a lower rate and only on won games."
    Options = FinetuneOptions
