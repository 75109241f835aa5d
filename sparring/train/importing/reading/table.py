"""Some rows of a log, whatever its format, as columns that know which line each row came from."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from copy import copy
from itertools import chain, count, takewhile
from math import nan, prod
from typing import Any, Self, TypeAlias

import numpy as np

from sparring.envs.external.spaces import brief
from sparring.errors import UserError
from sparring.train.importing.reading.names import kind_of, listed, shortened, usual_name
from sparring.train.importing.reading.notation import Notation, is_blank, unpacked

Column: TypeAlias = Any  # a list, a tuple or an array, with a value for each row
Shape: TypeAlias = tuple[int, ...]


class Fault(UserError):
    """Something wrong in one row of a log."""

    def __init__(self, source: str, place: int, problem: str) -> None:
        super().__init__(f"{source} {place}: {problem}")
        self.place = place


class Table:
    """`source` is the words before a row's number in a message, such as "log.csv, line"."""

    def __init__(
        self, source: str, places: Iterable[int], columns: Iterable[tuple[str, Column]], csv: Notation | None = None
    ) -> None:
        self.source = source
        self.places = np.array(places)
        self.is_csv = csv is not None  # so a number can't be told from a name
        self.notation = csv or Notation()
        self.columns: dict[str, Column] = {}  # by their usual names
        self.written: dict[str, str] = {}  # what the log calls each
        self.repeated: set[str] = set()
        self.used: set[str] = set()
        for written, column in columns:
            self._add(written, column)

    def _add(self, written: str, column: Column) -> None:
        """A column of objects becomes a column for each of their keys."""
        name = usual_name(written)
        may_nest = name in ("info", "infos") or kind_of(written)
        first = next((value for value in column if value is not None), None) if may_nest else None
        if isinstance(unpacked(first), Mapping):
            rows = [row if isinstance(row, Mapping) else {} for row in map(unpacked, column)]
            for key in dict.fromkeys(chain.from_iterable(rows)):
                self._add(f"{written}.{key}", [row.get(key) for row in rows])
            return
        if name in self.columns:
            self.repeated.add(name)
        self.columns[name] = column
        self.written[name] = written

    def __len__(self) -> int:
        return len(self.places)

    def __contains__(self, name: str) -> bool:
        return bool(self.parts(name))

    def where(self, is_kept: np.ndarray) -> Self:
        """Only those rows."""
        if is_kept.all():
            return self
        rows = np.flatnonzero(is_kept).tolist()
        table = copy(self)
        table.places = self.places[rows]
        table.columns = {
            name: column[rows] if isinstance(column, np.ndarray) else [column[row] for row in rows]
            for name, column in self.columns.items()
        }
        return table

    def fault(self, row: int, problem: str) -> Fault:
        return Fault(self.source, int(self.places[row]), problem)

    def missing(self, name: str) -> Fault:
        return self.fault(0, f"`{name}` is missing; the log has {listed(shortened(list(self.written.values())))}")

    def refuse(self, is_wrong: np.ndarray, problem: Callable[[int], str]) -> None:
        """Raises the fault of the first row that has anything wrong."""
        if is_wrong.any():
            row = int(np.argwhere(is_wrong)[0, 0])
            raise self.fault(row, problem(row))

    def refuse_numbers(self, name: str, numbers: np.ndarray, is_wrong: np.ndarray, reason: str) -> None:
        self.refuse(is_wrong, lambda row: f"`{name}` holds {np.extract(is_wrong[row], numbers[row])[0]:g}, {reason}")

    def parts(self, name: str) -> list[str]:
        """The column of that name, or else the numbered ones that it is spread over."""
        if name in self.columns:
            return [name]
        first = 0 if f"{name}_0" in self.columns else 1
        is_spread = name.startswith(("observation", "action", "mask", "payoffs"))
        numbered = (f"{name}_{index}" for index in count(first))
        return list(takewhile(self.columns.__contains__, numbered)) if is_spread else []

    def column(self, name: str) -> Column:
        if name not in self.columns:
            raise self.missing(name)
        if name in self.repeated:
            raise self.fault(0, f"more than one column means `{name}`")
        self.used.add(name)
        return self.columns[name]

    def labels(self, name: str) -> list[Any]:
        """A column of names or numbers, each of which can be looked up in a dict."""
        column = self.column(name)
        values = column.tolist() if isinstance(column, np.ndarray) else column
        return [value if type(value) in (int, str) else _label(value) for value in values]

    def spread(self, name: str, size: int) -> None:
        """Turns a column of lists into `size` numbered columns."""
        rows = list(map(unpacked, self.column(name)))
        is_wrong = [not isinstance(row, list | tuple | np.ndarray) or len(row) != size for row in rows]
        self.refuse(np.array(is_wrong), lambda row: f"`{name}` is {brief(rows[row])}, and must be a list of {size}")
        for index in range(size):
            self._add(f"{self.written[name]}.{index}", [row[index] for row in rows])

    def blanks(self, name: str) -> np.ndarray:
        """Which rows give nothing for it."""
        rows: Iterable[int] = range(len(self))
        for column in map(self.column, self.parts(name)):
            rows = [] if _holds_numbers(column) else [row for row in rows if is_blank(column[row])]
        blanks = np.zeros(len(self), np.bool_)
        blanks[list(rows)] = True
        return blanks

    def shape(self, name: str) -> Shape:
        """Of its value in the first row."""
        columns = [self.column(part) for part in self.parts(name) or [name]]
        return self._row(name, columns, 0).shape

    def numbers(self, name: str, shape: Shape = ()) -> np.ndarray:
        """A finite value of that shape for each row. The log may give it flat."""
        parts = self.parts(name) or [name]
        columns = [self.column(part) for part in parts]
        if len(parts) > 1 and len(parts) != prod(shape):
            first, last = self.written[parts[0]], self.written[parts[-1]]
            raise self.fault(0, f"`{first}` to `{last}` are {len(parts)} columns, and the game has {prod(shape)}")
        numbers = self._at_once(columns)
        if numbers is None or not fits(numbers.shape[1:], shape) or not np.isfinite(numbers).all():
            numbers = np.array(list(self._one_by_one(name, columns, shape)))
        return numbers.reshape(len(self), *shape)

    def flags(self, name: str) -> np.ndarray:
        """1 where it is true, 0 where it is false, and NaN where the log doesn't say."""
        flags = np.full(len(self), nan)
        is_given = ~self.blanks(name)
        if is_given.any():
            flags[is_given] = self.only(name).where(is_given).numbers(name)
            self.refuse_numbers(name, flags, is_given & (flags != 0) & (flags != 1), "and must be true or false")
        return flags

    def only(self, name: str) -> Self:
        """Without the other columns, which `where` would copy."""
        table = copy(self)
        table.columns = {part: self.columns[part] for part in self.parts(name)}
        return table

    def _at_once(self, columns: list[Column]) -> np.ndarray | None:
        """The quick way, which gives up on all that is unusual."""
        if len(columns) == 1 and _holds_numbers(columns[0]):
            return columns[0]
        if not self.notation.is_plain:
            return None
        try:
            numbers = np.array(columns, np.float64)
        except (ValueError, TypeError, OverflowError):
            return None
        return numbers[0] if len(columns) == 1 else numbers.swapaxes(0, 1)

    def _one_by_one(self, name: str, columns: list[Column], shape: Shape) -> Iterator[np.ndarray]:
        for row in range(len(self)):
            numbers = self._row(name, columns, row)
            if not fits(numbers.shape, shape):
                given, needed = described(numbers.shape), described(shape)
                raise self.fault(row, f"`{name}` has {given}, and the game has {needed}")
            if not np.isfinite(numbers).all():
                value = np.extract(~np.isfinite(numbers), numbers)[0]
                raise self.fault(row, f"`{name}` holds {value}, which is not a finite number")
            yield numbers.reshape(shape)

    def _row(self, name: str, columns: list[Column], row: int) -> np.ndarray:
        values: list[Any] = []
        try:
            for column in columns:
                values.append(self._parsed(unpacked(column[row])))
        except ValueError as error:
            part = self.written[self.parts(name)[len(values)]]
            raise self.fault(row, f"`{part}` {error}") from None
        try:
            return np.array(values if len(values) > 1 else values[0], np.float64)
        except (ValueError, TypeError, OverflowError):
            raise self.fault(row, f"`{name}` is {brief(values[0])}, not numbers in rows of one length") from None

    def _parsed(self, value: Any) -> Any:
        if is_blank(value):
            raise ValueError("lacks a value")
        if isinstance(value, list | tuple):
            return list(map(self._parsed, value))
        if not isinstance(value, str):
            return value
        try:
            return self.notation.number(value)
        except ValueError as error:
            raise ValueError(f"holds {brief(str(value))}, {error}") from None


def fits(given: Shape, needed: Shape) -> bool:
    """Axes of length 1 don't count, and a flat list fits any shape of its size."""
    sides = [side for side in given if side != 1]
    return sides in ([side for side in needed if side != 1], [prod(needed)])


def described(shape: Shape) -> str:
    if len(shape) > 1:
        return f"the shape {shape}"
    return "1 number" if prod(shape) == 1 else f"{prod(shape):,} numbers"


def _holds_numbers(column: Column) -> bool:
    return isinstance(column, np.ndarray) and column.dtype.kind in "biuf"


def _label(value: Any) -> Any:
    """A list of one stands for its item."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, list | tuple) and len(value) == 1:
        return _label(value[0])
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return value if isinstance(value, int | float | str | None) else repr(value)
