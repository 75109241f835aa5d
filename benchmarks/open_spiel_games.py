"""Checks and briefly trains each of OpenSpiel's games with hidden information or simultaneous moves, in one process.

python -m benchmarks.open_spiel_games [NAME]...
"""

import argparse
import tempfile
import time
from collections import Counter

import pyspiel

from sparring import UserError, check
from sparring.envs.registry import untested_game
from sparring.train import train

BRIEFLY = ("evaluation.episodes=4", "evaluation.times=1", "evaluation.frames=0", "threads=1", "device=cpu")
# OpenSpiel takes 0.6 s to score a game of bridge by its solver. One is played out instead, and the other only if named.
PARAMETERS = {"bridge": ",use_double_dummy_result=false"}
SLOW = {"bridge_uncontested_bidding"}


def hiding_games():
    """Those that load without parameters. The others wrap another game, or read a file."""
    for kind in sorted(pyspiel.registered_games(), key=lambda kind: kind.short_name):
        is_open = kind.information == kind.Information.PERFECT_INFORMATION
        if kind.default_loadable and (not is_open or kind.dynamics != kind.Dynamics.SEQUENTIAL):
            yield kind.short_name


def outcome(game, steps):
    """Whether it passed, was refused or failed, and why."""
    try:
        untested_game(game)
    except UserError as error:
        return "refused", str(error)
    try:
        if fault := next(filter(None, check(game).values()), None):
            return "FAILED", f"check: {fault}"
        with tempfile.TemporaryDirectory() as folder:
            run = train("ppo", f"steps={steps}", *BRIEFLY, game=game, out=folder, quiet=True)
            return "passed", f"{run.progress().steps:,} steps"
    except Exception as error:
        return "FAILED", f"{type(error).__name__}: {error}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="by default, all")
    parser.add_argument("--steps", type=int, default=2000)
    arguments = parser.parse_args()
    counts = Counter()
    for name in arguments.names or hiding_games():
        began = time.process_time()
        if name in SLOW and not arguments.names:
            verdict, detail = "skipped", "it is slow; name it to run it"
        else:
            verdict, detail = outcome(f"openspiel:{name}{PARAMETERS.get(name, '')}", arguments.steps)
        counts[verdict] += 1
        print(f"{verdict:8}{name:28}{time.process_time() - began:6.1f} s  {detail}", flush=True)
    print(f"Of {counts.total()} games:", ", ".join(f"{count} {verdict}" for verdict, count in counts.items()))
    raise SystemExit(bool(counts["FAILED"]))


if __name__ == "__main__":
    main()
