"""Scripts that were written for Stable-Baselines3, and the meaning of its keywords and `VecEnv`."""

import runpy
from pathlib import Path

import gymnasium
import numpy as np
import pytest
import torch
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.ppo import MlpPolicy
from torch import nn

from sparring import UserError
from sparring.envs.core.contract import PLAYING
from sparring.train import DQN, PPO
from tests.cues import ONE_HOT, Cue

SCRIPTS = Path(__file__).parents[3] / "examples/sb3"
# Random play scores about 22, -1,200 and a half.
LEAST_SCORES = {"cartpole": 100, "dqn_callbacks": 60, "normalised": -500, "extractor": 0.9, "processes": 60}


@pytest.mark.parametrize("name", LEAST_SCORES)
def test_a_script_runs_and_learns(name, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(SCRIPTS / f"{name}.py"), run_name="__main__")
    assert float(capsys.readouterr().out.rpartition("Score: ")[2]) > LEAST_SCORES[name]


class Counting(gymnasium.Env):
    """Shows its episode and step, pays 1 for each step, and is cut short after a random number of them."""

    observation_space, action_space, episode = gymnasium.spaces.Box(0, 1e6, (2,)), gymnasium.spaces.Discrete(2), 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.episode, self.steps, self.length = self.episode + 1, 0, self.np_random.integers(1, 5)
        return np.float32([self.episode, 0]), {}

    def step(self, action):
        self.steps += 1
        return np.float32([self.episode, self.steps]), 1.0, False, self.steps == self.length, {}


@pytest.mark.parametrize("envs", [1, 3])
def test_every_step_of_a_vec_env_is_learnt_from_and_none_spans_two_episodes(envs):
    env = make_vec_env(Counting, envs)
    model = PPO("MlpPolicy", env, n_steps=40, batch_size=32).learn(1)
    seen, results = model.rollout.observations["features"], model.rollout.results
    changes = (seen[1:] - seen[:-1])[results[:-1] == PLAYING]
    assert (changes == torch.tensor([0, 1])).all()
    assert len(changes) == sum(each.get_total_steps() for each in env.envs) == 40 * envs


@pytest.mark.parametrize("envs", [1, 2])
def test_a_time_limit_is_no_real_end(envs):
    def blind():
        return gymnasium.wrappers.TransformObservation(Counting(), np.ones_like, None)

    model = DQN(
        "MlpPolicy", make_vec_env(blind, envs), 3e-3, gamma=0.9, train_freq=1, target_update_interval=20, seed=0
    )
    model.learn(1600)
    value = model.network({"features": torch.ones((1, 2))})[0].max() / model.checkpoint().header.reward.scale
    assert value.item() == pytest.approx(10, rel=0.1)


def test_keywords_and_defaults_mean_what_they_do_in_sb3():
    model = PPO("MlpPolicy", "Pendulum-v1", gamma=0.9, policy_kwargs={"net_arch": {"pi": [8], "vf": [4, 4]}})
    network, options = model.network.options, model.options
    assert (network.hidden, network.value_hidden, network.activation) == ((8,), (4, 4), "tanh")
    assert (model.reward.discount, options.n_steps, options.batch_size, model.lr_schedule(0)) == (0.9, 2048, 64, 3e-4)
    dqn = DQN("MlpPolicy", make_vec_env(Cue, 4), train_freq=(8, "step"), gradient_steps=2, learning_starts=0).learn(640)
    assert dqn.n_updates == 640 // 4 // 8 * 2


@pytest.mark.parametrize(
    ("kind", "keywords", "name"),
    [
        (PPO, {"use_sde": True}, "use_sde"),
        (PPO, {"target_kl": 0.1}, "target_kl"),
        (PPO, {"policy_kwargs": {"optimizer_class": torch.optim.SGD}}, "optimizer_class"),
        (PPO, {"policy_kwargs": {"activation_fn": nn.Mish}}, "Mish"),
        (DQN, {"tau": 0.01}, "tau"),
        (DQN, {"train_freq": (1, "episode")}, "train_freq"),
    ],
)
def test_what_is_not_supported_is_refused_by_name(kind, keywords, name):
    with pytest.raises(UserError, match=f"{name}.* not supported"):
        kind("MlpPolicy", Cue(), **keywords)


def test_a_model_loads_without_its_environment_and_learns_once_it_has_one(tmp_path):
    model = PPO("MlpPolicy", Cue(), 1e-3, gamma=0.1, n_steps=128).learn(500)
    model.save(tmp_path / "cue")
    loaded = PPO.load(tmp_path / "cue")
    assert loaded.get_env() is None and loaded.predict(ONE_HOT, deterministic=True)[0].tolist() == [0, 1, 2]
    with pytest.raises(UserError, match="without an environment"):
        loaded.learn(10)
    loaded.set_env(make_vec_env(Cue, 2))
    assert loaded.learn(256, reset_num_timesteps=False).num_timesteps == model.num_timesteps + 256


def test_models_differ_unless_they_are_seeded():
    def digest(**seed):
        return PPO(MlpPolicy, "CartPole-v1", n_steps=8, n_epochs=1, **seed).learn(8).checkpoint().digest()

    assert digest() != digest() and digest(seed=3) == digest(seed=3)


def test_settings_can_be_read_and_outlast_loading(tmp_path):
    model = DQN("MlpPolicy", make_vec_env(Cue, 2), gamma=0.5, batch_size=16, buffer_size=100).learn(40)
    model.save(tmp_path / "cue.zip")
    loaded = DQN.load(tmp_path / "cue", tensorboard_log="logs", n_steps=2)
    loaded.set_env(Cue())
    assert (loaded.gamma, loaded.batch_size, loaded.n_steps, loaded.tensorboard_log) == (0.5, 16, 2, "logs")
    assert {episode["l"] for episode in model.ep_info_buffer} == {10}
    with pytest.raises(UserError, match="changing buffer_size"):
        model.buffer_size = 3
    with pytest.raises(UserError, match="reset returns two things"):
        model.predict(Cue().reset())


@pytest.mark.parametrize("shape", [(4, 2), (6, 7), (6, 7, 2), (2, 6, 7, 3)])
def test_an_extractor_gets_the_environments_own_keys_and_shapes(shape):
    values, seen = np.arange(np.prod(shape), dtype=np.float32).reshape(shape), []

    class Extractor(nn.Flatten):
        def __init__(self, space):
            super().__init__()
            assert space["agentPos"].shape == shape

        def forward(self, observations):
            seen.append(observations["agentPos"])
            return super().forward(observations["agentPos"])

    env = Cue(gymnasium.spaces.Dict(agentPos=gymnasium.spaces.Box(0, 99, shape)), lambda cue: {"agentPos": values})
    PPO("MultiInputPolicy", env, policy_kwargs={"features_extractor_class": Extractor}).predict(env.reset()[0])
    assert np.array_equal(seen[-1][0], values)
