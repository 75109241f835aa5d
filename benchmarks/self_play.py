"""python -m benchmarks.self_play [GAME...]: the preset selfplay, untuned, on one core and three seeds."""

import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.timing import report
from sparring import make_game
from sparring.evaluate import evaluate
from sparring.train import train

PIG = "pig:goal=50,players=3"
GAMES = ("tests/evaluate/cards.py:Kuhn", "leduc", PIG)
SEEDS = range(3)
POINTS = 100 / 1.5  # of winning chance in a point of score: the winner gets 1, and each loser -0.5


def judge_pig(runs):
    """The gap is the expected loss against exact players, without the luck of the dice."""
    game = make_game(PIG)
    results = evaluate(game, runs, 30_000, gap=True, opponent="optimal", threads=1, quiet=True)
    for seed, result in zip(SEEDS, results.agents, strict=True):
        for place, seat in enumerate(game.players):
            gap = result.episodes.gaps[result.episodes.colours == place].mean()
            report(f"{PIG}, seed {seed}, as {seat}", POINTS * gap, "points", "below the exact chance to win")


def main(games):
    for game in games:
        with TemporaryDirectory() as folder:
            runs = [Path(folder, str(seed)) for seed in SEEDS]
            for seed, out in zip(SEEDS, runs, strict=True):
                began = time.process_time()
                points = train("selfplay", f"game={game}", f"seed={seed}", "threads=1", out=out, quiet=True).progress()
                report(f"{game}, seed {seed}", time.process_time() - began, "CPU s", f"{points.steps:,} steps")
                if found := [point.exploitability for point in points.evaluations if point.exploitability]:
                    report(f"{game}, seed {seed}", min(found), "exploitability", f"{found[-1]:.3g} at the end")
            if game == PIG:
                judge_pig([run / "checkpoints" / "last" for run in runs])


if __name__ == "__main__":
    main(sys.argv[1:] or GAMES)
