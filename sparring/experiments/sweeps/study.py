"""Hands out a sweep's trials, keeps their results in SQLite, and confirms the winner."""

import math
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.trial import FrozenTrial, TrialState

from sparring.agents.bots import require_named
from sparring.checkpoints.files import exclusive
from sparring.checkpoints.run import Run
from sparring.configs.loader import load_config, read_yaml, with_overrides
from sparring.configs.text import user_path
from sparring.errors import UserError
from sparring.evaluate import evaluate
from sparring.evaluate.statistics import UNBOUNDED
from sparring.experiments.sweeps.database import explaining_storage, open_study
from sparring.experiments.sweeps.header import INDEX, SweepHeader, with_usual_goal, written_config
from sparring.experiments.sweeps.inputs import inputs_of, require_unchanged
from sparring.experiments.sweeps.learning import LEARNT, has_learnt
from sparring.experiments.sweeps.plan import Range, SweepConfig
from sparring.experiments.sweeps.report import write_sweep_report
from sparring.experiments.sweeps.results import BOUNDS, PLAYER, SweepResult, in_words, number_of, ranked
from sparring.experiments.sweeps.trial import Result, Trial, planned_bots
from sparring.experiments.workers import Cluster, Processes, Workers, reason_for
from sparring.system.processes.child import children_that_fit
from sparring.system.progress import console
from sparring.system.threads import USEFUL_THREADS
from sparring.train.pipeline.tensorboard import TensorBoardWriter


def _distribution(span: Range) -> BaseDistribution:
    if span.low is None or span.high is None:
        return CategoricalDistribution(span.samples())
    if span.integer:
        return IntDistribution(math.ceil(span.low), math.floor(span.high), span.log)
    return FloatDistribution(span.low, span.high, span.log)


def shares_of_cores(plan: SweepConfig, slots: int | None) -> tuple[int, int]:
    """How many trials run at once on this machine, and the threads of each."""
    slots = min(plan.size, slots or children_that_fit(plan.cpus or 1))
    # A long trial starts a process for each of its threads.
    return slots, plan.cpus or min(USEFUL_THREADS, max(1, children_that_fit() // slots))


def _workers_for(plan: SweepConfig, slots: int | None, ray: str | None) -> tuple[Workers, int]:
    if ray:
        return Cluster(ray, slots, plan.cpus or 1, plan.gpus), plan.cpus or 1
    slots, threads = shares_of_cores(plan, slots)
    return Processes(slots), threads


def run_sweep(
    file: str | Path | Mapping[str, Any],
    overrides: Sequence[str],
    out: str | Path | None,
    slots: int | None,
    ray: str | None,
) -> SweepResult:
    path = Path("sweep") if isinstance(file, Mapping) else user_path(file)
    plan = SweepConfig.parse(
        with_overrides(dict(file) if isinstance(file, Mapping) else read_yaml(path), overrides), str(path)
    )
    beside = path.parent / (plan.train or "")
    base = load_config(beside if beside.is_file() else plan.train) if plan.train else {}
    if slots is not None and slots < 1:
        raise UserError(f"workers={slots}: a sweep needs at least 1")
    folder = user_path(out) if out else Path("runs") / path.stem
    plan = with_usual_goal(plan, base, folder)
    header = SweepHeader.settled(folder, plan, base, written_config(plan.train, path.parent) if plan.train else {})
    with explaining_storage(folder):
        workers, threads = _workers_for(plan, slots, ray)
        with closing(workers), exclusive(folder):
            header.write_json(folder / INDEX)
            sweep = Sweep(plan, header, folder)
            sweep.run(workers, threads)
        findings = sweep.findings()
    write_sweep_report(findings)
    return findings


class Sweep:
    def __init__(self, plan: SweepConfig, header: SweepHeader, folder: Path) -> None:
        self.plan = plan
        self.base = header.base
        self.inputs = header.inputs or {}
        self.bots = set(planned_bots(plan, self.base))
        self.folder = folder
        self.study = open_study(folder, plan.direction)
        # Seeded by how far it has come, or a sweep that goes on would draw its first trials again.
        seed = np.random.SeedSequence([plan.seed, len(self.study.trials)]).generate_state(1)[0]
        self.study.sampler = optuna.samplers.TPESampler(seed=int(seed))

    def _trial(self, record: FrozenTrial) -> Trial:
        trial = Trial.of(self.plan, self.base, record.params, self.folder / "trials" / str(number_of(record)))
        require_named(trial.bots(), self.bots, self.folder)  # its values may be stored ones
        return trial

    def _latest(self) -> list[FrozenTrial]:
        """The last attempt at each trial."""
        return list({number_of(record): record for record in self.study.trials if number_of(record) >= 0}.values())

    def _pending(self) -> Iterator[FrozenTrial]:
        """Those that a kill cut short or that failed before, then new ones, each drawn once a worker is free."""
        study = self.study
        plan = self.plan
        earlier = self._latest()
        space = {key: _distribution(each) for key, each in plan.search.items()}
        axes: dict[str, Any] = space or {key: CategoricalDistribution(values) for key, values in plan.axes.items()}

        def begun(number: int, values: dict[str, Any]) -> FrozenTrial:
            record = {"params": values, "distributions": axes, "user_attrs": {"number": number}}
            study.add_trial(optuna.create_trial(state=TrialState.RUNNING, **record))  # type: ignore[arg-type]
            return study.get_trials(deepcopy=False)[-1]

        for record in earlier:
            if record.state == TrialState.RUNNING:
                yield record
            elif record.state == TrialState.FAIL:
                yield begun(number_of(record), record.params)
        cells = [] if space else plan.cells()
        for number in range(len(earlier), plan.size):
            if space:
                study.ask(space).set_user_attr("number", number)
                yield study.get_trials(deepcopy=False)[-1]
            else:
                yield begun(number, cells[number])

    def run(self, workers: Workers, threads: int) -> None:
        running: dict[Future[Result], FrozenTrial] = {}
        pending = self._pending()
        may_prune = self.plan.search and self.plan.prune
        while True:
            while len(running) < workers.slots and (record := next(pending, None)):
                rivals = self.study.get_trials(states=[TrialState.COMPLETE]) if may_prune else []
                trial = replace(self._trial(record), rivals=rivals, threads=threads)
                running[workers.submit(trial.call())] = record
            if not running:
                return
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                self._conclude(running.pop(future), future)

    def _conclude(self, record: FrozenTrial, future: Future[Result]) -> None:
        trial = optuna.Trial(self.study, record._trial_id)
        if error := future.exception():
            reason = reason_for(error)
            outcome = f"failed: {reason}"
            trial.set_user_attr("error", reason)
            self.study.tell(trial, state=TrialState.FAIL)
        else:
            result = future.result()
            require_unchanged(self.inputs, inputs_of(self._trial(record)))  # while it ran
            for point, value in enumerate(result.curve):
                if point not in record.intermediate_values:
                    trial.report(value, point)
            self._log(record, result)
            if result.learnt is not None:
                trial.set_user_attr(LEARNT, result.learnt)
            if result.value is not None:
                trial.set_user_attr(PLAYER, result.player)
            if result.bounds != UNBOUNDED:
                trial.set_user_attr(BOUNDS, list(result.bounds))
            self.study.tell(trial, result.value, TrialState.PRUNED if result.value is None else TrialState.COMPLETE)
            outcome = "pruned" if result.value is None else f"{self.plan.goal} {result.value:,.5g}"
            if result.learnt is False:
                outcome += ", and it learnt nothing"
        console.print(f"Trial {number_of(record)} of {self.plan.size}: {in_words(record.params)}: {outcome}")

    def _log(self, record: FrozenTrial, result: Result) -> None:
        values = dict(record.params)
        tag = f"sweep/{self.plan.goal}"
        for key, value in values.items():
            with suppress(ValueError):
                values[key] = float(value)
        with closing(TensorBoardWriter(self.folder / "tensorboard" / str(number_of(record)), None)) as board:
            board.write_hparams(values, [tag, "sweep/curve", "sweep/learnt"])
            for point, value in enumerate(result.curve):
                board.writer.add_scalar("sweep/curve", value, point)
            if result.value is not None:
                board.writer.add_scalar(tag, result.value, 0)
            if result.learnt is not None:
                board.writer.add_scalar("sweep/learnt", result.learnt, 0)

    def _has_learnt(self, record: FrozenTrial) -> bool:
        """For a trial that was stored without the answer. If its run is gone, its curve in the study has to do."""
        with suppress(UserError):
            run = Run(self._trial(record).folder)
            # A pruned run stopped before it saved its last evaluation.
            if record.state == TrialState.COMPLETE and (evaluations := run.evaluations()):
                return has_learnt(run, evaluations)
        curve = record.intermediate_values
        return not curve or max(curve.values()) > curve[0]

    def findings(self) -> SweepResult:
        plan = self.plan
        trials = self._latest()
        for record in trials:
            if plan.train and LEARNT not in record.user_attrs and record.state != TrialState.FAIL:
                record.user_attrs[LEARNT] = self._has_learnt(record)
        if not (ranking := ranked(trials, plan)):
            raise UserError(f"every trial failed; the first said: {trials[0].user_attrs.get('error')}")
        findings = SweepResult(self.folder, plan, trials, ranking)
        if findings.winner is None:
            return findings
        winners = [self._trial(record) for record in ranking[0]]
        if plan.train:
            winners[0].name_module()
        unchanged = [Trial.of(plan, self.base, {}, self.folder).agent] if plan.agent else []
        agents = list(dict.fromkeys([*unchanged, *(winner.agent for winner in winners)]))
        config = winners[0].config
        options: dict[str, Any] = {"opponent": winners[0].opponent(), "exploitability": plan.goal == "exploitability"}
        comparison = evaluate(config["game"], agents, plan.confirm, plan.seed, **options)
        return replace(findings, confirmation=comparison)
