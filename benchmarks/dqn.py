"""What the preset `dqn` learns from few steps of the suite's outside environments.

python -m benchmarks.dqn [--out DIR] [GAME ...]

It plays beside `ppo` after 200,000 steps, and beside MinAtar's own DQN after a million.
Each case trains on one core, and is kept in DIR. It needs minatar and minigrid.
"""

import argparse
import time
from pathlib import Path

import torch

from benchmarks.suite import SEED, SUITE, Entry, kept, score
from sparring import make_game
from sparring.configs.loader import load_config
from sparring.models.device import matrix_products
from sparring.train.pipeline.config import TrainConfig
from sparring.train.pipeline.preflight import prepared

FEW_STEPS, MANY_STEPS = 200_000, 1_000_000
GAMES = ("asterix", "breakout", "freeway", "acrobot", "seaquest", "invaders", "lake", "minigrid")
# After 5 million steps (Young and Tian, 2019).
PUBLISHED = {"asterix": 17, "breakout": 10, "freeway": 50, "seaquest": 20}


def trained_score(entry: Entry, preset: str, steps: int) -> tuple[float, float]:
    """Also the CPU seconds of training. A policy plays greedily and sampling, and the better counts."""
    values = load_config(preset) | {"game": entry.game, "steps": steps, "seed": SEED, "threads": 1}
    config, job = prepared(TrainConfig.parse(values, "dqn"), (), make_game(entry.game))
    ((kind, options),) = config.learners
    model = kind(job, options)
    began = time.process_time()
    with matrix_products():
        for _ in model.iterate(steps):
            pass
    seconds = time.process_time() - began
    checkpoint = model.checkpoint()
    ways = (False, True) if model.has_policy else (False,)
    return score(entry, [checkpoint.with_header(sample=sample) for sample in ways]), seconds


def cell(name: str, preset: str, steps: int, folder: Path) -> str:
    mean, seconds = kept(folder / f"{name}-{preset}-{steps}.json", trained_score, SUITE[name], preset, steps)
    return f"{mean:.3g} in {seconds:.0f} s"


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("games", nargs="*", default=GAMES)
    parser.add_argument("--out", type=Path, default=Path("runs/dqn"))
    asked = parser.parse_args()
    asked.out.mkdir(parents=True, exist_ok=True)
    torch.set_num_threads(1)
    print(f"| Game | `ppo`, {FEW_STEPS:,} steps | `dqn`, the same | `dqn`, {MANY_STEPS:,} | MinAtar's DQN |")
    for name in asked.games:
        cells = [cell(name, preset, FEW_STEPS, asked.out) for preset in ("ppo", "dqn")]
        if name in PUBLISHED:
            cells += [cell(name, "dqn", MANY_STEPS, asked.out), str(PUBLISHED[name])]
        else:
            cells += ["", ""]
        print("|", " | ".join([name, *cells]), "|", flush=True)


if __name__ == "__main__":
    main()
