"""Brings observations of any size and offset to the range that a network can learn from."""

import torch
from torch import Tensor, nn

from sparring.envs.core.interface.env import ObservationSpec
from sparring.models.scaling.outliers import Fence

WIDEST = 2.0  # the most that a feature's lowest and highest values end up apart
CLIP = 10.0  # for wild values, and those unlike any seen in training
SQUARABLE = 1e17  # in float32, with room for a sum
SAMPLED_ROWS = 64  # of each batch, to find what is usual
ENOUGH_EVIDENCE = 64  # deviations, after which a fence is trusted over the statistics from before it
FAR_BEYOND = 16  # fences


class Standardiser(nn.Module):
    """Running statistics of each feature: a number of a vector, a channel of an image, or a column of entities.

    A feature loses its mean, and is divided by its standard deviation or a share of its range, whichever is larger.
    The range keeps a rare event from becoming a huge input. A feature that has never varied is only scaled to 1: a
    network whose inputs were all 0 could not learn. Wild values stay out of the statistics.
    """

    statistics: Tensor  # count, mean, summed squared deviations, lowest and highest
    mean: Tensor
    gain: Tensor

    def __init__(self, observation: ObservationSpec) -> None:
        super().__init__()
        self.has_entities = observation.entities
        self.feature_axis = 2 if self.has_entities else 1
        self.axes = tuple(axis for axis in range(len(observation.shape) + 1) if axis != self.feature_axis)
        shape = tuple(1 if axis in self.axes else size for axis, size in enumerate((1, *observation.shape)))
        self.register_buffer("statistics", torch.zeros((5, *shape), dtype=torch.float64))
        self.register_buffer("mean", torch.zeros(shape))
        self.register_buffer("gain", torch.zeros(shape))
        self.fence = Fence(shape[self.feature_axis])

    def forward(self, values: Tensor) -> Tensor:
        return (values.float() - self.mean).mul_(self.gain).clamp_(-CLIP, CLIP)

    def sample(self, values: Tensor, valid: Tensor) -> Tensor:
        """Some of the values, shaped [sample, feature], with NaN for those that don't count."""
        stride = (len(values) // SAMPLED_ROWS) | 1  # odd, so that it meets different games
        values = values[::stride].float()
        sample = torch.where(self._counted(values, valid[::stride]), values, torch.nan)
        return sample.movedim(self.feature_axis, -1).flatten(0, -2)

    def tamed(self, values: Tensor, sample: Tensor) -> Tensor:
        """The values, with the median in place of the wild ones. It learns from the `sample` what is usual."""
        median = sample.nanmedian(0).values
        was_unsure = self.fence.evidence < ENOUGH_EVIDENCE
        self.fence.add(sample - median)
        distance = self.fence.distance().clamp(max=SQUARABLE).view_as(self.mean)
        self._forget_wild_start(distance, was_unsure & (self.fence.evidence >= ENOUGH_EVIDENCE))

        median = median.view_as(self.mean)
        median = torch.where(median.isnan(), self.mean, median)
        count, _, _, lowest, highest = self.statistics.float()
        lowest = torch.where(count > 0, lowest, median).minimum(median - distance)
        highest = torch.where(count > 0, highest, median).maximum(median + distance)
        values = values.float()
        return torch.where(values.clamp(lowest, highest) == values, values, median)

    def _forget_wild_start(self, distance: Tensor, is_due: Tensor) -> None:
        """A wild value gets in if it comes before a feature has varied. Its statistics then begin again."""
        count, _, squares, lowest, highest = self.statistics
        span = highest - lowest
        was_rare = squares < count * (span / 4) ** 2
        self.statistics.masked_fill_(is_due.view_as(span) & was_rare & (span > FAR_BEYOND * distance), 0)

    def _counted(self, values: Tensor, valid: Tensor) -> Tensor:
        counted = valid.view(-1, *[1] * (values.dim() - 1))
        return counted & (values[:, :, :1] != 0) if self.has_entities else counted

    def summarise(self, values: Tensor, valid: Tensor) -> Tensor:
        """The statistics of the valid rows. It never waits for the device."""
        values = values.float()
        counted = self._counted(values, valid).float()
        # Deviations from a valid sample keep their precision, and are 0 for the rows that don't count.
        first = counted.flatten().argmax()[None]
        origin = (values.flatten(0, 1) if self.has_entities else values).index_select(0, first)
        origin = origin[None] if self.has_entities else origin.amax(self.axes, keepdim=True)
        deviations = (values - origin).mul_(counted)
        count = counted.sum().double() * (values.numel() // self.mean.numel() // counted.numel())
        lowest = deviations.amin(self.axes, keepdim=True).double()
        highest = deviations.amax(self.axes, keepdim=True).double()
        total = deviations.sum(self.axes, keepdim=True).double()
        shift = total / count.clamp(min=1)
        squares = deviations.square_().sum(self.axes, keepdim=True).double() - shift * total
        return torch.stack(
            [count.expand_as(shift), origin + shift, squares.clamp(min=0), origin + lowest, origin + highest]
        )

    def merge(self, summary: Tensor) -> None:
        """Adds in what `summarise` found (Chan, Golub and LeVeque, 1979)."""
        count, mean, squares, lowest, highest = self.statistics
        more, other_mean, other_squares, low, high = summary
        share = more / (count + more).clamp(min=1)
        difference = other_mean - mean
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
