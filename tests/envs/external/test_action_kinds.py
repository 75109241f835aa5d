"""Continuous, multi-discrete and multi-binary actions, through every command."""

import gymnasium
import numpy as np
import onnxruntime
import pytest
from gymnasium.spaces import Box, MultiBinary, MultiDiscrete

import sparring
from sparring.checkpoints.traces import Shard
from sparring.envs.sb3_env import GameVecEnv
from sparring.evaluate import evaluate, export, moments
from sparring.train import record, resume, train
from tests.cues import ONE_HOT, Cue, scores

QUICK = ("evaluation.times=1", "evaluation.episodes=10", "device=cpu", "reward.discount=0.1")
# Each space, and the right action for each cue.
KINDS = {
    "continuous": (Box(np.float32([10, -0.1]), np.float32([30, 0.1])), [[15, 0.04], [25, 0], [20, -0.05]]),
    "multi-discrete": (MultiDiscrete([3, 3, 2], start=[1, 0, -1]), [[1, 2, 0], [3, 0, -1], [2, 1, 0]]),
    "multi-binary": (MultiBinary((2, 2)), [[[0, 1], [1, 1]], [[1, 0], [0, 0]], [[1, 1], [0, 1]]]),
}


class Aim(Cue):
    """A round pays 1 for the right action, and less the further from it."""

    def __init__(self, kind="continuous"):
        super().__init__()
        self.action_space, self.targets = KINDS[kind]

    def step(self, action):
        assert self.action_space.contains(action) and action.dtype == self.action_space.dtype
        errors = np.abs(action - np.array(self.targets[self.cue]))
        reward = 1 - (errors / [10, 0.1] if isinstance(self.action_space, Box) else errors > 0).mean()
        self.round, self.cue = self.round + 1, self.draw()
        return self.show(self.cue), reward, self.round == 10, False, {}


def expert(kind):
    return lambda seen: KINDS[kind][1][seen.argmax()]


@pytest.mark.parametrize("stage", ["ppo", "vtrace"])
@pytest.mark.parametrize("kind", KINDS)
def test_it_is_learnt_resumed_and_exported(kind, stage, tmp_path):
    game = sparring.make_game(Aim, kind=kind)
    sizes = {"n_envs": 16, "n_steps": 16, "n_epochs": 2, "batch_size": 64, "learning_rate": 5e-3}
    run = train({stage: sizes, "steps": 3000}, *QUICK, game=game, out=tmp_path / "run", quiet=True)
    assert resume(run, "steps=8000", game=game, quiet=True)
    assert np.mean(scores(game, run)) > 9.3 > 7 > np.mean(scores(game, "random"))

    actions, _ = sparring.load_policy(run).predict(ONE_HOT, deterministic=True)
    assert all(map(KINDS[kind][0].contains, actions))
    if stage == "ppo":
        mask = {} if kind == "continuous" else {"mask": np.ones((3, game.action_space.size), bool)}
        session = onnxruntime.InferenceSession(export(run, tmp_path / "net.onnx"))
        exported = session.run(["action"], {"features": ONE_HOT} | mask)[0]
        assert game.action_space.to_outside(exported) == pytest.approx(actions, abs=1e-4)


@pytest.mark.parametrize("kind", KINDS)
def test_a_function_is_recorded_with_noise_cloned_and_watched(kind, tmp_path):
    game = sparring.make_game(Aim, kind=kind)
    traces = record(game, expert(kind), 60, tmp_path / "traces", noise=0.3, quiet=True)
    shard = Shard.load(next(iter(traces.written())))
    assert 0.2 < (shard.labels != shard.actions).any(axis=1).mean() < 0.35
    config = {"clone": {"epochs": 60, "batch_size": 64}}
    run = train(config, *QUICK, game=game, traces=traces, out=tmp_path / "run", quiet=True)
    assert scores(game, expert(kind)) == pytest.approx([10] * 20) and np.mean(scores(game, run)) > 9.7
    assert f"Score {shard.rewards[shard.episodes == 3].sum():g}" in list(moments(game, traces, episode=3))[-1]


@pytest.mark.parametrize("mask", [np.array([0, 0, 1, 1, 1, 0, 1, 0]), ([0, 0, 1], [1, 1, 0], [1, 0])])
def test_every_choice_keeps_to_its_mask(mask, tmp_path):
    class Masked(Aim):
        def action_masks(self):
            return mask

        def step(self, action):
            assert action[0] == 3 and action[1] < 2 and action[2] == -1
            return super().step(action)

    game = sparring.make_game(Masked, kind="multi-discrete")
    run = train("ppo", "steps=100", *QUICK, game=game, out=tmp_path, quiet=True)
    agents = ["random", f"{run.last}:sample=true", lambda seen: [1, 2, 0]]
    assert all(agent.mean_steps == 10 for agent in evaluate(game, agents, 5, quiet=True).agents)


def test_actions_without_bounds_are_played_and_others_are_clipped():
    played = []

    class Free(Cue):
        def __init__(self):
            super().__init__()
            self.action_space = Box(np.array([-np.inf, 5, -1]), np.array([np.inf, np.inf, 1]), dtype=np.float64)

        def step(self, action):
            played.append(action)
            return ONE_HOT[0], 0, True, False, {}

    scores(Free, lambda seen: [0.1 + 1e9, 0, 7])
    assert played[-1].tolist() == [0.1 + 1e9, 5, 1]
    assert all(Free().action_space.contains(action) for action in played)


def test_outside_learners_get_the_same_actions():
    env = GameVecEnv(Aim, 4)
    assert env.action_space == KINDS["continuous"][0]
    assert env.step(np.array(KINDS["continuous"][1])[env.reset().argmax(axis=1)])[1] == pytest.approx(1)


def test_a_checkpoint_refuses_other_bounds(tmp_path):
    run = train("ppo", "steps=100", *QUICK, game=Aim, out=tmp_path, quiet=True)
    with pytest.raises(sparring.UserError, match="with the wrappers none, and the environment has RescaleAction"):
        evaluate(lambda: gymnasium.wrappers.RescaleAction(Aim(), -1, 1), run)
    with pytest.raises(sparring.UserError, match="with the actions Box"):
        evaluate(lambda: Aim("multi-binary"), run)
