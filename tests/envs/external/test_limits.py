"""An environment's own limit is never cut short."""

import gymnasium
import pytest

import sparring
from sparring.evaluate import evaluate
from tests.cues import ONE_HOT, Cue, registered


class Endless(Cue):
    def step(self, action):
        self.round += 1
        return ONE_HOT[0], 1, False, self.round == getattr(self, "horizon", None), {}


class Long(Endless):
    horizon = 10_050


class Keyed(Endless):
    def __init__(self, max_steps=12_000):
        super().__init__()


def test_an_episode_lasts_until_the_environments_own_limit():
    assert evaluate(Long, "random", 1, quiet=True).agents[0].mean_steps == 10_050


@pytest.mark.parametrize(
    ("game", "limit"),
    [
        (Endless, 10_000),
        (type("Short", (Endless,), {"horizon": 5}), 10_000),  # the name may mean something else
        (type("Unbounded", (Endless,), {"horizon": float("inf")}), 10_000),
        (type("Unready", (Endless,), {"horizon": property(lambda self: 1 / 0), "ale": "pale"}), 10_000),
        (Keyed, 12_000),
        (registered(Keyed, kwargs={"max_steps": 13_000}), 13_000),
        (lambda: gymnasium.Wrapper(Long()), 10_050),
        ("pettingzoo:classic.rps_v2,max_cycles=6000", 12_000),
        ("gym:ALE/Breakout-v5", 27_000),
        ("gym:ALE/Breakout-v5,native=false,frameskip=2", 54_000),
    ],
)
def test_the_limit_is_found_wherever_it_is_kept(game, limit):
    assert sparring.make_game(game).max_steps == limit


def test_max_steps_lifts_ataris_limit_of_frames():
    game = sparring.make_game("gym:ALE/Breakout-v5,native=false,max_steps=40000")
    (env,) = game.pool.built.values()
    assert env.unwrapped.ale.getInt("max_num_frames_per_episode") == 0
