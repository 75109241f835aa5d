"""Fixed observations. A user's module that gives the same outputs for them is taken to be the same module."""

from collections.abc import Iterator, Sequence
from math import prod
from typing import TypeAlias

import torch
from torch import Tensor

from sparring.envs.core.interface.env import ObservationSpec

Example: TypeAlias = dict[str, Tensor]  # a small batch of each observation

ROWS = 2
SIZES = (1.0, 1.0, 10.0, 10.0, 300.0)  # an example for each, with numbers up to that size where the bounds allow
GOLDEN_RATIO = (5**0.5 - 1) / 2  # its multiples fill 0 to 1 evenly, and no release of a generator can change them


def binary_example(observations: Sequence[ObservationSpec], rows: int = ROWS) -> Example:
    example = {}
    for spec in observations:
        ones = torch.arange(rows * prod(spec.shape)) % 3 == 0
        example[spec.name] = ones.view(rows, *spec.shape) * spec.unit
    return example


def varied_examples(observations: Sequence[ObservationSpec]) -> Iterator[Example]:
    for number, size in enumerate(SIZES):
        yield {spec.name: _spread_over_bounds(spec, size, number) for spec in observations}


def _spread_over_bounds(spec: ObservationSpec, size: float, number: int) -> Tensor:
    count = ROWS * prod(spec.shape)
    shares = (torch.arange(number * count, (number + 1) * count, dtype=torch.float64) * GOLDEN_RATIO).frac()
    nearest_to_0 = min(max(0.0, spec.low), spec.high)
    low = max(spec.low, nearest_to_0 - size)
    high = min(spec.high, nearest_to_0 + size)
    values = (low + shares * (high - low)).float().view(ROWS, *spec.shape)
    return values.round() if spec.dtype == "uint8" else values
