"""Snake as a sparring game. Try: sparring compare examples/snake.py:Snake --minutes 2"""

import numpy as np

from sparring import LOSS, PLAYING, WIN, Encoder, Game, Rules, roll, rule

# The state starts with the cells in reading order. Each says for how many more moves the snake will cover it.
SIDE = 10
CELLS = SIDE * SIDE
HEAD, HEADING, LENGTH, APPLE = range(CELLS, CELLS + 4)
UP, DOWN, LEFT, RIGHT = range(4)
MOVES = np.array([(-1, 0), (1, 0), (0, -1), (0, 1)])
OPPOSITE = np.array([DOWN, UP, RIGHT, LEFT])


@rule
def drop_apple(state, dice):
    free_cells_before = roll(dice, CELLS - state[LENGTH])
    for cell in range(CELLS):
        if state[cell] == 0:
            if free_cells_before == 0:
                state[APPLE] = cell
            free_cells_before -= 1


@rule
def reset(state, data, dice):
    state[HEAD], state[HEADING], state[LENGTH] = CELLS // 2 + SIDE // 2, RIGHT, 3
    for behind in range(3):
        state[state[HEAD] - behind] = 3 - behind
    drop_apple(state, dice)


@rule
def legal(state, data, action):
    return action != OPPOSITE[state[HEADING]]


@rule
def step(state, data, action, dice):
    row, column = state[HEAD] // SIDE + MOVES[action, 0], state[HEAD] % SIDE + MOVES[action, 1]
    head = row * SIDE + column
    if not (0 <= row < SIDE and 0 <= column < SIDE) or state[head] > 1:  # the tail's tip moves out of the way
        return -1.0, LOSS
    eats = head == state[APPLE]
    if eats:
        state[LENGTH] += 1
    else:
        for cell in range(CELLS):
            state[cell] = max(state[cell] - 1, 0)
    state[HEAD], state[HEADING], state[head] = head, action, state[LENGTH]
    if state[LENGTH] == CELLS:
        return 1.0, WIN
    if eats:
        drop_apple(state, dice)
    return 1.0 * eats, PLAYING


@rule
def heuristic(state, data):
    """A near apple is worth up to half of an eaten one."""
    distance = abs(state[HEAD] // SIDE - state[APPLE] // SIDE) + abs(state[HEAD] % SIDE - state[APPLE] % SIDE)
    return 0.5 - 0.02 * distance


@rule
def image(state, data, out):
    for cell in range(CELLS):
        row, column = cell // SIDE, cell % SIDE
        out[0, row, column] = state[cell] > 0
        out[1, row, column] = cell == state[HEAD]
        out[2, row, column] = cell == state[APPLE]


class Snake(Game):
    """An apple pays 1 and makes the snake longer. Hitting a wall or itself costs 1, and ends the game."""

    actions = ("up", "down", "left", "right")
    state_size = CELLS + 4
    rules = Rules(reset, step, legal, heuristic)
    encoders = {"image": Encoder(image, (3, SIDE, SIDE), "uint8")}

    def text(self, state):
        marks = ["o" if moves else "." for moves in state[:CELLS]]
        marks[state[APPLE]], marks[state[HEAD]] = "*", "@"
        return "\n".join(" ".join(marks[first : first + SIDE]) for first in range(0, CELLS, SIDE))
