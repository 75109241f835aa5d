"""python -m benchmarks [PART ...] [--layout MAZE]"""

import argparse
from importlib import import_module

from sparring import make_game

PARTS = ("games", "ppo", "q_learning", "zombies", "memory", "scaling")
EXTRAS = (
    "race",
    "acrobot",
    "endurance",
    "saving",
    "board_games",
    "exact_answers",
    "equilibria",
    "hidden_search",
    "alphazero",
    "outside",
    "python_games",
    "importing",
)

parser = argparse.ArgumentParser(usage=__doc__)
parser.add_argument(
    "parts", nargs="*", default=PARTS, help=f"any of {', '.join(PARTS)} (the default), {', '.join(EXTRAS)}"
)
parser.add_argument("--layout", default="medium")
arguments = parser.parse_args()
for part in arguments.parts:
    import_module(f"benchmarks.{part}").run(make_game("pacman", layout=arguments.layout))
