"""Takes a comparison through its steps: survey, train, play. It skips whatever its plan says is done."""

import re
import time
from dataclasses import replace
from pathlib import Path

from sparring.agents.bots import require_named
from sparring.agents.registry import build_agent, seat_opponent
from sparring.checkpoints.run import Run
from sparring.configs.loader import load_config, merged
from sparring.envs.core.interface.env import Env
from sparring.errors import UserError
from sparring.evaluate.agent_result import AgentResult
from sparring.evaluate.matches.episodes import Episodes
from sparring.evaluate.results import Comparison
from sparring.evaluate.runs import with_origins
from sparring.evaluate.viewer.replay import has_pictures
from sparring.experiments.compare import budget, methods, tasks
from sparring.experiments.compare.methods import FINE_TUNED, OPTIMAL, RANDOM
from sparring.experiments.compare.plan import Plan
from sparring.experiments.compare.summary import summary
from sparring.experiments.compare.survey import survey
from sparring.experiments.compare.workers import Failure, Task, Workers
from sparring.models.user_module import name_module
from sparring.system.progress import console
from sparring.train.learner import Config
from sparring.train.pipeline.config import TrainConfig
from sparring.train.pipeline.fitting import fitted
from sparring.train.registry import LEARNERS

REPORT_SECONDS, FILMING_SECONDS = 3.0, 6.0  # an outside environment draws its replays slowly
OVERRUN = 1.2  # times its share of the time, after which a learner is stopped


class Session:
    def __init__(self, game: Env, workers: Workers, plan: Plan, folder: Path, deadline: float, quiet: bool) -> None:
        self.game, self.workers, self.plan = game, workers, plan
        self.folder, self.deadline, self.quiet = folder, deadline, quiet
        self.overrides = plan.changes
        cloning: Config = {"record": {}, "clone": {}}
        configs = list(map(self._checked, [*methods.learners(game).values(), cloning]))
        # The plan may be a stored one, and only its `overrides` are known to be the user's.
        bots = [bot for config in configs for bot in config.bots]
        require_named(bots, bots if plan.changes == load_config({}, plan.overrides) else (), folder)
        require_named((share.expert for share in plan.learners.values()), (), folder)
        first = configs[0]
        plan.cores, plan.seed, self.module = first.threads, first.seed, first.network.module
        name_module(self.module)

    def _overridden(self, config: Config) -> Config:
        """The overrides of a stage reach only the runs that have it."""
        own = {key: value for key, value in self.overrides.items() if key in config or key not in LEARNERS}
        return merged({"device": "cpu", "game": self.game.name} | config, own)

    def _completed(self, config: Config) -> Config:
        return self._overridden(config) | {"threads": self.plan.threads}

    def _checked(self, config: Config) -> TrainConfig:
        checked = TrainConfig.parse(self._overridden(config), "compare")
        self.game.select(checked.network.observation)
        return checked

    def _say(self, text: str) -> None:
        if not self.quiet:
            console.print(text)

    @property
    def _seconds_left(self) -> float:
        is_filmed = not self.game.simulator and has_pictures(self.game)
        return self.deadline - time.monotonic() - REPORT_SECONDS - is_filmed * FILMING_SECONDS

    def _folder_of(self, learner: str) -> Path:
        return self.folder / (self.plan.learners[learner].folder or re.sub(r"\W+", "-", learner.lower()))

    def prepare(self) -> None:
        if not self.plan.agents:
            self._say(f"Trying each method on {self.game.name}, to see which fit and how fast they are")
            speeds = survey(self.game, self.plan, self.workers, self._completed)
            budget.allot(self.plan, speeds, methods.fine_tuner(self.game), self._seconds_left, self.game.units)
            self.plan.save(self.folder)

    def _config(self, learner: str) -> Config:
        share, configs = self.plan.learners[learner], methods.learners(self.game)
        judging: Config = {"times": share.evaluations, "episodes": share.episodes, "frames": 0}
        judging |= {"share": budget.EVALUATING / 3, "opponents": methods.sparring_partner(self.game)}
        config = configs[methods.fine_tuner(self.game) if share.expert else learner]
        config = merged(config, {"steps": share.steps, "evaluation": judging, "saving": {"keep": 0, "seconds": 30}})
        if share.expert:
            filled = fitted(self._checked(config), self.game).model_dump(mode="json", include={"ppo", "network"})
            config = methods.fine_tuned(config | filled, share.expert, share.games, share.epochs)
        return self._completed(config)

    def train(self) -> None:
        plan = self.plan
        if not (waiting := [name for name, share in plan.learners.items() if share.seconds is None]):
            return
        self._say(f"Training for about {plan.seconds_each:.0f} s each: {', '.join(waiting)}")
        if FINE_TUNED in waiting:
            games, expert = plan.learners[FINE_TUNED].games, plan.learners[FINE_TUNED].expert
            self._say(f"{FINE_TUNED} records {games:,} games of {expert}, clones it, and fine-tunes the clone")
        at_once = budget.at_once(len(plan.learners), plan.cores)
        limit = OVERRUN * plan.seconds_each * max(1, at_once / plan.cores)
        limit = float("inf") if "steps" in self.overrides else limit
        work = {name: Task(tasks.learn, (self._config(name), self._folder_of(name), limit)) for name in waiting}
        for name, result in self.workers.run(work, at_once):
            if isinstance(result, Failure):
                del plan.learners[name]
                plan.left_out[name] = f"it failed: {result.reason}"
                self._say(f"{name} failed: {result.reason}")
            else:
                plan.learners[name].was_cut_short, plan.learners[name].seconds = result
                self._say(f"Trained {name} in {plan.learners[name].seconds:.0f} s of CPU time")
            plan.save(self.folder)

    def play(self, title: str) -> Comparison:
        """A learner plays as it ended: its own evaluations are too small to pick a better checkpoint."""
        plan, runs = self.plan, {name: Run(self._folder_of(name)) for name in self.plan.learners}
        specs = {spec: spec for spec in sorted(plan.agents, key=lambda spec: -plan.agents[spec].seconds)}
        specs |= {name: str(run.last) for name, run in runs.items()}
        if FINE_TUNED in runs:
            specs[f"Clone of {plan.learners[FINE_TUNED].expert}"] = str(runs[FINE_TUNED].named("clone"))
        if not plan.episodes:
            lengths = {name: run.progress().evaluations[-1].mean_steps for name, run in runs.items()}
            plan.episodes = budget.affordable_episodes(plan, lengths, self._seconds_left, self.game.units)
            plan.save(self.folder)
        self._say(f"Playing {plan.episodes:,} new episodes with each of {len(specs)} agents")
        match = (self.module, plan.opponent, plan.episodes, plan.seed, OPTIMAL in plan.agents)
        work = {name: Task(tasks.evaluate, (spec, *match)) for name, spec in specs.items()}
        results, game, played = dict(self.workers.run(work, plan.cores)), seat_opponent(self.game, plan.opponent), []
        for name, spec in specs.items():
            if isinstance(results[name], Failure):
                plan.left_out[name] = f"it failed: {results[name].reason}"
            else:
                played.append(self._standing(name, spec, game, results[name], runs))
        if not played:
            raise UserError(f"{title} can't be played: {results[RANDOM].reason}")
        best, *others = sorted(played, key=lambda agent: (-agent.mean_score.value, agent.ms_per_move))
        ranked = [best, *(agent.with_differences(agent.episodes, best.episodes) for agent in others)]
        return Comparison(
            title, plan.opponent, plan.episodes, plan.seed, ranked, game, list(summary(ranked, plan, game.discount))
        )

    def _standing(self, name: str, spec: str, game: Env, episodes: Episodes, runs: dict[str, Run]) -> AgentResult:
        agent = build_agent(spec, game)
        agent.name, standing = name, AgentResult.of(agent, game, episodes)
        if name in self.plan.agents:
            return standing
        if name in runs:
            ((_, origin),) = with_origins([runs[name]], self.game, each=False)
            origin = origin and replace(origin, run=name)
            return replace(standing, origin=origin, training_seconds=self.plan.learners[name].seconds)
        # The clone and its recording took what the fine-tuning didn't.
        points, sharing = runs[FINE_TUNED].evaluations(), budget.at_once(len(runs), self.plan.cores) / self.plan.cores
        later = points[-1].seconds - max(point.seconds for point in points if point.stage == "clone")
        spent = (self.plan.learners[FINE_TUNED].seconds or 0) - later * self.plan.threads / max(1, sharing)
        return replace(standing, training_seconds=max(0, spent))
