"""Turns seconds into steps. A run's schedules depend on its steps alone, so that it resumes exactly."""

import time
from collections.abc import Mapping
from typing import Any

from sparring.envs.core.interface.env import Env
from sparring.models.device import matrix_products, torch_threads
from sparring.train.pipeline.config import TrainConfig
from sparring.train.pipeline.preflight import hardware_for, prepared

FEWEST_STEPS = 1000


def speed_of(values: Mapping[str, Any], game: Env, seconds: float, trial: float) -> float:
    """The steps a second of a config's one learner in a run of about that many `seconds`, from a short trial.

    Some defaults depend on the run's length, so a trial that shows them to be others is repeated with those.
    """
    tried = None
    speed = 0.0
    steps = TrainConfig.parse(values, "compare").steps
    for _ in range(2):
        config, job = prepared(TrainConfig.parse({**values, "steps": steps}, "compare"), (), game)
        ((learner, options),) = config.learners
        if (sizes := options.model_dump(include={"n_envs", "batch_size"})) == tried:
            break
        with torch_threads(config.threads), matrix_products():
            speed = _timed(learner(job.on(hardware_for(config, job)), options), trial)
        tried = sizes
        steps = max(FEWEST_STEPS, round(speed * seconds))
    return speed


def _timed(learner: Any, seconds: float) -> float:
    iterations = learner.iterate(10**11)
    next(iterations)  # compiles
    while learner.num_timesteps <= getattr(learner.options, "learning_starts", 0):
        next(iterations)
    first = learner.num_timesteps
    began = time.perf_counter()
    for _ in iterations:
        if time.perf_counter() - began > seconds:
            break
    return (learner.num_timesteps - first) / (time.perf_counter() - began)
