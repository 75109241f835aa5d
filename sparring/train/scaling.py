"""Keeps a learner's inputs and returns near 1, whatever units the game counts in."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn

from sparring.checkpoints.checkpoint import Checkpoint
from sparring.envs.contract import PLAYING
from sparring.envs.rewards import Reward
from sparring.models.network import Network
from sparring.train import team

LARGEST_RETURN = 4.0  # after scaling
CHUNK_NUMBERS = 2**22


@torch.no_grad()
def update_standardisers(network: Network, observations: Mapping[str, Tensor], valid: Tensor) -> None:
    for view, standardiser in zip(network.observations, network.standardisers, strict=False):
        values = observations[view.name]
        rows = max(1, CHUNK_NUMBERS // values[0].numel())
        for chunk in zip(values.split(rows), valid.split(rows), strict=True):
            for summary in team.gathered(standardiser.summarise(*chunk)):
                standardiser.merge(summary)


def learnt_scale(start: Checkpoint | None) -> float:
    """The scale of the rewards that a checkpoint's values were trained on, or 0 if there were none."""
    return start.header.reward.scale if start and start.header.steps else 0.0


class ReturnScale(nn.Module):
    """An adaptive reward's scale, which falls so that the largest discounted return so far is LARGEST_RETURN."""

    scale: Tensor  # 0 until there has been a reward
    returns: Tensor  # of each row's episode so far

    def __init__(self, reward: Reward, start: Checkpoint | None, rows: int) -> None:
        super().__init__()
        self.reward = reward
        self.register_buffer("scale", torch.tensor(learnt_scale(start)))
        self.register_buffer("returns", torch.zeros(rows), persistent=False)

    def update(self, rewards: Tensor, results: Tensor) -> Tensor:
        """Takes unscaled rewards shaped [time, row]. Gives the factor that brings values into the new scale."""
        returns, carried = rewards.clone(), self.reward.discount * (results == PLAYING)
        returns[0] += self.returns
        for time in range(1, len(returns)):
            returns[time].addcmul_(returns[time - 1], carried[time - 1])
        torch.mul(returns[-1], carried[-1], out=self.returns)
        largest = torch.stack(team.gathered(returns.abs_().amax())).amax()
        before, wanted = self.scale.clone(), torch.where(largest > 0, LARGEST_RETURN / largest, self.scale)
        self.scale.copy_(torch.where(before > 0, before.minimum(wanted), wanted))
        return torch.where(before > 0, self.scale / before, 1)

    def settled(self) -> Reward:
        """The reward with the scale that it has reached."""
        return self.reward.scaled(self.scale.item())
