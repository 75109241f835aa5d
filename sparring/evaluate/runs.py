"""The runs behind the agents of a comparison: their checkpoints, and the groups that they form."""

import json
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sparring.agents.registry import parse_agent
from sparring.checkpoints.run import Evaluation, Run
from sparring.configs.text import user_path
from sparring.envs.core.interface.env import Env
from sparring.errors import UserError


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
        # A league's curve is that of its own side.
        config, points = run.header.config, run.evaluations() if run.header.game.seat == game.record().seat else []
        recipe = {key: value for key, value in config.items() if key not in ("seed", "device", "threads", "saving")}
        written = os.fspath(agent).removeprefix(name)
        shared = (name, points, json.dumps([recipe, options], sort_keys=True), config["seed"], written)
        for point in points if each else ():
            if (path := run.periodic_path(point.stage, point.steps)).exists():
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


def group_name(runs: Sequence[str]) -> str:
    """`runs/ppo-*` for `runs/ppo-1` and `runs/ppo-2`, or all their names if they begin too differently."""
    shared = os.path.commonprefix(list(runs)).rstrip("0123456789")  # noqa: RUF071 (by letters, as meant)
    return f"{shared}*" if shared and not shared.endswith(os.sep) else ", ".join(runs)
