"""What a learner says of itself, and what a run asks of it."""

import time
from collections.abc import Iterator
from typing import Any, ClassVar, Literal, Protocol, TypeAlias

from torch import Tensor

from sparring.agents.agent import Agent
from sparring.checkpoints.checkpoint import Checkpoint
from sparring.checkpoints.files import Arrays
from sparring.configs.loader import PRESETS, load_config
from sparring.configs.options import Options
from sparring.envs.core.interface.env import Env
from sparring.envs.core.interface.needs import Need, incompatibility, require
from sparring.train.job import Job

Config: TypeAlias = dict[str, Any]  # some keys of a training config, in their sections


class Hook:
    """Is told of a learner's progress as it happens. A GPU has to wait for it."""

    def before_rollout(self) -> None:
        pass

    def after_step(self, actions: Tensor | None) -> bool:
        """Says whether to go on. A learner without rollouts gives no actions, and calls it after a block of updates."""
        return True

    def after_rollout(self) -> None:
        pass


class MetricSink(Protocol):
    def record(self, tag: str, value: Any, /) -> None: ...

    def dump(self, step: int, /) -> None:
        """Passes on what has been recorded since the last call."""


class NoMetrics:
    def record(self, tag: str, value: Any, /) -> None:
        pass

    def dump(self, step: int, /) -> None:
        pass


class Learner:
    """`train`, `list` and `compare` know a learner only by what its class says here."""

    name: ClassVar[str]  # of its section in a config, and of its stage
    summary: ClassVar[str]  # a line for `list`
    title: ClassVar[str | None] = None  # its name in a comparison, if it can learn from nothing
    Options: ClassVar[type[Options]]
    needs: ClassVar[tuple[Need, ...]] = ()
    model_kind: ClassVar[str] = "network"  # of its checkpoints. Only a network passes from stage to stage
    has_policy: ClassVar[bool] = True  # or else Q-values
    traces: ClassVar[Literal["needed", "used", "unused"]] = "unused"
    ended_by: ClassVar[str | None] = None  # the option that may end it before the run's steps
    is_distributed: ClassVar[bool] = False  # several processes can share its work

    num_timesteps: int
    metrics: MetricSink = NoMetrics()
    must_sample = False  # its policy is not meant to be played greedily
    exploitability: float | None = None  # of what its run now stands for, if it alone can tell
    partner: Agent | None = None  # that it trains for the other side, and is evaluated with

    def __init__(self, job: Job, options: Any) -> None:
        self.check(job, options)
        self.job = job
        self.options = options
        self.num_timesteps = 0

    @classmethod
    def incompatibility(cls, game: Env) -> str | None:
        """Why it doesn't suit the game, if it doesn't."""
        return incompatibility(game, cls.needs)

    @classmethod
    def defaults(cls, game: Env, steps: int, options: Any) -> Config:
        """What it would like for that game and budget. They fill only the keys that a config leaves unset."""
        return {}

    @classmethod
    def usual_steps(cls, game: Env, options: Any) -> int | None:
        """For a config that sets none, if the game should decide."""
        return None

    @classmethod
    def check(cls, job: Job, options: Any) -> None:
        """Refuses a job that it can't do with those options."""
        require(job.game, cls.name, *cls.needs)

    @classmethod
    def check_config(cls, config: Any) -> None:
        """Raises a ValueError if the rest of a config contradicts its own section."""

    @classmethod
    def preset(cls) -> Config:
        """The preset that has its name, or else its section alone."""
        name = cls.name.replace("_", "-")
        return load_config(name) if name in PRESETS else {cls.name: {}}

    @classmethod
    def entry(cls, game: Env) -> tuple[str, Config]:
        """Its name and its config in a comparison on that game."""
        return str(cls.title), cls.preset()

    @classmethod
    def variants(cls, game: Env, options: Any) -> list[Config]:
        """Changes of one key each, that a comparison races beside those options. The likeliest to help come first."""
        return []

    @classmethod
    def named_agents(cls, game: Env, options: Any) -> list[tuple[str, Env, str]]:
        """Those that its options name: the key, the game that the agent plays, and the name."""
        return []

    @classmethod
    def with_absolute_paths(cls, options: Any) -> Any:
        return options

    @classmethod
    def for_trial(cls, options: Any) -> tuple[type["Learner"], Any]:
        """What stands for it in the trial of a GPU: the same work for each step, in short iterations."""
        return cls, options

    @classmethod
    def why_games_stay_on_cpu(cls, job: Job, options: Any) -> str | None:
        """None if it can play in kernels on a GPU."""
        return f"{cls.name} plays on the CPU"

    @classmethod
    def processes(cls, job: Job, options: Any) -> int:
        """How many of this machine's are to share its work."""
        return 1

    @classmethod
    def regrouped(cls, parts: list[Arrays], count: int) -> list[Arrays]:
        """The `arrays` of some processes that shared its work, made over for that many."""
        raise NotImplementedError

    def cpu_seconds(self) -> float:
        """Since its processes began."""
        return time.process_time()

    @property
    def buffer_bytes(self) -> int:
        """How much of `arrays` is stored experience, which can take long to save."""
        return 0

    def planned_steps(self, steps: int) -> int:
        """How many of a run's `steps` this learner will take."""
        return steps

    def iterate(self, total: int, hook: Hook | None = None) -> Iterator[None]:
        """Learns until `total` steps, pausing wherever `arrays` would capture everything."""
        for _ in self._iterations(total):
            goes_on = not hook or hook.after_step(None)
            yield
            if not goes_on:
                break

    def _iterations(self, total: int) -> Iterator[None]:
        raise NotImplementedError

    def findings(self, score: float) -> str:
        """What to tell the user at the end of its stage, beside its last score."""
        return ""

    def drain_metrics(self) -> dict[str, float]:
        """What has happened since the last call, by TensorBoard's tag."""
        return {}

    def dump_logs(self) -> None:
        for tag, value in self.drain_metrics().items():
            self.metrics.record(tag, value)
        self.metrics.dump(self.num_timesteps)

    def checkpoint(self) -> Checkpoint:
        raise NotImplementedError

    def arrays(self) -> Arrays:
        """All that `restore` needs to go on as if never stopped."""
        raise NotImplementedError

    def restore(self, arrays: Arrays, steps: int) -> None:
        raise NotImplementedError

    def resume(self, arrays: Arrays, steps: int) -> None:
        """As `restore`, but it also takes what `regrouped` gives, and then begins new games."""
        self.restore(arrays, steps)
