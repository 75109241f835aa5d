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
        weight, bias = self.weight.to(images.dtype), cast(Tensor, self.bias).to(images.dtype)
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
        (self.first, self.between), self.last = activated(first, activation), last
        self.nonlinearity = nonlinearity(activation)

    def forward(self, images: Tensor) -> Tensor:
        return self.nonlinearity(images + self.last(self.between(self.first(images))))


class LSTM(nn.Module):
    """Unlike torch's, it can forget in the middle of a sequence. Its hidden state is the output and then the cell."""

    def __init__(self, inputs: int, size: int) -> None:
        super().__init__()
        # W_ih and W_hh, under the names that checkpoints store.
        self.size, self.seen, self.recalled = size, nn.Linear(inputs, 4 * size), nn.Linear(size, 4 * size, bias=False)

    def forward(self, inputs: Tensor, hidden_state: Tensor, continues: Tensor) -> tuple[Tensor, Tensor]:
        """`inputs` is [time, row, input]. Where `continues` is false, the row's hidden state is then cleared."""
        (output, cell), outputs, weight = hidden_state.chunk(2, 1), [], self.recalled.weight.T
        for seen, kept in zip(self.seen(inputs).unbind(), continues[:, :, None].float().unbind(), strict=True):
            gates, candidate = torch.addmm(seen, output, weight).split([3 * self.size, self.size], 1)
            input_gate, forget_gate, output_gate = gates.sigmoid().chunk(3, 1)
            cell = torch.addcmul(forget_gate * cell, input_gate, candidate.tanh())
            outputs.append(output_gate * cell.tanh())
            output, cell = outputs[-1] * kept, cell * kept
        return torch.stack(outputs), torch.cat([output, cell], 1)
