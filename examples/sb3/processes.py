"""Environments in other processes, with stacked frames, a callback of one's own, and a second round of training."""

from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import SubprocVecEnv, VecFrameStack

from sparring.train import PPO


class Scores(BaseCallback):
    def __init__(self):
        super().__init__()
        self.scores = []

    def _on_step(self):
        self.scores += [info["episode"]["r"] for info in self.locals["infos"] if "episode" in info]
        self.logger.record("episodes", len(self.scores))
        return True


if __name__ == "__main__":
    env, scores = VecFrameStack(make_vec_env("CartPole-v1", n_envs=2, seed=0, vec_env_cls=SubprocVecEnv), 2), Scores()
    model = PPO("MlpPolicy", env, n_steps=256, batch_size=128, learning_rate=1e-3, seed=0)
    model.learn(4000, callback=scores)
    model.learn(4000, callback=scores, reset_num_timesteps=False)
    env.close()
    print(f"Score: {sum(scores.scores[-10:]) / 10}")
