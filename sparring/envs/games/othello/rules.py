"""The rules of Othello, and what its players see. Cells are numbered row by row from the top left."""

from typing import NamedTuple

import numpy as np

from sparring.envs.core.contract import DRAW, LOSS, PLAYING, WIN, State
from sparring.envs.core.dice import Dice
from sparring.envs.core.jit.compiling import builtin_rule
from sparring.envs.games.bitboards import ONE, bits_of, count_cells, moved, write_plane

OWN, OTHER, MOVER = range(3)  # the state: the mover's discs, the other player's, and who the mover is
WAYS = ((1, 0), (0, 1), (1, 1), (-1, 1))  # and their opposites
PLANES = 4
COUNTS = 7


class Board(NamedTuple):
    size: int
    start: tuple[int, int]  # each player's discs
    strides: tuple[int, ...]  # from a cell to the next, along each way
    has_next: tuple[int, ...]  # the cells that have a neighbour that way
    corners: tuple[int, ...]
    beside_corners: tuple[int, ...]
    turned: np.ndarray  # [symmetry, cell]: where the cell goes

    @classmethod
    def of(cls, size: int) -> "Board":
        y, x = np.divmod(np.arange(size * size), size)
        last = size - 1
        half = size // 2

        def where(chosen: np.ndarray) -> int:
            return bits_of(np.flatnonzero(chosen).tolist())

        centre = np.isin(x, (half - 1, half)) & np.isin(y, (half - 1, half))
        distances = [np.maximum(abs(x - column), abs(y - row)) for column in (0, last) for row in (0, last)]
        mirrors = [(column, row) for column in (x, last - x) for row in (y, last - y)]
        return cls(
            size=size,
            start=(where(centre & (x != y)), where(centre & (x == y))),
            strides=tuple(dx + dy * size for dx, dy in WAYS),
            has_next=tuple(where((x + dx >= 0) & (x + dx < size) & (y + dy < size)) for dx, dy in WAYS),
            corners=tuple(where(distance == 0) for distance in distances),
            beside_corners=tuple(where(distance == 1) for distance in distances),
            turned=np.array([b * size + a for pair in mirrors for a, b in (pair, pair[::-1])][1:]),
        )


@builtin_rule
def reset(state: State, board: Board, dice: Dice) -> None:
    state[OWN], state[OTHER] = board.start


@builtin_rule
def to_move(state: State, board: Board) -> int:
    return state[MOVER]


@builtin_rule
def shifted(cells: int, board: Board, way: int) -> int:
    """The neighbours of these cells in one of the eight ways."""
    stride = board.strides[way // 2]
    has_next = board.has_next[way // 2]
    return cells >> stride & has_next if way % 2 else (cells & has_next) << stride


@builtin_rule
def run_from(cells: int, discs: int, board: Board, way: int) -> int:
    """The unbroken rows of `discs` that begin beside these cells."""
    run = 0
    for _ in range(6):
        run = shifted(cells | run, board, way) & discs
    return run


@builtin_rule
def moves(own: int, other: int, board: Board) -> int:
    cells = 0
    for way in range(8):
        cells |= shifted(run_from(own, other, board, way), board, way)
    return cells & ~(own | other)


@builtin_rule
def mask(state: State, board: Board, out: np.ndarray) -> None:
    """The last action passes, and only a player with no move may."""
    cells = moves(state[OWN], state[OTHER], board)
    write_plane(cells, out[:-1])
    out[-1] = cells == 0


@builtin_rule
def after_move(own: int, other: int, board: Board, place: int) -> tuple[int, int]:
    """Both players' discs, once the first has played there."""
    cell = ONE << place
    flipped = 0
    for way in range(8):
        run = run_from(cell, other, board, way)
        flipped |= run if shifted(run, board, way) & own else 0
    return own | cell | flipped, other & ~flipped


@builtin_rule
def step(state: State, board: Board, action: int, dice: Dice) -> tuple[float, int]:
    own, other = state[OWN], state[OTHER]
    if action < board.size**2:
        own, other = after_move(own, other, board, action)
    state[OWN] = other
    state[OTHER] = own
    state[MOVER] = 1 - state[MOVER]
    if moves(other, own, board) or moves(own, other, board):
        return 0.0, PLAYING
    lead = count_cells(own) - count_cells(other)
    if lead == 0:
        return 0.0, DRAW
    return (1.0, WIN) if lead > 0 else (-1.0, LOSS)


@builtin_rule
def promise(own: int, other: int, board: Board) -> float:
    """Corners and moves are good, and a disc beside an empty corner is bad."""
    points = 1.0 * count_cells(moves(own, other, board))
    for corner in range(4):
        if own & board.corners[corner]:
            points += 10
        elif not other & board.corners[corner]:
            points -= 3 * count_cells(own & board.beside_corners[corner])
    return points


@builtin_rule
def heuristic(state: State, board: Board) -> float:
    lead = promise(state[OWN], state[OTHER], board) - promise(state[OTHER], state[OWN], board)
    return 0.9 * lead / (20 + abs(lead))


@builtin_rule
def plane(state: State, board: Board, number: int) -> int:
    """Each player's discs, and each player's moves."""
    return state[number] if number < 2 else moves(state[number - 2], state[3 - number], board)


@builtin_rule
def image(state: State, board: Board, out: np.ndarray) -> None:
    for number in range(PLANES):
        write_plane(plane(state, board, number), out[number])


@builtin_rule
def features(state: State, board: Board, out: np.ndarray) -> None:
    """The planes of the image, one of how few replies each move leaves, and some counts."""
    size = board.size**2
    own = state[OWN]
    other = state[OTHER]
    for number in range(PLANES):
        write_plane(plane(state, board, number), out[number * size : (number + 1) * size])
    own_moves = count_cells(moves(own, other, board))
    other_moves = count_cells(moves(other, own, board))
    for cell in range(size):
        if out[2 * size + cell]:
            mine, theirs = after_move(own, other, board, cell)
            change = count_cells(moves(theirs, mine, board)) - other_moves
            out[PLANES * size + cell] = min(2.0, max(-2.0, -change / 3))
    empty = ~(own | other)
    beside_empty = 0
    counts = out[(PLANES + 1) * size :]
    for way in range(8):
        beside_empty |= shifted(empty, board, way)
    for player in range(2):
        counts[player] = min(2.0, (other_moves if player else own_moves) / 6)
        counts[2 + player] = min(2.0, count_cells(state[player] & beside_empty) / 8)
        counts[4 + player] = 2 * count_cells(state[player]) / size
    counts[6] = count_cells(own | other) % 2


@builtin_rule
def turn(state: State, board: Board, symmetry: int, out: State) -> None:
    out[OWN] = moved(state[OWN], board.turned[symmetry])
    out[OTHER] = moved(state[OTHER], board.turned[symmetry])
