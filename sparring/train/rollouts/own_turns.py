"""Links each move to its player's own next turn, where the next observation is another's and tells too little."""

import torch
from torch import Tensor

from sparring.envs.core.contract import PLAYING


class OwnTurns:
    """For positions shaped [time, row]: when the mover next moves, or its game ends, and what it earns until then.

    While that is not known, a position leads to itself, with no reward and no discount.
    """

    def __init__(self, length: int, rows: int, players: int, device: torch.device) -> None:
        self.nowhere = length  # a spare time, for what is written about players who wait for nothing
        self.following = torch.zeros((length + 1, rows), dtype=torch.int64, device=device)
        self.rewards = torch.zeros((length + 1, rows), device=device)
        self.discounts = torch.ones_like(self.rewards)
        self._players = torch.arange(players, device=device)[:, None]
        # Shaped [player, row]: the time of its last move, and what has come of that.
        self._moved = torch.full((players, rows), self.nowhere, device=device)
        self._earned = torch.zeros((players, rows), device=device)
        self._discounts = torch.ones_like(self._earned)

    def forget(self) -> None:
        """What is added next doesn't follow from what was added before."""
        self._moved.fill_(self.nowhere)

    def add(self, time: int, movers: Tensor, results: Tensor, payoffs: Tensor, discount: float) -> None:
        """`payoffs` is shaped [player, row], and like `results` belongs to the step that led here."""
        self._moved.masked_fill_(self._moved == time, self.nowhere)  # a ring has come round
        self.following[time] = time
        self.rewards[time] = 0
        self.discounts[time] = 1
        self._earned.addcmul_(self._discounts, payoffs)
        self._discounts *= discount
        is_mover = movers == self._players
        has_ended = results != PLAYING
        times = self._moved.where(is_mover | has_ended, self.nowhere)
        self.following.scatter_(0, times, time)
        self.rewards.scatter_(0, times, self._earned)
        # At a step limit only the mover has a position to be valued, so for the others it is the end.
        self.discounts.scatter_(0, times, self._discounts * is_mover)
        self._moved.masked_fill_(is_mover, time).masked_fill_(has_ended, self.nowhere)
        self._earned.masked_fill_(is_mover, 0)
        self._discounts.masked_fill_(is_mover, 1)
