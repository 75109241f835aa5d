"""Tests that no encoder, script or `redeal` of a hidden game gives away what the player to move can't see."""

from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice

import numpy as np

from sparring.envs.core.contract import State, no_redeal
from sparring.envs.core.interface.env import Env
from sparring.envs.core.side import Side
from sparring.envs.hidden.twins import LONGEST, Course, Twins, Watcher, find_twins, random_world
from sparring.envs.hidden.worlds import MOVES
from sparring.errors import UserError

EPISODES = 150  # in which twins are looked for
REDEALT_TWINS = 20
TWINS_PER_STEP = 4
REDEALS = 64  # of each twin
KEPT_POSITIONS = 60
# Counts a and b of something in two equal samples differ by this much, as (a - b)^2 / (a + b), once in 10^9 times.
UNLUCKY = 43


def has_redeal(side: Side) -> bool:
    return side.rules.redeal is not no_redeal


def _watchers(side: Side) -> list[Watcher]:
    return [Watcher(side, name) for name in side.encoders]


def _two_states(side: Side) -> np.ndarray:
    return np.zeros((2, side.state_size), side.state_dtype)


def _observer(side: Side, name: str) -> str:
    return "`observe`" if side.bindings.get("CALLS_PYTHON") else f"the encoder {name!r}"


def _deals_from_a_seed(watcher: Watcher) -> bool:
    """Whether a draw or two decide a large deal. No part of it can then change alone, so twins can't be found."""
    random = np.random.default_rng(0)
    starts = [watcher.course(random_world(watcher.side, random), 1) for _ in range(EPISODES)]
    is_large = len({start.views[0] for start in starts}) > EPISODES // 2
    return is_large and max(start.draws[0] for start in starts) <= 2


def telling_encoders(side: Side) -> Iterator[str]:
    for watcher in _watchers(side):
        if not (any(twins.part_ways for twins in find_twins([watcher], EPISODES)) or _deals_from_a_seed(watcher)):
            yield (
                f"{side.name}: {_observer(side, watcher.name)} shows everything that matters: positions that look "
                "alike to the player to move always go on alike. Either it leaks what that player can't see, or the "
                "game hides nothing and needs no `hidden = True`"
            )


def peeking_scripts(side: Side) -> Iterator[str]:
    if not side.rate_rules:
        return
    watchers = _watchers(side)
    states = _two_states(side)
    for twins in find_twins(watchers, EPISODES):
        twins.place(watchers[0], states)
        masks = np.array([side.mask(state) for state in states])
        for name in side.rate_rules:
            one, other = side.ratings(name, states, masks)
            if not np.allclose(one, other, equal_nan=True):
                yield (
                    f"{side.name}: the script {name!r} reads what no encoder has shown its player: it rates the moves "
                    f"differently in {side.to_dict(states[0])} and {side.to_dict(states[1])}"
                )


def _changed_views(watcher: Watcher) -> Iterator[str]:
    side = watcher.side
    random = np.random.default_rng(0)
    state = _two_states(side)[0]
    for _ in range(KEPT_POSITIONS):
        world = random_world(side, random)
        views = watcher.course(world, min(side.max_steps, LONGEST)).views
        step = int(random.integers(len(views)))
        watcher.course(world, step, state=state)
        if watcher.course(random_world(side, random), 1, state).views[0] != views[step]:
            yield (
                f"{side.name}: `redeal` changes who is to move, what it may do, or what "
                f"{_observer(side, watcher.name)} shows it; draw anew only what that player can't see"
            )


def _features(course: Course) -> np.ndarray:
    """A number for each bucket of each sketch, and for each player's total, which tells both its place and value."""
    values = np.concatenate([course.payoffs.sum(axis=0).astype(np.float16).view(np.uint16), course.sketches.ravel()])
    return np.arange(len(values)) << 16 | values


def _sequels(watcher: Watcher, state: State, moves: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """All that is seen or won in the next rounds after some redeals. The states may differ in idle details."""
    steps = min(len(moves), 2 + 2 * max(2, len(watcher.side.players)))
    features = []
    for _ in range(REDEALS):
        world = random_world(watcher.side, random)
        world[MOVES : MOVES + steps] = moves[:steps]
        features.append(_features(watcher.course(world, steps, state)))
    return np.concatenate(features)


def _redeals_differ(watcher: Watcher, twins: Twins, random: np.random.Generator) -> bool:
    states = _two_states(watcher.side)
    twins.place(watcher, states)
    moves = twins.worlds[0][MOVES + twins.steps[0] :]
    one, other = (_sequels(watcher, state, moves, random) for state in states)
    _, kinds, totals = np.unique(np.concatenate([one, other]), return_inverse=True, return_counts=True)
    differences = 2 * np.bincount(kinds[: len(one)], minlength=len(totals)) - totals
    return bool((differences**2 > UNLUCKY * totals).any())


def _varied_twins(watchers: list[Watcher]) -> Iterator[Twins]:
    """That go on differently, and only a few from each step, so that late ones are among the first."""
    counts: Counter[int] = Counter()
    for twins in find_twins(watchers, EPISODES):
        if twins.part_ways and counts[twins.steps[0]] < TWINS_PER_STEP:
            counts[twins.steps[0]] += 1
            yield twins


def unfair_redeals(side: Side) -> Iterator[str]:
    if not has_redeal(side):
        return
    watchers = _watchers(side)
    for watcher in watchers:
        yield from _changed_views(watcher)
    random = np.random.default_rng(0)
    if any(_redeals_differ(watchers[0], twins, random) for twins in islice(_varied_twins(watchers), REDEALT_TWINS)):
        yield (
            f"{side.name}: `redeal` keeps something that the player to move has not seen, so a search would cheat: "
            "two positions that look alike to that player are redealt differently. Draw all of it anew or, if the "
            "player does know it, show it in the observation"
        )


def is_borrowed(game: Env) -> bool:
    """It is one of OpenSpiel's, which a user can't mend."""
    return game.name.startswith("openspiel:")


@lru_cache(maxsize=4)
def can_redeal(game: Env) -> bool:
    """Whether it has a `redeal` that a search may use. An unfair one is refused or, if borrowed, left aside."""
    side = game.forward_model
    if game.simulator and not side.is_checked:
        return has_redeal(side)
    fault = next(unfair_redeals(side), None)
    if fault and not is_borrowed(game):
        raise UserError(fault)
    return has_redeal(side) and not fault
