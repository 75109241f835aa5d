"""A training config. Its stages are the sections that it has, and they run in the order below."""

from collections.abc import Callable
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from sparring.configs.options import Options
from sparring.envs.core.dice import MAX_SEED
from sparring.envs.core.interface.env import Env
from sparring.envs.core.side import Side
from sparring.envs.rewards import Reward
from sparring.evaluate.matches.match_options import MAX_EPISODES
from sparring.evaluate.recording import RecordOptions
from sparring.models.device import Device
from sparring.models.options import NetworkOptions
from sparring.system.threads import MAX_THREADS, default_threads
from sparring.train.algorithms.alphazero import AlphaZero, AlphaZeroOptions
from sparring.train.algorithms.dqn import DQNOptions
from sparring.train.algorithms.ppo import PPO, PPOOptions
from sparring.train.algorithms.soft_q import q_learner
from sparring.train.algorithms.vtrace import VTrace, VTraceOptions
from sparring.train.imitation.cloning import CloneOptions, Cloning, FinetuneOptions
from sparring.train.league.learner import League, LeagueOptions
from sparring.train.learner import GPUOptions, Job, Learner
from sparring.train.pipeline.stopping import StopOptions
from sparring.train.q_learning.approximate import ApproximateOptions, ApproximateQ
from sparring.train.q_learning.tabular import TabularOptions, TabularQ

LEARNERS: dict[str, Callable[[Job, Any], Learner]] = {
    "clone": Cloning,
    "finetune": Cloning,
    "ppo": PPO,
    "vtrace": VTrace,
    "alphazero": AlphaZero,
    "league": League,
    "dqn": q_learner,
    "tabular": TabularQ,
    "approx": ApproximateQ,
}


class EvaluationOptions(Options):
    times: int = Field(10, ge=1, le=10_000)
    """How often each stage is evaluated and checkpointed, at even steps, besides once at its start."""
    episodes: int = Field(500, ge=1, le=MAX_EPISODES)
    """Games in each evaluation, or 50 if they must be played one by one. `sparring evaluate` never plays these."""
    share: float | None = Field(None, gt=0)
    """As its episodes get longer, it plays fewer, to keep their steps within this share of the run's."""
    best_by: Literal["score", "wins"] = "score"
    """What picks the best checkpoint. The other breaks ties."""
    sample: bool | None = None
    """Whether a policy's checkpoints draw their actions. By default they do if that plays better."""
    baselines: tuple[str, ...] = ()
    """Agents whose results on the same games are TensorBoard's reference lines."""
    game: str | None = None
    """The game of the evaluations, if its options differ from those practised."""
    opponents: tuple[str, ...] | None = None
    """In a turn-based game, fixed agents that each evaluation plays. Without an `opponent`, the last gives the run's
    main figures; by default they are then random and mcts:simulations=100."""
    frames: int = Field(60, ge=0, le=10_000)
    """Steps of play that TensorBoard gets as an animation: at a stage's end, and at most once a minute before."""
    regret: bool = False
    """Solve the game, and log how far each evaluation falls short of the optimum."""

    def opponents_in_self_play(self, game: Env) -> tuple[str, ...]:
        is_searchable = isinstance(game, Side) and not game.hidden
        return self.opponents or ("random", "mcts:simulations=100")[: 1 + is_searchable]


class SavingOptions(Options):
    seconds: float = Field(60.0, ge=0)
    """Resume state is saved this often, and at every evaluation. A replay buffer of over 100 MB is saved less often."""
    keep: int | None = Field(None, ge=0)
    """How many of each stage's newest periodic checkpoints are kept. Best and last always are.
    By default 10, or as many as fit in 100 MB, and at least one."""


class TrainConfig(Options):
    game: str
    """The game, as `name` or `name:key=value,...`."""
    opponent: str | None = None
    """An agent that plays the other side, in place of the game's own script or of self-play."""
    seed: int = Field(0, ge=0, le=MAX_SEED)
    """Fixes all chance in the run."""
    steps: int = Field(1_000_000, ge=1, lt=10**12)
    """The budget of each stage: moves played, or examples cloned."""
    device: Device = "auto"
    """auto, cpu or cuda."""
    threads: int = Field(default_factory=default_threads, ge=1, le=MAX_THREADS)
    """CPU threads for games, search and torch. By default all cores, up to 8."""
    start: str | None = None
    """A checkpoint or run to start from. Its network takes the place of `network`."""
    traces: str | None = None
    """A folder from `sparring record`, or a folder with one of those for each style. It replaces `record`."""
    rounds: int = Field(1, ge=1, le=100)
    """How often the stages run, each round going on from the last. Later ones are named clone-2, ppo-2, ..."""
    network: NetworkOptions = NetworkOptions()
    """The shape of the network."""
    reward: Reward = Reward()
    """What the learners maximise."""
    evaluation: EvaluationOptions = EvaluationOptions()
    """Periodic evaluation."""
    saving: SavingOptions = SavingOptions()
    """Checkpoints and resume state."""
    stop: StopOptions = StopOptions()
    """A time limit or a target, which ends the run before its `steps`."""
    gpu: GPUOptions = GPUOptions()
    """How a GPU is used."""
    record: RecordOptions | None = None
    """Stage: record an expert."""
    clone: CloneOptions | None = None
    """Stage: supervised pretraining on traces."""
    finetune: FinetuneOptions | None = None
    """Stage: more of the same, gently, on won games."""
    ppo: PPOOptions | None = None
    """Stage: PPO."""
    vtrace: VTraceOptions | None = None
    """Stage: AlphaStar's actor-critic, with V-trace, UPGO and pseudo-rewards for styles."""
    alphazero: AlphaZeroOptions | None = None
    """Stage: AlphaZero, which learns from a search that its own network guides."""
    league: LeagueOptions | None = None
    """Stage: a league of both sides' players."""
    dqn: DQNOptions | None = None
    """Stage: DQN."""
    tabular: TabularOptions | None = None
    """Stage: tabular Q-learning."""
    approx: ApproximateOptions | None = None
    """Stage: approximate Q-learning."""

    @property
    def stages(self) -> dict[str, Options]:
        """The stages that learn, and their options."""
        return {name: getattr(self, name) for name in LEARNERS if getattr(self, name)}

    @property
    def suffixes(self) -> list[str]:
        """What each round adds to the names of its stages."""
        return ["", *(f"-{number}" for number in range(2, self.rounds + 1))]

    @property
    def last_stage(self) -> str:
        return list(self.stages)[-1] + self.suffixes[-1]

    @property
    def has_network(self) -> bool:
        return not (self.tabular or self.approx)

    @model_validator(mode="after")
    def _check_stages(self) -> Self:
        if not self.stages:
            raise ValueError(f"nothing to train; add one of the sections {', '.join(LEARNERS)}")
        if (self.tabular or self.approx) and len(self.stages) > 1:
            first, second = list(self.stages)[-2:]
            raise ValueError(f"{second} can't go on from what {first} learns; remove one, as with {first}=null")
        if (self.record or self.traces) and not (self.clone or self.finetune or self.dqn):
            raise ValueError("only clone and dqn learn from traces; add a stage, as with clone={}, or record=null")
        if (self.clone or self.finetune) and not (self.record or self.traces):
            raise ValueError("cloning needs `traces` or a `record` section")
        for name, options in self.stages.items():
            if getattr(options, "kl_coef", 0) and not (self.clone or self.start):
                raise ValueError(f"{name}.kl_coef needs a policy to stay near: give `start` or a `clone` section")
        if self.league and self.league.learner.kl_coef:
            other = self.league.other
            if not ((self.clone or self.start) and (other.expert or other.start)):
                raise ValueError("league.learner.kl_coef needs a start for both sides to stay near")
        if self.league and (self.opponent or self.rounds > 1 or self.dqn):
            raise ValueError("a league is the last stage and finds its own opponents; remove opponent, rounds and dqn")
        return self
