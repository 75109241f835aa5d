"""The deep learners as Stable-Baselines3 algorithms."""

from sparring.train.algorithms import dqn, ppo, soft_q, vtrace
from sparring.train.sb3.standalone import Standalone


class PPO(Standalone):
    """Masked PPO with Stable-Baselines3's interface. Further keywords are SB3's, or the keys of the section `ppo`."""

    kind = ppo.PPO


class DQN(Standalone):
    """Masked DQN with Stable-Baselines3's interface. Further keywords are SB3's, or the keys of the section `dqn`."""

    kind = dqn.DQN

    def exploration_schedule(self, remaining: float) -> float:
        """The chance of a random move with that share of `learn` left. A script may put its own in its place."""
        return self.learner.planned_exploration(remaining)


class SoftQ(Standalone):
    """Soft Q-learning, with the same interface. Further keywords are the keys of the section `soft_q`."""

    kind = soft_q.SoftQ


class VTrace(Standalone):
    """AlphaStar's actor-critic, with the same interface. Further keywords are the keys of the section `vtrace`."""

    kind = vtrace.VTrace
