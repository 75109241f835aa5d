"""Reruns published claims, and says whether our figures agree."""

from pathlib import Path

from sparring.checkpoints.run import Run
from sparring.configs.text import user_path
from sparring.errors import UserError
from sparring.progress import console
from sparring.train.reproduction import gridworlds, pacman, tutorials
from sparring.train.reproduction.lab import Lab
from sparring.train.runner import unused_folder


def reproduce(mazes: str | Path | None = None, seeds: int = 10, out: str | Path | None = None) -> Lab:
    """`mazes` is a folder of the Berkeley framework's layouts. Without it, the Pac-Man claims are left out."""
    if not 2 <= seeds <= 1000:
        raise UserError(f"reproduce: seeds={seeds}: an interval needs from 2 to 1,000")
    lab = Lab(seeds, user_path(out) if out else unused_folder("reproduce"))
    Run.require_vacant(lab.folder)
    if mazes:
        pacman.check(lab, Path(mazes))
    else:
        console.print("Leaving out the Pac-Man claims: they need --mazes, a folder of Berkeley's layouts")
    gridworlds.check(lab)
    tutorials.check(lab)
    lab.save()
    return lab
