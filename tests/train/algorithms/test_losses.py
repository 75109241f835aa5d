"""Each loss on a case worked by hand. The 99s are decoys, which only a wrong formula would use."""

from math import inf, log

import pytest
import torch
from torch import tensor

from sparring.models.distributions import Categorical
from sparring.train.updates.losses import (
    double_q_targets,
    kl_loss,
    munchausen_targets,
    policy_gradient_loss,
    ppo_loss,
    q_loss,
    soft_maximum,
    upgo_advantages,
)


def test_ppo_clips_a_ratio_only_where_that_makes_the_objective_worse():
    # Too high and too low, for a good and for a bad action; then within the range; then a step that doesn't count.
    log_ratios = tensor([2, 0.5, 2, 0.5, 1.1, 99]).log().requires_grad_()
    advantages, weights = tensor([1.0, 2, -3, -4, 5, 99]), tensor([0.1, 0.2, 0.3, 0.15, 0.25, 0])
    loss, approx_kl, clip_fraction = ppo_loss(log_ratios, advantages, weights, clip_range=0.2)
    assert loss.item() == pytest.approx(-(0.1 * 1.2 + 0.2 * 1 + 0.3 * -6 + 0.15 * -3.2 + 0.25 * 5.5))
    assert torch.autograd.grad(loss, log_ratios)[0].tolist() == pytest.approx([0, -0.2, 1.8, 0, -1.375, 0])
    assert approx_kl.item() == pytest.approx(0.4 * (1 - log(2)) + 0.35 * (log(2) - 0.5) + 0.25 * (0.1 - log(1.1)))
    assert clip_fraction.item() == pytest.approx(0.75)


def test_double_dqn_values_the_legal_action_that_the_other_network_chooses():
    masks = tensor([[True, True, False], [False, True, True], [True, True, True]])
    chooser = Categorical(tensor([[5.0, 1, 99], [99, 1, 2], [3, 2, 1]]), masks)
    next_values = tensor([[4.0, 99, 99], [99, 99, -8], [inf, 99, 99]])  # the last episode has ended
    assert double_q_targets(tensor([1.0, 2, 3]), tensor([0.5, 0.25, 0]), next_values, chooser).tolist() == [3, 0, 3]


def test_the_soft_maximum_is_of_the_legal_actions():
    values = tensor([[1.0, 1, 99], [99, -50, 3]])
    masks = tensor([[True, True, False], [False, True, True]])
    assert soft_maximum(values, masks, 0.5).tolist() == pytest.approx([1 + 0.5 * log(2), 3])


def test_a_munchausen_target_has_a_share_of_the_advantage_down_to_a_limit():
    advantages = tensor([0, -0.5, -99], requires_grad=True)
    targets = munchausen_targets(tensor([1.0, 2, 3]), advantages, 0.5)
    assert targets.tolist() == [1, 1.75, 2.5]
    assert not targets.requires_grad


def test_the_q_loss_counts_a_large_error_in_full():
    assert q_loss(tensor([1.0, 12, 99]), tensor([3.0, 2, 0]), tensor([1, 0.5, 0])).item() == (4 + 50) / 3


def test_upgo_follows_a_return_only_through_steps_that_were_no_worse_than_expected():
    # Step 1 is better than expected (4 + 4 > 6), and step 2 worse (-99 + 2 < 8), so its reward reaches no earlier step.
    # Step 2 is cut short by the step limit, so the reward of step 3, in the next episode, reaches none either.
    rewards, values = tensor([1.0, 4, -99, 99]), tensor([2.0, 6, 8, 4, 0], requires_grad=True)
    continues, ratios = tensor([True, True, False, True]), tensor([1, 0.5, 0.25, 0])
    advantages = upgo_advantages(rewards, torch.full((4,), 0.5), values, continues, ratios)
    assert advantages.tolist() == [(1 + 0.5 * 8) - 2, 0.5 * (8 - 6), 0.25 * (-97 - 8), 0]
    assert not advantages.requires_grad

    log_probs = tensor([-1.0, -2, -99, -4], requires_grad=True)
    loss = policy_gradient_loss(log_probs, advantages, tensor([0.5, 0.25, 0, 0.25]))
    assert loss.item() == 0.5 * 1 * 3 + 0.25 * 2 * 1
    assert torch.autograd.grad(loss, log_probs)[0].tolist() == [-1.5, -0.25, 0, 0]


def test_the_kl_is_from_the_reference_to_the_policy_over_legal_actions():
    masks, logits = tensor([[True, True, False]]), tensor([[9.0, 1, 99]]).log().requires_grad_()
    policy, reference = Categorical(logits, masks), Categorical(tensor([[0.0, 0, -99]]), masks)
    (loss,) = kl_loss(policy, reference)
    assert loss.item() == pytest.approx(0.5 * log(0.5 / 0.9) + 0.5 * log(0.5 / 0.1))  # 0.51; the reverse is 0.37
    assert torch.autograd.grad(loss, logits)[0][0].tolist() == pytest.approx([0.9 - 0.5, 0.1 - 0.5, 0])
    assert kl_loss(policy, None).tolist() == [0]
