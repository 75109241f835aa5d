"""Brings the JSON of a file from an earlier format version up to today's, as it is read.

To change a format, add a function to `MIGRATIONS`. That raises the version.
"""

import re
from collections.abc import Callable
from typing import Any

import numpy as np

from sparring.checkpoints.migrations import comparisons, configs
from sparring.checkpoints.migrations.records import with_plain_environment
from sparring.configs.loader import merged

Values = dict[str, Any]


def _with_first_pretrained(value: Any, key: str = "") -> Any:
    """Wherever an agent is named, `pretrained` meant the network of that release."""
    if isinstance(value, dict):
        return {name: _with_first_pretrained(inner, name) for name, inner in value.items()}
    if isinstance(value, list):
        return [_with_first_pretrained(inner, key) for inner in value]
    if isinstance(value, str) and key in ("agent", "opponent", "expert", "start", "baselines"):
        return re.sub(r"(?i)(^|=)\s*pretrained(?=\s*($|[:,]))", r"\1pretrained-v1", value)
    return value


def _from_version_1(kind: str, values: Values) -> Values:
    game = values["game"] if kind in ("run", "checkpoint", "trace set") else {}
    if (game.get("origin"), game.get("name")) == ("built-in", "pacman"):
        values = merged(values, {"game": {"options": {"labyrinths": 0}}})
    if kind in ("run", "trace set"):
        values = _with_first_pretrained(values)
    if kind == "run":
        return values | {"config": configs.from_version_1(values["config"])}
    if kind == "sweep" and values["plan"]["train"]:
        return values | {"base": configs.from_version_1(values["base"])}
    if kind == "checkpoint" and values["model"] == "network":
        return merged(values, {"options": {"standardise": False}})
    return values


def _from_version_2(kind: str, values: Values) -> Values:
    values = with_plain_environment(kind, values)
    if kind == "run":
        config = configs.from_version_2(values["config"])
        return values | {"config": config, "stage_files": {"soft_q": "dqn"} if config.get("soft_q") else {}}
    if kind == "sweep" and values["plan"]["train"]:
        return merged(values, {"base": {configs.VERSION_2_MARK: True}})
    if kind == "checkpoint" and values["learner"] == "dqn":
        config = configs.with_soft_q_apart({"dqn": values.get("hyperparameters", {})})
        learner = "soft_q" if config.get("soft_q") else "dqn"
        return values | {"learner": learner, "hyperparameters": config[learner]}
    if kind == "comparison":
        return comparisons.from_version_2(values)
    return values


MIGRATIONS: list[Callable[[str, Values], Values]] = [_from_version_1, _from_version_2]
FORMAT_VERSION = len(MIGRATIONS) + 1


def migrated(kind: str, version: int, values: Values) -> Values:
    for migration in MIGRATIONS[version - 1 :]:
        values = migration(kind, values)
    return values


def migrated_resume_arrays(arrays: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Before version 3, nothing counted wild observations and rewards. A single 0 fills an array of any shape."""
    added = {}
    for name in arrays:
        if found := re.fullmatch(r"(.*standardisers\.\d+)\.statistics", name):
            added[f"{found[1]}.fence.counts"] = np.zeros(())
        elif found := re.fullmatch(r"(.*returns)\.scale", name):
            added[f"{found[1]}.tally"] = np.zeros(())
    return added | arrays
