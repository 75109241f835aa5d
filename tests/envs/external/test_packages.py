"""Real environments of other packages, from their stock IDs."""

import numpy as np

import sparring
from sparring.envs.core.dice import Purpose
from sparring.envs.external.vectors import NativeBatch
from sparring.evaluate import evaluate
from sparring.train import train

QUICK = ("evaluation.times=1", "evaluation.episodes=2", "evaluation.frames=2", "device=cpu", "threads=1")


def test_minigrid_trains_and_its_policy_plays_the_environment_itself(tmp_path):
    game = sparring.make_game("gym:MiniGrid-DoorKey-5x5-v0,max_steps=20")
    policy = sparring.load_policy(train("ppo", "steps=64", "ppo.n_envs=2", *QUICK, game=game, out=tmp_path, quiet=True))
    assert [(spec.name, spec.shape) for spec in policy.network.observations] == [
        ("direction", (4,)),
        ("image", (3, 7, 7)),
    ]
    observation, _ = game.pool.make().reset(seed=0)
    assert observation["mission"] and policy.action_space.contains(policy.predict(observation)[0])


def test_atari_is_preprocessed_by_its_vector_version_and_scored_in_real_points(tmp_path):
    game = sparring.make_game("gym:ALE/SpaceInvaders-v5,max_steps=120")
    batch, rewards = game.training_batch(1, 1), set()
    batch.start(0, Purpose.TRAIN)
    for _ in range(110):
        batch.step(np.ones(1), restart=True)
        rewards.add(batch.rewards[0])
    assert isinstance(batch, NativeBatch) and batch.positions()["image"].shape == (1, 4, 84, 84) and max(rewards) >= 5
    run = train("atari-ppo", "steps=16", "ppo.n_envs=2", "ppo.n_steps=8", *QUICK, game=game, out=tmp_path, quiet=True)
    assert evaluate(game, run, 1, quiet=True).agents[0].mean_steps <= 120
