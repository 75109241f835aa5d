"""Compares two versions of a game step by step, as far as chance leaves their episodes alike."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from sparring.envs.ports.playing import ACTION, Steps, Version

# Numbers this close differ only by rounding.
RELATIVE = 1e-4
ABSOLUTE = 1e-6
SUSPECTS = 4  # how many divergences are replayed, of the earliest and of the latest
REPLAYS = 20  # luck alone splits twice so many episodes into two even groups at most 2 times in 4 ** 20


class Divergence(NamedTuple):
    """The first fact in which an episode differs."""

    time: int
    column: int
    rows: tuple[int, int]


def divergences(ours: Steps, theirs: Steps) -> list[Divergence]:
    """One for each episode that has any, from the earliest."""
    longest = 1 + max(ours.times.max(), theirs.times.max())
    our_keys, their_keys = (steps.episodes * longest + steps.times for steps in (ours, theirs))
    _, rows, others = np.intersect1d(our_keys, their_keys, assume_unique=True, return_indices=True)
    differs = ~np.isclose(ours.facts[rows], theirs.facts[others], RELATIVE, ABSOLUTE)
    differing = np.flatnonzero(differs.any(axis=1))
    _, firsts = np.unique(ours.episodes[rows[differing]], return_index=True)
    return sorted(
        Divergence(int(ours.times[rows[index]]), int(differs[index].argmax()), (int(rows[index]), int(others[index])))
        for index in differing[firsts]
    )


def certain_difference(versions: Sequence[Version], played: Sequence[Steps], found: list[Divergence]) -> str | None:
    """The first divergence that comes again whenever its actions are replayed, and so is not luck."""
    port, original = versions
    # Rounding can tip the policy's choice, which is no fault of the games.
    found = [each for each in found if each.column != port.columns + ACTION]
    fresh = played[0].episodes[-1] + 1 + np.arange(REPLAYS)
    for suspect in sorted({*found[:SUSPECTS], *found[-SUSPECTS:]}):
        time, column, rows = suspect
        values = [steps.facts[row, column] for steps, row in zip(played, rows, strict=True)]
        policy = partial(_replay, played[0].actions_to(rows[0]))
        replays = (version.play(fresh, policy, time + 1) for version in versions)
        if all(_always(steps, time, column, value) for steps, value in zip(replays, values, strict=True)):
            return (
                f"{port.column_name(column)} is {port.value_name(column, values[0])} in {port.label}, "
                f"and {original.value_name(column, values[1])} in {original.label}, "
                f"in {port.place(played[0], rows[0], column)}"
            )
    return None


def _replay(actions: np.ndarray, episodes: np.ndarray, time: int, seen: np.ndarray, masks: np.ndarray) -> np.ndarray:
    return np.full(len(episodes), actions[time])


def _always(steps: Steps, time: int, column: int, value: float) -> bool:
    values = steps.facts[steps.times == time, column]
    return len(values) == REPLAYS and bool((values == value).all())
