"""Biased rock-paper-scissors, as a user would write a game of two sides."""

import numpy as np

from sparring import LOSS, WIN, Encoder, Game, Rules, Seat, decide, rule, uniform

# The first side's chance to win. Each side's only equilibrium is (1/4, 1/2, 1/4).
CHANCES = np.array([[0.5, 0.25, 1.0], [0.75, 0.5, 0.25], [0.0, 0.75, 0.5]])


@rule
def reset(state, data, dice):
    pass


@rule
def step(state, data, action, dice):
    return (1.0, WIN) if uniform(dice) < CHANCES[action, decide(dice, 0, (1.0, 1.0, 1.0))] else (-1.0, LOSS)


@rule
def constant(state, data, out):
    out[0] = 1


@rule
def perceive(state, data, unit, view):
    return True


class Hands(Game):
    actions = ("rock", "paper", "scissors")
    state_size = 1
    rules = Rules(reset, step)
    encoders = {"features": Encoder(constant, (1,))}
    side = "left"
    seats = {"right": Seat(actions, units=1, view_size=1, perceive=perceive, encoders=encoders)}
