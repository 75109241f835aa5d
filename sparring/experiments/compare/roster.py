"""The players of a comparison, made from the names in its plan."""

from pathlib import Path

from sparring.checkpoints.checkpoint import checkpoint_path
from sparring.configs.text import with_options
from sparring.errors import UserError
from sparring.experiments.compare.matches.referee import BATCHED_BLOCK, Player
from sparring.experiments.compare.methods import OPTIMAL, TRACES, Methods
from sparring.experiments.compare.plan import Champion, Plan, Training

SOLVING = 0.05  # of the whole time
SOLVING_GRACE = 15.0  # seconds


class Roster:
    def __init__(self, plan: Plan, methods: Methods, folder: Path) -> None:
        self.plan = plan
        self.methods = methods
        self.folder = folder
        rungs = {spec for ladder in methods.ladders.values() for spec in ladder}
        given = [spec for spec in plan.given if spec not in rungs]
        self.ladders = methods.ladders | {f"your {it}" if it in methods.ladders else it: [it] for it in given}
        self.families = {spec: family for family, ladder in self.ladders.items() for spec in ladder}
        for rung, half_rung in methods.half_rungs.items():
            self.families.setdefault(half_rung, self.families[rung])
        self._require_known()

    def _require_known(self) -> None:
        """A stored name could run code, so only those of this command are played."""
        plan = self.plan
        searches = [champion.search for champion in (plan.deep, plan.classic) if champion]
        experts = [entry.expert for entry in plan.entries.values() if entry.expert != TRACES]
        agents = [*plan.agents, *plan.searches, *searches, *experts, plan.opponent, plan.rival]
        strangers = [name for name in agents if name and name not in self.families]
        strangers += [name for name in plan.entries if name not in self.methods.candidates]
        if strangers:
            raise UserError(f"{self.folder} names {strangers[0]}, and your command does not; give another --out")

    def agent(self, spec: str) -> Player:
        if spec == OPTIMAL:  # its first block waits for the solver
            seconds = SOLVING * self.plan.seconds
            return Player(spec, (spec,), spec, patience=seconds, grace=SOLVING_GRACE, may_retry=False)
        return Player(spec, (spec,), self.families[spec])

    def runs(self, name: str) -> list[Training]:
        """A finalist's seeds once they have trained, or else the run of the race."""
        entry = self.plan.entries[name]
        seeds = [run for run in entry.seeds if run.curve]
        is_confirmed = seeds and name in self.plan.survivors and "confirm" in self.plan.done
        return seeds if is_confirmed else [entry.race]

    def learner(self, name: str, search: str = "", checkpoint: str = "last", seeds: int | None = None) -> Player:
        """It plays as it ended: its own evaluations are too small to pick a better checkpoint."""
        runs = self.runs(name)[:seeds]
        specs = [str(checkpoint_path(self.plan.run_folder(self.folder, run), checkpoint)) for run in runs]
        candidate = self.methods.candidates[name]
        if search:
            specs = [with_options(search, f"guide={path}") for path in specs]
            family = f"{candidate.family} + {self.families[search]}"
            name = f"{name} + {search}"
        elif checkpoint == "clone":
            name = family = f"Clone of {self.plan.entries[name].expert}"
        else:
            remark = " without search" if candidate.learns_by_search else ""
            family = candidate.family + remark
            name += remark
        return Player(name, tuple(specs), family, sum(run.done for run in runs), BATCHED_BLOCK)

    def as_raced(self, name: str) -> Player:
        run = self.plan.entries[name].race
        spec = str(checkpoint_path(self.plan.run_folder(self.folder, run), "last"))
        return Player(f"{name}, as it raced", (spec,), name, run.done, BATCHED_BLOCK)

    def champion(self, champion: Champion) -> Player:
        return self.learner(*champion) if champion.name in self.plan.entries else self.agent(champion.name)

    def race_search(self, name: str) -> str | None:
        """The search that the race tries with an entry's network."""
        is_possible = self.methods.guided and self.plan.entries[name].can_guide
        return self.methods.ladders[self.methods.guided[-1]][0] if is_possible else None
