"""Returns and advantages, as pure functions of tensors shaped [time, ...].

`values` covers times 0 to T. Everything else covers the steps from times 0 to T-1, and so do the answers.
In self-play, each value is the mover's, and a discount is negative where the mover changes.
Stored games have their returns in envs/returns.py, which needs no torch.
"""

import torch
from torch import Tensor

from sparring.envs.core.contract import PLAYING, has_future


def td_errors(rewards: Tensor, discounts: Tensor, values: Tensor) -> Tensor:
    return rewards + discounts * values[1:] - values[:-1]


def summed_backwards(errors: Tensor, carried: Tensor) -> Tensor:
    """x[t] = errors[t] + carried[t] * x[t + 1], in the place of `errors`."""
    sums = errors.unbind()
    shares = carried.unbind()
    for time in reversed(range(len(sums) - 1)):
        sums[time].addcmul_(shares[time], sums[time + 1])
    return errors


def gae(rewards: Tensor, values: Tensor, results: Tensor, discount: Tensor | float, lambda_: float) -> Tensor:
    """Generalised advantage estimates (Schulman et al., 2016). `results` is what each step led to."""
    errors = td_errors(rewards, discount * has_future(results), values)
    return summed_backwards(errors, discount * lambda_ * (results == PLAYING))


def lambda_returns(rewards: Tensor, discounts: Tensor, values: Tensor, lambdas: Tensor | float) -> Tensor:
    """TD(lambda) targets (Sutton, 1988). A lambda of 0 makes a step rest on the next value alone."""
    return values[:-1] + summed_backwards(td_errors(rewards, discounts, values), discounts * lambdas)


def n_step_returns(rewards: Tensor, discount: float) -> Tensor:
    """The return from time 0 alone. One weighted sum gives that, at a cost that hardly grows with the steps."""
    times = torch.arange(len(rewards), device=rewards.device)
    return (rewards * discount ** times[:, None]).sum(0)


def vtrace(rewards: Tensor, discounts: Tensor, values: Tensor, ratios: Tensor) -> tuple[Tensor, Tensor]:
    """V-trace's targets and policy advantages (Espeholt et al., 2018), with importance ratios clipped at 1."""
    clipped = ratios.clamp(max=1)
    targets = values[:-1] + summed_backwards(clipped * td_errors(rewards, discounts, values), discounts * clipped)
    return targets, clipped * (rewards + discounts * torch.cat([targets[1:], values[-1:]]) - values[:-1])


def upgo_returns(rewards: Tensor, discounts: Tensor, values: Tensor, lambdas: Tensor | float = 1.0) -> Tensor:
    """UPGO (Vinyals et al., 2019): the return goes on through the next step only if that was no worse than expected."""
    return lambda_returns(
        rewards, discounts, values, lambdas * (td_errors(rewards, discounts, values) >= 0).roll(-1, 0)
    )
