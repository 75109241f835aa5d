"""Watches over one learner: logs, evaluations, checkpoints and resume state."""

import re
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from itertools import islice
from typing import Any

from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.logger import KVWriter, Logger

from sparring.agents.agent import Agent
from sparring.agents.exact.solver import solve
from sparring.agents.registry import checkpoint_agent, make_agent
from sparring.checkpoints.checkpoint import Checkpoint
from sparring.checkpoints.run import Evaluation, Run
from sparring.envs.core.dice import Purpose
from sparring.envs.core.side import Side
from sparring.errors import UserError
from sparring.evaluate.match import Episodes, play
from sparring.evaluate.standing import Standing
from sparring.evaluate.viewer.frames import gif_of
from sparring.evaluate.viewer.replay import Live
from sparring.models.device import plain_matrix_products
from sparring.system.interruption import deferred_signals
from sparring.system.progress import console, progress_bar
from sparring.system.turns import Turns
from sparring.train.hardware import distributed
from sparring.train.learner import Job, Learner
from sparring.train.pipeline.config import TrainConfig
from sparring.train.pipeline.tensorboard import SCORE, WIN_RATE, TensorBoardWriter
from sparring.train.sb3.model import Model

LOG_SECONDS = 0.5
ANIMATION_SECONDS = 60
LARGE_BUFFER = 10**8  # bytes
SAVED_PER_SECOND = 10**7  # of training, which is about a twentieth of what a slow disk writes


class Latest(KVWriter):
    """Remembers the last value of everything logged."""

    def __init__(self) -> None:
        self.values: dict[str, Any] = {}

    def write(self, key_values: dict[str, Any], key_excluded: dict[str, Any], step: int = 0) -> None:
        self.values |= key_values


def _metrics(standing: Standing) -> dict[str, float]:
    metrics = {
        SCORE: standing.mean_score,
        WIN_RATE: standing.win_rate,
        "eval/timeout_rate": standing.timeout_rate,
        "eval/regret": standing.gap,
    }
    return {name: estimate.value for name, estimate in metrics.items() if estimate}


def _summary(point: Evaluation) -> str:
    wins = "" if point.win_rate is None else f"wins {point.win_rate:6.1%}  "
    result = f"{wins}score {point.mean_score:,.5g}{', sampling' * point.sample}"
    return f"{point.stage} {point.steps:>13,} steps {point.seconds:5.0f} s  {result}"


class Stage:
    def __init__(self, name: str, learner: Learner, job: Job, config: TrainConfig, run: Run, quiet: bool) -> None:
        self.name, self.learner, self.job = name, learner, job
        self.config, self.run, self.quiet = config, run, quiet
        self.total = learner.planned_steps(job.steps)
        self.progress = run.progress()
        self.is_resumed = self.progress.stage == name
        if self.is_resumed:
            learner.restore(distributed.own_share(run.learner_arrays()), self.progress.steps)
        if not self.progress.stage:
            for spec in config.evaluation.baselines:
                baseline = make_agent(spec, job.game, threads=job.threads, device=job.device.type)
                self.progress.references[re.sub(r"[^\w=.]+", "-", spec)[-100:]] = _metrics(self._standing(baseline))
        self.latest, self.seconds_before = Latest(), self.progress.seconds
        self.began = self.animated_at = self.saved_at = self.logged_at = time.perf_counter()
        self.logged_steps = self.evaluated_steps = learner.num_timesteps

    @plain_matrix_products()
    def train(self, callbacks: Sequence[BaseCallback]) -> None:
        learner, resumed_at = self.learner, self.learner.num_timesteps if self.is_resumed else None
        with deferred_signals(self.run.folder) as signals, progress_bar(self.quiet) as bar, ExitStack() as stack:

            def writer(name: str) -> TensorBoardWriter:
                return stack.enter_context(closing(TensorBoardWriter(self.run.tensorboard / name, resumed_at)))

            cores = self.job.threads if self.config.has_network and self.job.device.type == "cpu" else 1
            turns = stack.enter_context(closing(Turns(cores)))
            turns.take()
            self.tensorboard = writer(self.name)
            self.references = [(writer(f"{self.name}-{name}"), line) for name, line in self.progress.references.items()]
            self.logger = Logger(str(self.run.folder), [self.tensorboard, self.latest])
            learner.set_logger(self.logger)
            task = bar.add_task(self.name, total=self.total, completed=learner.num_timesteps, status="")
            if not self.is_resumed:
                self.tensorboard.write_config(self.config.model_dump(mode="json"))
                self._evaluate_and_save()
            self.logged_at = time.perf_counter()
            for _ in self._iterations(callbacks):
                must_stop = bool(signals)
                self._pause(must_save=must_stop)
                bar.update(task, completed=learner.num_timesteps, status=self._status())
                if must_stop:
                    return
                turns.take()
            if self.evaluated_steps != learner.num_timesteps:  # it has stopped early
                self._evaluate_and_save()
            self._sound_checkpoint().save(self.run.named(self.name))

    def _evaluate_and_save(self) -> None:
        self._evaluate()
        self.logger.dump(self.learner.num_timesteps)
        self._save()

    def _iterations(self, callbacks: Sequence[BaseCallback]) -> Iterator[None]:
        if not callbacks:
            return self.learner.iterate(self.total)
        model = Model(self.learner, self.job)
        model.set_logger(self.logger)
        return model.with_callbacks(self.total, list(callbacks))

    def _pause(self, must_save: bool) -> None:
        now, steps, times = time.perf_counter(), self.learner.num_timesteps, self.config.evaluation.times
        must_evaluate = min(steps, self.total) * times // self.total > self.evaluated_steps * times // self.total
        unsaved, size = now - self.saved_at, self.learner.buffer_bytes
        is_affordable = size < LARGE_BUFFER or size < unsaved * SAVED_PER_SECOND
        must_save |= steps >= self.total or (is_affordable and (must_evaluate or unsaved >= self.config.saving.seconds))
        # Long runs log less often, which bounds the size of their event files.
        if must_save or must_evaluate or now - self.logged_at >= max(LOG_SECONDS, (now - self.began) / 1000):
            self._sound_checkpoint()
            self.logger.record("time/fps", (steps - self.logged_steps) / (time.perf_counter() - self.logged_at))
            if must_evaluate:
                self._evaluate()
            self.learner.dump_logs()
            if must_save:
                self._sound_checkpoint().save(self.run.last)
                self._save()
            self.logged_at, self.logged_steps = time.perf_counter(), steps

    def _sound_checkpoint(self) -> Checkpoint:
        checkpoint = self.learner.checkpoint()
        if not checkpoint.is_finite():
            raise UserError(
                f"{self.name} diverged: the loss became NaN or infinite by step {checkpoint.header.steps:,}. "
                f"The last good checkpoint is {self.run.last}. Try a lower learning rate or reward.scale"
            )
        points = [point for point in self.progress.evaluations if point.stage == self.name]
        return checkpoint.with_header(sample=points[-1].sample) if points else checkpoint

    def _best_way_to_play(self, checkpoint: Checkpoint) -> tuple[Checkpoint, Standing]:
        """A policy samples only where that does clearly better than playing its likeliest action."""
        job, options = self.job, self.config.evaluation
        ways = [False, True] if options.sample is None else [options.sample]
        if checkpoint.header.outputs != "policy":
            ways = [False]
        elif self.learner.must_sample and options.sample is None:
            ways = [True]
        standings: list[Standing] = []
        for sample in ways:
            agent = checkpoint_agent(checkpoint.with_header(sample=sample), job.game, job.threads, job.device.type)
            standings.append(self._standing(agent, standings[0].episodes if standings else None))
        last = standings[-1]
        gain = last.win_rate_diff if options.best_by == "wins" and job.game.has_wins else last.mean_score_diff
        best = -1 if gain and gain.value > gain.margins[0] else 0
        return checkpoint.with_header(sample=ways[best]), standings[best]

    def _evaluate(self) -> None:
        checkpoint, standing = self._best_way_to_play(self._sound_checkpoint())
        steps = self.evaluated_steps = checkpoint.header.steps
        metrics = _metrics(standing)
        for name, value in metrics.items():
            self.logger.record(name, value)
        for writer, reference in self.references:
            writer.write(reference, dict.fromkeys(metrics, ()), steps)
        self._animate(standing.player, steps)
        wins, score, sample = metrics.get(WIN_RATE), metrics[SCORE], checkpoint.header.sample
        point = Evaluation(
            stage=self.name, steps=steps, seconds=self._seconds(), win_rate=wins, mean_score=score, sample=sample
        )
        self._keep(checkpoint, point)
        if not self.quiet:
            console.print(_summary(point))
        if self.job.on_evaluation:
            self.job.on_evaluation(self.progress.evaluations)

    def _animate(self, agent: Agent, steps: int) -> None:
        job, options = self.job, self.config.evaluation
        is_due = steps >= self.total or time.perf_counter() - self.animated_at >= ANIMATION_SECONDS
        if is_due and options.frames and isinstance(job.game, Side):
            moments = islice(Live(job.game, agent, job.seed, purpose=Purpose.SELECT).moments(0), options.frames)
            self.tensorboard.write_animation(gif_of(moments, 8, 0.5, False, options.frames), steps)
            self.animated_at = time.perf_counter()

    def _keep(self, checkpoint: Checkpoint, point: Evaluation) -> None:
        """Adds the point to the run's curve, and saves the checkpoint, as the best if it is."""

        def merit(point: Evaluation) -> tuple[float, float]:
            score, wins = point.mean_score, point.win_rate or 0.0
            return (score, wins) if self.config.evaluation.best_by == "score" else (wins, score)

        if all(merit(point) >= merit(earlier) for earlier in self.progress.evaluations):
            checkpoint.save(self.run.best)
        self.run.save_periodic(self.name, checkpoint, self.config.saving.keep)
        self.progress.evaluations.append(point)

    def _standing(self, agent: Agent, baseline: Episodes | None = None) -> Standing:
        """How the agent does on the episodes that pick the best checkpoint."""
        game, options = self.job.game, self.config.evaluation
        solution = solve(game) if options.regret else None
        episodes = play(game, agent, options.episodes, self.job.seed, Purpose.SELECT, solution=solution)
        return Standing.of(agent, game, episodes, baseline)

    def _save(self) -> None:
        progress = self.progress
        progress.stage, progress.steps, progress.seconds = self.name, self.learner.num_timesteps, self._seconds()
        self.run.save_progress(progress, self.learner.arrays())
        self.saved_at = time.perf_counter()

    def _seconds(self) -> float:
        return self.seconds_before + time.perf_counter() - self.began

    def _status(self) -> str:
        values = self.latest.values
        wins = values.get("rollout/win_rate", values.get(WIN_RATE))
        return f"{values.get('time/fps', 0):,.0f} steps/s" + ("" if wins is None else f"  wins {wins:.0%}")
