"""2048 as a sparring game. Try: sparring evaluate examples/game2048.py:Game2048 expectimax random"""

import numpy as np

from sparring import LOSS, PLAYING, WIN, Encoder, Game, GameOptions, Rules, choose, roll, rule

# The state is the 16 cells in reading order. A cell holds 0 if empty, and otherwise n for the tile 2**n.
# LINES[action] has the board's four lines, each starting at the side that the tiles slide towards.
BOARD = np.arange(16).reshape(4, 4)
LINES = np.array([BOARD, BOARD[:, ::-1], BOARD.T, BOARD.T[:, ::-1]])
PLANES = 12


@rule
def empty_cells(state):
    count = 0
    for cell in range(16):
        count += state[cell] == 0
    return count


@rule
def add_tile(state, dice):
    skip = roll(dice, empty_cells(state))
    for cell in range(16):
        if state[cell] == 0:
            if skip == 0:
                state[cell] = 1 + choose(dice, (0.9, 0.1))
            skip -= 1


@rule
def reset(state, goal, dice):
    add_tile(state, dice)
    add_tile(state, dice)


@rule
def legal(state, goal, action):
    """A move must change the board."""
    for line in range(4):
        for place in range(1, 4):
            tile, ahead = state[LINES[action, line, place]], state[LINES[action, line, place - 1]]
            if tile != 0 and (ahead == 0 or ahead == tile):
                return True
    return False


@rule
def slide(state, cells):
    """Slides one line and returns the points. A tile that a merge has made does not merge again."""
    points, filled, can_merge = 0.0, 0, False
    for cell in cells:
        tile, state[cell] = state[cell], 0
        if tile != 0 and can_merge and state[cells[filled - 1]] == tile:
            state[cells[filled - 1]] += 1
            points, can_merge = points + 2.0 ** (tile + 1), False
        elif tile != 0:
            state[cells[filled]] = tile
            filled, can_merge = filled + 1, True
    return points


@rule
def step(state, goal, action, dice):
    points = 0.0
    for line in range(4):
        points += slide(state, LINES[action, line])
    for cell in range(16):
        if state[cell] >= goal:
            return points, WIN
    add_tile(state, dice)
    for move in range(4):
        if legal(state, goal, move):
            return points, PLAYING
    return points, LOSS


@rule
def heuristic(state, goal):
    """Room to move is good, and so are lines that only rise or only fall. No board beats the winning merge."""
    disorder = 20.0 * (16 - empty_cells(state))
    for action in (0, 2):
        for line in range(4):
            rises = falls = 0.0
            for place in range(1, 4):
                change = state[LINES[action, line, place]] ** 3 - state[LINES[action, line, place - 1]] ** 3
                rises, falls = rises + max(change, 0.0), falls + max(-change, 0.0)
            disorder += 0.5 * min(rises, falls)
    return 2.0**goal * 1000 / (1000 + disorder)


@rule
def features(state, goal, out):
    for cell in range(16):
        out[PLANES * cell + min(state[cell], PLANES - 1)] = 1


@rule
def image(state, goal, out):
    for cell in range(16):
        out[min(state[cell], PLANES - 1), cell // 4, cell % 4] = 1


class Game2048(Game):
    """Slide and merge tiles until one reaches the goal."""

    actions = ("left", "right", "up", "down")
    state_size = 16
    max_steps = 100_000
    rules = Rules(reset, step, legal, heuristic)
    encoders = {"features": Encoder(features, (16 * PLANES,)), "image": Encoder(image, (PLANES, 4, 4), "uint8")}

    class Options(GameOptions):
        goal: int = 2048

    def setup(self):
        self.data = max(3, (self.options.goal - 1).bit_length())

    def text(self, state):
        return "\n".join("".join(f"{2 ** int(n) if n else '.':>6}" for n in row) for row in state.reshape(4, 4))
