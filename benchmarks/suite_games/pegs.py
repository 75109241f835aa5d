"""Peg solitaire on a triangle of 15 holes: a puzzle in which few of the actions are legal."""

import numpy as np

from sparring import DRAW, PLAYING, WIN, Encoder, Game, Rules, roll, rule

HOLES = [(row, place) for row in range(5) for place in range(row + 1)]
SIZE = len(HOLES)
DIRECTIONS = ((0, 1), (1, 0), (1, 1), (0, -1), (-1, 0), (-1, -1))
LINES = [[(y + far * down, x + far * right) for far in range(3)] for y, x in HOLES for down, right in DIRECTIONS]
JUMPS = np.array([[HOLES.index(hole) for hole in line] for line in LINES if line[-1] in HOLES])


@rule
def reset(state, data, dice):
    state.pegs[:] = 1
    state.pegs[roll(dice, SIZE)] = 0


@rule
def legal(state, data, action):
    start, over, end = JUMPS[action]
    return state.pegs[start] == 1 and state.pegs[over] == 1 and state.pegs[end] == 0


@rule
def step(state, data, action, dice):
    for hole in JUMPS[action]:
        state.pegs[hole] = 1 - state.pegs[hole]
    for jump in range(len(JUMPS)):
        if legal(state, data, jump):
            return 1.0, PLAYING
    return 1.0, WIN if state.pegs.sum() == 1 else DRAW


@rule
def pegs(state, data, out):
    for hole in range(SIZE):
        out[hole] = state.pegs[hole]


class Pegs(Game):
    """One hole starts empty. Each jump removes a peg and pays 1."""

    actions = tuple(f"{start}-{end}" for start, _, end in JUMPS)
    state_fields = {"pegs": ("int8", (SIZE,))}
    rules = Rules(reset, step, legal)
    encoders = {"pegs": Encoder(pegs, (SIZE,))}
