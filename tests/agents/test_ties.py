import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sparring.envs.core.contract import NO_BEST, best_actions, keep_best
from sparring.envs.core.dice import episode_dice


def argmaxes(values, mask, games):
    choices = []
    for dice in episode_dice(np.uint64(0), np.arange(games)):
        best = NO_BEST
        for action in np.flatnonzero(mask):
            best = keep_best(best, action, values[action], dice)
        choices.append(best[0])
    return choices


@settings(deadline=None, max_examples=30)
@given(st.lists(st.tuples(st.sampled_from([-np.inf, -1.0, 0.0, 2.0]), st.booleans()), min_size=1, max_size=4))
def test_the_compiled_argmax_draws_from_exactly_the_best_legal_actions(pairs):
    values, mask = map(np.array, zip(*pairs, strict=True))
    best = np.flatnonzero(best_actions(values[None], mask[None]))
    assert set(argmaxes(values, mask, 100)) == (set(best) or {-1})


def test_ties_are_drawn_evenly():
    choices = argmaxes(np.array([1.0, 0.0, 1.0, 5.0, 1.0]), [True, True, True, False, True], 3000)
    assert np.bincount(choices) / 3000 == pytest.approx([1 / 3, 0, 1 / 3, 0, 1 / 3], abs=0.03)
