"""A user's seat of several units, against values worked by hand from tests/siege.py."""

from pathlib import Path

import numpy as np
import pytest

from sparring.envs.core.contract import TIMEOUT
from sparring.envs.pettingzoo_env import GameParallelEnv
from sparring.envs.sb3_env import GameVecEnv
from sparring.evaluate import evaluate

SIEGE = f"{Path(__file__).parents[2] / 'siege.py'}:Siege"
RAIDERS = f"{SIEGE},side=raiders"
WAIT, SHOOT = range(2)
HIDE, WALK, RUN = range(3)


def raiders(column):
    return {int(name[-1]): np.asarray(value).tolist() for name, value in column.items() if name != "keeper_0"}


def masks(infos):
    return raiders({name: info["action_mask"] for name, info in infos.items()})


def test_each_unit_has_its_own_view_mask_reward_and_end():
    env = GameParallelEnv(SIEGE)
    seen, infos = env.reset(seed=0)
    assert raiders(seen) == {0: [1, 0], 1: [3, 1], 2: [6, 2]}
    assert masks(infos) == {0: [1, 1, 0], 1: [1, 1, 1], 2: [1, 1, 1]}

    seen, rewards, _, _, infos = env.step({"keeper_0": WAIT, "raiders_0": HIDE, "raiders_1": RUN, "raiders_2": WALK})
    assert raiders(seen) == {0: [1, 0], 1: [1, 1], 2: [5, 2]}
    assert masks(infos) == {0: [1, 1, 0], 1: [1, 1, 0], 2: [1, 1, 1]}
    assert raiders(rewards) == {0: 0, 1: 0.5, 2: 0.25}

    # Raider 0 may not run, so it hides, and the shot hits the only one that moved.
    seen, rewards, ended, _, _ = env.step({"keeper_0": SHOOT, "raiders_0": RUN, "raiders_1": HIDE, "raiders_2": RUN})
    assert (rewards["keeper_0"], raiders(rewards)) == (1, {0: -1, 1: -1, 2: -0.5})
    assert raiders(ended) == {0: False, 1: False, 2: True}
    assert (seen["keeper_0"].tolist(), env.agents) == ([1, 1, -1], ["keeper_0", "raiders_0", "raiders_1"])

    _, rewards, ended, _, infos = env.step({"keeper_0": SHOOT, "raiders_0": HIDE, "raiders_1": WALK})
    assert rewards == {"keeper_0": -10, "raiders_0": 10, "raiders_1": 10.25}
    assert all(ended.values()) and env.agents == []
    assert [name for name, info in infos.items() if info["is_success"]] == ["raiders_0", "raiders_1"]


def test_a_learner_gets_a_row_for_each_unit_of_each_game_and_faces_the_other_sides_script():
    env = GameVecEnv(RAIDERS, 2)
    assert env.reset().tolist() == 2 * [[1, 0], [3, 1], [6, 2]]
    seen, rewards, dones, _ = env.step(np.array([HIDE, WALK, RUN, HIDE, HIDE, HIDE]))
    assert seen.tolist() == [[1, 0], [0, 0], [4, 2], [1, 0], [3, 1], [6, 2]]
    assert rewards.tolist() == [-1, -0.75, -0.5, 0, 0, 0]
    assert np.flatnonzero(dones).tolist() == [1]
    # A unit that is out of play stays done, and neither acts nor earns.
    _, rewards, dones, _ = env.step(np.array([HIDE, RUN, WALK, HIDE, HIDE, HIDE]))
    assert rewards.tolist() == [-1, 0, -0.75, 0, 0, 0]
    assert np.flatnonzero(dones).tolist() == [1, 2]


@pytest.mark.parametrize(
    ("game", "agent", "opponent", "score"),
    [(RAIDERS, "stagger", None, -2), (RAIDERS, "stagger", "shoot", -2), (SIEGE, "shoot", "stagger", 2)],
    ids=["against the default", "as the agent", "as the opponent"],
)
def test_a_seats_script_plays_each_unit_from_its_own_view(game, agent, opponent, score):
    """The walker is shot, then the runner, and the one that hides waits out the clock."""
    episodes = evaluate(game, [agent], 3, opponent=opponent, quiet=True).agents[0].episodes
    assert set(zip(episodes.scores, episodes.steps, episodes.results, strict=True)) == {(score, 5, TIMEOUT)}
