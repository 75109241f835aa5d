"""Turns seconds into orders for runs, and has them carried out. Orders are stored first, so a kill changes none."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from math import ceil
from pathlib import Path

from sparring.checkpoints.run import Run
from sparring.configs.loader import merged
from sparring.envs.core.interface.env import Env
from sparring.experiments.compare import tasks
from sparring.experiments.compare.methods import RANDOM, TRACES, Methods, overridden
from sparring.experiments.compare.plan import Entry, Plan, Training
from sparring.experiments.compare.scheduler import COMPILING_SECONDS, GRACE_SECONDS, Scheduler, Task
from sparring.experiments.compare.tasks import Failure, Trained
from sparring.train.learner import Config
from sparring.train.pipeline.pacing import FEWEST_STEPS

SETUP_SECONDS = 0.5  # of a run, and of each resume
SHORTEST_ORDER = 1.5  # seconds
TRIAL_SHARE = 0.03  # of a run, to measure its learner's speed
SHORTEST_TRIAL = 0.25
EVALUATING = 0.08  # of a run's time, like the next two
RECORDING = 0.25
CLONING = 0.15
OVERRUN = 1.3  # times its seconds, after which a run is stopped
FEWEST_EPISODES = 8  # of a run's own evaluations
MOST_EPISODES = 300
MOST_EVALUATIONS = 8
SECONDS_PER_EVALUATION = 3


def common_level(spent: Sequence[float], seconds: float, slots: int) -> float:
    """The seconds that runs can each have had, if those that have had least share the workers for that long."""
    ordered = sorted(spent)
    for count in range(len(ordered), 1, -1):
        level = (seconds * count / ceil(count / slots) + sum(ordered[:count])) / count
        if level >= ordered[count - 1]:
            return min(level, ordered[0] + seconds)
    return ordered[0] + seconds


class Trainer:
    def __init__(
        self,
        game: Env,
        plan: Plan,
        methods: Methods,
        scheduler: Scheduler,
        folder: Path,
        save: Callable[[], None],
        fixed_steps: int | None,
    ) -> None:
        self.game = game
        self.plan = plan
        self.methods = methods
        self.scheduler = scheduler
        self.folder = folder
        self.save = save
        self.fixed_steps = fixed_steps

    def _completed(self, config: Config) -> Config:
        return overridden(config, self.plan.changes, self.game) | {"threads": 1}

    def measure_speeds(self, names: Iterable[str], seconds: float) -> None:
        """Enters those learners, with their speeds in runs of about that length."""
        trial = max(SHORTEST_TRIAL, TRIAL_SHARE * seconds)

        def trials() -> Iterator[Task]:
            for name in names:
                config = self._completed(self.methods.candidates[name].config)
                if "clone" in config:  # its speed is that of its PPO
                    config = merged(config, {"record": None, "traces": None, "clone": None, "ppo": {"kl_coef": 0}})
                inputs = {"config": config, "seconds": seconds, "trial": trial}
                yield Task(tasks.measure_speed, inputs, partial(self._enter, name), 4 * trial, COMPILING_SECONDS)

        with self.scheduler.off_the_clock(bool(self.fixed_steps)):
            self.scheduler.run(trials())

    def read_curves(self) -> None:
        """A plan of format 2 doesn't hold them."""
        for entry in self.plan.entries.values():
            if entry.race.cpu_seconds and not (entry.race.curve or entry.race.is_due):
                entry.race.curve = Run(self.plan.run_folder(self.folder, entry.race)).evaluations()

    def _enter(self, name: str, speed: float | Failure) -> None:
        plan = self.plan
        if isinstance(speed, Failure):
            plan.failures[name] = speed.reason
            return
        plan.failures.pop(name, None)
        if name not in plan.entries:
            plan.entries[name] = Entry(race=plan.new_training(name, plan.seed))
        plan.entries[name].speed = speed

    def order(self, entry: Entry, runs: Sequence[Training], level: float, stage: str) -> None:
        """Gives those runs of an entry equal steps, so that each has had about `level` seconds in all."""
        stage = f"{self.plan.passes}: {stage}"
        if any(run.ordered_in == stage for run in runs):
            return
        ahead = max(runs, key=lambda run: run.done)
        seconds = level - ahead.seconds
        if not ahead.done:
            share = 1 - EVALUATING
            if entry.expert:
                share -= CLONING
            if entry.expert not in ("", TRACES):
                share -= RECORDING
            steps = max(FEWEST_STEPS, round(entry.speed * share * (seconds - SETUP_SECONDS)))
        elif seconds >= SHORTEST_ORDER:
            steps = ahead.done + round(entry.speed * (seconds - SETUP_SECONDS))
        else:
            steps = ahead.done
        steps = self.fixed_steps or steps
        for run in runs:
            run.ordered_in = stage
            if run.done < steps and not (run.curve and run.steps == steps and not run.was_cut_short):
                run.steps = steps
                run.is_due = True
                run.allotted = max(level - run.seconds, SETUP_SECONDS + (steps - run.done) / entry.speed)

    def try_failed_again(self) -> None:
        """A run's last order, or else the trial of its learner."""
        plan = self.plan
        failed = [name for name in plan.failures if name in self.methods.candidates]
        ordered = {name for name, entry in plan.entries.items() if entry.race.failure}
        self.measure_speeds([name for name in failed if name not in ordered], SHORTEST_ORDER)
        for name, entry in plan.entries.items():
            for run in (entry.race, *entry.seeds):
                run.is_due |= bool(run.failure) and name in (*failed, *plan.survivors)
        self.train_due()

    def train_due(self, deadline: float | None = None) -> None:
        """No run starts after the deadline."""
        self.save()

        def orders() -> Iterator[Task]:
            for name, entry in list(self.plan.entries.items()):
                for run in (entry.race, *entry.seeds):
                    if run.is_due and deadline and self.scheduler.now() > deadline and not self.fixed_steps:
                        run.is_due = False
                    elif run.is_due:
                        yield self._task(name, entry, run)

        with self.scheduler.off_the_clock(bool(self.fixed_steps)):
            self.scheduler.run(orders())

    def _task(self, name: str, entry: Entry, run: Training) -> Task:
        limit = None if self.fixed_steps else OVERRUN * run.allotted + 2
        inputs = {"config": self._config(name, entry, run), "limit": limit}
        on_done = partial(self._note, name, entry, run)
        folder = self.plan.run_folder(self.folder, run)
        return Task(
            tasks.learn, inputs, on_done, limit or COMPILING_SECONDS + 10 * run.allotted, 2 * GRACE_SECONDS, folder
        )

    def _config(self, name: str, entry: Entry, run: Training) -> Config:
        own: Config = {"steps": run.steps, "evaluation": self._evaluation(entry, run)}
        own["saving"] = {"keep": 0, "seconds": 30}
        if entry.expert:
            own |= self._cloning(entry, run)
        return self._completed(merged(self.methods.candidates[name].config, own)) | {"seed": run.seed}

    def _evaluation(self, entry: Entry, run: Training) -> Config:
        """A finalist's seeds give the learning curve. A run in the race only has to learn whether to sample."""
        plan = self.plan
        is_seed = run is not entry.race
        times = min(MOST_EVALUATIONS, max(2, int(run.allotted / SECONDS_PER_EVALUATION))) if is_seed else 1
        longest = max(probe.steps for probe in plan.agents.values()) * self.game.units
        episodes = EVALUATING * run.steps / (times + 1) / longest
        evaluation: Config = {"times": times, "frames": 0, "share": EVALUATING}
        if plan.opponent:
            opponent = plan.opponent if is_seed and plan.opponent in plan.agents else RANDOM
            episodes = min(episodes / 2, EVALUATING * run.allotted / (times + 1) / plan.agents[opponent].thinking)
            evaluation["opponents"] = [opponent]
        elif self.game.players:
            evaluation["opponents"] = [] if self.methods.is_cooperative else [RANDOM]
        return evaluation | {"episodes": max(FEWEST_EPISODES, min(MOST_EPISODES, 2 * int(episodes / 2)))}

    def _cloning(self, entry: Entry, run: Training) -> Config:
        """Learning from an example takes about half as long as from a step that has to be played too."""
        examples = max(FEWEST_STEPS, round(2 * CLONING * run.steps / (1 - RECORDING - CLONING)))
        if entry.expert == TRACES:
            return {"clone": {"steps": examples}}
        expert = self.plan.agents.get(entry.expert) or self.plan.agents[RANDOM]
        seats = 1 if self.methods.is_cooperative else max(1, len(self.game.players))  # a team was timed as a whole
        game_steps = expert.steps * self.game.units
        game_seconds = expert.thinking * seats + game_steps / entry.speed
        games = max(2, int(min(RECORDING * run.allotted / game_seconds, examples / 2 / game_steps)))
        return {"record": {"expert": entry.expert, "episodes": games}, "clone": {"steps": examples}}

    def _note(self, name: str, entry: Entry, run: Training, result: Trained | Failure) -> None:
        run.is_due = False
        run.failure = result.reason if isinstance(result, Failure) else ""
        label = name if run is entry.race else f"seed {1 + entry.seeds.index(run)} of {name}"
        self.plan.failures.pop(label, None)
        if isinstance(result, Failure):
            self.plan.failures[label] = result.reason
            run.was_cut_short = True
        else:
            added = result.curve[-1].steps - run.done
            if run.done and added > 0 and result.seconds > 2 * SHORTEST_ORDER:
                entry.speed = added / (result.seconds - SETUP_SECONDS)
            run.seconds += result.seconds
            run.cpu_seconds = max(run.cpu_seconds + result.cpu_seconds, result.curve[-1].cpu_seconds or 0)
            run.curve = result.curve
            run.was_cut_short = result.was_cut_short
            entry.can_guide = result.can_guide
        self.save()
