"""The main job, end to end: record an expert, clone it, fine-tune the clone, and compare them all."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from sparring.agents.ambiguity import already_accepted
from sparring.checkpoints.run import Run
from sparring.configs.text import user_path
from sparring.evaluate import Comparison, evaluate, write_report
from sparring.evaluate.recording import RecordOptions
from sparring.system.progress import console
from sparring.train.pipeline.runner import train, unused_folder

EPISODES = 2000
RIVALS: dict[str, dict[str, Any]] = {
    "dqn": {"extends": "pacman-dqn", "steps": 2_000_000, "evaluation": {"times": 4}},
    "approx": {"extends": "pacman-approx", "evaluation": {"times": 2}},
    "tabular": {"extends": "pacman-tabular", "steps": 200_000, "evaluation": {"times": 2}},
}


@already_accepted()
def demo(out: str | Path | None = None, overrides: Sequence[str] = ()) -> tuple[Path, Comparison]:
    """Trains and writes `report.html` into the new folder `out`. The overrides reach every run."""
    folder = user_path(out) if out else unused_folder("demo")
    Run.require_vacant(folder)
    console.print("Recording expectimax, cloning it, and fine-tuning the clone with PPO")
    main = train("pacman-finetune", *overrides, out=folder / "finetune")
    config = main.header.config
    agents = [*RecordOptions(**config["record"]).by_name.values(), str(main.named("clone")), str(main.folder)]
    for name, settings in RIVALS.items():
        console.print(f"Training {name} from scratch")
        shared = {key: config[key] for key in ("game", "seed", "device", "threads")}
        agents.append(str(train(settings | shared, *overrides, out=folder / name).folder))
    console.print("Comparing them on games that none has seen")
    contestants = [*agents, "reflex", "random"]
    comparison = evaluate(config["game"], contestants, EPISODES, config["seed"], config["threads"], config["device"])
    write_report(comparison, folder / "report.html")
    return folder, comparison
