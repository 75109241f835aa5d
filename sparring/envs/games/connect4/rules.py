"""The rules of Connect Four, and what its players see. Cells are numbered row by row from the top left."""

from typing import NamedTuple

import numpy as np

from sparring.envs.core.contract import DRAW, PLAYING, WIN, State
from sparring.envs.core.dice import Dice
from sparring.envs.core.jit.compiling import builtin_rule
from sparring.envs.games.bitboards import bits_of, count_cells, moved, write_plane

OWN, OTHER, MOVER = range(3)  # the state: the mover's stones, the other player's, and who the mover is
WAYS = ((1, 0), (0, 1), (1, 1), (-1, 1))
PLANES = 5
EFFECTS = 6  # features of a move


class Board(NamedTuple):
    width: int
    cells: int
    bottom: int
    first_column: int
    strides: tuple[int, ...]  # from a cell to the next, along each way
    starts: tuple[int, ...]  # the cells at which a line of four begins, likewise
    good_rows: tuple[int, int]  # where each player's threats tend to come true as the board fills
    middle: tuple[int, int]  # the central columns, and those with their neighbours
    mirrored: np.ndarray

    @classmethod
    def of(cls, width: int, height: int) -> "Board":
        y, x = np.divmod(np.arange(width * height), width)

        def where(chosen: np.ndarray) -> int:
            return bits_of(np.flatnonzero(chosen).tolist())

        off_centre = abs(x - (width - 1) / 2)
        return cls(
            width=width,
            cells=where(x >= 0),
            bottom=where(y == height - 1),
            first_column=where(x == 0),
            strides=tuple(dx + dy * width for dx, dy in WAYS),
            starts=tuple(where((x + 3 * dx >= 0) & (x + 3 * dx < width) & (y + 3 * dy < height)) for dx, dy in WAYS),
            good_rows=(where((height - y) % 2 == 1), where((height - y) % 2 == 0)),
            middle=(where(off_centre < 1), where(off_centre < 2)),
            mirrored=y * width + width - 1 - x,
        )


@builtin_rule
def reset(state: State, board: Board, dice: Dice) -> None:
    """The board is empty."""


@builtin_rule
def to_move(state: State, board: Board) -> int:
    return state[MOVER]


@builtin_rule
def legal(state: State, board: Board, column: int) -> bool:
    return (state[OWN] | state[OTHER]) >> column & 1 == 0


@builtin_rule
def playable(state: State, board: Board) -> int:
    """The lowest empty cell of each column."""
    filled = state[OWN] | state[OTHER]
    return (filled >> board.width | board.bottom) & ~filled & board.cells


@builtin_rule
def has_four(stones: int, board: Board) -> bool:
    lines = 0
    for way in range(4):
        pairs = stones & stones >> board.strides[way]
        lines |= pairs & pairs >> 2 * board.strides[way] & board.starts[way]
    return lines != 0


@builtin_rule
def step(state: State, board: Board, column: int, dice: Dice) -> tuple[float, int]:
    stones = state[OWN] | playable(state, board) & board.first_column << column
    state[OWN] = state[OTHER]
    state[OTHER] = stones
    state[MOVER] = 1 - state[MOVER]
    if has_four(stones, board):
        return 1.0, WIN
    return 0.0, DRAW if state[OWN] | stones == board.cells else PLAYING


@builtin_rule
def completing(stones: int, board: Board) -> int:
    """The cells in which one more stone would make four in a line."""
    cells = 0
    for way in range(4):
        stride = board.strides[way]
        starts = board.starts[way]
        a = stones & starts
        b = stones >> stride & starts
        c = stones >> 2 * stride
        d = stones >> 3 * stride
        cells |= b & c & d | (a & c & d) << stride | (a & b & d) << 2 * stride | (a & b & c) << 3 * stride
    return cells


@builtin_rule
def threats(state: State, board: Board, player: int) -> int:
    """The empty cells that would win for OWN or OTHER."""
    return completing(state[player], board) & ~(state[OWN] | state[OTHER])


@builtin_rule
def promise(state: State, board: Board, player: int, own_threats: int) -> float:
    good_rows = board.good_rows[state[MOVER] ^ player]
    stones = state[player]
    central = count_cells(stones & board.middle[0]) + count_cells(stones & board.middle[1])
    return 3.0 * count_cells(own_threats) + 3.0 * count_cells(own_threats & good_rows) + central


@builtin_rule
def heuristic(state: State, board: Board) -> float:
    """Nearly 1 if the mover can win at once, and nearly -1 if no move stops the other. Else threats and the centre."""
    own = threats(state, board, OWN)
    other = threats(state, board, OTHER)
    cells = playable(state, board)
    if own & cells:
        return 0.99
    forced = other & cells
    if count_cells(forced) > 1 or (forced or cells) & ~(other << board.width) == 0:
        return -0.99
    lead = promise(state, board, OWN, own) - promise(state, board, OTHER, other)
    return 0.9 * lead / (20 + abs(lead))


@builtin_rule
def plane(state: State, board: Board, number: int) -> int:
    """Each player's stones, each player's threats, and the playable cells."""
    if number < 2:
        return state[number]
    return threats(state, board, number - 2) if number < 4 else playable(state, board)


@builtin_rule
def image(state: State, board: Board, out: np.ndarray) -> None:
    for number in range(PLANES):
        write_plane(plane(state, board, number), out[number])


@builtin_rule
def features(state: State, board: Board, out: np.ndarray) -> None:
    """Each player's stones and threats, what a stone of either would do in each column, and who is to move."""
    size = len(board.mirrored)
    cells = playable(state, board)
    empty = ~(state[OWN] | state[OTHER])
    for number in range(4):
        write_plane(plane(state, board, number), out[number * size : (number + 1) * size])
    for player in range(2):
        old = threats(state, board, player)
        for column in range(board.width):
            cell = cells & board.first_column << column
            first = 4 * size + EFFECTS * (player * board.width + column)
            new = completing(state[player] | cell, board) & empty & ~old
            above = cell >> board.width & board.first_column << column & empty & ~cell  # the sign bit may spread
            forcing = count_cells((old | new) & (cells & ~cell | above))
            out[first] = old & cell != 0  # it wins
            out[first + 1] = old << board.width & cell != 0  # the stone above it would
            out[first + 2] = new != 0
            out[first + 3] = count_cells(new) > 1
            out[first + 4] = forcing > 0
            out[first + 5] = forcing > 1
    out[-1] = state[MOVER]


@builtin_rule
def stones(state: State, board: Board, out: np.ndarray) -> None:
    for player in range(2):
        write_plane(state[player], out[player])


@builtin_rule
def mirror(state: State, board: Board, symmetry: int, out: State) -> None:
    out[OWN] = moved(state[OWN], board.mirrored)
    out[OTHER] = moved(state[OTHER], board.mirrored)
