"""The runs behind the agents of a comparison: their checkpoints, and the groups that they form."""

import json
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sparring.agents.registry import parse_agent
from sparring.checkpoints.run import Evaluation, Run
from sparring.configs.loader import dotted
from sparring.configs.text import user_path
from sparring.envs.core.interface.env import Env
from sparring.errors import UserError

MOST_SETTINGS = 3  # in the name of a group
NOT_IN_RECIPE = ("seed", "device", "threads", "processes", "saving")


@dataclass(frozen=True)
class Origin:
    run: str
    evaluations: list[Evaluation]
    recipe: str  # all that is the same for the runs of one config
    seed: int
    options: str  # as they were written after its name
    point: Evaluation | None = None  # of a periodic checkpoint


def with_origins(agents: Sequence[Any], game: Env, each: bool) -> list[tuple[Any, Origin | None]]:
    """Each agent, and its run if it is named as one. With `each`, the runs' kept checkpoints follow."""
    found: list[tuple[Any, Origin | None]] = []
    earlier: list[tuple[Any, Origin | None]] = []
    for agent in agents:
        name, options = parse_agent(os.fspath(agent)) if isinstance(agent, str | os.PathLike) else ("", {})
        if not (run := name and _run_at(user_path(name))):
            found.append((agent, None))
            continue
        config = run.header.config
        is_own_side = run.header.game.seat == game.record().seat  # a league has a curve for only one
        points = run.evaluations() if is_own_side else []
        recipe = {key: value for key, value in config.items() if key not in NOT_IN_RECIPE}
        written = os.fspath(agent).removeprefix(name)
        shared = (name, points, json.dumps([recipe, options], sort_keys=True), config["seed"], written)
        for point in points:
            if each and (path := run.periodic_path(point.stage, point.steps)).exists():
                earlier.append((f"{path}{written}", Origin(*shared, point)))
        found.append((agent, Origin(*shared)))
    if each and not earlier:
        raise UserError(
            "--each evaluates the checkpoints of run folders, and none of the agents is one with a curve for this side"
        )
    return found + earlier


def _run_at(path: Path) -> Run | None:
    """None for a run whose index is damaged too, since its checkpoints still play."""
    try:
        return Run(path)
    except UserError:
        return None


def differing_settings(recipes: Sequence[str]) -> dict[str, str]:
    """Each of the `Origin.recipe`s by what sets it apart, as in `ppo.n_envs=64`, if a few settings tell them all."""
    configs = [config | options for config, options in map(json.loads, recipes)]
    settings = [{key: _as_text(value) for key, value in dotted(config)} for config in configs]
    shared = sorted(set.intersection(*map(set, settings)))
    keys = [key for key in shared if len({each[key] for each in settings}) > 1]
    names = []
    for config, own in zip(configs, settings, strict=True):
        extra = [key for key in config if config[key] and not all(other.get(key) for other in configs)]
        stages = [key for key in extra if isinstance(config[key], dict)]
        pairs = [f"{key}={own[key]}" for key in dict.fromkeys(keys + extra) if key in own]
        names.append(" ".join(stages + pairs) if len(pairs) <= MOST_SETTINGS else " ".join(stages))
    return {recipe: name for recipe, name in zip(recipes, names, strict=True) if name and names.count(name) == 1}


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, separators=(",", ":"))


def group_name(runs: Sequence[str]) -> str:
    """`runs/ppo-*` for `runs/ppo-1` and `runs/ppo-2`, or all their names if they begin too differently."""
    shared = os.path.commonprefix(list(runs)).rstrip("0123456789")  # noqa: RUF071 (by letters, as meant)
    return f"{shared}*" if shared and not shared.endswith(os.sep) else ", ".join(runs)
