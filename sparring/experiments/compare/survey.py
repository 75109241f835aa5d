"""Tries every method on the game, to see which fit and how fast they are."""

from collections.abc import Callable

from sparring.envs.core.interface.env import Env
from sparring.errors import UserError
from sparring.experiments.compare import methods, tasks
from sparring.experiments.compare.budget import episode_allowance, strongest_opponent
from sparring.experiments.compare.methods import OPTIMAL, RANDOM
from sparring.experiments.compare.plan import Plan
from sparring.experiments.compare.workers import Failure, Task, Workers
from sparring.train.learner import Config

PROBING, PACING, SOLVING = 0.004, 0.005, 0.05  # shares of the whole time, for each method
COMPILING_SECONDS = 8
TOO_SLOW = "too slow to play enough episodes in this time"


def survey(game: Env, plan: Plan, workers: Workers, completed: Callable[[Config], Config]) -> dict[str, float]:
    """Fills in the plan's agents, and what is left out. Gives each learner's steps a second."""
    learners, ladders, seconds = methods.learners(game), methods.baselines(game), 60 * plan.minutes
    plan.left_out, turns = methods.incompatibilities(game), max(1, len(learners) / plan.cores)
    plan.threads = max(1, plan.cores // (len(learners) + (len(ladders) > 1)))
    probing = (methods.sparring_partner(game), plan.seed, max(0.2, PROBING * seconds))
    pacing = (0.6 * seconds / turns, max(0.4, PACING * seconds))
    work = {}
    for name, specs in ladders.items():
        patience = COMPILING_SECONDS + SOLVING * seconds if name == OPTIMAL else 120 + seconds / 4
        work[name] = Task(tasks.probe, (specs, *probing), patience)
    work |= {name: Task(tasks.measure_speed, (completed(config), *pacing)) for name, config in learners.items()}
    results, speeds = dict(workers.run(work, max(1, plan.cores // plan.threads))), {}
    for name in work:
        if isinstance(result := results[name], Failure):
            is_too_large = name == OPTIMAL and ("too large" in result.reason or "it took over" in result.reason)
            plan.left_out[name] = "the game is too large to solve in this time" if is_too_large else result.reason
        elif name in learners:
            speeds[name] = result
        else:
            allowance = episode_allowance(plan) / 2 if len(ladders[name]) > 1 else float("inf")
            plan.agents |= {spec: probe for spec, probe in result.items() if probe.thinking < allowance}
            if slow := [spec for spec in ladders[name] if spec not in plan.agents]:
                plan.left_out[" and ".join(slow)] = TOO_SLOW
    if RANDOM not in plan.agents:
        raise UserError(f"{game.name} can't be played: {plan.left_out[RANDOM]}")
    plan.opponent = strongest_opponent(plan, len(speeds) + 2) if game.lineup.is_self_play else None
    return speeds
