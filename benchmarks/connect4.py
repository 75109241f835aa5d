"""python -m benchmarks.connect4 FOLDER AGENT...: each agent's share of mistakes on Pascal Pons's positions.

A line of a .txt file in FOLDER holds the columns played so far, and then a letter for each column: W, D or L for the
mover with best play after it, or a dot if it is full. A mistake is a move whose letter is worse than the best.
"""

import sys
from pathlib import Path

import numpy as np

from benchmarks.timing import print_table
from sparring import make_agent, make_game
from sparring.agents.agent import Decision
from sparring.envs.core.dice import episode_dice
from sparring.system.threads import default_threads

WORTH = ".LDW"


def load(path: Path) -> tuple[np.ndarray, np.ndarray]:
    """The states, and the worth of each move in each."""
    game, states, worths = make_game("connect4"), [], []
    for line in path.read_text().splitlines():
        moves, letters = line.split(maxsplit=1)
        state = game.initial_state()
        for move in moves:
            state = game.outcomes(state, move)[0].state
        states.append(state)
        worths.append([WORTH.index(letter) for letter in letters.replace(" ", "")])
    return np.array(states), np.array(worths)


def mistakes(agent: str, states: np.ndarray, worths: np.ndarray) -> np.ndarray:
    player, rows = make_agent(agent, "connect4", threads=default_threads()), np.arange(len(states))
    player.begin(len(rows))
    actions = player.choose_actions(Decision({"states": states}, worths > 0, rows, episode_dice(np.uint64(0), rows)))
    return worths[rows, actions] < worths.max(axis=1)


def main(folder: str, *agents: str) -> None:
    sets = {path.stem: load(path) for path in sorted(Path(folder).glob("*.txt"))}
    rows = ([f"`{agent}`", *(f"{mistakes(agent, *each).mean():.1%}" for each in sets.values())] for agent in agents)
    print_table(["Agent", *sets], rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
