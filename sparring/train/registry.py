"""The learners. Each is a section of the config, and a run's stages come in this order."""

from sparring.train.algorithms.alphazero import AlphaZero
from sparring.train.algorithms.dqn import DQN
from sparring.train.algorithms.ppo import PPO
from sparring.train.algorithms.soft_q import SoftQ
from sparring.train.algorithms.vtrace import VTrace
from sparring.train.imitation.cloning import Cloning, Finetuning
from sparring.train.league.learner import League
from sparring.train.learner import Learner
from sparring.train.q_learning.approximate import ApproximateQ
from sparring.train.q_learning.tabular import TabularQ

_IN_ORDER: list[type[Learner]] = [
    Cloning,
    Finetuning,
    PPO,
    VTrace,
    AlphaZero,
    League,
    SoftQ,
    DQN,
    TabularQ,
    ApproximateQ,
]  # fmt: skip
LEARNERS = {learner.name: learner for learner in _IN_ORDER}
