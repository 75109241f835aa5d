"""What a learner maximises. Reports always show the game's own score instead."""

from typing import Any

from pydantic import Field

from sparring.configs.options import Options
from sparring.envs.contract import LOSS, WIN


class Reward(Options):
    discount: float = Field(0.99, gt=0, le=1)
    """The discount per step."""
    scale: float = Field(1.0, gt=0)
    """Multiplies every reward. Networks learn best when returns are of the order of 1 to 10."""
    win: float = 0.0
    """Extra points for a win, before scaling."""
    loss: float = 0.0
    """Extra points for a loss, before scaling: a negative number buys wins with a little score."""

    def shaped(self, rewards: Any, results: Any) -> Any:
        """The rewards of steps that led to `results`, as arrays or tensors."""
        return self.scale * (rewards + self.win * (results == WIN) + self.loss * (results == LOSS))
