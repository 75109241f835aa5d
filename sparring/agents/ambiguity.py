"""Refuses an agent that might not be the one meant: its name is ambiguous, or one of its options would do nothing."""

from pathlib import Path

from sparring.checkpoints.checkpoint import BEST
from sparring.configs.options import Options
from sparring.configs.text import completed
from sparring.envs.core.contract import no_heuristic
from sparring.envs.core.interface.env import Env
from sparring.envs.core.interface.needs import forward_model
from sparring.envs.hidden.leaks import can_redeal
from sparring.errors import UserError, ambiguous


def refuse_ambiguous(name: str) -> None:
    """Refuses a built-in agent's name that a run or a checkpoint here has too."""
    path = completed(Path(name))
    if (path / BEST).exists() or _is_safetensors(path):
        raise ambiguous("agent", name, "a run" if path.is_dir() else "a checkpoint")


def _is_safetensors(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(9)[4:] == b"\0\0\0\0{"  # the end of the header's length, and the start of the header


def _lacks_heuristic(game: Env) -> bool:
    """A game that can't be searched at all is refused for that instead."""
    return not forward_model(game) and game.forward_model.rules.heuristic is no_heuristic


def refuse_idle_options(agent: str, options: Options, game: Env) -> None:
    given = options.model_dump(exclude_unset=True, exclude_none=True)
    if given.get("guide"):
        idle = dict.fromkeys(("rollout", "evaluation"), "with a guide, whose value judges the leaves")
    else:
        idle = {"prior": "without a guide"}
        if given.get("evaluation") == "heuristic" and _lacks_heuristic(game):
            idle["evaluation"] = f"in {game.name}, which has no heuristic"
        elif given.get("evaluation") == "heuristic" and game.pays_each:
            idle["evaluation"] = f"in {game.name}, which pays each player: a heuristic tells only the mover's score"
    if "replays" in given and not forward_model(game):
        if not game.hidden:
            idle["replays"] = f"in {game.name}, which hides nothing"
        elif can_redeal(game.alone):
            idle["replays"] = f"in {game.name}, which has a `redeal`"
    for key, reason in idle.items():
        if key in given:
            raise UserError(f"{agent}: {key}={given[key]} has no effect {reason}")
