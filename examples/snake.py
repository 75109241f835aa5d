"""Snake as a sparring game. Try: sparring compare examples/snake.py:Snake --minutes 2"""

import numpy as np

from sparring import LOSS, PLAYING, WIN, Encoder, Game, Rules, roll, rule

SIDE = 10
CELLS = SIDE * SIDE
UP, DOWN, LEFT, RIGHT = range(4)
MOVES = np.array([(-1, 0), (1, 0), (0, -1), (0, 1)])
OPPOSITE = np.array([DOWN, UP, RIGHT, LEFT])


@rule
def drop_apple(state, dice):
    free_cells_before = roll(dice, CELLS - state.length)
    for y in range(SIDE):
        for x in range(SIDE):
            if state.body[y, x] == 0:
                if free_cells_before == 0:
                    state.apple_y, state.apple_x = y, x
                free_cells_before -= 1


@rule
def reset(state, data, dice):
    state.y = state.x = SIDE // 2
    state.heading, state.length = RIGHT, 3
    for behind in range(3):
        state.body[state.y, state.x - behind] = 3 - behind
    drop_apple(state, dice)


@rule
def legal(state, data, action):
    return action != OPPOSITE[state.heading]


@rule
def step(state, data, action, dice):
    y, x = state.y + MOVES[action, 0], state.x + MOVES[action, 1]
    if not (0 <= y < SIDE and 0 <= x < SIDE) or state.body[y, x] > 1:  # the tail's tip moves out of the way
        return -1.0, LOSS
    eats = y == state.apple_y and x == state.apple_x
    if eats:
        state.length += 1
    else:
        for cell in range(CELLS):
            state.body.flat[cell] = max(state.body.flat[cell] - 1, 0)
    state.y, state.x, state.heading = y, x, action
    state.body[y, x] = state.length
    if state.length == CELLS:
        return 1.0, WIN
    if eats:
        drop_apple(state, dice)
    return 1.0 * eats, PLAYING


@rule
def heuristic(state, data):
    """A near apple is worth up to half of an eaten one."""
    return 0.5 - 0.02 * (abs(state.y - state.apple_y) + abs(state.x - state.apple_x))


@rule
def image(state, data, out):
    for y in range(SIDE):
        for x in range(SIDE):
            out[0, y, x] = state.body[y, x] > 0
    out[1, state.y, state.x] = 1
    out[2, state.apple_y, state.apple_x] = 1


class Snake(Game):
    """An apple pays 1 and makes the snake longer. Hitting a wall or itself costs 1, and ends the game."""

    actions = ("up", "down", "left", "right")
    state_fields = {
        "body": ("int8", (SIDE, SIDE)),  # for how many more moves the snake will cover each cell
        "y": "int8",  # of the head
        "x": "int8",
        "heading": "int8",
        "length": "int8",
        "apple_y": "int8",
        "apple_x": "int8",
    }
    rules = Rules(reset, step, legal, heuristic)
    encoders = {"image": Encoder(image, (3, SIDE, SIDE), "uint8")}
    version = 2

    def text(self, state):
        marks = np.where(state.body, "o", ".")
        marks[state.apple_y, state.apple_x] = "*"
        marks[state.y, state.x] = "@"
        return "\n".join(" ".join(row) for row in marks)
