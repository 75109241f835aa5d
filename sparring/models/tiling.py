"""Bins and tiles, which turn an observation's real numbers into cells that a table or a linear model can count on."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sparring.envs.core.interface.env import Env, ObservationSpec, Positions
from sparring.envs.core.jit.compiling import cached_jit

MOST_LEVELS = 100  # of a fraction such as health / 20, which needs no bins
MOST_JOINT_NUMBERS = 6  # that every tiling covers together
SHARE_OF_NUMBERS = 4  # that each tiling covers, where there are more


def numbers_of(game: Env, specs: Sequence[ObservationSpec], positions: Positions) -> np.ndarray:
    """All the numbers of these observations, with a row for each position."""
    parts = [game.observe(spec.name, positions) for spec in specs]
    return np.hstack([part.reshape(len(part), -1) for part in parts])


def bin_widths(sample: np.ndarray, bins: int) -> np.ndarray:
    """Cuts the range of each column into that many bins. Whole numbers, and a few even steps, get the width 0."""
    spreads = np.ptp(sample, axis=0).astype(float)
    gaps = np.diff(np.sort(sample, axis=0), axis=0)
    smallest = np.min(gaps, axis=0, where=gaps > 0, initial=np.inf)
    is_even = _is_whole(gaps / smallest, 0.01) & (spreads <= MOST_LEVELS * smallest)
    return np.where(_is_whole(sample, 0) | is_even, 0.0, spreads / bins)


def _is_whole(numbers: np.ndarray, tolerance: float) -> np.ndarray:
    return (np.abs(numbers - np.rint(numbers)) <= tolerance).all(axis=0)


class Tiling(NamedTuple):
    """Grids over an observation's numbers (Sutton and Barto, 2018, 9.5.4). They have no edge, so need no bounds."""

    widths: np.ndarray  # by number; with 0, each value is a cell of its own
    columns: np.ndarray  # [grid, axis]: the numbers that each grid covers
    offsets: np.ndarray  # [grid, axis], in widths

    @classmethod
    def bins(cls, widths: np.ndarray) -> "Tiling":
        """One grid over all the numbers."""
        return cls(widths, np.arange(len(widths))[None], np.zeros((1, len(widths))))

    @classmethod
    def tiles(cls, widths: np.ndarray, grids: int) -> "Tiling":
        """Grids that overlap. One over many numbers would never see a cell twice, so each then covers a few."""
        random = np.random.default_rng(0)
        axes = len(widths) if len(widths) <= MOST_JOINT_NUMBERS else SHARE_OF_NUMBERS
        rounds = [random.permutation(len(widths)) for _ in range(grids)]  # so that all are covered equally often
        columns = np.concatenate(rounds)[: grids * axes].reshape(grids, axes)
        return cls(widths, columns, random.random(columns.shape))

    @classmethod
    def stored(cls, arrays: dict[str, np.ndarray]) -> "Tiling | None":
        """The one among a checkpoint's arrays, if there is one."""
        return cls(*(arrays[name] for name in cls._fields)) if "widths" in arrays else None

    def cells(self, numbers: np.ndarray) -> np.ndarray:
        """[row, grid]: a hash of the cell in which each row lies."""
        places = np.take(numbers, self.columns, axis=1).astype(float)
        if self.widths.any():
            widths = self.widths[self.columns]
            binned = np.floor(places / np.where(widths > 0, widths, 1) + self.offsets)
            places = np.where(widths > 0, binned, places)
        places = np.ascontiguousarray(places + 0.0)  # without the sum, -0 would differ from 0
        return _hashes(places.view(np.uint64)).view(np.int64)


@cached_jit
def _hashes(words: np.ndarray) -> np.ndarray:
    """Of the last axis. Checkpoints hold these, so they must never change."""
    hashes = np.zeros(words.shape[:2], np.uint64)
    for row, grid in np.ndindex(hashes.shape):
        bits = np.uint64(1)
        for word in words[row, grid]:
            bits ^= word
            bits = (bits ^ (bits >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
            bits = (bits ^ (bits >> np.uint64(29))) * np.uint64(0xBF58476D1CE4E5B9)
        hashes[row, grid] = bits >> np.uint64(1) ^ bits >> np.uint64(33)
    return hashes
