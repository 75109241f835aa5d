"""The main job, end to end: record an expert, clone it, fine-tune the clone, and compare them all."""

from collections.abc import Sequence
from pathlib import Path

from sparring.checkpoints.run import Run
from sparring.evaluate import Comparison, evaluate
from sparring.progress import console
from sparring.train.runner import train, unused_folder

EPISODES = 2000


def demo(out: str | Path | None = None, overrides: Sequence[str] = ()) -> tuple[Path, Comparison]:
    """Trains into the new folder `out`. The overrides reach every run."""
    folder = Path(out) if out else unused_folder("demo")
    Run.require_vacant(folder)
    console.print("Recording expectimax, cloning it, and fine-tuning the clone with PPO")
    run = train("pacman-finetune", *overrides, out=folder / "finetune")
    config = run.header.config
    console.print("Comparing them on games that none has seen")
    agents = [config["record"]["expert"], str(run.named("clone")), str(run.folder), "reflex", "random"]
    return folder, evaluate(
        config["game"], agents, EPISODES, config["seed"], config["threads"], config["device"]
    )
