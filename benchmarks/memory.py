"""The peak memory of whole training commands."""

from tempfile import TemporaryDirectory

from benchmarks.timing import command, report
from sparring.envs.core.side import Side


def run(game: Side) -> None:
    for preset, steps in (("pacman-finetune", 500_000), ("pacman-ppo-cnn", 50_000)):
        with TemporaryDirectory() as folder:
            words = f"game=pacman:layout={game.options.layout} steps={steps} evaluation.times=1 device=cpu"
            report(f"{preset}, peak memory", command(f"train {preset} {words} --out {folder}")[1], "MB")
