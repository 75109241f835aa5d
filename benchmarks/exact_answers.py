"""The board games' known answers that take too long for the tests."""

import time
from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np

from sparring import PLAYING, make_agent, make_game, solve
from sparring.envs.core.dice import Purpose
from sparring.envs.core.side import Side

# Each player's chance of winning, by the goal, if each does its best for itself and rolls on a tie.
PIG_FOR_THREE = {
    10: (0.633970462, 0.259670257, 0.106359281),
    20: (0.496378401, 0.310008581, 0.193613018),
    50: (0.380617460, 0.329982725, 0.289399815),
}
SEQUENCES = {
    "connect4": [7, 49, 343, 2401, 16_807, 117_649, 823_536, 5_673_234, 39_394_572],
    "othello": [4, 12, 56, 244, 1396, 8200, 55_092, 390_216, 3_005_288],
}


class Level(NamedTuple):
    """The distinct positions after some number of moves."""

    states: np.ndarray
    results: np.ndarray  # for whoever moved last
    ways: np.ndarray  # how many sequences of moves lead to each


def levels(game: Side) -> Iterator[Level]:
    """After one move, two, and so on to the end of a game without chance."""
    states, ways = game.initial_state()[None], np.ones(1, np.int64)
    masks = game.mask(states[0])[None]
    while len(states):
        parents, actions = masks.nonzero()
        batch = game.batch(len(parents))
        batch.start(0, Purpose.TRAIN)
        batch.games.states[:], batch.masks[:] = states[parents], masks[parents]
        batch.step(actions)
        keys = batch.games.states.view(f"V{states[0].nbytes}")[:, 0]
        _, firsts, numbers = np.unique(keys, return_index=True, return_inverse=True)
        level = Level(batch.games.states[firsts], batch.results[firsts], np.bincount(numbers, ways[parents]))
        yield level
        goes_on = level.results == PLAYING
        states, ways, masks = level.states[goes_on], level.ways[goes_on], batch.masks[firsts[goes_on]]


def sequences(game: str, length: int) -> list[int]:
    return [int(level.ways.sum()) for level in islice(levels(make_game(game)), length)]


def positions(game: str) -> int:
    return 1 + sum(len(level.states) for level in levels(make_game(game)))


def searched_value(name: str) -> float:
    game = make_game(name)
    return max(make_agent("alphabeta:nodes=1e11", game).action_values(game.initial_state()).values())


def pig_for_three_agrees(goal: int) -> bool:
    chances = solve(f"pig:players=3,goal={goal}").win_rates
    return np.allclose(np.array(chances), PIG_FOR_THREE[goal], rtol=0, atol=1e-6)


def run(_: Side) -> None:
    cases = [
        ("connect4, sequences of 1 to 9 moves", lambda: sequences("connect4", 9), SEQUENCES["connect4"]),
        ("othello, sequences of 1 to 9 moves", lambda: sequences("othello", 9), SEQUENCES["othello"]),
        ("connect4 on 4x5, positions", lambda: positions("connect4:width=4,height=5"), 1_706_255),
        ("connect4 on 4x5, solved", lambda: solve("connect4:width=4,height=5").value, 0),
        ("connect4 on 6x4, searched to the end", lambda: searched_value("connect4:width=6,height=4"), -1),
        ("pig, the first player's chance", lambda: round(solve("pig").win_rate, 9), 0.530592725),
    ]
    for goal in PIG_FOR_THREE:
        cases.append((f"pig for three to {goal}, agrees to 1e-6", partial(pig_for_three_agrees, goal), True))
    for label, compute, known in cases:
        began, found = time.process_time(), compute()
        print(f"{label}: {found} ({time.process_time() - began:.0f} s)", flush=True)
        if found != known:
            raise SystemExit(f"the known answer is {known}")
