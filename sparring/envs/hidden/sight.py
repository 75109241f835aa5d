"""What the player to move sees, as a hash that tells views apart and as a sketch that tells how far apart they are."""

from typing import Any, NamedTuple

import numpy as np

from sparring.envs.core.contract import State, encode, to_move
from sparring.envs.core.jit.compiling import builtin_rule, template
from sparring.envs.core.kernels import write_mask
from sparring.envs.core.rules import Encoder

BUCKETS = 61  # of a sketch. A prime, so that the same cell of several planes falls into different ones


class Sight(NamedTuple):
    """Room for an observation and the legal moves. All four arrays are views of one buffer."""

    observation: np.ndarray
    cells: np.ndarray  # the bits of each of its numbers
    mask: np.ndarray
    words: np.ndarray

    @classmethod
    def of(cls, encoder: Encoder, actions: int) -> "Sight":
        width = np.dtype(encoder.dtype).itemsize
        size = width * int(np.prod(encoder.shape))
        words = np.zeros((size + actions + 7) // 8, np.uint64)
        buffer = words.view(np.uint8)
        return cls(
            observation=buffer[:size].view(encoder.dtype).reshape(encoder.shape),
            cells=buffer[:size].view(f"u{width}"),
            mask=buffer[size : size + actions].view(np.bool_),
            words=words,
        )

    @property
    def buckets(self) -> int:
        return min(BUCKETS, len(self.cells) + len(self.mask))


@builtin_rule
def mix(key: np.uint64, word: np.uint64) -> np.uint64:
    key = (key ^ word) * np.uint64(0x9E3779B97F4A7C15)
    return key ^ (key >> np.uint64(29))


@template
def look(state: State, data: Any, sight: Sight) -> np.uint64:
    """Fills the sight. Returns the view: a hash of who is to move, what it observes and what it may do."""
    for index in range(len(sight.words)):
        sight.words[index] = 0
    encode(state, data, sight.observation)
    numbers = sight.observation.flat
    for index in range(len(sight.cells)):  # a secret that is multiplied by 0 keeps its sign, until 0 is added
        numbers[index] += 0
    write_mask(state, data, sight.mask)
    view = mix(np.uint64(1), np.uint64(2 + to_move(state, data)))
    for index in range(len(sight.words)):
        view = mix(view, sight.words[index])
    return view


@builtin_rule
def _add_cells(cells: np.ndarray, first: int, sketch: np.ndarray) -> None:
    for index in range(len(cells)):
        if cells[index]:
            bits = mix(mix(np.uint64(0), np.uint64(1 + first + index)), np.uint64(cells[index]))
            sketch[(first + index) % len(sketch)] ^= np.uint16(bits >> np.uint64(48))


@builtin_rule
def write_sketch(sight: Sight, sketch: np.ndarray) -> None:
    """After `look`. Each cell is hashed into one bucket, so views that differ in few cells differ in few buckets."""
    for bucket in range(len(sketch)):
        sketch[bucket] = 0
    _add_cells(sight.cells, 0, sketch)
    _add_cells(sight.mask, len(sight.cells), sketch)
