"""Reads episodes that are dicts of arrays, and NPZ files."""

import zlib
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from math import prod
from pathlib import Path
from typing import IO, Any
from zipfile import BadZipFile, ZipFile

import numpy as np
from numpy.lib import format as npy

from sparring.errors import UserError
from sparring.train.importing.reading.names import kind_of
from sparring.train.importing.reading.table import Column, Table

OF_THE_END = ("terminated", "truncated", "done", "won")  # one value may stand for a whole episode


def read_episode(name: str, episode: Mapping[str, Any], most_rows: int) -> Iterator[Table]:
    """There may be one observation more than there are actions, which is the final one."""
    columns = {key: _as_column(values) for key, values in _flattened(episode)}
    steps, rows = _lengths(name, {key: _length(column) for key, column in columns.items()})
    for key, column in list(columns.items()):
        kind = kind_of(key)
        length = _length(column)
        if length is None and kind == "episode":
            del columns[key]
        elif length is None and kind in OF_THE_END:
            columns[key] = [None] * (rows - 1) + [column]
        elif not kind and length != rows:
            columns[key] = [None] * rows  # only to be named among those ignored
        elif length == steps < rows:
            columns[key] = [*column, column[-1] if kind in ("episode", "step") else None]
        elif length != rows:
            raise UserError(f"{name} has {steps:,} actions, so `{key}` needs as many rows, and it has {length or 0:,}")
    for first in range(0, rows, most_rows):
        last = min(rows, first + most_rows)
        yield Table(f"{name}, row", range(first, last), ((key, column[first:last]) for key, column in columns.items()))


def _flattened(values: Mapping[Any, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in values.items():
        if isinstance(value, Mapping):
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def _as_column(values: Any) -> Column:
    """Tensors and the columns of a data frame become arrays."""
    return np.asarray(values) if hasattr(values, "__array__") else values


def _length(column: Any) -> int | None:
    if isinstance(column, np.ndarray):
        return len(column) if column.ndim else None
    return len(column) if isinstance(column, list | tuple | range) else None


def _lengths(name: str, lengths: Mapping[str, int | None]) -> tuple[int, int]:
    """How many actions there are, and how many observations."""
    by_kind = {kind_of(key): length for key, length in reversed(list(lengths.items())) if length}
    for kind in ("action", "observation"):
        if kind not in by_kind:
            raise UserError(f"{name} has no {kind}s; it needs an array `{kind}s`, with a row for each step")
    steps, rows = by_kind["action"], by_kind["observation"]
    if rows not in (steps, steps + 1):
        raise UserError(f"{name} has {steps:,} actions and {rows:,} observations, which must be as many or one more")
    return steps, rows


class StoredArray:
    """An array in an NPZ file, read from the front. NumPy's own reader would load all of it."""

    def __init__(self, file: IO[bytes]) -> None:
        self.file = file
        read_header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
        self.shape, self.is_by_columns, self.dtype = read_header(file)
        self.length = self.shape[0] if self.shape else None
        self.rest: np.ndarray | None = None

    def whole(self) -> np.ndarray:
        numbers = np.frombuffer(self.file.read(), self.dtype)
        return numbers.reshape(self.shape, order="F" if self.is_by_columns else "C")

    def next_rows(self, rows: int) -> np.ndarray:
        if self.is_by_columns:  # a row is then scattered over the whole file
            rest = self.whole() if self.rest is None else self.rest
            self.rest = rest[rows:]
            return rest[:rows]
        shape = (rows, *self.shape[1:])
        return np.frombuffer(self.file.read(prod(shape) * self.dtype.itemsize), self.dtype).reshape(shape)


def read_npz(path: Path, most_rows: int) -> Iterator[Table]:
    try:
        with ZipFile(path) as archive, ExitStack() as stack:
            members = [member for member in archive.namelist() if member.endswith(".npy")]
            arrays = {
                name.removesuffix(".npy"): StoredArray(stack.enter_context(archive.open(name))) for name in members
            }
            yield from _tables(str(path), arrays, most_rows)
    except UserError:
        raise
    except (BadZipFile, ValueError, EOFError, OSError, zlib.error) as error:
        raise UserError(f"{path} is not an NPZ file, or is damaged: {error}") from None


def _tables(name: str, arrays: dict[str, StoredArray], most_rows: int) -> Iterator[Table]:
    ours = {key: array for key, array in arrays.items() if kind_of(key)}
    others = [key for key in arrays if key not in ours]
    for key, array in ours.items():
        if array.dtype.hasobject:
            raise UserError(f"{name}: `{key}` is a pickle, which could run code; save it as an array of numbers")
    steps, rows = _lengths(name, {key: array.length for key, array in ours.items()})
    if any(array.length != steps for array in ours.values()):  # so it is one episode
        whole = {key: array.whole() for key, array in ours.items()}
        yield from read_episode(name, whole | dict.fromkeys(others), most_rows)
        return
    for first in range(0, rows, most_rows):
        count = min(most_rows, rows - first)
        columns = [(key, array.next_rows(count)) for key, array in ours.items()]
        yield Table(f"{name}, row", range(first, first + count), columns + [(key, [None] * count) for key in others])
