"""torch's layers, made to compute in their input's dtype and to train faster on a CPU."""

from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from sparring.models.functions import LinearReLU, Patches, SparseConvReLU, suits_kernels


def _linear(values: Tensor, weight: Tensor, bias: Tensor, has_relu: bool) -> Tensor:
    if has_relu and values.dim() == 2 and torch.is_grad_enabled() and suits_kernels(values):
        return LinearReLU.apply(values, weight, bias)
    outputs = functional.linear(values, weight.to(values.dtype), bias.to(values.dtype))
    return outputs.relu_() if has_relu else outputs


class Dense(nn.Linear):
    has_relu = False

    def forward(self, values: Tensor) -> Tensor:
        return _linear(values, self.weight, self.bias, self.has_relu)


class Convolution(nn.Conv2d):
    """A convolution of images shaped [batch, y, x, channel]."""

    has_relu = False

    def forward(self, images: Tensor) -> Tensor:
        weight = self.weight.to(images.dtype)
        bias = cast(Tensor, self.bias).to(images.dtype)
        if not suits_kernels(images):
            outputs = functional.conv2d(images.permute(0, 3, 1, 2), weight, bias, self.stride, self.padding)
            return (outputs.relu_() if self.has_relu else outputs).permute(0, 2, 3, 1)
        # On small images, a CPU trains faster on one matrix product over the patches.
        if any(self.padding):
            rows, columns = map(int, self.padding)
            images = functional.pad(images, (0, 0, columns, columns, rows, rows))
        patches = Patches.apply(images, self.kernel_size[0], self.stride[0])
        outputs = _linear(patches.flatten(3).flatten(0, 2), weight.permute(0, 2, 3, 1).flatten(1), bias, self.has_relu)
        return outputs.view(*patches.shape[:3], -1)

    def forward_sparse(self, planes: Tensor) -> Tensor:
        """The same at a stride of 1 and with a ReLU, from bytes shaped [batch, channel, y, x], skipping their zeros."""
        return SparseConvReLU.apply(planes, self.weight, self.bias, self.padding)


def activated(layer: Dense | Convolution, activation: str) -> list[nn.Module]:
    """A layer and what follows it. It applies a ReLU itself, which saves passes over the memory."""
    layer.has_relu = activation == "relu"
    return [layer, nn.Identity() if layer.has_relu else nonlinearity(activation)]


def nonlinearity(activation: str) -> nn.Module:
    return nn.ReLU(inplace=True) if activation == "relu" else nn.Tanh()


class Residual(nn.Module):
    def __init__(self, channels: int, activation: str) -> None:
        super().__init__()
        first, last = (Convolution(channels, channels, 3, 1, (1, 1)) for _ in range(2))
        self.first, self.between = activated(first, activation)
        self.last = last
        self.nonlinearity = nonlinearity(activation)

    def forward(self, images: Tensor) -> Tensor:
        return self.nonlinearity(images + self.last(self.between(self.first(images))))


class LSTM(nn.Module):
    """Unlike torch's, it can forget in the middle of a sequence. Its hidden state is the output and then the cell."""

    def __init__(self, inputs: int, size: int) -> None:
        super().__init__()
        # W_ih and W_hh, under the names that checkpoints store.
        self.size = size
        self.seen = nn.Linear(inputs, 4 * size)
        self.recalled = nn.Linear(size, 4 * size, bias=False)

    def forward(
        self, inputs: Tensor, hidden_state: Tensor, continues: Tensor, movers: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """`inputs` is [time, row, input]. Where `continues` is false, the row's hidden state is then cleared."""
        steps = list(zip(self.seen(inputs).unbind(), continues[:, :, None].float().unbind(), strict=True))
        if movers is not None and hidden_state.shape[1] > 2 * self.size:
            return self._by_player(steps, hidden_state, movers.view_as(continues))
        output, cell = hidden_state.chunk(2, 1)
        outputs = []
        for seen, kept in steps:
            output, cell = self._step(seen, output, cell)
            outputs.append(output)
            output = output * kept
            cell = cell * kept
        return torch.stack(outputs), torch.cat([output, cell], 1)

    def _by_player(
        self, steps: list[tuple[Tensor, Tensor]], hidden_state: Tensor, movers: Tensor
    ) -> tuple[Tensor, Tensor]:
        """A row has a hidden state for each player, and a step reads and writes only the mover's."""
        memories = hidden_state.unflatten(1, (-1, 2 * self.size))
        players = torch.arange(memories.shape[1], device=movers.device)[:, None]
        outputs = []
        for (seen, kept), is_mover in zip(steps, movers[:, :, None, None] == players, strict=True):
            output, cell = self._step(seen, *(memories * is_mover).sum(1).chunk(2, 1))
            outputs.append(output)
            memories = torch.where(is_mover, torch.cat([output, cell], 1)[:, None], memories) * kept[:, None]
        return torch.stack(outputs), memories.flatten(1)

    def _step(self, seen: Tensor, output: Tensor, cell: Tensor) -> tuple[Tensor, Tensor]:
        gates, candidate = torch.addmm(seen, output, self.recalled.weight.T).split([3 * self.size, self.size], 1)
        input_gate, forget_gate, output_gate = gates.sigmoid().chunk(3, 1)
        cell = torch.addcmul(forget_gate * cell, input_gate, candidate.tanh())
        return output_gate * cell.tanh(), cell
