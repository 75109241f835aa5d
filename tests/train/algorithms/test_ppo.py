import numpy as np
import pytest
import torch
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.logger import Logger

from sparring.envs.core.contract import LOSS, PLAYING, TIMEOUT
from sparring.envs.rewards import Reward
from sparring.envs.sb3_env import GameVecEnv
from sparring.evaluate import evaluate
from sparring.train import PPO
from sparring.train.updates.returns import gae
from tests.toys import LastStepWin, Stamped, Treadmill


def test_advantages_match_a_case_worked_by_hand():
    # Step 1 ends in a loss, step 2 only restarts, and step 3 is cut short. The 99s must never be used.
    results = torch.tensor([PLAYING, LOSS, PLAYING, TIMEOUT, PLAYING])
    rewards, values = torch.tensor([1.0, 2, 0, 3, 0]), torch.tensor([4.0, 6, 99, 8, 10, 99])
    estimates = gae(rewards, values, results, discount=0.5, lambda_=0.25)
    assert estimates[[0, 1, 3]].tolist() == [(1 + 3 - 4) + 0.125 * -4, 2 - 6, 3 + 5 - 8]


@pytest.mark.parametrize(("game", "value"), [(Treadmill, 50), (LastStepWin, 4.3)])
def test_a_time_limit_is_not_an_ending_but_a_win_on_the_last_step_is(game, value):
    env, reward = GameVecEnv(game(), 8), Reward(discount=0.98, scale=0.1)
    model = PPO("MlpPolicy", env, reward=reward, n_steps=18, gae_lambda=1, learning_rate=0.01, device="cpu").learn(
        40_000
    )
    assert 10 * model.network({"features": torch.ones(1, 1)})[1].item() == pytest.approx(value, rel=0.05)


def test_no_transition_spans_two_episodes():
    model = PPO("MlpPolicy", GameVecEnv(Stamped(), 16), learning_rate=0, device="cpu").learn(1)
    stamps, counted = model.rollout.observations["features"], model.targets[..., -1] > 0
    continues = (stamps[1:] - stamps[:-1] == torch.tensor([0, 1])).all(-1)
    assert torch.equal(counted, continues)
    assert not continues.all()


def test_training_plays_only_legal_actions():
    model = PPO("MlpPolicy", GameVecEnv("pacman", 64), device="cpu").learn(1)
    rollout = model.rollout
    assert rollout.masks[:-1].gather(2, rollout.actions[:-1, :, None]).all()
    assert len(rollout.actions.unique()) == 5


def test_it_learns_pacman_and_behaves_as_an_sb3_algorithm(tmp_path):
    class Counter(BaseCallback):
        episodes = 0

        def _on_step(self):
            self.episodes += sum("episode" in info for info in self.locals["infos"])
            return self.num_timesteps < 200_000

    env, counter, asked = GameVecEnv("pacman", 128, layout="small"), Counter(), []

    def schedule(remaining):
        asked.append(remaining)
        return 3e-3

    model = PPO("MlpPolicy", env, reward=Reward(scale=0.01), batch_size=1024, learning_rate=schedule, device="cpu")
    model.set_logger(Logger(None, []))
    assert isinstance(model.learn(400_000, counter), BaseAlgorithm)
    assert model.num_timesteps == counter.n_calls * 128 == 200_064
    assert counter.episodes > 1000
    assert (asked[0], asked[-1]) == pytest.approx((1, 0.5), abs=0.03)

    model.save(tmp_path / "model")
    assert evaluate("pacman:layout=small", [tmp_path / "model"], 200).agents[0].win_rate.value > 0.7
    observations, masks = env.reset(), env.action_masks()
    actions, _ = model.predict(observations, deterministic=True, action_masks=masks)
    again, _ = PPO.load(tmp_path / "model").predict(observations[0], deterministic=True, action_masks=masks[0])
    assert again == actions[0]
    assert masks[np.arange(128), model.predict(observations, action_masks=masks)[0]].all()
