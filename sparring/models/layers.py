"""torch's layers, made to compute in their input's dtype and to train faster on a CPU."""

from itertools import product
from typing import Any, cast

import torch
from torch import Tensor, nn
from torch.nn import functional


class Dense(nn.Linear):
    def forward(self, values: Tensor) -> Tensor:
        return functional.linear(values, self.weight.to(values.dtype), self.bias.to(values.dtype))


class ReLU(nn.ReLU):
    def forward(self, values: Tensor) -> Tensor:
        if values.dtype != torch.bfloat16 or values.requires_grad or values.is_cuda:
            return super().forward(values)
        values.view(torch.int16).clamp_(min=0)  # the same by the sign bit, and on a CPU ten times as fast
        return values


class Patches(torch.autograd.Function):
    """Every patch, shaped [batch, y, x, side, side, channel]. torch's own gradient of `unfold` is far slower."""

    @staticmethod
    def forward(context: Any, images: Tensor, side: int, stride: int) -> Tensor:
        context.shape, context.stride = images.shape, stride
        return images.unfold(1, side, stride).unfold(2, side, stride).permute(0, 1, 2, 4, 5, 3).contiguous()

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None, None]:
        (patches,), stride = gradients, context.stride
        images, (height, width) = patches.new_zeros(context.shape), patches.shape[1:3]
        for y, x in product(range(patches.shape[3]), repeat=2):
            images[:, y : y + stride * height : stride, x : x + stride * width : stride].add_(patches[:, :, :, y, x])
        return images, None, None


class Convolution(nn.Conv2d):
    """A convolution of images shaped [batch, y, x, channel]."""

    def forward(self, images: Tensor) -> Tensor:
        weight, bias = self.weight.to(images.dtype), cast(Tensor, self.bias).to(images.dtype)
        if images.is_cuda or torch.compiler.is_exporting():
            return self._conv_forward(images.permute(0, 3, 1, 2), weight, bias).permute(0, 2, 3, 1)
        # On small images, a CPU trains faster on one matrix product over the patches.
        if any(self.padding):
            rows, columns = map(int, self.padding)
            images = functional.pad(images, (0, 0, columns, columns, rows, rows))
        patches = Patches.apply(images, self.kernel_size[0], self.stride[0])
        outputs = functional.linear(patches.flatten(3).flatten(0, 2), weight.permute(0, 2, 3, 1).flatten(1), bias)
        return outputs.view(*patches.shape[:3], -1)


class Residual(nn.Module):
    def __init__(self, channels: int, nonlinearity: nn.Module) -> None:
        super().__init__()
        self.first, self.last = (Convolution(channels, channels, 3, 1, (1, 1)) for _ in range(2))
        self.nonlinearity = nonlinearity

    def forward(self, images: Tensor) -> Tensor:
        return self.nonlinearity(images + self.last(self.nonlinearity(self.first(images))))


class LSTM(nn.Module):
    """Unlike torch's, it can forget in the middle of a sequence. Its hidden state is the output and then the cell."""

    def __init__(self, inputs: int, size: int) -> None:
        super().__init__()
        self.size, self.seen, self.recalled = size, nn.Linear(inputs, 4 * size), nn.Linear(size, 4 * size, bias=False)

    def forward(self, inputs: Tensor, hidden_state: Tensor, continues: Tensor) -> tuple[Tensor, Tensor]:
        """`inputs` is [time, row, input]. Where `continues` is false, the row's hidden state is then cleared."""
        (output, cell), outputs, weight = hidden_state.chunk(2, 1), [], self.recalled.weight.T
        for seen, kept in zip(self.seen(inputs).unbind(), continues[:, :, None].float().unbind(), strict=True):
            gates, news = torch.addmm(seen, output, weight).split([3 * self.size, self.size], 1)
            write, keep, read = gates.sigmoid().chunk(3, 1)
            cell = torch.addcmul(keep * cell, write, news.tanh())
            outputs.append(read * cell.tanh())
            output, cell = outputs[-1] * kept, cell * kept
        return torch.stack(outputs), torch.cat([output, cell], 1)
