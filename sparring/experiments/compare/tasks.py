"""The pieces of a comparison, each of which runs in a worker process."""

import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from sparring.agents.exact.solver import solve
from sparring.agents.registry import build_agent, seat_opponent
from sparring.checkpoints.files import is_vacant
from sparring.checkpoints.run import Evaluation, Run
from sparring.envs.core.dice import Purpose
from sparring.envs.core.interface.env import Env
from sparring.envs.registry import make_game
from sparring.evaluate.matches.episodes import Episodes, play, warm_up
from sparring.evaluate.matches.opening import opening_steps
from sparring.experiments.compare.pacing import speed_of
from sparring.experiments.compare.plan import Probe
from sparring.models.user_module import name_module
from sparring.train.learner import Config
from sparring.train.pipeline.config import TrainConfig
from sparring.train.pipeline.naming import bot_overrides
from sparring.train.pipeline.resuming import resume
from sparring.train.pipeline.runner import train

Recipe = str | Callable[[], Env]  # a game's name, or what makes it in another process

_games: list[Env] = []  # a worker serves one comparison


class OutOfTime(Exception):
    pass


def _game(recipe: Recipe) -> Env:
    if not _games:
        _games.append(make_game(recipe) if isinstance(recipe, str) else recipe())
    return _games[0]


def _named(recipe: Recipe) -> str | Env:
    return recipe if isinstance(recipe, str) else _game(recipe)


def probe(recipe: Recipe, specs: list[str], opponent: str | None, seed: int, seconds: float) -> dict[str, Probe]:
    """Plays ever more episodes with each agent for about that long, as far as the first that can't finish a few."""
    game, probes = seat_opponent(_game(recipe), opponent), {}
    for spec in specs:
        began = time.perf_counter()
        agent, episodes = build_agent(spec, game), 2 if game.units > 1 else 8
        setup, opening = time.perf_counter() - began, opening_steps(game, agent) if game.players else 0
        warm_up(game, agent)
        # Agents that don't search are never left out.
        deadline = time.perf_counter() + (4 * seconds if len(specs) > 1 else float("inf"))

        def check_time(_: int, deadline: float = deadline) -> None:
            if time.perf_counter() > deadline:
                raise OutOfTime

        with suppress(OutOfTime):
            while episodes <= 512:
                began = time.perf_counter()
                played = play(game, agent, episodes, seed, Purpose.SELECT, check_time, opening=opening)
                took, means = time.perf_counter() - began, {"score": played.scores.mean(), "steps": played.steps.mean()}
                probes[spec] = Probe(**means, seconds=took / episodes, thinking=played.seconds / episodes, setup=setup)
                episodes *= 4
                if took > seconds / 3:
                    break
        if spec not in probes:
            break
    return probes


def measure_speed(recipe: Recipe, config: Config, seconds: float, trial: float) -> float:
    return speed_of(config, _game(recipe), seconds, trial)


def learn(recipe: Recipe, config: Config, folder: Path, limit: float) -> tuple[bool, float]:
    """Trains or resumes a run, and stops it at an evaluation after `limit` seconds.

    Says whether it was stopped, and how many CPU seconds it has had.
    """
    began, spent, was_stopped = time.perf_counter(), -_cpu_seconds(), False

    def check_time(points: list[Evaluation]) -> None:
        if (
            time.perf_counter() - began > limit
            and 0 < points[-1].steps < config["steps"]
            and points[-1].stage != "clone"
        ):
            raise OutOfTime

    shared: dict[str, Any] = {"game": _named(recipe), "quiet": True, "on_evaluation": check_time}
    try:
        if is_vacant(folder):
            train(config, out=folder, **shared)
        else:
            spent += Run(folder).progress().seconds
            bots = bot_overrides(TrainConfig.parse(config, "compare"))
            resume(folder, *bots, module=(config.get("network") or {}).get("module"), **shared)
    except OutOfTime:
        was_stopped = True
    return was_stopped, spent + _cpu_seconds()


def _cpu_seconds() -> float:
    """With those of an outside environment's own workers."""
    own = psutil.Process()
    return sum(sum(process.cpu_times()[:4]) for process in (own, *own.children(recursive=True)))


def evaluate(
    recipe: Recipe, spec: str, module: str | None, opponent: str | None, episodes: int, seed: int, is_solved: bool
) -> Episodes:
    """The episodes that are reported, which no learner and no probe has seen."""
    game = seat_opponent(_game(recipe), opponent)
    name_module(module)
    agent = build_agent(spec, game)
    return play(
        game, agent, episodes, seed, solution=solve(game) if is_solved else None, opening=opening_steps(game, agent)
    )


def ready(recipe: Recipe) -> None:
    """Has the worker load its libraries and the game, so that no time limit counts that."""
    _game(recipe)
