"""Shut the box: a game of dice."""

from itertools import combinations

import numpy as np

from sparring import DRAW, PLAYING, WIN, Encoder, Game, Rules, roll, rule

TILES, HIGHEST_THROW = 9, 12
GROUPS = [
    group for size in range(1, 5) for group in combinations(range(1, TILES + 1), size) if sum(group) <= HIGHEST_THROW
]
SUMS = np.array([sum(group) for group in GROUPS])
BITS = np.array([sum(1 << (tile - 1) for tile in group) for group in GROUPS])
ALL_TILES = 2**TILES - 1


@rule
def throw(state, dice):
    state.throw = 2 + roll(dice, 6) + roll(dice, 6)


@rule
def reset(state, data, dice):
    throw(state, dice)


@rule
def legal(state, data, action):
    return SUMS[action] == state.throw and state.shut & BITS[action] == 0


@rule
def step(state, data, action, dice):
    state.shut |= BITS[action]
    points = float(state.throw)
    if state.shut == ALL_TILES:
        return points, WIN
    throw(state, dice)
    for group in range(len(SUMS)):
        if legal(state, data, group):
            return points, PLAYING
    return points, DRAW


@rule
def features(state, data, out):
    for tile in range(TILES):
        out[tile] = state.shut >> tile & 1
    out[TILES] = state.throw


class ShutTheBox(Game):
    """The player shuts tiles that add up to the throw of two dice, until none do. Each tile pays its number."""

    actions = tuple("+".join(map(str, group)) for group in GROUPS)
    state_fields = {"shut": int, "throw": int}
    rules = Rules(reset, step, legal)
    encoders = {"features": Encoder(features, (TILES + 1,), high=HIGHEST_THROW)}
