"""How a machine's processes divide a learner's games, minibatches and stored experience."""

from dataclasses import replace
from math import ceil
from typing import Any

import numpy as np
import torch

from sparring.checkpoints.files import Arrays
from sparring.envs.core.interface.env import Env, Speed
from sparring.errors import UserError
from sparring.system.processes.child import children_that_fit
from sparring.train.algorithms.deep_learner import initial_network
from sparring.train.job import Job
from sparring.train.team import ALONE

SIZES = {"n_envs", "batch_size", "buffer_size", "window"}
# Rough and never measured, so that a seed gives the same run every time.
STEP_SECONDS = {Speed.COMPILED: 2e-6, Speed.PYTHON: 5e-5, Speed.SLOW: 3e-3}
MULTIPLICATIONS_PER_SECOND = 2e10
SHORTEST_SECONDS = 8.0  # of a run on one core, for which other processes are worth starting

# Among the names of a learner's resume state:
IN_PLAY = ("games.", "memory.", "past.memory", "styles.", "returns.returns", "random.")
EXPERIENCE = ("replay.", "window.")  # shaped [time, game], apart from single numbers


def _games(options: Any, game: Env) -> int:
    return max(1, options.n_envs // game.units)


def processes_for(job: Job, options: Any, section: str, smallest_share: int) -> int:
    """`smallest_share` is the fewest steps of a minibatch that one of them should have."""
    games = _games(options, job.game)
    if job.processes != "auto":
        if games % job.processes or options.batch_size < job.processes:
            raise UserError(
                f"processes={job.processes} must divide the {games} games of {section}.n_envs evenly, "
                f"and be no more than {section}.batch_size"
            )
        return job.processes
    # On a card they take turns, which pays only if they mostly wait for their games.
    if job.threads == 1 or (job.device.type == "cuda" and job.game.speed != Speed.SLOW):
        return 1
    if _rough_seconds(job, options) < SHORTEST_SECONDS:
        return 1
    most = min(job.threads, children_that_fit(), max(1, options.batch_size // smallest_share))
    return max(count for count in range(1, most + 1) if games % count == 0)


def _rough_seconds(job: Job, options: Any) -> float:
    network = initial_network(replace(job, device=torch.device("cpu"), team=ALONE))
    playing = options.simulated_steps * STEP_SECONDS[job.game.speed]
    return job.steps * (playing + options.passes * network.multiplications / MULTIPLICATIONS_PER_SECOND)


def sizes_of(options: Any) -> dict[str, int]:
    return options.model_dump(include=SIZES)


def share_of(options: Any, game: Env, count: int) -> Any:
    """The options of each of that many processes."""
    if count == 1:
        return options
    shares = {name: ceil(size / count) for name, size in sizes_of(options).items()}
    return options.model_copy(update=shares | {"n_envs": _games(options, game) // count * game.units})


def is_regrouped(arrays: Arrays) -> bool:
    return not in_play(arrays)


def in_play(arrays: Arrays) -> Arrays:
    """Those that belong to the games in progress."""
    return {name: array for name, array in arrays.items() if name.startswith(IN_PLAY)}


def regrouped(parts: list[Arrays], count: int) -> list[Arrays]:
    """All that has been learnt or stored, without the games in progress."""
    common = {name: array for name, array in parts[0].items() if not name.startswith(IN_PLAY)}
    shares = [dict(common) for _ in range(count)]
    for name, array in common.items():
        if name.startswith(EXPERIENCE) and array.ndim > 1:
            whole = np.concatenate([part[name] for part in parts], axis=1)
            for share, columns in zip(shares, np.split(whole, count, axis=1), strict=True):
                share[name] = columns
    return shares
