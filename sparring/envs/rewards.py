"""What a learner maximises. Reports always show the game's own score instead."""

from typing import Any

from pydantic import Field

from sparring.configs.options import Options
from sparring.envs.contract import LOSS, WIN


class Reward(Options):
    discount: float = Field(0.99, gt=0, le=1)
    """The discount per step. Left unset in a config, it is the game's own if that is below 1."""
    scale: float = Field(1.0, gt=0)
    """Multiplies every reward. Left unset for a network, it brings random play's returns to about 2."""
    win: float = 0.0
    """Extra points for a win, before scaling."""
    loss: float = 0.0
    """Extra points for a loss, before scaling: a negative number buys wins with a little score."""

    def shaped(self, rewards: Any, results: Any, fear: Any = 1.0) -> Any:
        """The rewards of steps that led to `results`, as arrays or tensors, with `fear` times `loss`."""
        return self.scale * (rewards + self.win * (results == WIN) + fear * self.loss * (results == LOSS))
