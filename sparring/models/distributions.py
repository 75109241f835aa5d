"""What a policy's outputs mean: a distribution over actions, for each step of a batch."""

from abc import ABC, abstractmethod
from functools import cached_property
from itertools import groupby
from math import log, pi
from typing import Any, Self

import torch
from torch import Tensor, nn

from sparring.envs.core.interface.actions import ActionSpace, Choices, Continuous

ILLEGAL = -1e30  # finite, so that a state with no legal action gives no NaN
LEAST_DEVIATION = 0.03  # of a Gaussian, in halves of the range. With less, a clone would leave PPO no room to explore
NEAR = 0.1  # real actions that differ by less, in the same units, count as the same


def masked(logits: Tensor, masks: Tensor | None) -> Tensor:
    return logits if masks is None else torch.where(masks, logits, ILLEGAL)


class Distribution(ABC):
    """`logits` and `masks` are shaped [batch, ...], and each method gives one value or action for each step."""

    logits: Tensor

    @abstractmethod
    def sample(self, noise: Tensor) -> Tensor:
        """`noise` is shaped like the logits. It is drawn beforehand, because a CUDA graph must draw nothing."""

    @abstractmethod
    def mode(self) -> Tensor: ...

    @abstractmethod
    def log_prob(self, actions: Tensor) -> Tensor: ...

    @abstractmethod
    def entropy(self) -> Tensor: ...

    @abstractmethod
    def kl(self, other: Self) -> Tensor:
        """KL(self || other)."""

    @abstractmethod
    def favours(self, actions: Tensor) -> Tensor:
        """Whether no action is likelier than these."""

    def overshoot(self) -> Tensor:
        """The square of how far its likeliest action lies out of bounds, in deviations."""
        return self.logits.new_zeros(len(self.logits))


class Categorical(Distribution):
    """A softmax over the legal actions."""

    def __init__(self, logits: Tensor, masks: Tensor | None) -> None:
        self.logits = logits
        self.masks = masks

    def sample(self, noise: Tensor) -> Tensor:
        return masked(self.logits + noise, self.masks).argmax(1)

    def mode(self) -> Tensor:
        return masked(self.logits, self.masks).argmax(1)

    @cached_property
    def log_probs(self) -> Tensor:
        """Shaped [action, batch], so that work over a few actions runs in vector registers across the batch."""
        return masked(self.logits.T, None if self.masks is None else self.masks.T).log_softmax(0)

    def log_prob(self, actions: Tensor) -> Tensor:
        return self.log_probs.gather(0, actions[None])[0]

    def entropy(self) -> Tensor:
        return -(self.log_probs.exp() * self.log_probs).sum(0)

    def kl(self, other: Self) -> Tensor:
        return (self.log_probs.exp() * (self.log_probs - other.log_probs)).sum(0)

    def favours(self, actions: Tensor) -> Tensor:
        return self.log_prob(actions) >= self.log_probs.amax(0)


class MultiCategorical(Distribution):
    """Independent choices. Neighbours with as many options share one `Categorical`, as if they were further steps."""

    def __init__(self, logits: Tensor, masks: Tensor | None, counts: list[int]) -> None:
        self.logits = logits
        self.groups = [(len(list(same)), count) for count, same in groupby(counts)]
        each_mask = [None] * len(self.groups) if masks is None else self._by_group(masks)
        self.parts = list(map(Categorical, self._by_group(logits), each_mask))

    def _by_group(self, values: Tensor) -> list[Tensor]:
        parts = values.split([choices * count for choices, count in self.groups], 1)
        return [part.reshape(-1, count) for part, (_, count) in zip(parts, self.groups, strict=True)]

    def _by_choice(self, method: Any, *arguments: list[Any]) -> Tensor:
        results = map(method, self.parts, *arguments)
        return torch.cat([each.view(-1, choices) for each, (choices, _) in zip(results, self.groups, strict=True)], 1)

    def _split(self, actions: Tensor) -> list[Tensor]:
        return [part.flatten() for part in actions.split([choices for choices, _ in self.groups], 1)]

    def sample(self, noise: Tensor) -> Tensor:
        return self._by_choice(Categorical.sample, self._by_group(noise))

    def mode(self) -> Tensor:
        return self._by_choice(Categorical.mode)

    def log_prob(self, actions: Tensor) -> Tensor:
        return self._by_choice(Categorical.log_prob, self._split(actions)).sum(1)

    def entropy(self) -> Tensor:
        return self._by_choice(Categorical.entropy).sum(1)

    def kl(self, other: Self) -> Tensor:
        return self._by_choice(Categorical.kl, other.parts).sum(1)

    def favours(self, actions: Tensor) -> Tensor:
        return self._by_choice(Categorical.favours, self._split(actions)).all(1)


class Gaussian(Distribution):
    """Independent normal numbers, of which `logits` holds the means and then the logs of the deviations.

    Those count in halves of each range, from its centre. Actions are in the environment's units, and a sample may lie
    outside the bounds until it is played.
    """

    def __init__(self, logits: Tensor, bounds: Tensor, keeps_in_bounds: bool) -> None:
        self.logits = logits
        self.mean, self.log_std = logits.chunk(2, 1)
        self.centre, self.half_range, self.low, self.high = bounds
        self.keeps_in_bounds = keeps_in_bounds

    def sample(self, noise: Tensor) -> Tensor:
        return self.centre + self.half_range * (self.mean + self.log_std.exp() * noise.chunk(2, 1)[0])

    def mode(self) -> Tensor:
        return (self.centre + self.half_range * self.mean).clamp(self.low, self.high)

    def log_prob(self, actions: Tensor) -> Tensor:
        errors = ((actions - self.centre) / self.half_range - self.mean) / self.log_std.exp()
        return -(0.5 * errors.square() + self.log_std + 0.5 * log(2 * pi)).sum(1)

    def entropy(self) -> Tensor:
        return (self.log_std + 0.5 + 0.5 * log(2 * pi)).sum(1)

    def kl(self, other: Self) -> Tensor:
        squares = ((2 * self.log_std).exp() + (self.mean - other.mean).square()) / (2 * other.log_std).exp()
        return (other.log_std - self.log_std + 0.5 * squares - 0.5).sum(1)

    def favours(self, actions: Tensor) -> Tensor:
        return ((actions - self.mode()).abs() <= NEAR * self.half_range).all(1)

    def overshoot(self) -> Tensor:
        if not self.keeps_in_bounds:
            return super().overshoot()
        excess = (self.centre + self.half_range * self.mean - self.mode().detach()) / self.half_range
        return (excess / self.log_std.detach().exp()).square().sum(1)


class ActionHead(nn.Module):
    """Makes a network's logits into the distribution that suits its actions."""

    bounds: Tensor

    def __init__(self, space: ActionSpace, own_units: bool = False) -> None:
        super().__init__()
        self.space = space
        self.own_units = own_units
        self.is_continuous = isinstance(space, Continuous)
        self.width = 2 * space.size if self.is_continuous else space.size  # of the logits
        if self.is_continuous:  # the deviations are learnt, but the same in every state
            self.log_std = nn.Parameter(torch.zeros(space.size))
            self.register_buffer("bounds", torch.zeros((4, space.size)))

    @torch.no_grad()
    def reset(self, log_std: float) -> None:
        if isinstance(space := self.space, Continuous):
            self.log_std.fill_(log_std)
            centre, half_range = (0.0, 1.0) if self.own_units else (space.centre, space.half_range)
            for row, values in zip(self.bounds, (centre, half_range, space.low, space.high), strict=True):
                row.copy_(torch.as_tensor(values).clamp(-1e30, 1e30))

    def logits(self, outputs: Tensor) -> Tensor:
        """From the last layer's outputs for the actions, which are shaped [output, batch]."""
        if not self.is_continuous:
            return outputs.T
        log_std = self.log_std if self.own_units else (self.log_std.exp() + LEAST_DEVIATION).log()
        return torch.cat([outputs, log_std[:, None].expand_as(outputs)]).T

    def __call__(self, logits: Tensor, masks: Tensor | None) -> Any:
        if self.is_continuous:
            return Gaussian(logits, self.bounds, keeps_in_bounds=not self.own_units)
        if isinstance(self.space, Choices):
            return MultiCategorical(logits, masks, self.space.counts)
        return Categorical(logits, masks)

    def draw_noise(self, out: Tensor, generator: torch.Generator) -> None:
        """For `Distribution.sample`."""
        self.noise_from(out.uniform_(1e-20, 1 - 1e-7, generator=generator))

    def noise_from(self, uniforms: Tensor) -> Tensor:
        """Normal noise, or Gumbel noise for choices, in the place of numbers between 0 and 1."""
        if self.is_continuous:
            return uniforms.clamp_(1e-7, 1 - 1e-7).mul_(2).sub_(1).erfinv_().mul_(2**0.5)
        return uniforms.log_().neg_().log_().neg_()
