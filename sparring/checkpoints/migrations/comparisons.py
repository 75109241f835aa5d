"""A comparison of version 2 trained each learner once. It becomes one whose race has ended without champions."""

from typing import Any

from sparring.checkpoints.migrations import configs
from sparring.configs.loader import load_config

STAGES = ["climb", "round 1", "round 2", "round 3", "confirm", "choose"]
PLAYING = 0.1  # of its time, which is kept for the reported episodes


def changes_of_version_2(overrides: list[str]) -> dict[str, Any]:
    changes = configs.with_soft_q_apart(load_config({}, overrides))
    return {key: value for key, value in changes.items() if value is not None}


def from_version_2(values: dict[str, Any]) -> dict[str, Any]:
    changes = changes_of_version_2(values["overrides"])
    seconds = 60 * values["minutes"]
    learners = values["learners"]
    is_trained = all(share["seconds"] is not None for share in learners.values())
    return values | {
        "changes": changes,
        "by": "wins" if (changes.get("evaluation") or {}).get("best_by") == "wins" else None,
        "entries": {name: _entry(name, share, values) for name, share in learners.items()},
        "seconds": seconds,
        "spent": (1 - PLAYING) * seconds if is_trained else 0.0,
        "done": [*STAGES, "judge"] if values["episodes"] else STAGES,
        "episodes": {},
        "episodes_each": values["episodes"] or 0,
    }


def _entry(name: str, share: dict[str, Any], values: dict[str, Any]) -> dict[str, Any]:
    run = {
        "folder": name.lower().replace(" ", "-"),
        "seed": values["seed"],
        "steps": share["steps"],
        "is_due": share["seconds"] is None,
        "allotted": values["seconds_each"],
        "seconds": share["seconds"] or 0.0,
        "cpu_seconds": share["seconds"] or 0.0,
        "was_cut_short": share["was_cut_short"],
    }
    return {"race": run, "speed": share["steps"] / values["seconds_each"], "expert": share["expert"]}
