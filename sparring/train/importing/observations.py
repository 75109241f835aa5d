"""Turns the observations of a log into the positions that traces store."""

from functools import reduce
from typing import Any

import numpy as np
from gymnasium import spaces

from sparring.checkpoints.files import Arrays
from sparring.envs.core.interface.env import Env, ObservationSpec
from sparring.envs.core.styles import STYLE
from sparring.envs.external.spaces import Entry, Leaf
from sparring.errors import UserError
from sparring.train.importing.reading.names import usual_name
from sparring.train.importing.reading.notation import unpacked
from sparring.train.importing.reading.table import Table, described, fits
from sparring.train.importing.summary import Summary

SLACK = 1e-4  # a log may have rounded a number that lay on its bound


class Observations:
    """An outside environment's are its own. A compiled game's are named, and the first row settles which."""

    def __init__(self, game: Env, asked: str | None, summary: Summary) -> None:
        self.game = game
        self.summary = summary
        self.specs: tuple[ObservationSpec, ...] = ()
        if asked and game.parts:
            raise UserError(f"--observation is for compiled games; logs of {game.name} hold its own observations")
        if asked:
            self.specs = (game.observation(asked),)

    def positions(self, table: Table) -> Arrays:
        if self.game.parts:
            _spread_tuples(table, "observation", self.game.parts.space)
            return {name: self._entry(table, entry) for name, entry in self.game.parts.entries.items()}
        self.specs = self.specs or self._find_specs(table)
        return {spec.name: self._named(table, spec) for spec in self.specs}

    def _find_specs(self, table: Table) -> tuple[ObservationSpec, ...]:
        offered = [spec for spec in self.game.observations.values() if spec.name != STYLE]
        if by_key := [spec for spec in offered if _column_name(spec.name) in table]:
            return tuple(by_key)
        shape = table.shape("observation")
        fitting = [spec for spec in offered if fits(shape, spec.shape)]
        if not fitting:
            shapes = ", ".join(f"{spec.name} {spec.shape}" for spec in offered)
            raise table.fault(0, f"`observation` has {described(shape)}, and {self.game.name} has {shapes}")
        if len(fitting) > 1 and fitting[0] != offered[0]:
            names = " or ".join(spec.name for spec in fitting)
            raise table.fault(0, f"`observation` could be {names}; say which with --observation")
        return (fitting[0],)

    def _named(self, table: Table, spec: ObservationSpec) -> np.ndarray:
        name = _column_name(spec.name)
        if name not in table and len(self.specs) == 1:
            name = "observation"
        return self._array(table, name, spec.shape, spec.dtype, spec.low, spec.high)

    def _entry(self, table: Table, entry: Entry) -> np.ndarray:
        flat = np.hstack([self._leaf(table, leaf) for leaf in entry.leaves if leaf.size])
        return (entry.leaves[0].planes(flat) if entry.is_image else flat).astype(entry.dtype)

    def _leaf(self, table: Table, leaf: Leaf) -> np.ndarray:
        """As `Leaf.flatten`, for many rows at once."""
        space = leaf.space
        name = _column_name(*leaf.keys)
        if name not in table and len(leaf.keys) == 1 and usual_name(str(leaf.keys[0])) in table:
            name = usual_name(str(leaf.keys[0]))  # a key may stand beside the action, as PettingZoo's mask often does
        if leaf.is_choice:
            return _one_hot(table, name, leaf)
        if not leaf.is_array:
            return _flattened_singly(table, name, leaf)
        low, high = getattr(space, "low", 0), getattr(space, "high", 1)
        return self._array(table, name, leaf.shape, space.dtype, low, high).reshape(len(table), -1)

    def _array(self, table: Table, name: str, shape: tuple[int, ...], dtype: Any, low: Any, high: Any) -> np.ndarray:
        numbers = table.numbers(name, shape)
        is_real = np.dtype(dtype).kind == "f"
        with np.errstate(invalid="ignore", over="ignore"):
            cast = numbers.astype(np.float32 if is_real else dtype)
        is_lost = ~np.isfinite(cast) if is_real else cast != numbers
        table.refuse_numbers(name, numbers, is_lost, f"which the game's type, {cast.dtype}, can't hold")
        # Many environments overstep their own bounds, so this is no fault.
        is_outside = (cast + SLACK < low) | (cast - SLACK > high) if is_real else (cast < low) | (cast > high)
        if is_outside.any():
            row = int(np.argwhere(is_outside)[0, 0])
            self.summary.note("Some observations lie outside the game's bounds", f"{table.source} {table.places[row]}")
        return cast


def _column_name(*keys: Any) -> str:
    return usual_name(".".join(map(str, ("observation", *keys))))


def _spread_tuples(table: Table, name: str, space: spaces.Space) -> None:
    """Gives each part of a Tuple a column, where the log has them in one list."""
    if isinstance(space, spaces.Tuple):
        if name in table.columns and f"{name}_0" not in table:
            table.spread(name, len(space))
        parts: list[tuple[Any, spaces.Space]] = list(enumerate(space))
    else:
        parts = list(space.items()) if isinstance(space, spaces.Dict) else []
    for key, part in parts:
        _spread_tuples(table, usual_name(f"{name}.{key}"), part)


def _one_hot(table: Table, name: str, leaf: Leaf) -> np.ndarray:
    space = leaf.space
    sizes = np.ravel(space.n if leaf.is_discrete else space.nvec).astype(np.int64)
    numbers = table.numbers(name, leaf.shape).reshape(len(table), -1)
    indices = numbers - np.ravel(space.start).astype(np.float64)
    is_wrong = (indices < 0) | (indices >= sizes) | (indices % 1 != 0)
    table.refuse_numbers(name, numbers, is_wrong, f"which is not in {space}")
    flat = np.zeros((len(table), leaf.size), np.uint8)
    np.put_along_axis(flat, indices.astype(np.int64) + np.cumsum(sizes) - sizes, 1, axis=1)
    return flat


def _flattened_singly(table: Table, name: str, leaf: Leaf) -> np.ndarray:
    """For the rarer spaces. A text may be left out, since no network sees it unasked."""
    values = [None] * len(table) if leaf.is_text and name not in table else table.column(name)
    rows = []
    for row, value in enumerate(values):
        inner = value if leaf.is_text else unpacked(value)
        try:
            rows.append(leaf.flatten(reduce(lambda part, key: {key: part}, reversed(leaf.keys), inner)))
        except UserError as error:
            raise table.fault(row, str(error)) from None
    return np.array(rows)
