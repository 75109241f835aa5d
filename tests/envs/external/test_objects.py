"""An environment that is given as an object is played as it was given, or refused."""

import threading
from itertools import count

import cloudpickle
import gymnasium
import numpy as np
import pytest
from gymnasium.utils import EzPickle
from gymnasium.wrappers import TimeLimit, TransformReward
from pettingzoo.classic.rps.rps import env as rps

import sparring
from sparring.envs.core.dice import Purpose
from sparring.envs.registry import recipe_for
from sparring.evaluate import evaluate
from tests.cues import Cue, scores


def follow(seen):
    return seen.argmax()


class Prized(Cue):
    def __init__(self):
        super().__init__()
        self.prize = 1

    def step(self, action):
        seen, reward, *rest = super().step(action)
        return seen, reward * self.prize, *rest


class Rebuilt(Prized, EzPickle):
    def __init__(self):
        Prized.__init__(self)
        EzPickle.__init__(self)


class Reduced(Prized):
    def __reduce__(self):
        return type(self), ()


class Forgetful(Prized):
    def __getstate__(self):
        return vars(self) | {"prize": 1}


class Fresh(Prized):
    def __deepcopy__(self, memo):
        return type(self)()


class Slotted(Rebuilt):
    __slots__ = ("prize",)


class Locked(Rebuilt):
    def __init__(self):
        super().__init__()
        self.lock = threading.Lock()


class Holder(gymnasium.Env):
    def __init__(self, inner):
        self.inner = inner
        self.observation_space = inner.observation_space
        self.action_space = inner.action_space

    def reset(self, *, seed=None, options=None):
        return self.inner.reset(seed=seed)

    def step(self, action):
        return self.inner.step(action)


def with_prize(kind, prize):
    env = kind()
    env.prize = prize
    return env


@pytest.mark.parametrize("kind", [Prized, Rebuilt, Reduced, Forgetful, Fresh, Slotted, Locked])
@pytest.mark.parametrize("wrap", [lambda env: env, lambda env: TimeLimit(env, 20), Holder])
def test_a_changed_attribute_reaches_every_copy(kind, wrap):
    assert scores(wrap(with_prize(kind, 7)), follow, 3) == [70] * 3


def test_the_object_is_left_alone_and_later_changes_do_not_count():
    env = with_prize(Rebuilt, 7)
    game = sparring.make_game(env)
    env.prize = 0
    assert scores(game, follow, 3) == [70] * 3
    assert not hasattr(env, "round")


def test_another_process_gets_it_as_it_was_given():
    recipe = cloudpickle.dumps(recipe_for(sparring.make_game(with_prize(Locked, 7))))
    batch = cloudpickle.loads(recipe)().batch(4)
    batch.start(0, Purpose.TRAIN)
    batch.step(batch.positions()["features"].argmax(axis=1))
    assert batch.rewards.tolist() == [7] * 4


def test_a_wrappers_function_reads_its_own_copy():
    env = Cue()
    assert scores(TransformReward(env, lambda reward: env.round), follow, 3) == [55] * 3


def test_a_view_stays_a_view():
    class Viewed(Cue):
        def __init__(self):
            super().__init__()
            self.state = np.zeros((2, 3))
            self.column = self.state[:, 1]

        def step(self, action):
            seen, _, *rest = super().step(action)
            self.state[1] = self.round
            return seen, self.column[1], *rest

    assert scores(Viewed(), follow, 3) == [55] * 3


def test_each_copy_gets_a_simulator_of_its_own():
    numbers = count()
    simulators = {}

    class Client(Rebuilt):
        def __init__(self):
            super().__init__()
            self.number = next(numbers)
            simulators[self.number] = Cue()

        def reset(self, *, seed=None, options=None):
            return simulators[self.number].reset(seed=seed)

        def step(self, action):
            seen, reward, *rest = simulators[self.number].step(action)
            return seen, reward * self.prize, *rest

    game = sparring.make_game(with_prize(Client, 7))
    assert game.traits.is_seedable
    assert scores(game, follow, 3) == [70] * 3


def test_a_change_within_what_cannot_be_copied_is_refused():
    class Emulated(Rebuilt):
        def __init__(self):
            super().__init__()
            self.emulator = threading.local()
            self.emulator.prize = 1

        def step(self, action):
            self.prize = self.emulator.prize
            return super().step(action)

    env = Emulated()
    assert scores(env, follow, 3) == [10] * 3
    env.emulator.prize = 7
    with pytest.raises(sparring.UserError, match="emulator can't be copied; give a function"):
        sparring.make_game(env)


def test_an_object_with_no_way_to_be_copied_is_refused():
    env = Cue()
    env.lock = threading.Lock()
    with pytest.raises(sparring.UserError, match=r"Cue can't be copied .*; give a function"):
        sparring.make_game(env)


def test_a_pettingzoo_game_keeps_its_changes():
    game = rps()
    game.unwrapped.max_cycles = 3
    (paper,) = evaluate(game, lambda seen: 1, 4, opponent=lambda seen: 0, opening=0, quiet=True).agents
    assert paper.mean_score.value == 3
