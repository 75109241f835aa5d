"""The learners' losses, as pure functions. `weights` is each step's share in the mean, and 0 where it doesn't count."""

import torch
from torch import Tensor

from sparring.models.distributions import Categorical, Distribution, masked
from sparring.train.updates.returns import Following, upgo_returns

LOWEST_ADVANTAGE = -1.0  # that a Munchausen target counts


def ppo_loss(log_ratios: Tensor, advantages: Tensor, weights: Tensor, clip_range: float) -> tuple[Tensor, ...]:
    """The clipped surrogate (Schulman et al., 2017), then the approximate KL and the share of clipped ratios."""
    ratios = log_ratios.exp()
    clipped = ratios.clamp(1 - clip_range, 1 + clip_range)
    loss = -weights @ torch.minimum(ratios * advantages, clipped * advantages)
    with torch.no_grad():
        return loss, weights @ (ratios - 1 - log_ratios), weights @ (ratios != clipped).float()


def policy_gradient_loss(log_probs: Tensor, advantages: Tensor, weights: Tensor) -> Tensor:
    return -(weights * log_probs * advantages.detach()).sum()


@torch.no_grad()
def upgo_advantages(
    rewards: Tensor, discounts: Tensor, values: Tensor, continues: Tensor, ratios: Tensor, following: Following = None
) -> Tensor:
    """With these, `policy_gradient_loss` is the UPGO loss (Vinyals et al., 2019). `ratios` are clipped at 1."""
    return ratios * (upgo_returns(rewards, discounts, values, continues, following) - values[:-1])


def kl_loss(policy: Distribution, reference: Distribution | None) -> Tensor:
    """KL(reference || policy) at each step, which is large where the policy drops a move that the reference plays."""
    return reference.kl(policy) if reference else policy.logits.new_zeros(len(policy.logits))


def barrier_loss(policy: Categorical) -> Tensor:
    """KL(uniform || policy) at each step. Unlike entropy, it pulls hardest on a move that has nearly died out."""
    return Categorical(torch.zeros_like(policy.logits), policy.masks).kl(policy)


def td_targets(rewards: Tensor, discounts: Tensor, next_values: Tensor) -> Tensor:
    """The value of a position where the game has ended may be anything."""
    return rewards + discounts * torch.where(discounts != 0, next_values, 0)


def double_q_targets(rewards: Tensor, discounts: Tensor, next_values: Tensor, chooser: Categorical) -> Tensor:
    """One network chooses the next action, and another values it (van Hasselt et al., 2016)."""
    return td_targets(rewards, discounts, next_values.gather(1, chooser.mode()[:, None])[:, 0])


def soft_maximum(q_values: Tensor, masks: Tensor, temperature: float) -> Tensor:
    """Of the legal actions' values: what their softmax earns, with its entropy as a bonus."""
    return temperature * masked(q_values.T / temperature, masks.T).logsumexp(0)


def munchausen_targets(targets: Tensor, advantages: Tensor, alpha: float) -> Tensor:
    """Widens the gaps between actions by up to 1 / (1 - alpha), beyond the values' noise (Vieillard et al., 2020).

    A soft advantage is the temperature times the action's log-probability.
    """
    return targets + alpha * advantages.detach().clamp(min=LOWEST_ADVANTAGE)


def soft_q_errors(returns: Tensor, values: Tensor, log_probs: Tensor, entropies: Tensor, temperature: Tensor) -> Tensor:
    """How far Q falls short of the returns, where the policy is the softmax of Q and `values` are its means of Q."""
    return returns - (values + temperature * (log_probs + entropies))


def q_loss(values: Tensor, targets: Tensor, importance: Tensor) -> Tensor:
    """Squared, not Huber: rare deaths must count in full, or Q tends to the median return."""
    return (importance * torch.nn.functional.mse_loss(values, targets, reduction="none")).mean()
