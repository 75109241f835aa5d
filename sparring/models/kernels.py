"""Compiled loops for what torch does slowly on a CPU. They are serial and release the GIL.

Images are shaped [batch, y, x * channel], so that each row of a patch is one run of numbers.
"""

from typing import NamedTuple

import numpy as np

from sparring.envs.core.jit.compiling import arithmetic_jit, builtin_rule


@builtin_rule
def _add(total: np.ndarray, at: int, values: np.ndarray, start: int, count: int, factor: np.float32) -> None:
    # Unsigned indices can't count from the end, so the compiler may use vector instructions.
    to = np.uint64(at)
    source = np.uint64(start)
    for index in range(np.uint64(count)):
        total[to + index] += factor * values[source + index]


@arithmetic_jit
def clip_norm(gradient: np.ndarray, limit: float, out: np.ndarray) -> None:
    squares = np.float32(0)
    for index in range(len(gradient)):
        squares += gradient[index] * gradient[index]
    scale = np.float32(np.minimum(limit / (np.sqrt(squares) + 1e-6), 1.0))
    for index in range(len(gradient)):
        out[index] = scale * gradient[index]


class AdamState(NamedTuple):
    weights: np.ndarray
    gradient: np.ndarray
    mean: np.ndarray
    mean_square: np.ndarray
    steps: np.ndarray  # this and the rate hold one number each
    rate: np.ndarray


@arithmetic_jit
def adam_step(state: AdamState, beta1: float, beta2: float, eps: float) -> None:
    weights, gradient, mean, mean_square, steps, rate = state
    steps[()] += 1
    step_size = np.float32(rate[()] / (1 - beta1 ** steps[()]))
    correction = np.float32(1 / np.sqrt(1 - beta2 ** steps[()]))
    for index in range(len(weights)):
        mean[index] += np.float32(1 - beta1) * (gradient[index] - mean[index])
        mean_square[index] += np.float32(1 - beta2) * (gradient[index] * gradient[index] - mean_square[index])
        weights[index] -= step_size * mean[index] / (np.sqrt(mean_square[index]) * correction + np.float32(eps))


@arithmetic_jit
def add_bias_relu(outputs: np.ndarray, bias: np.ndarray) -> None:
    for row in range(len(outputs)):
        for unit in range(len(bias)):
            total = outputs[row, unit] + bias[unit]
            outputs[row, unit] = np.float32(0) if total < 0 else total


@arithmetic_jit
def relu_gradient(outputs: np.ndarray, gradient: np.ndarray, bias: np.ndarray) -> None:
    """Takes the gradient back through a ReLU that gave these outputs, and adds its rows to that of the `bias`."""
    for row in range(len(outputs)):
        for unit in range(len(bias)):
            passed = gradient[row, unit] * np.float32(outputs[row, unit] > 0)
            gradient[row, unit] = passed
            bias[unit] += passed


@arithmetic_jit
def gather_patches(images: np.ndarray, patches: np.ndarray, stride: int, channels: int) -> None:
    """`patches` is shaped [batch, y, x, side, side * channel]."""
    count, height, width, side, run = patches.shape
    for image, y, x, line in np.ndindex(count, height, width, side):
        start = np.uint64(x * stride * channels)
        for index in range(np.uint64(run)):
            patches[image, y, x, line, index] = images[image, y * stride + line, start + index]


@arithmetic_jit
def scatter_patches(patches: np.ndarray, images: np.ndarray, stride: int, channels: int) -> None:
    """The reverse, which adds up where patches overlap."""
    count, height, width, side, run = patches.shape
    for image in range(count):
        images[image] = 0
        for y, x, line in np.ndindex(height, width, side):
            start = np.uint64(x * stride * channels)
            for index in range(np.uint64(run)):
                images[image, y * stride + line, start + index] += patches[image, y, x, line, index]


@builtin_rule
def _list_nonzero(planes: np.ndarray, nonzero: np.ndarray) -> int:
    """Lists where the flat planes are not 0, without a branch that the processor would have to guess."""
    count = np.uint64(0)
    for place in range(len(planes)):
        nonzero[count] = place
        count += np.uint64(planes[place] != 0)
    return np.int64(count)  # type: ignore[return-value]


@arithmetic_jit
def sparse_conv_relu(
    planes: np.ndarray, runs: np.ndarray, weights: np.ndarray, bias: np.ndarray, out: np.ndarray
) -> None:
    """A convolution and its ReLU that visit only the inputs that are not 0. All but `runs` are flat for each image.

    `runs[input, line]` says what that input adds to a row of the output: where, from which weight on, and how many.
    """
    nonzero = np.empty(planes.shape[1] + 1, np.uint32)
    for image in range(len(planes)):
        seen = planes[image]
        sums = out[image]
        for index in range(len(sums)):
            sums[index] = bias[index]
        for index in range(_list_nonzero(seen, nonzero)):
            place = nonzero[index]
            for line in range(runs.shape[1]):
                at = runs[place, line, 0]
                start = runs[place, line, 1]
                count = runs[place, line, 2]
                _add(sums, at, weights, start, count, np.float32(seen[place]))
        for index in range(len(sums)):
            sums[index] = max(sums[index], np.float32(0))


@arithmetic_jit
def sparse_conv_relu_gradient(
    planes: np.ndarray,
    runs: np.ndarray,
    outputs: np.ndarray,
    gradient: np.ndarray,
    weights: np.ndarray,
    bias: np.ndarray,
) -> None:
    """Adds to the gradients of those `weights` and that `bias`."""
    nonzero = np.empty(planes.shape[1] + 1, np.uint32)
    for image in range(len(planes)):
        seen = planes[image]
        sums = gradient[image].copy()
        relu_gradient(outputs[image : image + 1], sums.reshape(1, -1), bias)
        for index in range(_list_nonzero(seen, nonzero)):
            place = nonzero[index]
            for line in range(runs.shape[1]):
                at = runs[place, line, 0]
                start = runs[place, line, 1]
                count = runs[place, line, 2]
                _add(weights, start, sums, at, count, np.float32(seen[place]))
