"""Wins against training time on one thread: from scratch, from a clone, and SB3 with its default settings."""

import time
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

import torch
from matplotlib.figure import Figure
from sb3_contrib import MaskablePPO
from stable_baselines3.common.vec_env import DummyVecEnv

from benchmarks.timing import report
from sparring.agents.registry import checkpoint_agent
from sparring.configs.loader import load_config
from sparring.envs.core.side import Side
from sparring.envs.gymnasium_env import GameEnv
from sparring.evaluate import evaluate
from sparring.models.device import matrix_products
from sparring.train import record
from sparring.train.job import Job
from sparring.train.pipeline.config import TrainConfig
from sparring.train.registry import LEARNERS

GOAL, EPISODES, SEEDS = 0.93, 1000, 3
PLOT = Path("runs/race.png")
Racer = Callable[[Side, int], Iterator[Callable[[], Any]]]  # trains a little, then gives a way to get its agent


def ours(preset: str, *overrides: str) -> Racer:
    def race(game: Side, seed: int) -> Iterator[Callable[[], Any]]:
        config, start = TrainConfig.parse(load_config(preset, overrides), preset), None
        with TemporaryDirectory() as folder:
            if config.record:
                record(game, config.record.expert, config.record.episodes, folder, seed, config.record.noise, 1)
            for kind, options in config.stages.items():
                job = Job(
                    game, seed, config.steps, torch.device("cpu"), 1, config.network, config.reward, start, Path(folder)
                )
                learner = LEARNERS[kind](job, options)
                with matrix_products():
                    for _ in learner.iterate(learner.planned_steps(config.steps)):
                        yield lambda learner=learner: checkpoint_agent(learner.checkpoint(), game, 1, "cpu")
                start = learner.checkpoint()

    return race


def stock(game: Side, seed: int) -> Iterator[Callable[[], Any]]:
    model = MaskablePPO("MlpPolicy", DummyVecEnv([lambda: GameEnv(game)] * 8), seed=seed, device="cpu")
    while True:
        model.learn(1, reset_num_timesteps=False)
        yield lambda: model


def curve(game: Side, racer: Racer, seed: int, budget: float, patience: float) -> list[tuple[float, float]]:
    """(seconds, wins), on a clock that stops during evaluation. It ends at `budget` if the goal has been met."""
    points: list[tuple[float, float]] = []
    seconds, since = 0.0, time.perf_counter()
    for agent in (race := racer(game, seed)):
        seconds += time.perf_counter() - since
        if not points or seconds > 1.12 * points[-1][0]:
            points.append((seconds, evaluate(game, [agent()], EPISODES, seed, 1, quiet=True).agents[0].win_rate.value))
        if seconds > patience or (seconds > budget and max(wins for _, wins in points) >= GOAL):
            break
        since = time.perf_counter()
    race.close()
    return points


def run(game: Side) -> None:
    torch.set_num_threads(1)
    racers = {
        "pacman-ppo": ours("pacman-ppo"),
        "pacman-finetune, recording included": ours("pacman-finetune"),
        "MaskablePPO, default settings": stock,
    }
    next(racers["pacman-finetune, recording included"](game, 0))  # compiles
    figure = Figure((6.4, 3.6), layout="constrained")
    axes = figure.subplots()
    for colour, (name, racer) in enumerate(racers.items()):
        curves = [curve(game, racer, seed, 10, 150) for seed in range(SEEDS)]
        times = [next((seconds for seconds, wins in points if wins >= GOAL), float("inf")) for points in curves]
        report(f"{name}, to {GOAL:.0%} wins", median(times), "s", f"by seed: {[round(each, 1) for each in times]}")
        for seed, points in enumerate(curves):
            axes.plot(*zip(*points, strict=True), ".-", color=f"C{colour}", alpha=0.7, label=None if seed else name)
    axes.axhline(GOAL, color="0.6", linestyle=":")
    axes.set(xscale="log", xlabel="seconds of training on one thread", ylabel="wins", ylim=(-0.02, 1.02))
    figure.legend(loc="outside upper center", ncols=3, fontsize=8)
    PLOT.parent.mkdir(exist_ok=True)
    figure.savefig(PLOT, dpi=110)
    print(f"Plot: {PLOT}")
