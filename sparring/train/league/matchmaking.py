"""Prioritised fictitious self-play. The sides differ, so "self" is the other side's main agent."""

from collections.abc import Callable
from typing import Self

import numpy as np
from pydantic import Field, model_validator

from sparring.configs.options import Options
from sparring.train.league.roster import EQUILIBRIUM, Roster

BEATEN = 0.7
HOPELESS = 0.1  # a main exploiter that wins less than this practises on the main agent's past


class MatchmakingOptions(Options):
    equilibrium: float = Field(0.0, ge=0, le=1)
    """The share of every player's matches against the equilibrium of the snapshots' table, as in PSRO. The other
    shares divide the rest. It needs sides of one unit, and is fitted to the game."""
    pfsp: float = Field(0.5, ge=0, le=1)
    """The share of a main agent's matches against any snapshot, the hardest most often."""
    forgotten: float = Field(0.15, ge=0, le=1)
    """The share against exploiters that beat it and snapshots that it has forgotten. The rest is self-play."""
    struggling: float = Field(0.3, ge=0, le=1)
    """At this win rate or less, self-play is against the other main agent's snapshots of about its own strength."""

    @model_validator(mode="after")
    def _check_shares(self) -> Self:
        if self.pfsp + self.forgotten > 1 + 1e-9:
            raise ValueError("the shares pfsp and forgotten come to more than 1")
        return self


def squared(rates: np.ndarray) -> np.ndarray:
    return (1 - rates) ** 2


def variance(rates: np.ndarray) -> np.ndarray:
    return rates * (1 - rates)


def linear_capped(rates: np.ndarray) -> np.ndarray:
    return np.minimum(0.5, 1 - rates)


def pick_opponent(roster: Roster, learner: int, options: MatchmakingOptions, random: np.random.Generator) -> int:
    role = roster.members[learner].role
    other = 1 - roster.members[learner].side
    (main,) = roster.find(other, False, "main")
    everyone = roster.find(other, True)
    past = roster.find(other, True, "start") + roster.find(other, True, "main")

    def rates(candidates: list[int]) -> np.ndarray:
        return np.array([roster.win_rate(learner, candidate) for candidate in candidates])

    def pfsp(candidates: list[int], weighting: Callable[[np.ndarray], np.ndarray]) -> int:
        weights = weighting(rates(candidates)).clip(0)
        return int(random.choice(candidates, p=weights / weights.sum() if weights.sum() >= 1e-10 else None))

    def main_unless_below(least: float) -> int:
        return pfsp(past, variance) if least and roster.win_rate(learner, main) <= least else main

    if roster.are_partners:  # they need to agree, and gain nothing by suiting each other's past
        return main
    if options.equilibrium and random.random() < options.equilibrium:
        return EQUILIBRIUM
    if role == "league-exploiter":
        return pfsp(everyone, linear_capped)
    if role == "main-exploiter":
        return main_unless_below(HOPELESS)
    branch = random.random()
    if branch < options.pfsp:
        return pfsp(everyone, squared)
    if branch < options.pfsp + options.forgotten:
        exploiters = roster.find(other, True, "main-exploiter")
        if (rates(exploiters) < 1 - BEATEN).any():
            return pfsp(exploiters, squared)
        # Newer snapshots should be harder. Up to the last that is easier than the one before, it has forgotten some.
        rises = np.flatnonzero(np.diff(rates(past)) > 0)
        forgotten = past[: rises[-1] + 2] if len(rises) else []
        if (rates(forgotten) < BEATEN).any():
            return pfsp(forgotten, squared)
    return main_unless_below(options.struggling)


def is_due_for_snapshot(roster: Roster, learner: int, interval: int, waits: bool = True) -> bool:
    """Never within the interval. One that `waits` must also beat all whom it is meant to, or take two intervals."""
    member = roster.members[learner]
    other = 1 - member.side
    waited = member.steps - member.snapshot_at
    targets = roster.find(other, False, "main") if member.role == "main-exploiter" else roster.find(other, True)
    beats_all = min(roster.win_rate(learner, target) for target in targets) > BEATEN
    return waited >= (interval if beats_all or not waits else 2 * interval)
