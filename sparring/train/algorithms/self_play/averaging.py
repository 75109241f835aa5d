"""Self-play in a hidden game circles round an equilibrium, and the average of its policies lies near the centre.

As in NFSP (Heinrich and Silver, 2016), a second network learns that average from a sample of all the play so far.
"""

from math import ceil

import torch
from torch import Tensor

from sparring.models.network import Network
from sparring.train.job import Job
from sparring.train.rollouts.rollout_buffer import RolloutBuffer, take
from sparring.train.updates.optimiser import Optimiser

MOST_EXAMPLES = 2**18
MOST_BYTES = 2**26
FILLING_SHARE = 0.05  # of a run, at most, in which rollouts count alike
BATCH_SIZE = 1024
RATE = 1e-2
FEWEST_UPDATES = 1500  # in a run
MOST_AT_ONCE = 8  # updates after one rollout
VALUE_WEIGHT = 0.01  # low, since noisy returns would blur the policy
ILLEGAL = -1.0  # in a stored policy


def _scattered(count: int, size: int, generator: torch.Generator) -> Tensor:
    """That many different places, each in a stretch of its own."""
    edges = torch.arange(count + 1, device=generator.device) * size // max(1, count)
    return edges[:-1] + torch.randint(2**31, (count,), generator=generator, device=generator.device) % edges.diff()


class AveragePolicy:
    def __init__(self, network: Network, rollout: RolloutBuffer, max_grad_norm: float, job: Job) -> None:
        steps = job.steps // job.team.size
        self.batch_size = BATCH_SIZE // job.team.sharers
        self.rollout = rollout
        self.network = network.frozen_copy().requires_grad_(True)
        self.optimiser = Optimiser(self.network, max_grad_norm, muon=True, team=job.team)
        like = {f"seen.{name}": column[0, 0] for name, column in rollout.observations.items()}
        like |= {"policies": rollout.masks[0, 0].float(), "returns": rollout.rewards[0, 0]}
        self._like = like
        room = MOST_BYTES // sum(row.nbytes for row in like.values())
        self.make_reservoir(1 + min(MOST_EXAMPLES, room, int(FILLING_SHARE * steps)))
        self.held = torch.zeros((), dtype=torch.int64)
        self.weights = torch.zeros((), dtype=torch.float64)  # of the rollouts so far
        self.updates = min(MOST_AT_ONCE, ceil(FEWEST_UPDATES * rollout.results.numel() / max(1, steps)))

    def make_reservoir(self, size: int) -> None:
        self.reservoir = {name: row.new_zeros((size, *row.shape)) for name, row in self._like.items()}

    def add(self, logits: Tensor, returns: Tensor, counts: Tensor, weight: float, generator: torch.Generator) -> None:
        """Replaces some examples by steps of the rollout that count, as many as its weight is due.

        `returns` are in points.
        """
        self.weights += weight
        held = int(self.held)
        size = len(self.reservoir["returns"])
        rows = counts.flatten().nonzero()[:, 0]
        rows = rows[torch.randperm(len(rows), generator=generator, device=rows.device)]
        if held < size:
            rows = rows[: size - held]
            places = torch.arange(held, held + len(rows), device=rows.device)
        else:
            rows = rows[: ceil(size * weight / float(self.weights))]
            places = _scattered(len(rows), size, generator)
        masks = take(self.rollout.masks, rows)
        policies = self.network.distribution(take(logits, rows), masks).log_probs.T.exp()
        fresh = {f"seen.{name}": seen for name, seen in self.rollout.observe(rows).items()}
        fresh |= {"policies": policies.masked_fill(~masks, ILLEGAL), "returns": take(returns, rows)}
        for name, column in self.reservoir.items():
            column[places] = fresh[name]
        self.held.fill_(min(size, held + len(rows)))

    def update(self, remaining: float, value_scale: Tensor, generator: torch.Generator) -> None:
        """With that share of the run left."""
        self.optimiser.rate.fill_(RATE * remaining)
        shape = (self.updates, self.batch_size)
        for rows in torch.randint(max(1, int(self.held)), shape, generator=generator, device=generator.device):
            self._fit(rows, value_scale)

    def _fit(self, rows: Tensor, value_scale: Tensor) -> None:
        drawn = {name: column.index_select(0, rows) for name, column in self.reservoir.items()}
        logits, values = self.network({name: drawn[f"seen.{name}"] for name in self.rollout.observations})
        policy = self.network.distribution(logits, drawn["policies"] != ILLEGAL)
        policy_loss = -(drawn["policies"].T.clamp(min=0) * policy.log_probs).sum(0).mean()
        value_loss = (values - value_scale * drawn["returns"]).square().mean()
        self.optimiser.step(self.optimiser.gradient_of(policy_loss + VALUE_WEIGHT * value_loss))

    def tensors(self) -> dict[str, Tensor]:
        return self.optimiser.tensors() | self.reservoir | {"held": self.held, "total": self.weights}
