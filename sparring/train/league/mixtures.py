"""The chances with which to field a side's snapshots, as linear programs."""

import numpy as np
from scipy import sparse
from scipy.optimize import linprog

from sparring.agents.exact.game_tree import GameTree

LEAST_CHANCE = 1e-6  # any less is the solver's rounding


def safest(payoffs: np.ndarray) -> np.ndarray:
    """The mixture of a table's rows that does best against its worst column."""
    return _least_conceding(-payoffs.T, -np.ones((payoffs.shape[1], 1)))


def least_exploitable(tree: GameTree, rival: int, gains: np.ndarray) -> np.ndarray:
    """The mixture against which a best response gets least, as in anytime PSRO (McAleer et al., 2022).

    `gains` is shaped [sequence, snapshot]: what the leaves that follow each at once are worth to the rival. The value
    of each of its information states must be at least that of each move there, with the states that follow the move.
    """
    form = tree.form
    sequences = len(gains)
    states = np.flatnonzero(form.movers == rival)
    moves = np.flatnonzero(np.isin(tree.owners, states))
    rows = np.concatenate([form.parents[states], moves, [rival]])
    columns = np.concatenate([np.arange(len(states)), np.searchsorted(states, tree.owners[moves]), [len(states)]])
    signs = np.where(np.arange(len(rows)) < len(states), 1.0, -1.0)
    values = sparse.csr_array((signs, (rows, columns)), (sequences, len(states) + 1))
    return _least_conceding(gains[[*moves, rival]], values[[*moves, rival]])


def _least_conceding(gains: np.ndarray, values: np.ndarray | sparse.csr_array) -> np.ndarray:
    """The chances that minimise the last of some values, with `gains @ chances + values @ those` at most 0."""
    count = gains.shape[1]
    others = values.shape[1]
    solved = linprog(
        [0] * (count + others - 1) + [1],
        A_ub=sparse.hstack([sparse.csr_array(gains), sparse.csr_array(values)]),
        b_ub=np.zeros(len(gains)),
        A_eq=[[1] * count + [0] * others],
        b_eq=[1],
        bounds=[(0, None)] * count + [(None, None)] * others,
    )
    chances = np.where(solved.x[:count] < LEAST_CHANCE, 0, solved.x[:count])
    return chances / chances.sum()
