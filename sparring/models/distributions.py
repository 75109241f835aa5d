"""What a policy's outputs mean: a distribution over actions, for each step of a batch."""

from functools import cached_property

import torch
from torch import Tensor

from sparring.envs.core.env import ActionSpace

ILLEGAL = -1e30  # finite, so that a state with no legal action gives no NaN


def masked(logits: Tensor, masks: Tensor | None) -> Tensor:
    return logits if masks is None else torch.where(masks, logits, ILLEGAL)


class Categorical:
    """A softmax over the legal actions. `logits` and `masks` are shaped [batch, action]."""

    def __init__(self, logits: Tensor, masks: Tensor | None) -> None:
        self.logits, self.masks = logits, masks

    @staticmethod
    def draw_noise(out: Tensor, generator: torch.Generator) -> None:
        """Gumbel noise for `sample`. It is drawn beforehand, because a CUDA graph must draw nothing."""
        out.uniform_(1e-20, 1 - 1e-7, generator=generator).log_().neg_().log_().neg_()

    def sample(self, noise: Tensor) -> Tensor:
        return masked(self.logits + noise, self.masks).argmax(1)

    def mode(self) -> Tensor:
        return masked(self.logits, self.masks).argmax(1)

    @cached_property
    def log_probs(self) -> Tensor:
        """Shaped [action, batch], so that work over a few actions runs in vector registers across the batch."""
        return masked(self.logits.T, None if self.masks is None else self.masks.T).log_softmax(0)

    def log_prob(self, actions: Tensor) -> Tensor:
        return self.log_probs.gather(0, actions[None])[0]

    def entropy(self) -> Tensor:
        return -(self.log_probs.exp() * self.log_probs).sum(0)

    def kl(self, other: "Categorical") -> Tensor:
        """KL(self || other)."""
        return (self.log_probs.exp() * (self.log_probs - other.log_probs)).sum(0)


def distribution_for(space: ActionSpace) -> type[Categorical]:
    """Every action space so far is a choice of one among several."""
    return Categorical
