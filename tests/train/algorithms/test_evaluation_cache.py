from contextlib import nullcontext

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from sparring import make_game
from sparring.envs.rewards import Reward
from sparring.train.rollouts.evaluation_cache import CachedEvaluator


class Counting:
    """Its answers tell which state and mask they are for."""

    reward = Reward()
    shared = nullcontext

    def __init__(self):
        self.asked = []

    def evaluate(self, states, masks):
        self.asked += states[:, 0].tolist()
        return states[:, 0] / 2, np.where(masks, states[:, :1], -1)


def positions(side, numbers):
    states = np.zeros((len(numbers), side.state_size), side.state_dtype)
    states[:, 0] = numbers
    return states, np.arange(side.action_space.size) != states[:, :1] % 7


@given(st.lists(st.lists(st.integers(0, 20), min_size=1, max_size=12), min_size=1, max_size=6), st.integers(1, 40))
def test_a_cache_of_any_size_gives_the_evaluators_answers(batches, capacity):
    side = make_game("connect4")
    cache = CachedEvaluator(Counting(), side, capacity)
    for numbers in batches:
        batch = positions(side, numbers)
        for cached, plain in zip(cache.evaluate(*batch), Counting().evaluate(*batch), strict=True):
            np.testing.assert_array_equal(cached, plain)


def test_each_position_is_evaluated_once_unless_threads_share_the_cache():
    side = make_game("connect4")
    evaluator = Counting()
    cache = CachedEvaluator(evaluator, side, 10)
    cache.evaluate(*positions(side, [3, 5, 3]))
    cache.evaluate(*positions(side, [5, 8, 3]))
    assert evaluator.asked == [3, 5, 8]
    with cache.shared():
        cache.evaluate(*positions(side, [3]))
    assert evaluator.asked == [3, 5, 8, 3]
