"""What a comparison has settled and done so far. It is stored, so that the same command goes on after a kill."""

from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel

from sparring.checkpoints.files import Header
from sparring.checkpoints.run import INDEX as RUN_INDEX
from sparring.checkpoints.run import Run
from sparring.envs.core.interface.record import GameRecord

INDEX = "compare.json"


class Probe(BaseModel):
    """A few episodes of an agent that needs no training."""

    score: float
    steps: float
    seconds: float  # of an episode, on one core
    thinking: float  # the agent's own part of those
    setup: float = 0.0  # seconds to make the agent


class Budget(BaseModel):
    """A learner's share of the time, as steps."""

    steps: int
    evaluations: int
    episodes: int  # of each of those
    expert: str = ""  # whom it clones, in how many games and passes
    games: int = 0
    epochs: int = 0
    seconds: float | None = None  # of the processor, once it has finished
    was_cut_short: bool = False
    folder: str = ""  # of its run, if that is not named after it


class Plan(Header):
    kind = "comparison"

    game: GameRecord
    minutes: float
    overrides: list[str]
    changes: dict[str, Any] = {}  # what they do to each run's config
    seed: int = 0
    cores: int = 1
    threads: int = 1  # of each learner
    seconds_each: float = 0.0
    opponent: str | None = None
    agents: dict[str, Probe] = {}
    learners: dict[str, Budget] = {}
    left_out: dict[str, str] = {}  # and why
    episodes: int | None = None

    @classmethod
    def load(cls, folder: Path) -> Self:
        plan = cls.read_json(folder / INDEX)
        # Before format 3, soft Q went by the name DQN, and only its run tells which of the two it was.
        if "DQN" in plan.learners and (folder / "dqn" / RUN_INDEX).exists() and Run(folder / "dqn").header.stage_files:
            plan.learners["Soft Q"] = plan.learners.pop("DQN").model_copy(update={"folder": "dqn"})
        return plan

    def save(self, folder: Path) -> None:
        self.write_json(folder / INDEX)
