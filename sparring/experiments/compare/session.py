"""Takes a comparison from wherever its plan stands to its verdict."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from sparring.agents.bots import is_bot
from sparring.agents.exact.equilibrium import needs_equilibrium
from sparring.envs.core.dice import Purpose
from sparring.envs.core.interface.env import Env
from sparring.errors import UserError
from sparring.evaluate.report import Pictures, page_of
from sparring.evaluate.report.figures import tidy_rows, write_tidy_csv
from sparring.evaluate.results import Comparison
from sparring.experiments.compare import tasks
from sparring.experiments.compare.judging import Judge
from sparring.experiments.compare.matches.contest import Contest
from sparring.experiments.compare.matches.referee import Referee
from sparring.experiments.compare.methods import OPTIMAL, RANDOM, Methods
from sparring.experiments.compare.plan import Plan
from sparring.experiments.compare.race import JUDGING, Race
from sparring.experiments.compare.roster import Roster
from sparring.experiments.compare.scheduler import COMPILING_SECONDS, Scheduler, Task
from sparring.experiments.compare.summary import comparison_of
from sparring.experiments.compare.tasks import Failure
from sparring.experiments.compare.training import Trainer
from sparring.experiments.compare.verdict import Evidence

REPORT = "report.html"
REPORT_SECONDS = 5.0
FILMING_SECONDS = 5.0


@dataclass
class Session:
    game: Env
    title: str
    plan: Plan
    scheduler: Scheduler
    folder: Path
    say: Callable[[str], None]
    fixed_steps: int | None = None
    module: str | None = None

    def save(self) -> None:
        self.plan.spent = self.plan.seconds - REPORT_SECONDS - self.scheduler.left
        self.plan.save(self.folder)

    def run(self) -> Comparison:
        plan = self.plan
        roster = Roster(plan, self._survey(), self.folder)
        trainer = Trainer(self.game, plan, roster.methods, self.scheduler, self.folder, self.save, self.fixed_steps)
        trainer.read_curves()
        contest = Contest.of(self.game, roster.methods, plan)
        race = Race(roster, trainer, Referee(self.scheduler, contest, plan, Purpose.SELECT, False), self.say)
        if plan.failures and "judge" in plan.done and race.any_has_recovered():
            plan.lacks_seeds = False
            self._begin_again()
        try:
            race.run()
            evidence = self._judged(roster, race.referee)
        except UserError:  # so that the same command has all of its time again
            self._begin_again()
            self.save()
            raise
        return comparison_of(evidence, self.title, self.module)

    def _begin_again(self) -> None:
        self.plan.begin_pass(60 * self.plan.minutes)
        self.scheduler.deadline = self.scheduler.now() + self.plan.seconds - REPORT_SECONDS
        self.scheduler.keeps_time = not self.fixed_steps

    def _judged(self, roster: Roster, earlier: Referee) -> Evidence:
        """If any agent fails, nothing is stored, and so the same command judges again."""
        plan = self.plan
        is_solved = OPTIMAL in plan.agents and not needs_equilibrium(self.game)
        referee = Referee(self.scheduler, earlier.contest, plan, Purpose.EVALUATE, is_solved)
        judge = self.judge = Judge(self.game, roster, referee)
        referee.paces = earlier.known_paces()
        referee.latencies = dict(earlier.latencies)
        scheduler = self.scheduler
        scheduler.hangs = 0
        # All the training is wasted without these episodes, so no earlier stage takes its overrun from them.
        scheduler.deadline = max(scheduler.deadline, scheduler.now() + JUDGING * plan.seconds)
        self.say("Playing new episodes with the champions and the best of each family")
        judge.play(scheduler.left)
        if RANDOM in judge.failures:
            raise UserError(f"{self.title} can't be played: {judge.failures[RANDOM]}")
        evidence = Evidence(judge, bool(self.fixed_steps))
        if "judge" not in plan.done and not judge.failures:
            plan.lacks_seeds = evidence.finding.kind in ("too close", "few episodes")
            plan.done.append("judge")
            self.save()
        return evidence

    def _survey(self) -> Methods:
        """Every worker makes it, and so they all start at once."""
        found: list[Any] = []
        plan = self.plan
        # Not among the inputs, whose paths a cluster would replace by its own.
        survey = partial(tasks.survey, changes=plan.changes, teachers=[*filter(is_bot, plan.given)], traces=plan.traces)
        task = Task(survey, {}, found.append, 0, COMPILING_SECONDS)
        self.scheduler.run([task] * self.scheduler.slots)
        for methods in found:
            if not isinstance(methods, Failure):
                return methods
        raise UserError(f"{self.title} can't be played: {found[0].reason}")

    def write_report(self, comparison: Comparison) -> None:
        """The champions' replays are left out if they fail or take long."""
        judge = self.judge
        pictures: dict[str, Any] = {}
        filming = []
        for agent in comparison.agents:
            for player in filter(None, (judge.deep, judge.classic)):
                if player.name == agent.name and self.game.offers_pictures:
                    specs = [each.specs[0] for each in (player, judge.opponent) if each]
                    specs += judge.referee.contest.bystanders
                    inputs = {"name": player.name, "specs": specs, "episodes": agent.episodes, "seed": self.plan.seed}
                    keep = partial(pictures.__setitem__, player.name)
                    seconds = FILMING_SECONDS + 0.03 * self.plan.seconds
                    filming.append(Task(tasks.film, inputs, keep, seconds, grace=0, may_retry=False))
        self.scheduler.run(filming)
        page = page_of(comparison, [each for each in pictures.values() if isinstance(each, Pictures)])
        page._replace(left_out=0).write(self.folder / REPORT)
        page.write_charts(self.folder / "charts")
        write_tidy_csv(list(tidy_rows(comparison)), self.folder / "figures.csv")
