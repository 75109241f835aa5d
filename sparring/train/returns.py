"""Returns and advantages, as pure functions of tensors shaped [time, ...]."""

import torch
from torch import Tensor

from sparring.envs.contract import PLAYING, TIMEOUT


def has_future(results: Tensor) -> Tensor:
    """Whether a position is worth its value: the step limit cuts an episode short, but does not end it."""
    return (results == PLAYING) | (results == TIMEOUT)


def advantages(rewards: Tensor, values: Tensor, results: Tensor, discount: float, trace: float) -> Tensor:
    """Generalised advantage estimates (Schulman et al., 2016) for times 0 to T-1.

    `values` covers times 0 to T. `rewards` and `results` cover 1 to T: they are what each step led to.
    """
    estimates = rewards + discount * has_future(results) * values[1:] - values[:-1]
    carried = discount * trace * (results == PLAYING)
    for time in reversed(range(len(estimates) - 1)):
        torch.addcmul(estimates[time], carried[time], estimates[time + 1], out=estimates[time])
    return estimates
