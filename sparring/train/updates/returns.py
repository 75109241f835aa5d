"""Returns and advantages, as pure functions of tensors shaped [time, ...].

`values` covers times 0 to T. Everything else covers the steps from times 0 to T-1, and so do the answers.
In self-play, each value is the mover's. In an open duel a discount is negative where the mover changes. In other games
a step leads to its player's own next turn, and `following` gives the time of that.
Stored games have their returns in envs/returns.py, which needs no torch.
"""

from typing import TypeAlias

import torch
from torch import Tensor

from sparring.envs.core.contract import PLAYING, has_future

Following: TypeAlias = Tensor | None


def after(column: Tensor, following: Following) -> Tensor:
    """A column of times 0 to T, at the time that each step leads to."""
    return column[1:] if following is None else column.gather(0, following.expand(-1, *column.shape[1:]))


def td_errors(rewards: Tensor, discounts: Tensor, values: Tensor, following: Following = None) -> Tensor:
    return rewards + discounts * after(values, following) - values[:-1]


def summed_backwards(errors: Tensor, carried: Tensor, following: Following = None) -> Tensor:
    """x[t] = errors[t] + carried[t] * x[t + 1]. It may overwrite `errors`."""
    if following is not None:
        padded = torch.cat([errors, torch.zeros_like(errors[:1])])
        for time in reversed(range(len(errors))):
            padded[time].addcmul_(carried[time], after(padded, following[time, None])[0])
        return padded[:-1]
    sums = errors.unbind()
    shares = carried.unbind()
    for time in reversed(range(len(sums) - 1)):
        sums[time].addcmul_(shares[time], sums[time + 1])
    return errors


def gae(
    rewards: Tensor,
    values: Tensor,
    results: Tensor,
    discount: Tensor | float,
    lambda_: float,
    following: Following = None,
) -> Tensor:
    """Generalised advantage estimates (Schulman et al., 2016). `results` is what each step led to."""
    errors = td_errors(rewards, discount * has_future(results), values, following)
    return summed_backwards(errors, discount * lambda_ * (results == PLAYING), following)


def lambda_returns(
    rewards: Tensor, discounts: Tensor, values: Tensor, lambdas: Tensor | float, following: Following = None
) -> Tensor:
    """TD(lambda) targets (Sutton, 1988). A lambda of 0 makes a step rest on the next value alone."""
    errors = td_errors(rewards, discounts, values, following)
    return values[:-1] + summed_backwards(errors, discounts * lambdas, following)


def n_step_returns(rewards: Tensor, discount: float) -> Tensor:
    """The return from time 0 alone. One weighted sum gives that, at a cost that hardly grows with the steps."""
    times = torch.arange(len(rewards), device=rewards.device)
    return (rewards * discount ** times[:, None]).sum(0)


def vtrace(
    rewards: Tensor, discounts: Tensor, values: Tensor, ratios: Tensor, following: Following = None
) -> tuple[Tensor, Tensor]:
    """V-trace's targets and policy advantages (Espeholt et al., 2018), with importance ratios clipped at 1."""
    clipped = ratios.clamp(max=1)
    errors = clipped * td_errors(rewards, discounts, values, following)
    targets = values[:-1] + summed_backwards(errors, discounts * clipped, following)
    next_targets = after(torch.cat([targets, values[-1:]]), following)
    return targets, clipped * (rewards + discounts * next_targets - values[:-1])


def upgo_returns(
    rewards: Tensor, discounts: Tensor, values: Tensor, lambdas: Tensor | float = 1.0, following: Following = None
) -> Tensor:
    """UPGO (Vinyals et al., 2019): the return goes on through the next step only if that was no worse than expected."""
    is_good = td_errors(rewards, discounts, values, following) >= 0
    next_is_good = after(torch.cat([is_good, is_good[:1]]), following)
    return lambda_returns(rewards, discounts, values, lambdas * next_is_good, following)
