"""A training config. Its stages are the sections that it has, in the order of `LEARNERS`."""

from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import Field, create_model, model_validator

from sparring.agents.bots import is_bot
from sparring.configs.options import Options
from sparring.envs.core.dice import MAX_SEED
from sparring.envs.core.interface import needs
from sparring.envs.core.interface.env import Env
from sparring.envs.rewards import Reward
from sparring.evaluate.matches.match_options import MAX_EPISODES
from sparring.evaluate.recording import RecordOptions
from sparring.models.device import Device
from sparring.models.options import NetworkOptions
from sparring.system.threads import MAX_THREADS, default_threads
from sparring.train.job import GPUOptions
from sparring.train.learner import Learner
from sparring.train.pipeline.stopping import StopOptions
from sparring.train.registry import LEARNERS

AN_OBJECT = "the object "  # how a config names an opponent that only a program can give
AGENT_KEYS = ("opponent", "record.expert", "evaluation.baselines", "evaluation.opponents", "league.other.expert")


class EvaluationOptions(Options):
    times: int = Field(10, ge=1, le=10_000)
    """How often each stage is evaluated and checkpointed, at even steps, besides once at its start."""
    episodes: int | None = Field(500, ge=1, le=MAX_EPISODES)
    """Games in each evaluation, which `sparring evaluate` never plays. With null, the default in an outside
    environment, up to 500 as `share` allows, or up to 50 if they must be played one by one."""
    share: float | None = Field(None, gt=0)
    """As its episodes get longer, it plays fewer, to keep their steps within this share of the run's. Without
    `episodes`, it is a tenth by default."""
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
    main figures; by default they are then random and mcts:simulations=100. With [], it plays with copies of itself,
    as suits a co-operative game."""
    frames: int = Field(60, ge=0, le=10_000)
    """Steps of play that TensorBoard gets as an animation: at a stage's end, and at most once a minute before."""
    regret: bool = False
    """Solve the game, and log how far each evaluation falls short of the optimum."""

    def opponents_in_self_play(self, game: Env) -> tuple[str, ...]:
        is_cheap_to_search = game.simulator and not needs.lookahead(game)
        usual = ("random", "mcts:simulations=100") if is_cheap_to_search else ("random",)
        return usual if self.opponents is None else self.opponents


class SavingOptions(Options):
    seconds: float = Field(60.0, ge=0)
    """Resume state is saved this often, and at every evaluation. A replay buffer of over 100 MB is saved less often."""
    keep: int | None = Field(None, ge=0)
    """How many of each stage's newest periodic checkpoints are kept. Best and last always are.
    By default 10, or as many as fit in 100 MB, and at least one."""


class RunOptions(Options):
    """The keys of a config, apart from the section that each learner adds."""

    game: str
    """The game, as `name` or `name:key=value,...`."""
    opponent: str | None = None
    """An agent that plays the other side, in place of the game's own script or of self-play."""
    seed: int = Field(0, ge=0, le=MAX_SEED)
    """Fixes all chance in the run."""
    steps: int = Field(1_000_000, ge=1, lt=10**12)
    """The moves that each stage of reinforcement learning plays. Cloning has its own budget, and this limits its
    examples only if it is given to a run that does nothing else."""
    device: Device = "auto"
    """auto, cpu or cuda."""
    threads: int = Field(default_factory=default_threads, ge=1, le=MAX_THREADS)
    """The cores that the run may use. By default all, up to 8."""
    processes: Annotated[int, Field(ge=1, le=MAX_THREADS)] | Literal["auto"] = "auto"
    """How many share the games and minibatches of a learner. With auto, up to `threads` if the run is long enough."""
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

    @property
    def stages(self) -> dict[str, Any]:
        """The options of each stage that learns."""
        return {name: options for name in LEARNERS if (options := getattr(self, name))}

    @property
    def learners(self) -> list[tuple[type[Learner], Any]]:
        """Each stage's learner and its options."""
        return [(LEARNERS[name], options) for name, options in self.stages.items()]

    @property
    def suffixes(self) -> list[str]:
        """What each round adds to the names of its stages."""
        return ["", *(f"-{number}" for number in range(2, self.rounds + 1))]

    @property
    def last_stage(self) -> str:
        return list(self.stages)[-1] + self.suffixes[-1]

    @property
    def has_network(self) -> bool:
        return all(learner.model_kind == "network" for learner, _ in self.learners)

    @property
    def only_clones(self) -> bool:
        return all(learner.traces == "needed" for learner, _ in self.learners)

    @property
    def most_examples(self) -> int | None:
        """That the first stage can take from traces."""
        learner, options = self.learners[0]
        if learner.traces != "needed":
            return self.steps
        return min(filter(None, (options.steps, self.only_clones and self.steps)), default=None)

    @property
    def has_first_policy(self) -> bool:
        """Whether reinforcement learning begins with a policy that is worth staying near."""
        return bool(self.start) or any(learner.traces == "needed" for learner, _ in self.learners)

    def value(self, key: str) -> Any:
        """That of a dotted key, or None if its section is absent."""
        found = self
        for part in key.split("."):
            found = found and getattr(found, part)
        return found

    def agents(self, key: str) -> dict[str, str]:
        """Those that play for one of the `AGENT_KEYS`, each by its style or its place in the list."""
        if key == "record.expert":
            return self.record.by_name if self.record and not self.traces else {}
        value = self.value(key) or ()
        specs = (value,) if isinstance(value, str) else value
        return {str(place): spec for place, spec in enumerate(specs) if not spec.startswith(AN_OBJECT)}

    @property
    def bot_keys(self) -> list[str]:
        return [key for key in AGENT_KEYS if any(map(is_bot, self.agents(key).values()))]

    @property
    def bots(self) -> list[str]:
        return [spec for key in AGENT_KEYS for spec in self.agents(key).values() if is_bot(spec)]

    @model_validator(mode="after")
    def _check_stages(self) -> Self:
        if not self.stages:
            raise ValueError(f"nothing to train; add one of the sections {', '.join(LEARNERS)}")
        if not self.has_network and len(self.stages) > 1:
            first, second = list(self.stages)[-2:]
            raise ValueError(f"{second} can't go on from what {first} learns; remove one, as with {first}=null")
        uses = {learner.traces for learner, _ in self.learners}
        if (self.record or self.traces) and uses == {"unused"}:
            raise ValueError("only clone and dqn learn from traces; add a stage, as with clone={}, or record=null")
        if "needed" in uses and not (self.record or self.traces):
            raise ValueError("cloning needs `traces` or a `record` section")
        if self.record and self.record.dagger and (self.traces or self.rounds < 2 or "needed" not in uses):
            raise ValueError("record.dagger needs a `clone` stage, `rounds` above 1, and an expert in place of traces")
        for learner, _ in self.learners:
            learner.check_config(self)
        return self


if TYPE_CHECKING:
    TrainConfig = RunOptions
else:
    _SECTIONS = {
        name: (learner.Options | None, Field(None, description=f"Stage: {learner.summary}"))
        for name, learner in LEARNERS.items()
    }
    TrainConfig = create_model("TrainConfig", __base__=RunOptions, __module__=__name__, **_SECTIONS)
