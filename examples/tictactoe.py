"""Tic-tac-toe, as an example of a turn-based game: sparring solve tictactoe.py:TicTacToe"""

import numpy as np

from sparring import DRAW, PLAYING, WIN, Encoder, Game, Rules, rule

EMPTY = 0  # any other cell holds 1 + its player's number
LINES = np.array([[0, 1, 2], [3, 4, 5], [6, 7, 8], [0, 3, 6], [1, 4, 7], [2, 5, 8], [0, 4, 8], [2, 4, 6]])


@rule
def reset(state, data, dice):
    state.cells[:] = EMPTY


@rule
def to_move(state, data):
    return state.moves % 2


@rule
def legal(state, data, cell):
    return state.cells[cell] == EMPTY


@rule
def step(state, data, cell, dice):
    mark = state.cells[cell] = 1 + to_move(state, data)
    state.moves += 1
    for line in LINES:
        if state.cells[line[0]] == state.cells[line[1]] == state.cells[line[2]] == mark:
            return 1.0, WIN  # for the player who has just moved
    return 0.0, DRAW if state.moves == 9 else PLAYING


@rule
def features(state, data, out):
    """The mover's marks, then the other player's."""
    for cell in range(9):
        if state.cells[cell] != EMPTY:
            out[cell if state.cells[cell] == 1 + to_move(state, data) else 9 + cell] = 1


class TicTacToe(Game):
    players = ("X", "O")
    actions = ("a1", "b1", "c1", "a2", "b2", "c2", "a3", "b3", "c3")
    state_fields = {"cells": ("int32", 9), "moves": "int32"}
    rules = Rules(reset, step, legal, to_move=to_move)
    encoders = {"features": Encoder(features, (18,))}

    def text(self, state):
        rows = (" ".join(".XO"[mark] for mark in row) for row in state.cells.reshape(3, 3))
        return "\n".join(["  a b c", *(f"{number} {row}" for number, row in enumerate(rows, 1))])
