from math import log

import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, MultiDiscrete
from torch.distributions import Independent, Normal, kl_divergence

from sparring.envs.core.interface.actions import ActionSpace
from sparring.models.distributions import ActionHead

Distribution = ActionHead(ActionSpace(3))
MASKS = torch.tensor([[True, True, False], [False, True, True]])


def policy(*odds):
    return Distribution(torch.tensor(odds).log(), MASKS)


def test_a_masked_policy_matches_a_case_worked_by_hand():
    # The 99s are illegal, and must count for nothing.
    skewed, even = policy([1.0, 3, 99], [99, 4, 1]), policy([2.0, 2, 99], [99, 7, 7])
    assert skewed.mode().tolist() == [1, 1]
    assert skewed.log_prob(torch.tensor([0, 2])).exp().tolist() == pytest.approx([0.25, 0.2])
    assert even.entropy().tolist() == pytest.approx([log(2)] * 2)
    assert skewed.entropy()[0].item() == pytest.approx(0.25 * log(4) + 0.75 * log(4 / 3))
    assert skewed.kl(even)[0].item() == pytest.approx(0.25 * log(0.5) + 0.75 * log(1.5))


def test_samples_follow_the_probabilities_of_the_legal_actions():
    logits, noise = torch.tensor([1.0, 99, 2, 7]).log().expand(20_000, 4), torch.empty(20_000, 4)
    Distribution.draw_noise(noise, torch.Generator().manual_seed(0))
    actions = Distribution(logits, torch.tensor([True, False, True, True]).expand_as(logits)).sample(noise)
    assert (actions.bincount() / 20_000).tolist() == pytest.approx([0.1, 0, 0.2, 0.7], abs=0.01)
    assert 1 not in actions


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_masked_extreme_logits_give_finite_losses_and_gradients(dtype):
    logits = torch.tensor([[1e9, -1e9, 0], [1e9, -1e9, 0], [5, 1, 2]], dtype=dtype, requires_grad=True)
    extreme = Distribution(logits, torch.tensor([[True, True, True], [False, True, False], [False, False, False]]))
    loss = -(extreme.entropy() + extreme.log_prob(torch.ones(3, dtype=torch.int64))).sum()
    loss.backward()
    assert extreme.log_probs.exp()[:, 1].tolist() == [0, 1, 0]
    assert loss.isfinite() and logits.grad.isfinite().all()


def test_a_gaussian_agrees_with_torchs_and_samples_in_the_environments_units():
    head = ActionHead(ActionSpace.of(Box(np.float32([10, -1]), np.float32([30, 1])), "a game"))
    head.reset(0.0)
    logits = torch.tensor([[[0.5, -2, -1, 0.3]], [[0, 0.1, 0.2, -0.5]]])
    ours, other = (head(each, None) for each in logits)
    theirs, their_other = (Independent(Normal(each[:, :2], each[:, 2:].exp()), 1) for each in logits)
    assert ours.log_prob(torch.tensor([[22, 0.5]])) == pytest.approx(theirs.log_prob(torch.tensor([[0.2, 0.5]])))
    assert ours.entropy() == pytest.approx(theirs.entropy())
    assert ours.kl(other) == pytest.approx(kl_divergence(theirs, their_other))
    assert ours.mode().tolist() == [[25, -1]]
    head.draw_noise(noise := torch.zeros((20_000, 4)), torch.Generator().manual_seed(0))
    samples = ours.sample(noise)
    assert [*samples.mean(0), *samples.std(0)] == pytest.approx([25, -2, 10 / np.e, np.e**0.3], rel=0.02)


def test_several_choices_are_independent_and_each_keeps_to_its_mask():
    odds, mask = torch.tensor([[1.0, 3, 1, 1, 2, 5, 2]]), torch.tensor([[1, 1, 1, 1, 1, 0, 1]]).bool()
    policy = ActionHead(ActionSpace.of(MultiDiscrete([2, 2, 3]), "a game"))(odds.log(), mask)
    assert policy.log_prob(torch.tensor([[1, 0, 2]])).exp() == pytest.approx(3 / 4 * 1 / 2 * 1 / 2)
    assert policy.entropy() == pytest.approx(2 * np.log(2) - 0.25 * np.log(0.25) - 0.75 * np.log(0.75))
    assert policy.mode().tolist() == [[1, 0, 0]]
