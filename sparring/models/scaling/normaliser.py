"""The fixed statistics of Stable-Baselines3's `VecNormalize`, as a network's first layer."""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor, nn

from sparring.envs.core.interface.env import ObservationSpec


class Normaliser(nn.Module):
    """Turns a raw observation into the one that the network was trained on."""

    mean: Tensor
    deviation: Tensor
    clip: Tensor

    def __init__(self, observation: ObservationSpec, statistics: Mapping[str, np.ndarray]) -> None:
        super().__init__()
        self.unit = observation.unit
        for name in ("mean", "deviation", "clip"):
            self.register_buffer(name, torch.tensor(statistics[name]))

    def forward(self, values: Tensor) -> Tensor:
        normalised = (values.float() - self.mean) / self.deviation
        # The network divides bytes by their unit, and what it was trained on was no longer bytes.
        return normalised.clamp(-self.clip, self.clip) * self.unit
