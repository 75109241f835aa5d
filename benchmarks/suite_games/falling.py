"""A basket under falling fruit and bombs."""

from sparring import LOSS, PLAYING, Encoder, Game, Rules, choose, roll, rule

HEIGHT, WIDTH = 10, 8
NOTHING, FRUIT, BOMB = range(3)
CHANCES = (0.2, 0.4, 0.4)  # of what appears in a step
CELLS = HEIGHT * WIDTH


@rule
def reset(state, data, dice):
    state.basket = WIDTH // 2


@rule
def step(state, data, action, dice):
    state.basket = min(max(state.basket + action - 1, 0), WIDTH - 1)
    caught = state.things[-1] if state.columns[-1] == state.basket else NOTHING
    for row in range(HEIGHT - 1, 0, -1):
        state.things[row] = state.things[row - 1]
        state.columns[row] = state.columns[row - 1]
    state.things[0] = choose(dice, CHANCES)
    state.columns[0] = 0 if state.things[0] == NOTHING else roll(dice, WIDTH)
    if caught == BOMB:
        return -1.0, LOSS
    return 1.0 * (caught == FRUIT), PLAYING


@rule
def cells(state, data, out):
    for row in range(HEIGHT):
        if state.things[row] != NOTHING:
            out[state.things[row] * CELLS + row * WIDTH + state.columns[row]] = 1
    out[CELLS - WIDTH + state.basket] = 1


@rule
def image(state, data, out):
    for row in range(HEIGHT):
        if state.things[row] != NOTHING:
            out[state.things[row], row, state.columns[row]] = 1
    out[0, HEIGHT - 1, state.basket] = 1


class Falling(Game):
    """A fruit pays 1. A bomb costs 1, and ends the game."""

    actions = ("left", "stay", "right")
    state_fields = {"things": ("int8", (HEIGHT,)), "columns": ("int8", (HEIGHT,)), "basket": "int8"}
    rules = Rules(reset, step)
    encoders = {"cells": Encoder(cells, (3 * CELLS,)), "image": Encoder(image, (3, HEIGHT, WIDTH), "uint8")}
    max_steps = 200
    has_wins = False
