"""The processes that train one policy, as a learner sees them. Each plays its own games, and they average gradients."""

import torch
from torch import Tensor


class Team:
    """A process on its own. In a larger team, every process makes the same calls in the same order."""

    rank = 0
    size = 1
    uses_torchrun = False

    @property
    def sharers(self) -> int:
        """Those that divide a config's games and minibatches between them. Under `torchrun`, each has them all."""
        return 1 if self.uses_torchrun else self.size

    def average(self, tensor: Tensor) -> Tensor:
        """Replaces it by the mean of every process's."""
        return tensor

    def gathered(self, tensor: Tensor) -> Tensor:
        """Every process's value of it, stacked by rank."""
        return tensor[None]

    def transfer(self, data: Tensor, source: int, target: int) -> None:
        """Copies the source's bytes into the target's tensor. Any other process's only gives the length."""

    def announced(self, number: int, source: int = 0) -> int:
        """The number that the source gives."""
        return int(self.gathered(torch.tensor(number))[source])


ALONE = Team()
