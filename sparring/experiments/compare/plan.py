"""What a comparison has settled and done so far. It is stored, so that the same command goes on from there."""

import re
from pathlib import Path
from typing import Any, NamedTuple, Self

from pydantic import BaseModel

from sparring.agents.exact.exploitability import Exploitability
from sparring.checkpoints.files import Header
from sparring.checkpoints.run import INDEX as RUN_INDEX
from sparring.checkpoints.run import Evaluation, Run
from sparring.envs.core.interface.record import GameRecord
from sparring.evaluate.samples import Measure

INDEX = "compare.json"
ROUNDS = ("round 1", "round 2", "round 3")
FEWEST_SEEDS = 3


class Probe(BaseModel):
    """What the climb has shown of an agent that needs no training."""

    score: float  # where agents meet, the sum of its leads over each rung below it
    steps: float  # of an episode
    thinking: float  # seconds in an episode, by the clock
    setup: float = 0.0  # CPU seconds to make it
    is_deep: bool = False
    is_bound: bool = False


class Training(BaseModel):
    """One run."""

    folder: str
    seed: int
    steps: int = 0  # that it has been told to take
    ordered_in: str = ""  # the pass and the stage that told it so
    is_due: bool = False
    allotted: float = 0.0  # seconds for the steps that are due
    seconds: float = 0.0  # so far, by the clock
    cpu_seconds: float = 0.0
    was_cut_short: bool = False
    failure: str = ""  # of its last order
    curve: list[Evaluation] = []

    @property
    def done(self) -> int:
        return self.curve[-1].steps if self.curve else 0


class Entry(BaseModel):
    """A learner with one choice of settings."""

    race: Training
    seeds: list[Training] = []  # of a finalist
    speed: float = 0.0  # steps a second
    expert: str = ""  # whom it clones
    can_guide: bool = False
    round: int = 0  # the last that it has run in this pass
    scores: list[float] = []  # after each round that it has run in this pass


class Champion(NamedTuple):
    name: str  # of an agent or an entry
    search: str = ""  # that its network guides


class Plan(Header):
    kind = "comparison"

    # The command
    game: GameRecord
    minutes: float
    overrides: list[str]
    changes: dict[str, Any] = {}  # what they do to each run's config
    given: list[str] = []  # the user's agents
    traces: str | None = None
    ms: float | None = None
    by: Measure | None = None

    # What lasts from one pass to the next
    seed: int = 0
    opponent: str | None = None
    entries: dict[str, Entry] = {}
    lacks_seeds: bool = False  # the last verdict was undecided for that reason

    passes: int = 0
    earlier_seconds: float = 0.0
    rival: str | None = None  # the best classic agent that needs no training

    # One pass through the stages. More minutes begin another
    seconds: float = 0.0
    spent: float = 0.0
    done: list[str] = []
    agents: dict[str, Probe] = {}
    survivors: list[str] = []  # of the entries, best first
    searches: list[str] = []  # that the deep finalist has guided
    deep: Champion | None = None
    deep_folder: str = ""  # of its first run, to name to a user who gives the comparison as an agent
    classic: Champion | None = None
    limits: dict[str, str] = {}  # what stopped each family of searches that was still gaining
    left_out: dict[str, str] = {}  # and why
    failures: dict[str, str] = {}
    exploitabilities: dict[str, Exploitability] = {}  # of each agent and seed, since a sampled one is dear
    episodes: dict[str, int] = {}  # of each reported match, once they have been played
    episodes_each: int = 0  # of any other

    @classmethod
    def load(cls, folder: Path) -> Self:
        plan = cls.read_json(folder / INDEX)
        # Before format 3, soft Q went by the name DQN, and only its run tells which of the two it was.
        old = plan.entries.get("DQN")
        run = old and plan.run_folder(folder, old.race)
        if run and (run / RUN_INDEX).exists() and Run(run).header.stage_files:
            plan.entries["Soft Q"] = plan.entries.pop("DQN")
        return plan

    def save(self, folder: Path) -> None:
        self.write_json(folder / INDEX)

    def begin_pass(self, seconds: float) -> None:
        """If only evidence was lacking, the finalists stay, and the time of the race goes to them."""
        finalists = self.survivors if self.lacks_seeds and "judge" in self.done else []
        self.earlier_seconds += self.seconds if "judge" in self.done else self.spent
        fields = list(Plan.model_fields)
        for name in fields[fields.index("seconds") :]:
            setattr(self, name, Plan.model_fields[name].get_default())
        self.passes += 1
        self.seconds = seconds
        self.survivors = finalists
        self.done = list(ROUNDS) if finalists else []
        for entry in self.entries.values():
            if not finalists:
                entry.round = 0
                entry.scores = []
            for run in (entry.race, *entry.seeds):
                run.was_cut_short |= run.is_due
                run.is_due = False

    def new_training(self, name: str, seed: int) -> Training:
        taken = {run.folder for entry in self.entries.values() for run in (entry.race, *entry.seeds)}
        folder = _as_folder(name)
        while folder in taken:
            folder += "-2"
        return Training(folder=folder, seed=seed)

    @staticmethod
    def run_folder(folder: Path, run: Training) -> Path:
        return folder / _as_folder(run.folder)  # a stored name must not lead elsewhere


def _as_folder(name: str) -> str:
    return re.sub(r"\W+", "-", name.lower()).strip("-")
