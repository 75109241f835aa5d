"""The peak memory of whole training commands."""

import os
import subprocess
import sys
from tempfile import TemporaryDirectory

from benchmarks.timing import report
from sparring.envs.game import Game


def peak_megabytes(*words: str) -> float:
    with TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "sparring", *words, "--out", folder]
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"failed: {' '.join(command)}")
    return usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


def run(game: Game) -> None:
    for preset, steps in (("pacman-finetune", 500_000), ("pacman-ppo-cnn", 50_000)):
        words = (f"game=pacman:layout={game.options.layout}", f"steps={steps}", "evaluation.times=1", "device=cpu")
        report(f"{preset}, peak memory", peak_megabytes("train", preset, *words), "MB")
