"""A league's answer against plain self-play's, on Goofspiel: python -m benchmarks.league [STEPS [SEED ...]]

Plain self-play is the league's two main agents alone. It runs with the league's settings for its learner, and with an
entropy bonus that never falls, and the better counts. V-trace's own settings do far worse.
"""

import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from sparring.evaluate import evaluate
from sparring.train import train

GAME = f"{Path(__file__).with_name('goofspiel.py')}:Goofspiel"
UNIFORM_NASH_CONV = 1.55  # as OpenSpiel has it
ALONE = {
    "answer": "main",
    "main_exploiters": 0,
    "league_exploiters": 0,
    "matchmaking": {"equilibrium": 0, "pfsp": 0, "forgotten": 0, "struggling": 0},
    "snapshot_steps": 10**9,
}
LEAGUES = {
    "league": {},
    "self-play": ALONE,
    "self-play, steady entropy": ALONE | {"rollouts": 4, "learner": {"batch_size": 1024, "ent_fraction": None}},
}


def exploitability(agent: str | Path) -> float:
    return evaluate(GAME, [agent], 2, exploitability=True, quiet=True).agents[0].exploitability.value


def run(steps: int, seeds: list[int]) -> None:
    assert abs(2 * exploitability("random") - UNIFORM_NASH_CONV) < 1e-9
    for seed in seeds:
        found = []
        for name, league in LEAGUES.items():
            began = time.process_time()
            with TemporaryDirectory() as folder:
                train({"game": GAME, "league": league}, steps=steps, seed=seed, threads=1, out=folder, quiet=True)
                found.append(exploitability(folder))
            print(f"seed {seed}  {name:<30} exploitability {found[-1]:.3f}  {time.process_time() - began:4.0f} s")
        print(f"seed {seed}  the league's is {found[0] / min(found[1:]):.2f} of self-play's", flush=True)


if __name__ == "__main__":
    steps, *seeds = sys.argv[1:] or ["1e6"]
    run(int(float(steps)), [int(seed) for seed in seeds] or [0, 1, 2])
