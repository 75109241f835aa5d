"""Sweeps over the keys of a training config, or over an agent's options."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sparring.errors import require_extra

if TYPE_CHECKING:
    from sparring.experiments.sweeps.results import SweepResult


def sweep(
    file: str | Path | Mapping[str, Any],
    *overrides: str,
    out: str | Path | None = None,
    workers: int | None = None,
    ray: str | None = None,
) -> "SweepResult":
    """Runs a sweep in the folder `out`, or goes on with it. `ray` is the address of a Ray cluster to run it on."""
    require_extra("sweep", "optuna")
    if ray:
        require_extra("ray", "ray")
    from sparring.experiments.sweeps.study import run_sweep

    return run_sweep(file, overrides, out, workers, ray)
