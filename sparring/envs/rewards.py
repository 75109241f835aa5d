"""What a learner maximises. Reports always show the game's own score instead."""

from collections.abc import Callable
from typing import Any, Self

from pydantic import Field, model_serializer

from sparring.configs.options import Options
from sparring.envs.core.contract import LOSS, WIN
from sparring.envs.core.jit.compiling import template


@template
def with_bonus(rewards: Any, results: Any, win: Any, loss: Any) -> Any:
    """Adds the extra points for a win or a loss: to arrays, to tensors, or in another template to one reward."""
    return rewards + win * (results == WIN) + loss * (results == LOSS)


class Reward(Options):
    """What a learner maximises. Its keywords are the keys of the section `reward`."""

    discount: float = Field(0.99, gt=0, le=1)
    """The discount per step. Unset in a config, it is the game's own if that is below 1 or the game is turn-based."""
    scale: float = Field(1.0, gt=0)
    """Multiplies every reward. Unset, for a network, it adapts to the size of the returns."""
    win: float = 0.0
    """Extra points for a win, before scaling."""
    loss: float = 0.0
    """Extra points for a loss, before scaling: a negative number buys wins with a little score."""
    clip: float | None = Field(None, gt=0)
    """In an outside environment, each step's reward counts for at most this much either way, as is usual for Atari."""

    @property
    def adaptive(self) -> bool:
        return "scale" not in self.model_fields_set

    def scaled(self, scale: float) -> Self:
        """A copy with a fixed scale. 0, which means that there has been no reward yet, becomes 1."""
        return self.model_copy(update={"scale": scale or 1.0})

    @model_serializer(mode="wrap")
    def _leave_unset(self, dump: Callable[[Self], dict[str, Any]]) -> dict[str, Any]:
        unset = {"scale": self.adaptive, "clip": self.clip is None}
        return {key: value for key, value in dump(self).items() if not unset.get(key)}

    def shaped(self, rewards: Any, results: Any, loss_weight: Any = 1.0) -> Any:
        """The rewards of steps that led to `results`, as arrays or tensors, with `loss_weight` times `loss`."""
        rewards = rewards.clip(-self.clip, self.clip) if self.clip else rewards
        return self.scale * with_bonus(rewards, results, self.win, loss_weight * self.loss)
