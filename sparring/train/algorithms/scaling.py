"""Keeps a learner's inputs and returns near 1, whatever units the game counts in."""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor, nn

from sparring.agents.scripted import Random
from sparring.checkpoints.checkpoint import Checkpoint
from sparring.envs.core.contract import PLAYING, shared_points
from sparring.envs.core.dice import Purpose
from sparring.envs.core.env import Env
from sparring.envs.core.side import Side
from sparring.envs.external.gym_game import GymGame
from sparring.envs.rewards import Reward
from sparring.evaluate.episodes import play
from sparring.models.network import Network
from sparring.train.hardware import distributed

TYPICAL_RETURN, LARGEST_RETURN = 2.0, 20.0  # after scaling: at the start, and ever
CHUNK_NUMBERS = 2**22


@torch.no_grad()
def update_standardisers(network: Network, observations: Mapping[str, Tensor], valid: Tensor) -> None:
    for spec, standardiser in zip(network.observations, network.standardisers, strict=False):
        values = observations[spec.name]
        rows = max(1, CHUNK_NUMBERS // values[0].numel())
        for chunk in zip(values.split(rows), valid.split(rows), strict=True):
            for summary in distributed.gathered(standardiser.summarise(*chunk)):
                standardiser.merge(summary)


def learnt_scale(start: Checkpoint | None) -> float:
    """The scale of the rewards that a checkpoint's values were trained on, or 0 if there were none."""
    return start.header.reward.scale if start and start.header.steps else 0.0


def scale_for(returns: np.ndarray) -> float:
    """The scale that makes these returns typical, or 0 if they are all 0."""
    size = float(np.sqrt(np.mean(np.square(returns))))
    return TYPICAL_RETURN / size if size else 0.0


class ReturnScale(nn.Module):
    """An adaptive reward's scale. It falls where a discounted return would exceed LARGEST_RETURN."""

    scale: Tensor  # 0 until there has been a reward
    returns: Tensor  # of each row's episode so far

    def __init__(self, reward: Reward, start: Checkpoint | None, rows: int) -> None:
        super().__init__()
        self.reward = reward
        self.register_buffer("scale", torch.tensor(learnt_scale(start)))
        self.register_buffer("returns", torch.zeros(rows), persistent=False)

    def fit_to_random_play(self, game: Env) -> None:
        """Whole episodes, because a learner's first steps understate its returns."""
        if (isinstance(game, Side) and game.earned is not shared_points) or self.reward.clip:  # the score is no guide
            return
        if not isinstance(game, Side | GymGame):  # only its learner may play it
            return
        episodes = play(game, Random(game), 2 if isinstance(game, GymGame) and game.is_slow else 16, 0, Purpose.TRAIN)
        # Only about 1 / (1 - discount) of a long episode's steps count towards a return.
        returns = episodes.scores / np.maximum(1, episodes.steps * (1 - self.reward.discount))
        self.scale.fill_(scale_for(returns))

    def update(self, rewards: Tensor, results: Tensor) -> Tensor:
        """Takes unscaled rewards shaped [time, row]. Gives the factor that brings values into the new scale.

        In self-play it adds up both players' rewards, which errs towards a small scale.
        """
        returns, carried = rewards.clone(), self.reward.discount * (results == PLAYING)
        returns[0] += self.returns
        for time in range(1, len(returns)):
            returns[time].addcmul_(returns[time - 1], carried[time - 1])
        torch.mul(returns[-1], carried[-1], out=self.returns)
        largest = torch.stack(distributed.gathered(returns.abs_().amax())).amax()
        before, first = self.scale.clone(), torch.where(largest > 0, TYPICAL_RETURN / largest, 0)
        self.scale.copy_(torch.where(before > 0, before.minimum(LARGEST_RETURN / largest), first))
        return torch.where(before > 0, self.scale / before, 1)
