"""Runs the experiments behind claims, and keeps their findings, learning curves and costs."""

import json
import time
import tracemalloc
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
from rich.console import Group

from sparring.agents.registry import build_agent, checkpoint_agent
from sparring.checkpoints.files import replacing
from sparring.envs.core.contract import WIN
from sparring.envs.core.side import Side
from sparring.envs.rewards import Reward
from sparring.evaluate import statistics
from sparring.evaluate.formatting import show
from sparring.evaluate.matches.episodes import Episodes, play, warm_up
from sparring.evaluate.statistics import Bounds, Estimate
from sparring.experiments.reproduction.plots import Series, save_pictures
from sparring.models.options import NetworkOptions
from sparring.system.progress import console
from sparring.system.tables import TextTable
from sparring.train.job import Job
from sparring.train.q_learning.approximate import ApproximateOptions, ApproximateQ
from sparring.train.q_learning.learner import UNLIMITED, QOptions
from sparring.train.q_learning.tabular import TabularQ

GAMES = 400  # for each seed
Measure = Callable[[Any, int], float]  # of an agent, for a seed


@dataclass(frozen=True)
class Finding:
    subject: str
    claim: str
    ours: str
    agrees: bool


@dataclass(frozen=True)
class Cost:
    subject: str
    agent: str
    training_seconds: float | None
    ms_per_move: float
    kilobytes: float  # a learner's model, or the most that a search allocates for a move


@dataclass(frozen=True)
class Curve:
    subject: str
    agent: str
    episodes: list[int]
    shares: list[list[float]]  # [seed, point]
    label: str

    def at(self, episodes: int) -> Estimate:
        """The mean over seeds. The seeds, not the games, are the samples."""
        return statistics.mean(np.array(self.shares)[:, self.episodes.index(episodes)]).within(0.0, 1.0)

    def line(self) -> tuple[list[float], list[Estimate]]:
        return list(self.episodes), list(map(self.at, self.episodes))

    def first_reaching(self, share: float) -> int | None:
        return next((episodes for episodes in self.episodes if self.at(episodes).value >= share), None)


def percent(estimate: Estimate) -> str:
    return show(estimate, ".1f", 100) + "%"


def wins(episodes: Episodes) -> Estimate:
    return statistics.rate(episodes.results == WIN)


def turns_of_wins(episodes: Episodes, seeds: int) -> Estimate | None:
    """The mean over the seeds that won at all."""
    by_seed = zip(episodes.steps.reshape(seeds, -1), episodes.results.reshape(seeds, -1) == WIN, strict=True)
    means = [steps[won].mean() for steps, won in by_seed if won.any()]
    return statistics.mean(np.array(means), bounds=Bounds(lowest=1.0)) if means else None


@dataclass
class Experiment:
    seeds: int
    folder: Path
    findings: list[Finding] = field(default_factory=list)
    costs: list[Cost] = field(default_factory=list)
    curves: list[Curve] = field(default_factory=list)
    series: list[Series] = field(default_factory=list)
    subject: str = ""

    def study(self, subject: str) -> None:
        console.print(f"Studying {subject}")
        self.subject = subject

    def find(self, claim: str, ours: str, agrees: object) -> None:
        self.findings.append(Finding(self.subject, claim, ours, bool(agrees)))

    def play(self, game: Side, name: str, games: int = GAMES) -> Episodes:
        """A baseline's games, over all seeds."""
        agent = build_agent(name, game)
        episodes = Episodes.joined([play(game, agent, games, seed) for seed in range(self.seeds)])
        tracemalloc.start()
        warm_up(game, agent)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        self.costs.append(Cost(self.subject, name, None, 1000 * episodes.seconds / episodes.steps.sum(), peak / 1000))
        return episodes

    def learn(
        self,
        game: Side,
        name: str,
        options: QOptions,
        discount: float,
        points: list[int],
        measure: tuple[str, Measure] | None = None,
    ) -> tuple[Curve, list[Episodes], list[float]]:
        """Trains with each seed. Gives the curve, and at each point the test games and the model's mean bytes."""
        kind = ApproximateQ if isinstance(options, ApproximateOptions) else TabularQ
        games: list[list[Episodes]] = [[] for _ in points]
        shares = np.zeros((self.seeds, len(points)))
        sizes = np.zeros(len(points))
        seconds = np.zeros(self.seeds)
        for seed in range(self.seeds):
            job = Job(
                game, seed, UNLIMITED, torch.device("cpu"), 1, NetworkOptions(), Reward(discount=discount), None, None
            )
            learner = kind(job, options)
            for point, episodes in enumerate(points):
                learner.episode_limit = episodes
                began = time.perf_counter()
                list(learner.iterate(UNLIMITED))
                seconds[seed] += time.perf_counter() - began
                checkpoint = learner.checkpoint()
                agent = checkpoint_agent(checkpoint, game, 1, "cpu")
                games[point].append(play(game, agent, GAMES, seed))
                shares[seed, point] = measure[1](agent, seed) if measure else wins(games[point][-1]).value
                sizes[point] += sum(array.nbytes for array in checkpoint.arrays.values()) / self.seeds
        tests = [Episodes.joined(parts) for parts in games]
        ms_per_move = 1000 * tests[-1].seconds / tests[-1].steps.sum()
        # The least time, because the first seed's includes compiling.
        self.costs.append(
            Cost(self.subject, f"{name}, {points[-1]:,} episodes", seconds.min(), ms_per_move, sizes[-1] / 1000)
        )
        self.curves.append(Curve(self.subject, name, points, shares.tolist(), measure[0] if measure else "wins"))
        return self.curves[-1], tests, sizes.tolist()

    def to_dict(self) -> dict[str, Any]:
        return {
            name: [asdict(row) for row in getattr(self, name)] for name in ("findings", "costs", "curves", "series")
        }

    def tables(self) -> Group:
        rows = [[each.subject, each.claim, each.ours, "agrees" if each.agrees else "differs"] for each in self.findings]
        title = f"Claims, over {self.seeds} seeds, with 95% intervals"
        findings = TextTable(title, ["On", "Claim", "Ours", "Verdict"], rows).table()
        for column in findings.columns:
            column.justify = "left"
        rows = [
            [
                cost.agent,
                cost.subject,
                "-" if cost.training_seconds is None else f"{cost.training_seconds:.2g}",
                f"{cost.ms_per_move:.2g}",
                f"{cost.kilobytes:,.2f}",
            ]
            for cost in self.costs
        ]
        costs = TextTable("Costs", ["Agent", "On", "Training s", "ms/move", "Memory kB"], rows).table()
        return Group(findings, costs) if rows else Group(findings)

    def save(self) -> None:
        with replacing(self.folder / "results.json") as partial:
            partial.write_text(json.dumps(self.to_dict(), indent=1), encoding="utf-8")
        curves = [
            Series("curves", f"{c.subject}: training episodes", "share", f"{c.agent}: {c.label}", *c.line(), "log")
            for c in self.curves
        ]
        save_pictures([*curves, *self.series], self.folder)
