"""Learners cope with observations and rewards in any units."""

from pathlib import Path

import gymnasium
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import sparring
from sparring import PLAYING
from sparring.checkpoints.checkpoint import Checkpoint
from sparring.checkpoints.run import Run
from sparring.envs.core.contract import LOSS
from sparring.envs.core.interface.env import ObservationSpec
from sparring.envs.rewards import Reward
from sparring.evaluate import evaluate, export
from sparring.models.scaling.standardiser import Standardiser
from sparring.train import resume, train
from sparring.train.updates.scaling import ReturnScale
from tests.train.pipeline.test_resume import Killed, checkpoints

GAME = f"{Path(__file__).parents[2] / 'cue_game.py'}:Cues"
QUICK = {"steps": 12_000, "threads": 1, "device": "cpu", "evaluation": {"times": 2, "episodes": 20, "frames": 0}}
LEARNERS = {
    "ppo": {"ppo": {"n_envs": 16, "batch_size": 128}},
    "vtrace": {"vtrace": {"n_envs": 16, "n_steps": 8, "batch_size": 128}},
    "dqn": {"dqn": {"n_envs": 16, "train_freq": 16, "batch_size": 64, "target_update_interval": 500}},
    "clone": {"record": {"expert": "expectimax:depth=1", "episodes": 200}, "clone": {"batch_size": 64}},
    "approx": {"approx": {}, "reward": {"discount": 0.5}},
}


@pytest.mark.parametrize("units", ["size=1e-4,pay=1000", "size=1000,offset=1e7,pay=0.001"])
@pytest.mark.parametrize("learner", LEARNERS)
def test_every_learner_finds_the_cue_in_any_units(learner, units, tmp_path):
    run = train(QUICK | LEARNERS[learner], f"game={GAME},{units}", out=tmp_path)
    game = sparring.make_game(f"{GAME},{units}")
    assert evaluate(game, [run.last], 20).agents[0].mean_score.value == pytest.approx(10 * game.options.pay)


def test_the_statistics_reach_guided_search_and_onnx_and_evaluation_leaves_them_alone(tmp_path):
    onnxruntime = pytest.importorskip("onnxruntime")
    spec = f"{GAME},size=1000,offset=1e7,pay=0.001"
    run = train(QUICK | LEARNERS["clone"], f"game={spec}", "reward.discount=1", "clone.vf_coef=1", out=tmp_path / "run")
    game = sparring.make_game(spec)
    agent, states = sparring.make_agent(run.last, game), np.array([[cue, 4] for cue in range(3)], np.int32)
    before = agent.network.weights()
    assert agent.evaluate(states, None)[0] == pytest.approx([0.006] * 3, rel=0.1)  # six rounds remain
    assert all(np.array_equal(array, before[name]) for name, array in agent.network.weights().items())
    session = onnxruntime.InferenceSession(export(run.last, tmp_path / "cues.onnx"))
    inputs = {"features": game.observe("features", {"states": states}), "mask": np.ones((3, 3), bool)}
    assert session.run(["action"], inputs)[0].tolist() == [0, 1, 2]


@pytest.mark.parametrize("learner", ["ppo", "dqn", "clone"])
def test_the_statistics_resume_exactly(learner, tmp_path):
    def die_at_the_end(evaluations):
        if len(evaluations) == 3:
            raise Killed

    words = (QUICK | LEARNERS[learner], f"game={GAME},size=50,pay=7", "steps=6000", "saving.seconds=1e9")
    train(*words, out=tmp_path / "whole")
    with pytest.raises(Killed):
        train(*words, out=tmp_path / "broken", on_evaluation=die_at_the_end)
    assert Run(tmp_path / "broken").progress().steps > 0 and resume(tmp_path / "broken", f"game={GAME}")
    assert checkpoints(tmp_path / "broken") == checkpoints(tmp_path / "whole")


@given(
    st.sampled_from([((3,), False, (0,)), ((2, 3, 4), False, (0, 2, 3)), ((4, 3), True, (0,))]),
    st.lists(st.lists(st.booleans(), min_size=1, max_size=6), min_size=1, max_size=4),
    st.sampled_from([0, 1e4]),
)
def test_merged_statistics_are_those_of_all_the_valid_rows(kind, batches, offset):
    (shape, entities, axes), random, counted = kind, np.random.default_rng(0), []
    spec = ObservationSpec(name="x", version=1, shape=shape, dtype="float32", low=0, high=1, entities=entities)
    standardiser = Standardiser(spec)
    for valid in map(np.array, batches):
        values = (offset + random.normal(size=(len(valid), *shape))).astype(np.float32)
        values[~valid] = 0
        if entities:
            values[:, 0] = 0
        standardiser.merge(standardiser.summarise(torch.from_numpy(values), torch.from_numpy(valid)))
        counted.append(values[valid][:, 1:].reshape(-1, 3) if entities else values[valid])
    if len(rows := np.concatenate(counted).astype(float)):
        spread = np.maximum(rows.std(axes), np.ptp(rows, axes) / 2)
        assert standardiser.mean.ravel() == pytest.approx(rows.mean(axes) * (spread > 0), abs=1e-3)
        assert 1 / standardiser.gain.ravel() == pytest.approx(np.where(spread, spread, abs(rows.mean(axes))), rel=1e-2)
    else:
        assert not standardiser.gain.any()


def test_the_reward_scale_waits_for_a_reward_and_then_only_falls():
    scale = ReturnScale(Reward(discount=0.5), None, 1)

    def update(*steps):
        rewards, results = torch.tensor(steps).T[:, :, None]
        return scale.update(rewards, results).item(), scale.scale.item()

    assert update((0.0, PLAYING)) == (1, 0)
    assert update((-2.0, PLAYING)) == (1, 1)
    assert update((-79.0, LOSS), (-60.0, PLAYING)) == (0.25, 0.25)  # with half of -2; the next episode starts from 0
    assert update((1.0, PLAYING)) == (1, 0.25)


def test_the_built_in_games_and_a_given_scale_are_left_alone(tmp_path):
    run = train(QUICK | LEARNERS["ppo"], "game=battle", "steps=600", "reward.scale=0.5", out=tmp_path)
    checkpoint = Checkpoint.load(run.last)
    assert checkpoint.header.reward.scale == 0.5 and not any("standardisers" in name for name in checkpoint.arrays)


class Corridor(gymnasium.Env):
    """Sutton and Barto's example 13.1: the cells look alike, and the second swaps the actions. Its best is -11.6."""

    observation_space, action_space = gymnasium.spaces.Box(0, 1, (1,)), gymnasium.spaces.Discrete(2)

    def reset(self, seed=None, options=None):
        self.cell = 0
        return np.ones(1, np.float32), {}

    def step(self, action):
        self.cell = max(0, self.cell + (1 if (action == 1) != (self.cell == 1) else -1))
        return np.ones(1, np.float32), -1.0, self.cell == 3, False, {}


gymnasium.register("ShortCorridor-v0", Corridor, max_episode_steps=100)


def test_a_checkpoint_samples_where_the_best_policy_is_random(tmp_path):
    run = train(QUICK | LEARNERS["ppo"], "game=gym:ShortCorridor-v0", "steps=4000", out=tmp_path)
    agents = [run.folder, run.last, run.named("ppo"), f"{run.last}:sample=false"]
    *sampled, greedy = (each.mean_score.value for each in evaluate("gym:ShortCorridor-v0", agents, 200).agents)
    assert sampled == pytest.approx([-12] * 3, abs=2.5) and greedy == -100


def test_a_short_dqn_run_learns_or_is_refused(tmp_path):
    words = ("pacman-dqn", "steps=4000", "evaluation={times: 1, episodes: 2, baselines: []}")
    run = train(*words, out=tmp_path / "short")
    first, last = (Checkpoint.load(path).digest() for path in run.periodic())
    assert first != last
    with pytest.raises(sparring.UserError, match="ends before DQN learns"):
        train(*words, "dqn.learning_starts=5000", out=tmp_path / "refused")


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        ("pacman-ppo game=pacman:layout=tiny opponent=directional evaluation.regret=true", "takes no opponent"),
        ("pacman-dqn evaluation.sample=true", "needs a policy"),
    ],
)
def test_a_setting_that_would_not_be_honoured_is_refused(words, complaint, tmp_path):
    with pytest.raises(sparring.UserError, match=complaint):
        train(*words.split(), "evaluation.baselines=", out=tmp_path / "run")
    assert not (tmp_path / "run").exists()
