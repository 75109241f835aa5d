"""The share of a DQN run that goes on saving its resume state."""

import time
from tempfile import TemporaryDirectory
from unittest.mock import patch

from benchmarks.timing import report
from sparring.envs.core.side import Side
from sparring.train import train
from sparring.train.pipeline.stage import Stage

# The buffer of the GPU preset. A tiny network that seldom learns lets a CPU fill it about as fast as a card should.
STAND_IN = "pacman-dqn-gpu device=cpu network.hidden=8 dqn.train_freq=65536 dqn.batch_size=64 evaluation.baselines="


def saving_share(*words: str) -> dict[str, float]:
    save, durations = Stage._save, []

    def timed(stage: Stage) -> None:
        began = time.perf_counter()
        save(stage)
        durations.append(time.perf_counter() - began)

    with TemporaryDirectory(dir=".") as folder, patch.object(Stage, "_save", timed):
        seconds = train(*words, out=folder, quiet=True).progress().seconds + durations[-1]
    return {"seconds": round(seconds, 1), "saves": len(durations), "share": round(sum(durations) / seconds, 3)}


def run(game: Side) -> None:
    measured = saving_share(*STAND_IN.split(), f"game=pacman:layout={game.options.layout}")
    report("saving a buffer of 4 million steps", 100 * measured["share"], "% of the run", str(measured))
