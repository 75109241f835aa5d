"""Brings observations of any size and offset to the range that a network can learn from."""

import torch
from torch import Tensor, nn

from sparring.envs.core.env import ObservationSpec

WIDEST = 2.0  # the most that a feature's lowest and highest values end up apart
CLIP = 10.0  # for values unlike any seen in training


class Standardiser(nn.Module):
    """Running statistics of each feature: a number of a vector, a channel of an image, or a column of entities.

    A feature loses its mean, and is divided by its standard deviation or a share of its range, whichever is larger.
    The range keeps a rare event from becoming a huge input. A feature that has never varied is only scaled to 1: a
    network whose inputs were all 0 could not learn.
    """

    statistics: Tensor  # count, mean, summed squared deviations, lowest and highest
    mean: Tensor
    gain: Tensor

    def __init__(self, observation: ObservationSpec) -> None:
        super().__init__()
        self.has_entities, shape = observation.entities, observation.shape
        self.axes = (0, 1) if self.has_entities else (0, 2, 3) if len(shape) == 3 else (0,)
        shape = tuple(1 if axis in self.axes else size for axis, size in enumerate((1, *shape)))
        self.register_buffer("statistics", torch.zeros((5, *shape), dtype=torch.float64))
        self.register_buffer("mean", torch.zeros(shape))
        self.register_buffer("gain", torch.zeros(shape))

    def forward(self, values: Tensor) -> Tensor:
        return (values.float() - self.mean).mul_(self.gain).clamp_(-CLIP, CLIP)

    def summarise(self, values: Tensor, valid: Tensor) -> Tensor:
        """The statistics of the valid rows. It never waits for the device."""
        values, counted = values.float(), valid.view(-1, *[1] * (values.dim() - 1))
        counted = (counted & (values[:, :, :1] != 0) if self.has_entities else counted).float()
        # Deviations from a valid sample keep their precision, and are 0 for the rows that don't count.
        first = counted.flatten().argmax()[None]
        origin = (values.flatten(0, 1) if self.has_entities else values).index_select(0, first)
        origin = origin[None] if self.has_entities else origin.amax(self.axes, keepdim=True)
        deviations = (values - origin).mul_(counted)
        count = counted.sum().double() * (values.numel() // self.mean.numel() // counted.numel())
        total, lowest, highest = (
            reduce(deviations, self.axes, keepdim=True).double() for reduce in (torch.sum, torch.amin, torch.amax)
        )
        shift = total / count.clamp(min=1)
        squares = deviations.square_().sum(self.axes, keepdim=True).double() - shift * total
        return torch.stack(
            [count.expand_as(shift), origin + shift, squares.clamp(min=0), origin + lowest, origin + highest]
        )

    def merge(self, summary: Tensor) -> None:
        """Adds in what `summarise` found (Chan, Golub and LeVeque, 1979)."""
        (count, mean, squares, lowest, highest), (more, other_mean, other_squares, low, high) = self.statistics, summary
        share, difference = more / (count + more).clamp(min=1), other_mean - mean
        merged = torch.stack(
            [
                count + more,
                mean + share * difference,
                squares + other_squares + count * share * difference.square(),
                lowest.minimum(low),
                highest.maximum(high),
            ]
        )
        self.statistics.copy_(torch.where(more > 0, torch.where(count > 0, merged, summary), self.statistics))
        count, mean, squares, lowest, highest = self.statistics
        spread = (squares / count.clamp(min=1)).sqrt().maximum((highest - lowest) / WIDEST)
        self.mean.copy_(mean * (spread > 0))
        spread = torch.where(spread > 0, spread, mean.abs())
        self.gain.copy_(torch.where(spread > 1e-30, 1 / spread, 0))
