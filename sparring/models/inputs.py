"""Turn each kind of observation into a vector of `size` numbers."""

from collections.abc import Sequence
from functools import reduce
from math import prod
from typing import Any

import torch
from torch import Tensor, nn

from sparring.envs.core.interface.env import ObservationSpec
from sparring.errors import UserError
from sparring.models.functions import suits_kernels
from sparring.models.layers import Convolution, Dense, Residual, activated
from sparring.models.options import NetworkOptions
from sparring.models.scaling.standardiser import Standardiser


def input_for(observation: ObservationSpec, options: NetworkOptions) -> "Input | Entities":
    return Entities(observation, options) if observation.entities else Input(observation, options)


def _geometry(shape: tuple[int, ...], layer: int, options: NetworkOptions) -> tuple[int, int, int, int]:
    """The side and the stride of that convolution over an image of that shape, and its padding in rows and columns."""
    if options.kernels:
        return options.kernels[layer], options.strides[layer], 0, 0
    if options.keep_size or min(shape[1:]) < 5:
        return 3, 1, 1, 1
    stride = 1 if layer == 0 else 2
    # A side is padded where the last row or column would otherwise go unseen.
    rows, columns = (int((length - 3) % stride != 0) for length in shape[1:])
    return 3, stride, rows, columns


class Input(nn.Module):
    """A vector as it is, or an image through a CNN or a ResNet."""

    def __init__(self, observation: ObservationSpec, options: NetworkOptions) -> None:
        super().__init__()
        self.is_image = len(observation.shape) == 3
        self.scale = 1 / observation.unit
        self.layers: Any = nn.Sequential()
        shape = observation.shape
        self.multiplications = 0
        for index, channels in enumerate(options.channels if self.is_image else ()):
            side, stride, rows, columns = _geometry(shape, index, options)
            if side > min(shape[1:]) + 2 * max(rows, columns):
                raise UserError(
                    f"network.kernels: a {side}x{side} kernel doesn't fit {observation.name}, "
                    f"which is only {shape[1]}x{shape[2]} at that layer"
                )
            self.layers.extend(
                activated(Convolution(shape[0], channels, side, stride, (rows, columns)), options.activation)
            )
            self.layers.extend([Residual(channels, options.activation) for _ in range(options.residual_blocks)])
            weights = channels * (shape[0] * side**2 + 2 * options.residual_blocks * channels * 9)
            shape = (
                channels,
                (shape[1] + 2 * rows - side) // stride + 1,
                (shape[2] + 2 * columns - side) // stride + 1,
            )
            self.multiplications += weights * prod(shape[1:])
        self.shape = shape
        self.size = prod(shape)
        self.skips_zeros = False
        if observation.is_binary and self.layers:
            first: Any = self.layers[0]
            self.skips_zeros = first.has_relu and first.stride == (1, 1)

    def forward(self, values: Tensor, dtype: torch.dtype, standardiser: Standardiser | None) -> Tensor:
        are_bytes = (values.dtype, dtype) == (torch.uint8, torch.float32) and not standardiser
        if self.skips_zeros and are_bytes and suits_kernels(values):
            first, *others = self.layers
            return reduce(lambda images, layer: layer(images), others, first.forward_sparse(values)).flatten(1)
        return self.layers(self.scaled(values, dtype, standardiser)).flatten(1)

    def scaled(self, values: Tensor, dtype: torch.dtype, standardiser: Standardiser | None) -> Tensor:
        """What its first layer takes."""
        values = standardiser(values) if standardiser else values
        if self.is_image:
            values = values.permute(0, 2, 3, 1).contiguous()
        return values.to(dtype) if standardiser or self.scale == 1 else values.to(dtype) * self.scale


class CellPolicy(nn.Linear):
    """The logits of the moves at each cell of an image, from the channels at that cell."""

    def __init__(self, inputs: Sequence[nn.Module], actions: int) -> None:
        images = {index: part for index, part in enumerate(inputs) if isinstance(part, Input) and part.is_image}
        if not images:
            raise UserError("network.cell_policy needs an image among network.observation")
        source, image = next(iter(images.items()))
        channels = image.shape[0]
        cells = prod(image.shape[1:])
        if actions < cells:
            raise UserError(f"network.cell_policy needs an action for each of the {cells} cells, not only {actions}")
        super().__init__(channels, actions // cells)
        self.source = source
        self.size = actions // cells * cells

    def logits(self, parts: Sequence[Tensor]) -> Tensor:
        """Shaped [action, batch], from the outputs of the inputs."""
        cells = parts[self.source].float().unflatten(1, (-1, self.in_features))
        return self(cells).permute(2, 1, 0).flatten(0, 1)


class Entities(nn.Module):
    """A transformer over a list, pooled by mean and maximum. Neither the order nor the padding reaches its output."""

    def __init__(self, observation: ObservationSpec, options: NetworkOptions) -> None:
        super().__init__()
        width = options.entity_width
        self.embedding = nn.Sequential(*activated(Dense(observation.shape[1], width), options.activation))
        self.layers = nn.ModuleList(
            nn.TransformerEncoderLayer(width, options.entity_heads, 2 * width, 0.0, batch_first=True, norm_first=True)
            for _ in range(options.entity_layers)
        )
        self.size = 2 * width
        self.multiplications = observation.shape[0] * sum(weights.numel() for weights in self.parameters())

    def forward(self, values: Tensor, dtype: torch.dtype, standardiser: Standardiser | None) -> Tensor:
        present = values[:, :, :1] != 0
        count = present.sum(1)
        hidden = self.embedding(torch.where(present, standardiser(values) if standardiser else values.float(), 0.0))
        for layer in self.layers:  # attention over nothing would be NaN, so an empty list masks nothing
            hidden = layer(hidden, src_key_padding_mask=~present[:, :, 0] & (count > 0))
        mean = torch.where(present, hidden, 0.0).sum(1) / count.clamp(min=1)
        most = torch.where(present, hidden, -1e4).amax(1) * (count > 0)
        return torch.cat([mean, most], 1).to(dtype)
