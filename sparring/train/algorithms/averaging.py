"""Self-play in a hidden game circles round an equilibrium, and the average of its policies lies near the centre.

As in NFSP (Heinrich and Silver, 2016), a second network learns that average from a sample of all the play so far.
"""

import torch
from torch import Tensor

from sparring.models.network import Network
from sparring.train.rollouts.rollout_buffer import RolloutBuffer, take
from sparring.train.updates.optimiser import Optimiser

MOST_EXAMPLES, MOST_BYTES = 2**18, 2**26
POWER = 2  # a rollout's weight grows with its number to this power, since early policies are poor
BATCH_SIZE, RATE = 2048, 5e-3
VALUE_WEIGHT = 0.01  # low, since noisy returns would blur the policy
ILLEGAL = -1.0  # in a stored policy


class AveragePolicy:
    def __init__(self, network: Network, rollout: RolloutBuffer, max_grad_norm: float) -> None:
        self.rollout = rollout
        self.network = network.frozen_copy().requires_grad_(True)
        self.optimiser = Optimiser(self.network, max_grad_norm, muon=True)
        like = {f"seen.{name}": column[0, 0] for name, column in rollout.observations.items()}
        like |= {"policies": rollout.masks[0, 0].float(), "returns": rollout.rewards[0, 0]}
        size = min(MOST_EXAMPLES, 1 + MOST_BYTES // sum(row.nbytes for row in like.values()))
        self.reservoir = {name: row.new_zeros((size, *row.shape)) for name, row in like.items()}
        self.counts = torch.zeros(2, dtype=torch.int64)  # of rollouts so far, and of examples held

    def add(self, logits: Tensor, returns: Tensor, counts: Tensor, generator: torch.Generator) -> None:
        """Replaces some examples by steps of the rollout that count. `returns` are in points."""
        rollouts, held = self.counts.tolist()
        size = len(self.reservoir["returns"])
        rows = counts.flatten().nonzero()[:, 0]
        rows = rows[torch.randperm(len(rows), generator=generator, device=rows.device)]
        if held < size:
            rows = rows[: size - held]
            places = torch.arange(held, held + len(rows), device=rows.device)
        else:
            rows = rows[: 1 + size * (POWER + 1) // (rollouts + POWER + 1)]
            places = self._scattered(len(rows), generator)
        masks = take(self.rollout.masks, rows)
        policies = self.network.distribution(take(logits, rows), masks).log_probs.T.exp()
        fresh = {f"seen.{name}": seen for name, seen in self.rollout.observe(rows).items()}
        fresh |= {"policies": policies.masked_fill(~masks, ILLEGAL), "returns": take(returns, rows)}
        for name, column in self.reservoir.items():
            column[places] = fresh[name]
        self.counts += torch.tensor([1, len(rows) * (held < size)])

    def _scattered(self, count: int, generator: torch.Generator) -> Tensor:
        """That many different places, each in a stretch of its own."""
        edges = torch.arange(count + 1, device=generator.device) * len(self.reservoir["returns"]) // max(1, count)
        return edges[:-1] + torch.randint(2**31, (count,), generator=generator, device=generator.device) % edges.diff()

    def update(self, remaining: float, value_scale: Tensor, generator: torch.Generator) -> None:
        """One step, with that share of the run left."""
        rows = torch.randint(max(1, int(self.counts[1])), (BATCH_SIZE,), generator=generator, device=generator.device)
        drawn = {name: column.index_select(0, rows) for name, column in self.reservoir.items()}
        logits, values = self.network({name: drawn[f"seen.{name}"] for name in self.rollout.observations})
        policy = self.network.distribution(logits, drawn["policies"] != ILLEGAL)
        policy_loss = -(drawn["policies"].T.clamp(min=0) * policy.log_probs).sum(0).mean()
        value_loss = (values - value_scale * drawn["returns"]).square().mean()
        self.optimiser.rate.fill_(RATE * remaining)
        self.optimiser.step(self.optimiser.gradient_of(policy_loss + VALUE_WEIGHT * value_loss))

    def tensors(self) -> dict[str, Tensor]:
        return self.optimiser.tensors() | self.reservoir | {"counts": self.counts}
