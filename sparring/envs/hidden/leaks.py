"""Tests that no encoder, script or `redeal` of a hidden game gives away what the player to move can't see."""

from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice

import numpy as np

from sparring.envs.core.contract import State, no_redeal
from sparring.envs.core.interface.env import Env
from sparring.envs.core.side import Side
from sparring.envs.hidden.twins import Course, Twins, Watcher, find_twins, random_world
from sparring.envs.hidden.worlds import MOVES
from sparring.errors import UserError

EPISODES = 150  # in which twins are looked for
REDEALT_TWINS, REDEALS = 24, 64
KEPT_POSITIONS = 200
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


def telling_encoders(side: Side) -> Iterator[str]:
    for watcher in _watchers(side):
        if not any(twins.part_ways for twins in find_twins([watcher], EPISODES)):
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
            if not np.allclose(*side.ratings(name, states, masks), equal_nan=True):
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
        views = watcher.course(world, len(world) - MOVES).views
        step = int(random.integers(len(views)))
        watcher.course(world, step, state=state)
        if watcher.course(random_world(side, random), 1, state).views[0] != views[step]:
            yield (
                f"{side.name}: `redeal` changes who is to move, what it may do, or what "
                f"{_observer(side, watcher.name)} shows it; draw anew only what that player can't see"
            )


def _features(course: Course) -> Iterator[tuple[int, int, float]]:
    for step, sketch in enumerate(course.sketches.tolist()):
        yield from ((step, bucket, bits) for bucket, bits in enumerate(sketch))
    yield from ((-1, player, total) for player, total in enumerate(course.payoffs.sum(axis=0).tolist()))


def _sequels(watcher: Watcher, state: State, moves: np.ndarray, random: np.random.Generator) -> Counter[object]:
    """How often each thing is seen or won in the next rounds after a redeal. The states may differ in idle details."""
    counts: Counter[object] = Counter()
    steps = min(len(moves), 4 + 2 * len(watcher.side.players))
    for _ in range(REDEALS):
        world = random_world(watcher.side, random)
        world[MOVES : MOVES + steps] = moves[:steps]
        counts.update(_features(watcher.course(world, steps, state)))
    return counts


def _redeals_differ(watcher: Watcher, twins: Twins, random: np.random.Generator) -> bool:
    states = _two_states(watcher.side)
    twins.place(watcher, states)
    moves = twins.worlds[0][MOVES + twins.steps[0] :]
    one, other = (_sequels(watcher, state, moves, random) for state in states)
    return any((one[key] - other[key]) ** 2 > UNLUCKY * (one[key] + other[key]) for key in one | other)


def unfair_redeals(side: Side) -> Iterator[str]:
    if not has_redeal(side):
        return
    watchers = _watchers(side)
    for watcher in watchers:
        yield from _changed_views(watcher)
    random = np.random.default_rng(0)
    differing = (twins for twins in find_twins(watchers, EPISODES) if twins.part_ways)
    if any(_redeals_differ(watchers[0], twins, random) for twins in islice(differing, REDEALT_TWINS)):
        yield (
            f"{side.name}: `redeal` keeps something that the player to move has not seen, so a search would cheat: "
            "two positions that look alike to that player are redealt differently. Draw all of it anew or, if the "
            "player does know it, show it in the observation"
        )


@lru_cache(maxsize=4)
def require_fair_redeal(game: Env) -> None:
    if fault := next(unfair_redeals(game.forward_model), None):
        raise UserError(fault)
