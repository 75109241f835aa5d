"""The statistics of a script's VecNormalize travel with its file."""

import numpy as np
import onnxruntime
import pytest
import torch
from gymnasium import spaces
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecExtractDictObs, VecFrameStack, VecMonitor, VecNormalize

import sparring
from sparring.checkpoints.checkpoint import Checkpoint
from sparring.evaluate import evaluate, export
from sparring.train import DQN, PPO, train
from tests.cues import ONE_HOT, Cue
from tests.train.sb3.test_same_as_sb3 import IMAGE, Clock

FAR = spaces.Box(500, 520, (3,))
MIXED = spaces.Dict(Far=FAR, near=spaces.Box(0, 1, (2,)), image=IMAGE, room=spaces.Discrete(3))
RAW = 500 + 20 * ONE_HOT
# The space, the wrappers around the environment, and those of them that the file leaves to its caller.
CASES = {
    "vector": (FAR, lambda env: VecMonitor(VecNormalize(env, clip_obs=1)), None),
    "integers": (spaces.Box(0, 255, (3,), np.uint8), VecNormalize, None),
    "image": (IMAGE, VecNormalize, None),
    "keys": (MIXED, lambda env: VecNormalize(env, norm_obs_keys=["Far"]), None),
    "image-key": (MIXED, lambda env: VecNormalize(env, norm_obs_keys=["Far", "image"]), None),
    "stack-inside": (FAR, lambda env: VecNormalize(VecFrameStack(env, 2)), 2),
    "stack-outside": (FAR, lambda env: VecFrameStack(VecNormalize(env), 2), 2),
}
pytestmark = pytest.mark.filterwarnings("ignore:The environment is already wrapped")


def clocks(space):
    return make_vec_env(Clock, 4, seed=0, env_kwargs={"seen": space, "actions": spaces.Box(-9, 9, (2,))})


def first_steps(env):
    """What it shows one step after a reset, and which of its episodes are still the first."""
    env.seed(1)
    env.reset()
    seen, _, dones, _ = env.step(np.zeros((4, 2)))
    return seen, ~dones


@pytest.mark.parametrize("case", CASES)
def test_a_file_plays_raw_observations_as_its_model_plays_normalised_ones(case, tmp_path):
    space, wrap, frames = CASES[case]
    policy = "MultiInputPolicy" if isinstance(space, spaces.Dict) else "MlpPolicy"
    model = PPO(policy, wrap(clocks(space)), 0.01, n_steps=8, n_epochs=2, seed=0).learn(32)
    model.get_vec_normalize_env().training = False
    model.save(tmp_path / "agent")
    PPO.load(tmp_path / "agent").save(tmp_path / "again")
    normalised, is_first = first_steps(model.get_env())
    raw, _ = first_steps(VecFrameStack(clocks(space), frames) if frames else clocks(space))
    wanted = model.predict(normalised, deterministic=True)[0][is_first]
    assert np.ptp(wanted, axis=0).min() > 1e-3
    for name in ("agent.zip", "again.zip"):
        players = [
            (sparring.load_policy(tmp_path / name), raw),
            (PPO.load(tmp_path / name), normalised),
            (PPO.load(tmp_path / name, model.get_env()), normalised),
        ]
        for player, seen in players:
            np.testing.assert_allclose(player.predict(seen, deterministic=True)[0][is_first], wanted, atol=1e-4)


def far_cue():
    return Cue(FAR, RAW.__getitem__)


@pytest.mark.parametrize("kind", [PPO, DQN])
def test_the_file_serves_wherever_a_checkpoint_does(kind, tmp_path):
    own = {"n_steps": 32, "n_epochs": 4} if kind is PPO else {"buffer_size": 999, "gradient_steps": 3}
    model = kind("MlpPolicy", VecNormalize(make_vec_env(far_cue, 4)), 0.01, gamma=0.1, seed=0, **own).learn(512)
    model.save(tmp_path / "agent")
    file = tmp_path / "agent.zip"
    assert evaluate(far_cue, [file], 4, quiet=True).agents[0].mean_score.value > 9
    if kind is PPO:
        run = train("ppo", "steps=1", "evaluation.episodes=1", game=far_cue, start=file, out=tmp_path / "run")
        assert sparring.load_policy(run).predict(RAW, deterministic=True)[0].tolist() == [0, 1, 2]
        return
    export(file, tmp_path / "agent.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "agent.onnx")
    assert session.run(["action"], {"features": RAW, "mask": np.ones((3, 3), bool)})[0].tolist() == [0, 1, 2]
    other = kind("MlpPolicy", model.get_env(), buffer_size=9)
    other.set_parameters(file)
    assert torch.equal(other.q_net(torch.eye(3)), model.q_net(torch.eye(3)))


def test_a_file_has_statistics_only_where_they_are_all_that_the_model_needs(tmp_path, capsys):
    def has_statistics(model):
        model.save(tmp_path / "agent")
        return Checkpoint.load(tmp_path / "agent.zip").normaliser() is not None

    assert not has_statistics(PPO("MlpPolicy", VecNormalize(clocks(FAR), norm_obs=False)))
    assert not has_statistics(PPO("MlpPolicy", VecExtractDictObs(VecNormalize(clocks(spaces.Dict(a=FAR))), "a")))
    assert "takes normalised observations" in " ".join("".join(capsys.readouterr()).split())
    assert has_statistics(PPO("MlpPolicy", VecNormalize(clocks(FAR)), n_steps=2))
    assert not has_statistics(PPO.load(tmp_path / "agent", clocks(FAR)).learn(1))
