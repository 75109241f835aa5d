"""Biased rock-paper-scissors, as a user would write a game of two sides."""

from dataclasses import replace

import numpy as np

from sparring import DRAW, LOSS, WIN, Encoder, Game, Rules, Seat, decide, rule, uniform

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


@rule
def step_for_stakes(state, data, action, dice):
    other = decide(dice, 0, (1.0, 1.0, 1.0))
    if action == other:
        return 0.0, DRAW
    stake = 2.0 if action + other == 2 else 1.0
    return (stake, WIN) if (action - other) % 3 == 1 else (-stake, LOSS)


class Stakes(Hands):
    """Rock beats scissors for double. So its equilibrium is that of Hands, where by wins alone it would be uniform."""

    rules = Rules(reset, step_for_stakes)


@rule
def step_together(state, data, action, dice):
    return (1.0, WIN) if decide(dice, 0, (1.0, 1.0, 1.0)) == action else (0.0, LOSS)


class Together(Hands):
    """Partners, who win if they show the same hand."""

    rules = Rules(reset, step_together)
    seats = {"right": replace(Hands.seats["right"], opposes=False)}
