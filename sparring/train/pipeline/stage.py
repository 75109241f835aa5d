"""Watches over one learner: logs, evaluations, checkpoints and resume state."""

import time
from contextlib import ExitStack, closing
from dataclasses import replace
from itertools import islice

from sparring.agents.agent import Agent
from sparring.checkpoints.checkpoint import Checkpoint
from sparring.checkpoints.run import Evaluation, Run
from sparring.envs.core.dice import Purpose
from sparring.errors import UserError
from sparring.evaluate.viewer.rendering import gif_of
from sparring.evaluate.viewer.replay import Live, has_pictures
from sparring.models.device import matrix_products
from sparring.system.cpu_lock import CpuLock
from sparring.system.interruption import deferred_signals
from sparring.system.progress import console, progress_bar
from sparring.train.job import Job
from sparring.train.learner import Learner
from sparring.train.pipeline.config import TrainConfig
from sparring.train.pipeline.naming import named_on_resume
from sparring.train.pipeline.run_evaluator import RunEvaluator, metrics_of, tag_for
from sparring.train.pipeline.stopping import StopRule
from sparring.train.pipeline.tensorboard import SCORE, WIN_RATE, TensorBoardWriter
from sparring.train.sb3.callbacks import Callbacks, StageCallbacks

LOG_SECONDS = 0.5
ANIMATION_SECONDS = 60
LARGE_BUFFER = 10**8  # bytes
SAVED_PER_SECOND = 10**7  # of training, which is about a twentieth of what a slow disk writes


def _summary(point: Evaluation, opponent: str | None, against: dict[str, float], is_joint: bool) -> str:
    wins = "" if point.win_rate is None else f"wins {point.win_rate:6.1%}  "
    result = f"{wins}{'joint score' if is_joint else 'score'} {point.mean_score:,.5g}"
    if point.sample:
        result += ", sampling"
    if opponent:
        result += f" against {opponent}"
    result += "".join(f", {score:.3g} against {spec}" for spec, score in against.items() if spec != opponent)
    if point.exploitability is not None:
        result += f"; exploitability {point.exploitability:.3g}"
    return f"{point.stage} {point.steps:>13,} steps {point.seconds:5.0f} s  {result}"


class Stage:
    def __init__(self, name: str, learner: Learner, job: Job, config: TrainConfig, run: Run, quiet: bool) -> None:
        self.name = name
        self.learner = learner
        self.job = job
        self.config = config
        self.run = run
        self.quiet = quiet
        self.total = learner.planned_steps(job.steps)
        self.progress = run.progress()
        self.is_resumed = self.progress.stage == name
        planned = replace(job, steps=min(job.steps, self.total))
        self.evaluator = RunEvaluator(planned, config.evaluation, learner.partner)
        if not self.progress.stage:
            self.progress.references = self.evaluator.baselines()
        self.seconds_before = self.progress.seconds
        self.cpu_before = (self.progress.cpu_seconds or self.progress.seconds) - learner.cpu_seconds()
        self.began = self.animated_at = self.saved_at = self.logged_at = time.perf_counter()
        self.logged_steps = self.evaluated_steps = learner.num_timesteps

    @matrix_products()
    def train(self, callbacks: Callbacks, stop: StopRule) -> str | None:
        """Gives the reason if it stops before its end."""
        learner = self.learner
        resumed_at = learner.num_timesteps if self.is_resumed else None
        with (
            deferred_signals(self.run.folder, *named_on_resume(self.run, self.config)) as signals,
            progress_bar(self.quiet) as bar,
            ExitStack() as stack,
        ):

            def writer(name: str) -> TensorBoardWriter:
                folder = self.run.tensorboard / self.run.in_files(name)
                return stack.enter_context(closing(TensorBoardWriter(folder, resumed_at)))

            cores = learner.job.threads if self.config.has_network and self.job.device.type == "cpu" else 1
            cpu_lock = stack.enter_context(closing(CpuLock(cores)))
            cpu_lock.take()
            self.tensorboard = writer(self.name)
            self.references = [(writer(f"{self.name}-{name}"), line) for name, line in self.progress.references.items()]
            watcher = StageCallbacks(callbacks)
            self.metrics = learner.metrics = watcher.metric_sink(self.run.folder, self.tensorboard)
            task = bar.add_task(self.name, total=self.total, completed=learner.num_timesteps, status="")
            if not self.is_resumed:
                self.tensorboard.write_config(self.config.model_dump(mode="json"))
                self._evaluate_and_save()
            self.logged_at = time.perf_counter()
            reason = None
            for _ in watcher.iterate(learner, self.total):
                is_interrupted = bool(signals)
                self._pause(must_save=is_interrupted)
                bar.update(task, completed=learner.num_timesteps, status=self._status())
                if is_interrupted:
                    return None
                if learner.num_timesteps < self.total and (reason := stop.reason(self.progress.evaluations)):
                    watcher.end()
                    break
                cpu_lock.take()
            if watcher.has_stopped and learner.num_timesteps < self.total:
                reason = "a callback has asked it to"
            if self.evaluated_steps != learner.num_timesteps:
                self._evaluate_and_save()
            elif self.progress.steps != learner.num_timesteps:  # a large buffer is not saved at every evaluation
                self._save()
            if not reason:
                self.run.save(self._finite_checkpoint(), self.run.named(self.name))
                if not self.quiet and (findings := learner.findings(self.progress.evaluations[-1].mean_score)):
                    console.print(findings)
        return reason

    def _evaluate_and_save(self) -> None:
        self._evaluate()
        self.metrics.dump(self.learner.num_timesteps)
        self._save()

    def _pause(self, must_save: bool) -> None:
        now = time.perf_counter()
        steps = self.learner.num_timesteps
        times = self.config.evaluation.times
        must_evaluate = min(steps, self.total) * times // self.total > self.evaluated_steps * times // self.total
        unsaved = now - self.saved_at
        size = self.learner.buffer_bytes
        is_affordable = size < LARGE_BUFFER or size < unsaved * SAVED_PER_SECOND
        is_due = must_evaluate or unsaved >= self.config.saving.seconds
        must_save = must_save or steps >= self.total or (is_due and is_affordable)
        # Long runs log less often, which bounds the size of their event files.
        if must_save or must_evaluate or now - self.logged_at >= max(LOG_SECONDS, (now - self.began) / 1000):
            self._finite_checkpoint()
            self.metrics.record("time/fps", (steps - self.logged_steps) / (time.perf_counter() - self.logged_at))
            if must_evaluate:
                self._evaluate()
            self.learner.dump_logs()
            if must_save:
                if not must_evaluate:
                    self.run.save(self._finite_checkpoint(), self.run.last)
                self._save()
            self.logged_at = time.perf_counter()
            self.logged_steps = steps

    def _finite_checkpoint(self) -> Checkpoint:
        checkpoint = self.learner.checkpoint()
        if not checkpoint.is_finite():
            raise UserError(
                f"{self.name} diverged: the loss became NaN or infinite by step {checkpoint.header.steps:,}. "
                f"The last good checkpoint is {self.run.last}. Try a lower learning rate or reward.scale"
            )
        points = [point for point in self.progress.evaluations if point.stage == self.name]
        return checkpoint.with_header(sample=points[-1].sample) if points else checkpoint

    def _evaluate(self) -> None:
        self.evaluator.fit_episode_count(self.progress.evaluations)
        checkpoint, result = self.evaluator.best_way_to_play(self._finite_checkpoint(), self.learner.must_sample)
        steps = self.evaluated_steps = checkpoint.header.steps
        metrics = metrics_of(result)
        against = self.evaluator.scores_against(result)
        exploitability = self.learner.exploitability
        if exploitability is None:
            exploitability = self.evaluator.exploitability(result.player)
        if exploitability is not None:
            metrics["eval/exploitability"] = exploitability
        for name, value in (metrics | {f"score_against/{tag_for(spec)}": against[spec] for spec in against}).items():
            self.metrics.record(name, value)
        for writer, reference in self.references:
            writer.write(reference, steps)
        self._animate(result.player, steps)
        point = Evaluation(
            stage=self.name,
            steps=steps,
            seconds=self._seconds(),
            cpu_seconds=self.cpu_before + self.learner.cpu_seconds(),
            mean_return=result.mean_return and result.mean_return.value,
            win_rate=metrics.get(WIN_RATE),
            mean_score=metrics[SCORE],
            exploitability=exploitability,
            margin=max(result.mean_score.margins),
            mean_steps=result.mean_steps,
            sample=checkpoint.header.sample,
        )
        self._keep(checkpoint, point)
        if not self.quiet:
            console.print(_summary(point, self.evaluator.opponent, against, bool(self.learner.partner)))
        if self.job.on_evaluation:
            self.job.on_evaluation(self.progress.evaluations)

    def _animate(self, agent: Agent, steps: int) -> None:
        job = self.job
        game = self.evaluator.game
        options = self.config.evaluation
        is_due = steps >= self.total or time.perf_counter() - self.animated_at >= ANIMATION_SECONDS
        if is_due and options.frames:
            if has_pictures(game):
                moments = islice(Live(game, agent, job.seed, purpose=Purpose.SELECT).moments(0), options.frames)
                self.tensorboard.write_animation(gif_of(moments, 8, 0.5, False, options.frames), steps)
            self.animated_at = time.perf_counter()

    def _keep(self, checkpoint: Checkpoint, point: Evaluation) -> None:
        """Adds the point to the run's curve, and saves the checkpoint, as the best if it is.

        In self-play, beating weak opponents shows little. So the least exploitable is the best or, where that is not
        known, the newest, unless it loses to the best so far.
        """

        def merit(point: Evaluation) -> tuple[float, float]:
            score = point.mean_score
            wins = point.win_rate or 0.0
            return (score, wins) if self.config.evaluation.best_by == "score" else (wins, score)

        earlier = self.progress.evaluations
        if point.exploitability is not None:
            known = [other.exploitability for other in earlier if other.exploitability is not None]
            is_best = point.exploitability <= min(known, default=point.exploitability)
        elif earlier and self.job.game.lineup.is_self_play:
            is_best = not self.evaluator.loses_to(checkpoint, Checkpoint.load(self.run.best), len(earlier))
        else:
            is_best = all(merit(point) >= merit(other) for other in earlier)
        if is_best:
            self.run.save(checkpoint, self.run.best)
        self.run.save_periodic(self.name, checkpoint, self.config.saving.keep)
        self.progress.evaluations.append(point)

    def _save(self) -> None:
        progress = self.progress
        progress.stage = self.name
        progress.steps = self.learner.num_timesteps
        progress.seconds = self._seconds()
        progress.cpu_seconds = self.cpu_before + self.learner.cpu_seconds()
        self.run.save_progress(progress, self.learner.arrays())
        self.saved_at = time.perf_counter()

    def _seconds(self) -> float:
        return self.seconds_before + time.perf_counter() - self.began

    def _status(self) -> str:
        values = self.tensorboard.latest
        wins = values.get("rollout/win_rate", values.get(WIN_RATE))
        return f"{values.get('time/fps', 0):,.0f} steps/s" + ("" if wins is None else f"  wins {wins:.0%}")
