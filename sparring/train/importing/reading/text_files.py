"""Reads JSON lines and CSV, a bounded amount at a time."""

import csv
import gzip
import json
import zlib
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

from sparring.errors import UserError
from sparring.train.importing.reading.names import kind_of
from sparring.train.importing.reading.notation import Notation
from sparring.train.importing.reading.table import Fault, Table

TABLE_LETTERS = 2**20
HEADER_LINES = 50  # a title and notes may come first
DELIMITERS = ",;\t|"
LONGEST_CELL = 2**26  # one may hold an image

Row = tuple[int, int, Any]  # its line, its length in letters, and what it holds


def lines_of(path: Path) -> Iterator[str]:
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rt", encoding="utf-8-sig", newline="") as file:
            yield from file
    except UnicodeDecodeError:
        raise UserError(f"{path}: not UTF-8 text; save it as UTF-8") from None
    except (OSError, EOFError, zlib.error) as error:
        raise UserError(f"{path}: {getattr(error, 'strerror', None) or error}") from None


def _in_groups(rows: Iterator[Row], most_rows: int) -> Iterator[tuple[list[int], list[Any]]]:
    """The rows before a faulty one come first, since they may hold an earlier fault."""
    places: list[int] = []
    values: list[Any] = []
    letters = 0
    try:
        for place, length, value in rows:
            places.append(place)
            values.append(value)
            letters += length
            if letters >= TABLE_LETTERS or len(places) >= most_rows:
                yield places, values
                places = []
                values = []
                letters = 0
    except UserError:
        if places:
            yield places, values
        raise
    if places:
        yield places, values


def read_json_lines(path: Path, most_rows: int) -> Iterator[Table]:
    source = f"{path}, line"
    for places, rows in _in_groups(_objects(source, lines_of(path)), most_rows):
        keys = dict.fromkeys(chain.from_iterable(rows))
        yield Table(source, places, ((key, [row.get(key) for row in rows]) for key in keys))


def _objects(source: str, lines: Iterable[str]) -> Iterator[Row]:
    for place, line in enumerate(lines, 1):
        if line.isspace():
            continue
        try:
            row = json.loads(line)
        except (ValueError, RecursionError) as error:
            reason = f"{error.msg} at column {error.pos + 1}" if isinstance(error, json.JSONDecodeError) else error
            raise Fault(
                source, place, f"each line must be one whole JSON object, with no array around them ({reason})"
            ) from None
        if not isinstance(row, dict):
            raise Fault(source, place, 'each line must be one JSON object, such as {"episode": 0, "action": 1, ...}')
        yield place, len(line), row


def read_csv(path: Path, most_rows: int) -> Iterator[Table]:
    source = f"{path}, line"
    lines = lines_of(path)
    top = list(islice(lines, HEADER_LINES))
    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_CELL))
    index, delimiter, header = _find_header(path, top)
    reader = csv.reader(chain(top[index + 1 :], lines), delimiter=delimiter, skipinitialspace=True, strict=True)
    notation = Notation()
    for places, rows in _in_groups(_records(source, reader, header, index + 1), most_rows):
        columns = [(name.strip(), cells) for name, cells in zip(header, zip(*rows, strict=False), strict=False)]
        for name, cells in columns:
            if kind_of(name) in ("observation", "action", "reward"):
                notation.learn("\n".join(cells))
        yield Table(source, places, columns, notation)


def _find_header(path: Path, top: list[str]) -> tuple[int, str, list[str]]:
    """The line and the delimiter that give the most of our columns, and that line's cells."""
    most = 1
    best = None
    for index, line in enumerate(top):
        for delimiter in DELIMITERS:
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
            kinds = set(map(kind_of, cells)) - {None}
            if len(kinds) > most:
                most = len(kinds)
                best = index, delimiter, cells
            if {"action", "observation"} <= kinds:
                return index, delimiter, cells
    if best is None:
        raise UserError(f"{path} has no header that names its columns, such as episode,observation_0,action,reward")
    return best


def _records(source: str, reader: Any, header: list[str], header_place: int) -> Iterator[Row]:
    width = max(index for index, name in enumerate(header, 1) if name.strip())
    place = header_place + 1
    try:
        for cells in reader:
            text = "".join(cells)
            if text.strip() and cells != header:  # files that were joined repeat it
                if len(cells) != width and (len(cells) < width or "".join(cells[len(header) :]).strip()):
                    raise Fault(source, place, f"the header has {width} cells, and this row has {len(cells)}")
                yield place, len(text) + len(cells), cells
            place = header_place + reader.line_num + 1
    except csv.Error as error:
        raise Fault(source, place, f"this is not valid CSV; look at its quotes ({error})") from None
