"""A new policy stays near uniform during its warm-up, and a run that has stalled says so."""

import math

import pytest

from sparring.checkpoints.run import Evaluation
from sparring.train.pipeline.config import TrainConfig
from sparring.train.pipeline.diagnosis import stall
from sparring.train.pipeline.preflight import prepared
from tests.cues import Cue

UNIFORM = math.log(3)


def learner_for(stage, **keys):
    sizes = {"n_envs": 16, "n_steps": 8, "batch_size": 32, "n_epochs": 2, "learning_rate": 0.01, "warmup_steps": 1920}
    values = {"game": "cue", stage: sizes, "reward": {"discount": 0.1}, "threads": 1} | keys
    config, job = prepared(TrainConfig.parse(values, "test"), (), Cue)
    ((kind, options),) = config.learners
    return kind(job, options)


def entropy_at(learner, steps):
    while learner.num_timesteps < steps:
        learner.drain_metrics()
        learner.train_iteration(1.0)
    return learner.drain_metrics()["train/entropy"]


@pytest.mark.parametrize("stage", ["ppo", "soft_q"])
def test_a_new_policy_warms_up_and_one_that_goes_on_does_not(stage, tmp_path):
    learner = learner_for(stage)
    assert entropy_at(learner, 512) == pytest.approx(UNIFORM, abs=0.005)
    assert 0.5 < entropy_at(learner, 1024) < UNIFORM - 0.05
    assert entropy_at(learner, 2560) < 0.2

    learner.checkpoint().save(tmp_path / "start.safetensors")
    assert entropy_at(learner_for(stage, start=str(tmp_path / "start.safetensors")), 1024) < 0.2


def curve(scores, win_rate=None, margin=0.5):
    shared = {"stage": "ppo", "seconds": 0, "win_rate": win_rate, "margin": margin}
    return [Evaluation(steps=1000 * time, mean_score=score, **shared) for time, score in enumerate(scores)]


def test_a_stall_is_named_unless_the_run_has_mastered_the_game_or_never_rose():
    level = [0, 20, 27, 27, 26, 27.2, 27]
    assert "ppo.warmup_steps=3_000" in stall(curve(level))
    assert not stall(curve([0, 20, 27, 27, 28, 29, 30]))
    assert not stall(curve(level, win_rate=0.99))
    assert not stall(curve(level, margin=0))
    assert not stall(curve([0, 0.2, 0, 0.1, 0, 0.2, 0]))
