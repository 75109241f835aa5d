"""Finds the rare, wild values of a feature, such as a sensor's error code."""

import torch
from torch import Tensor, nn

USUAL_SHARE = 0.95  # of the values that differ from the median
FENCE = 8.0  # times the largest usual deviation
EXPONENTS = range(-126, 130)  # of float32


class Fence(nn.Module):
    """How far from its median each feature may lie. It counts the deviations that it has seen, by their power of two.

    Values that equal the median don't count, so a flag that is seldom set is not wild.
    """

    counts: Tensor  # [feature, exponent]

    def __init__(self, features: int) -> None:
        super().__init__()
        self.register_buffer("counts", torch.zeros((features, len(EXPONENTS))), persistent=False)

    @property
    def evidence(self) -> Tensor:
        return self.counts.sum(1)

    def add(self, deviations: Tensor) -> None:
        """They are shaped [sample, feature], and NaN doesn't count."""
        sizes = deviations.nan_to_num(0).abs().T
        bins = (sizes.log2().ceil() - EXPONENTS.start).clamp(0, len(EXPONENTS) - 1).long()
        self.counts.scatter_add_(1, bins, (sizes > 0).float())

    def distance(self) -> Tensor:
        """It is infinite for a feature that has never varied."""
        below = self.counts.cumsum(1)
        total = below[:, -1:]
        exponents = (below < USUAL_SHARE * total).sum(1) + EXPONENTS.start
        return torch.where(total[:, 0] > 0, FENCE * exponents.float().exp2(), torch.inf)
