"""The kernels of `kernels.py` as functions that torch can differentiate."""

from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

from sparring.models import kernels


def suits_kernels(values: Tensor) -> bool:
    """Whether they are on the CPU, in a type that NumPy has, and nothing is recording torch's operations."""
    is_foreign = values.is_cuda or values.dtype == torch.bfloat16
    return not (is_foreign or torch.compiler.is_compiling() or torch.jit.is_tracing())


def array(values: Tensor) -> np.ndarray:
    return values.detach().contiguous().numpy()


class LinearReLU(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, inputs: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        outputs = torch.addmm(bias, inputs, weight.T).relu_()
        context.save_for_backward(inputs, weight, outputs)
        return outputs

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor | None, Tensor, Tensor]:
        inputs, weight, outputs = context.saved_tensors
        before = gradients[0].clone(memory_format=torch.contiguous_format)
        bias = outputs.new_zeros(len(weight))
        kernels.relu_gradient(array(outputs), before.numpy(), bias.numpy())
        return before @ weight if context.needs_input_grad[0] else None, before.T @ inputs, bias


class Patches(torch.autograd.Function):
    """Every patch of images shaped [batch, y, x, channel], as [batch, y, x, side, side * channel]."""

    @staticmethod
    def forward(context: Any, images: Tensor, side: int, stride: int) -> Tensor:
        count, height, width, channels = context.shape = images.shape
        context.stride = stride
        places = ((length - side) // stride + 1 for length in (height, width))
        patches = images.new_empty((count, *places, side, side * channels))
        kernels.gather_patches(array(images.flatten(2)), patches.numpy(), stride, channels)
        return patches

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None, None]:
        images = gradients[0].new_empty(context.shape)
        kernels.scatter_patches(array(gradients[0]), images.flatten(2).numpy(), context.stride, context.shape[3])
        return images, None, None


class SparseConvReLU(torch.autograd.Function):
    """A convolution of stride 1 and a ReLU, over bytes shaped [batch, channel, y, x] of which most are 0."""

    @staticmethod
    def forward(context: Any, planes: Tensor, weight: Tensor, bias: Tensor, padding: tuple[int, int]) -> Tensor:
        runs, (height, width) = _runs(planes.shape[1:], weight.shape, padding)
        outputs = bias.new_empty((len(planes), height, width, len(bias)))
        weights = weight.permute(1, 2, 3, 0).flip(2).flatten()
        biases = bias.expand(height * width, -1).flatten()
        kernels.sparse_conv_relu(
            array(planes.flatten(1)), runs, array(weights), array(biases), array(outputs.flatten(1))
        )
        context.runs = runs
        context.shape = weight.shape
        context.save_for_backward(planes, outputs)
        return outputs

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[None, Tensor, Tensor, None]:
        planes, outputs, gradient = (array(each.flatten(1)) for each in (*context.saved_tensors, *gradients))
        channels, *patch = context.shape
        weights = gradients[0].new_zeros((*patch, channels))
        biases = gradients[0].new_zeros(outputs.shape[1])
        kernels.sparse_conv_relu_gradient(
            planes, context.runs, outputs, gradient, weights.view(-1).numpy(), biases.numpy()
        )
        return None, weights.flip(2).permute(3, 0, 1, 2), biases.view(-1, channels).sum(0), None


@cache
def _runs(image: torch.Size, weight: torch.Size, padding: tuple[int, int]) -> tuple[np.ndarray, tuple[int, int]]:
    """For `sparse_conv_relu`, with weights ordered [input channel, y, x reversed, channel]. Also the output's size."""
    channels = weight[0]
    side = weight[2]
    height, width = (length + 2 * pad - side + 1 for length, pad in zip(image[1:], padding, strict=True))
    plane, y, x, line = np.indices((*image, side))
    row = y + padding[0] - line
    leftmost = x + padding[1] - side + 1
    first = leftmost.clip(0, width)
    stop = (leftmost + side).clip(0, width)
    count = (stop - first) * (row >= 0) * (row < height)
    runs = np.stack([row * width + first, (plane * side + line) * side + first - leftmost, count], -1) * channels
    return runs.reshape(-1, side, 3).astype(np.int32), (height, width)
