"""The time and the peak memory of `sparring import`, for logs of CartPole.

python -m benchmarks.importing [MILLIONS_OF_STEPS ...]
"""

import json
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.timing import command, report

MILLIONS = (1, 10)
EPISODE_STEPS = 100
HEADER = "episode,observation_0,observation_1,observation_2,observation_3,action,reward\n"


def episodes(suffix: str, steps: int) -> Iterator[str]:
    """One episode of random numbers at full precision, again and again under new numbers."""
    random = np.random.default_rng(0)
    seen = random.uniform(-0.4, 0.4, (EPISODE_STEPS, 4)).tolist()
    rows = list(zip(seen, random.integers(2, size=EPISODE_STEPS).tolist(), strict=True))
    if suffix == "csv":
        yield HEADER
        lines = [",".join(map(str, ["NUMBER", *numbers, action, 1.0])) for numbers, action in rows]
    else:
        objects = [
            {"episode": "NUMBER", "observation": numbers, "action": action, "reward": 1.0} for numbers, action in rows
        ]
        lines = [json.dumps(each).replace('"NUMBER"', "NUMBER") for each in objects]
    episode = "\n".join(lines) + "\n"
    for number in range(steps // EPISODE_STEPS):
        yield episode.replace("NUMBER", str(number))


def run(game: object = None, millions: Sequence[float] = MILLIONS) -> None:
    for suffix in ("jsonl", "csv"):
        for size in millions:
            with TemporaryDirectory() as folder:
                log = Path(folder) / f"log.{suffix}"
                with log.open("w") as file:
                    file.writelines(episodes(suffix, round(size * 1e6)))
                seconds, megabytes = command(f"import gym:CartPole-v1 {log} --out {folder}/traces")
                note = f"peak {megabytes:,.0f} MB, for a log of {log.stat().st_size / 1e6:,.0f} MB"
                report(f"importing {size:g} million steps of {suffix}", seconds, "s", note)


if __name__ == "__main__":
    run(millions=[float(word) for word in sys.argv[1:]] or MILLIONS)
