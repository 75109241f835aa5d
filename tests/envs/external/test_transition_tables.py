"""Environments that list their transitions in a table `P`."""

import json

import gymnasium
import pytest
from gymnasium import spaces
from gymnasium.wrappers import TransformReward

from sparring import UserError, make_game, solve
from sparring.evaluate import evaluate


@pytest.mark.parametrize(
    ("name", "value", "within_limit"),
    [
        ("FrozenLake-v1", 14 / 17, 0.744190),
        ("FrozenLake8x8-v1", 1, 0.913220),
        ("Taxi-v4", 7.93, 7.93),
        ("CliffWalking-v1", -13, None),
    ],
)
def test_solve_gives_the_known_optimum(cli, name, value, within_limit):
    figures = json.loads(cli("solve", f"gym:{name}", "--json")[1])
    assert (figures["value"], figures.get("value_within_limit")) == pytest.approx((value, within_limit), abs=1e-6)


class Fork(gymnasium.Env):
    """Left pays 1 or 3. Right leads on to a choice between 4 and 9, but 9 is masked."""

    observation_space = spaces.Discrete(2, start=5)
    action_space = spaces.Discrete(2, start=1)
    P = {
        5: {1: [(0.5, 5, 1, True), (0.5, 5, 3, True)], 2: [(1, 6, 0, False)]},
        6: {1: [(1, 6, 4, True)], 2: [(1, 6, 9, True)]},
    }

    def __init__(self, luck=0.5, starts=1):
        self.luck, self.starts = luck, starts

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state = 5 + int(self.np_random.integers(self.starts))
        return self.state, {}

    def action_masks(self):
        return [True, self.state == 5]

    def step(self, action):
        _, self.state, reward, ends = self.P[self.state][action][-(self.np_random.random() < self.luck)]
        return self.state, reward, ends, False, {}


def test_the_optimum_keeps_to_the_masks_and_gives_others_their_gap():
    game = make_game(Fork)
    assert solve(game).value == solve(game, "policy").value == 4
    best, left = evaluate(game, ["optimal", lambda state: 1], 20).agents
    assert (best.mean_score.value, best.gap.value, left.gap.value) == (4, 0, 2)


class GoalBonus(gymnasium.Wrapper):
    def step(self, action):
        state, reward, *rest = self.env.step(action)
        return state, 10 * reward, *rest


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (lambda: TransformReward(Fork(), abs), "the wrapper TransformReward"),
        (lambda: Fork(luck=0.8), "action 0 in state 0 gave the end .* probability is 0.5"),
        (lambda: Fork(starts=2), "no `initial_state_distrib`"),
        (lambda: GoalBonus(gymnasium.make("FrozenLake8x8-v1")), "with the reward 10"),
        ("gym:Taxi-v4,fickle_passenger=true", "its stated probability is"),
    ],
)
def test_a_table_that_does_not_describe_the_game_is_refused(make, reason):
    with pytest.raises(UserError, match=reason):
        solve(make)
