"""Decides what the champions' games show, and how much more time would settle what they don't."""

from typing import Literal, NamedTuple

from sparring.evaluate.curves import Curve
from sparring.evaluate.samples import Sample
from sparring.evaluate.statistics import Estimate

# Shares of the span between random play and the better champion:
NEGLIGIBLE = 0.005  # a smaller lead wins nothing, however sure it is
NARROW = 0.05  # an interval within this of zero shows a tie
FEWEST_SEEDS = 3
FEWEST_EPISODES = 20
STARVED_SECONDS = 10.0  # of CPU time. A learner that has had less may lose only for that reason
MORE_TIME = 3.0  # times as much, where nothing says how much is needed
MOST_MORE_TIME = 50.0

Side = Literal["deep", "classic"]


class Learning(NamedTuple):
    """How a champion that learns was trained."""

    curve: Curve
    seeds: int
    cpu_seconds: float  # for each
    was_cut_short: bool
    has_fixed_steps: bool  # by the user, who then doesn't think it starved

    @property
    def is_starved(self) -> bool:
        return self.was_cut_short or (self.cpu_seconds < STARVED_SECONDS and not self.has_fixed_steps)


class Finding(NamedTuple):
    kind: Literal["win", "tie", "starved", "rising", "few seeds", "few episodes", "too close"]
    lead: Estimate  # of the deep champion
    side: Side | None = None  # that wins, or that lacks something
    more_time: float | None = None  # how many times as much would settle it


def finding_of(leads: Sample, span: float, learning: dict[Side, Learning], is_optimal: bool) -> Finding:
    """`is_optimal` says that nothing can beat the classic champion."""
    lead = leads.mean(span)
    for side, own in learning.items():
        if own.seeds < FEWEST_SEEDS:
            return Finding("few seeds", lead, side, MORE_TIME)
    low, high = lead.interval or (lead.value, lead.value)
    winner: Side | None = None
    if abs(lead.value) > NEGLIGIBLE * span and (low > 0 or high < 0):
        winner = "deep" if low > 0 else "classic"
    is_tie = not winner and max(-low, high) <= NARROW * span
    for side, own in learning.items():
        if side == winner or (is_tie and is_optimal):
            continue
        if own.is_starved:
            return Finding("starved", lead, side, max(2.0, 2 * STARVED_SECONDS / max(1.0, own.cpu_seconds)))
        if winner and own.curve.late_gain >= abs(lead.value) and not is_optimal:
            return Finding("rising", lead, side, MORE_TIME)
    if leads.episodes < FEWEST_EPISODES and not leads.is_exact:
        return Finding("few episodes", lead, None, max(2.0, 2 * FEWEST_EPISODES / leads.episodes))
    if winner or is_tie:
        return Finding("win" if winner else "tie", lead, winner)
    # A margin shrinks with the root of the time. It must come to show either a winner or a tie.
    needed = max(abs(lead.value), NARROW * span - abs(lead.value), 1e-12)
    return Finding("too close", lead, None, min(MOST_MORE_TIME, max(2.0, 1.5 * (max(lead.margins) / needed) ** 2)))
