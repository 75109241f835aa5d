"""Kills one run 50 times at random moments, and compares it with a run that was left alone."""

import random
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.timing import command
from sparring.checkpoints.run import Run
from sparring.envs.core.side import Side

KILLS = 50
TRAIN = "train pacman-finetune steps=2e6 record.episodes=1500 saving.seconds=0.05 threads=1 device=cpu --out"


def run(game: Side) -> None:
    luck = random.Random(0)
    with TemporaryDirectory() as name:
        whole, killed = Path(name) / "whole", Path(name) / "killed"
        command(f"{TRAIN} {whole}")
        stages = []
        while len(stages) < KILLS and not (killed / "checkpoints/ppo.safetensors").exists():
            words = f"resume {killed}" if killed.exists() else f"{TRAIN} {killed}"
            before = changed_at(killed)
            process = subprocess.Popen([sys.executable, "-m", "sparring", *words.split()], stderr=subprocess.DEVNULL)
            while changed_at(killed) == before and process.poll() is None:
                time.sleep(0.01)
            time.sleep(luck.uniform(0, 0.5))
            process.kill()
            process.wait()
            stages.append(Run(killed).progress().stage or "record")
        command(f"resume {killed}")
        ours, theirs = (
            {file.name: file.read_bytes() for file in run.glob("[ct]*/*.safetensors")} for run in (killed, whole)
        )
        counts = ", ".join(f"{stages.count(stage)} in {stage}" for stage in dict.fromkeys(stages))
        verdict = "all the same" if ours == theirs else "DIFFERENT"
        print(f"{len(stages)} kills ({counts}): {len(theirs)} checkpoints and shards, {verdict}")


def changed_at(folder: Path) -> list[int]:
    return [
        file.stat().st_mtime_ns for file in (folder / "resume.safetensors", *folder.glob("traces/0*")) if file.exists()
    ]
