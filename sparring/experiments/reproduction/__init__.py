"""Reruns published claims, and says whether our figures agree."""

from collections.abc import Callable, Sequence
from pathlib import Path

from sparring.checkpoints.run import Run
from sparring.configs.text import user_path
from sparring.errors import UserError, unknown
from sparring.experiments.reproduction import gridworlds, pacman, tutorials, zombies
from sparring.experiments.reproduction.lab import Experiment
from sparring.system.progress import console
from sparring.train.pipeline.runner import folder_for

CHECKS: dict[str, Callable[[Experiment], None]] = {
    "gridworlds": gridworlds.check,
    "tutorials": tutorials.check,
    "zombies": zombies.check,
}


def reproduce(
    mazes: str | Path | None = None, seeds: int = 10, out: str | Path | None = None, parts: Sequence[str] = ()
) -> Experiment:
    """Reruns published claims. Those of Pac-Man need `mazes`, a folder of the Berkeley framework's layouts."""
    if not 2 <= seeds <= 1000:
        raise UserError(f"reproduce: seeds={seeds}: an interval needs from 2 to 1,000")
    known = ["pacman", *CHECKS]
    parts = [part.lower() for part in parts] or known
    for part in set(parts) - set(known):
        raise unknown("part", part, known)
    if parts == ["pacman"] and not mazes:
        raise UserError("the Pac-Man claims need --mazes, a folder of Berkeley's layouts")
    lab = Experiment(seeds, folder_for(out, "reproduce"))
    Run.require_vacant(lab.folder)
    if mazes and "pacman" in parts:
        pacman.check(lab, user_path(mazes))
        lab.save()
    elif "pacman" in parts:
        console.print("Leaving out the Pac-Man claims: they need --mazes, a folder of Berkeley's layouts")
    for name, check in CHECKS.items():
        if name in parts:
            check(lab)
            lab.save()
    return lab
