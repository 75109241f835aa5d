"""A game that is given as a table of its transitions, and not by rules."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sparring.errors import UserError


class Outcome(NamedTuple):
    state: int | None  # None if the game ends
    reward: float


class TableMismatch(UserError):
    """The table doesn't describe the game as it is played."""


@dataclass(frozen=True)
class TransitionTable:
    """It holds the states that play can reach, and their legal actions."""

    observation: str  # the entry of a position in which its state is one-hot
    starts: dict[int, float]  # the chance of each
    outcomes: dict[int, dict[int, dict[Outcome, float]]]  # by state and action, with their chances
    step_limit: int | None

    def states(self, positions: Mapping[str, np.ndarray]) -> np.ndarray:
        return positions[self.observation].argmax(axis=1)
