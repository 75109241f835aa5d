from math import log

import pytest
import torch

from sparring.envs.core.actions import ActionSpace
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
