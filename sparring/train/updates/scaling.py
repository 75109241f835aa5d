"""Keeps a learner's inputs and returns near 1, whatever units the game counts in."""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor, nn

from sparring.agents.scripted import Random
from sparring.checkpoints.checkpoint import Checkpoint
from sparring.envs.core.contract import PLAYING, has_future, shared_points
from sparring.envs.core.dice import Purpose
from sparring.envs.core.interface.env import Env, Speed
from sparring.envs.rewards import Reward
from sparring.evaluate.matches.episodes import play
from sparring.models.network import Network
from sparring.train.team import ALONE, Team

# After scaling:
TYPICAL_RETURN = 2.0  # at the start
LARGEST_RETURN = 20.0  # ever
WILD_REWARD = 100 * TYPICAL_RETURN
WILD_ENDING = 10 * WILD_REWARD  # of a reward that ends its game, such as a goal that random play seldom finds
# Rewards beyond those are part of the game once more than a few have come, in one of these shares.
FEW_WILD = 10
COMMON_IN_STEPS = 1 / 400
COMMON_IN_EPISODES = 1 / 10
CHUNK_NUMBERS = 2**22


@torch.no_grad()
def update_standardisers(
    network: Network, observations: Mapping[str, Tensor], valid: Tensor, team: Team = ALONE
) -> None:
    observations = network.normalised(observations)
    for spec, standardiser in zip(network.observations, network.standardisers, strict=False):
        values = observations[spec.name]
        rows = max(1, CHUNK_NUMBERS // values[0].numel())
        for chunk, counted in zip(values.split(rows), valid.split(rows), strict=True):
            sample = team.gathered(standardiser.sample(chunk, counted)).flatten(0, 1)
            tamed = standardiser.tamed(chunk, sample)
            for summary in team.gathered(standardiser.summarise(tamed, counted)):
                standardiser.merge(summary)


def learnt_scale(start: Checkpoint | None) -> float:
    """The scale of the rewards that a checkpoint's values were trained on, or 0 if there were none."""
    return start.header.reward.scale if start and start.header.steps else 0.0


def are_tame(returns: np.ndarray) -> np.ndarray:
    """For each episode's return, whether it is not one of a few wild ones."""
    sizes = np.abs(returns)
    usual = np.quantile(sizes[sizes > 0], 0.8, method="higher") if sizes.any() else 0.0
    return sizes <= usual * WILD_REWARD / TYPICAL_RETURN


def scale_for(returns: np.ndarray) -> float:
    """The scale that makes these returns typical, or 0 if they are all 0."""
    size = float(np.sqrt(np.mean(np.square(returns))))
    return TYPICAL_RETURN / size if size else 0.0


def tamed(scaled: Tensor) -> Tensor:
    """A wild reward or return counts as much as the largest of the others."""
    return torch.where(scaled.abs() > WILD_REWARD, scaled.sign() * LARGEST_RETURN, scaled)


class ReturnScale(nn.Module):
    """An adaptive reward's scale. It falls where a discounted return would exceed LARGEST_RETURN.

    It doesn't fall for wild rewards while those are rare: all the others would be lost in the values' noise.
    """

    scale: Tensor  # 0 until there has been a reward
    returns: Tensor  # of each row's episode so far
    tally: Tensor  # the wild rewards, steps and episodes so far

    def __init__(self, reward: Reward, start: Checkpoint | None, rows: int, team: Team = ALONE) -> None:
        super().__init__()
        self.team = team
        self.reward = reward
        self.register_buffer("scale", torch.tensor(learnt_scale(start)))
        self.register_buffer("returns", torch.zeros(rows), persistent=False)
        self.register_buffer("tally", torch.zeros(3, dtype=torch.float64), persistent=False)

    def forward(self, rewards: Tensor) -> Tensor:
        return tamed(rewards * self.scale)

    def fit_to_random_play(self, game: Env) -> None:
        """Whole episodes, because a learner's first steps understate its returns."""
        rules = game.simulator
        if (rules and rules.seat.earned is not shared_points) or self.reward.clip:  # the score is no guide
            return
        if not game.is_copyable:
            return
        episodes = play(game, Random(game), 2 if game.speed == Speed.SLOW else 16, 0, Purpose.TRAIN)
        # Only about 1 / (1 - discount) of a long episode's steps count towards a return.
        returns = episodes.scores / np.maximum(1, episodes.steps * (1 - self.reward.discount))
        self.scale.fill_(scale_for(returns[are_tame(returns)]))
        self.scale.copy_(self.team.gathered(self.scale)[0])  # an environment may ignore its seed

    def update(self, rewards: Tensor, results: Tensor) -> Tensor:
        """Takes unscaled rewards shaped [time, row]. Gives the factor that brings values into the new scale.

        In self-play it adds up both players' rewards, which errs towards a small scale.
        """
        returns = rewards.masked_fill(self._are_wild(rewards, results), 0)
        carried = self.reward.discount * (results == PLAYING)
        returns[0] += self.returns
        for time in range(1, len(returns)):
            returns[time].addcmul_(returns[time - 1], carried[time - 1])
        torch.mul(returns[-1], carried[-1], out=self.returns)
        largest = self.team.gathered(returns.abs_().amax()).amax()
        before = self.scale.clone()
        first = torch.where(largest > 0, TYPICAL_RETURN / largest, 0)
        self.scale.copy_(torch.where(before > 0, before.minimum(LARGEST_RETURN / largest), first))
        return torch.where(before > 0, self.scale / before, 1)

    def _are_wild(self, rewards: Tensor, results: Tensor) -> Tensor:
        sizes = rewards.abs()
        # Before there is a scale, a return is taken to be ten usual rewards.
        usual_return = 10 * sizes.masked_fill(sizes == 0, torch.nan).nanmedian()
        scale = torch.where(self.scale > 0, self.scale, TYPICAL_RETURN / usual_return)
        bonus = max(abs(self.reward.win), abs(self.reward.loss))  # which the user has asked for
        limits = torch.where(has_future(results), WILD_REWARD, WILD_ENDING)
        is_huge = (sizes * scale > limits) & (sizes > 2 * bonus)
        counts = torch.stack([is_huge.sum(), torch.ones_like(is_huge).sum(), (results != PLAYING).sum()])
        self.tally += self.team.gathered(counts).sum(0)
        huge, steps, episodes = self.tally
        is_rare = huge <= FEW_WILD + (COMMON_IN_STEPS * steps).minimum(COMMON_IN_EPISODES * episodes)
        return is_huge & is_rare
