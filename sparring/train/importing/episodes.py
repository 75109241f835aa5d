"""Finds where the episodes of a log begin."""

import sqlite3
from math import inf
from typing import Any

import numpy as np

from sparring.envs.external.spaces import brief
from sparring.train.importing.reading.notation import is_blank
from sparring.train.importing.reading.table import Fault, Table
from sparring.train.importing.steps import Ending, Steps

NO_ACTION = "`action` lacks a value, which it may only in a last row that gives an episode's final observation"


class Episodes:
    """Follows one log from table to table. Its episodes are told by their labels, or else by their flags."""

    def __init__(self) -> None:
        self.is_labelled: bool | None = None
        self.label: str | None = None
        self.has_begun = False
        self.is_done = False
        self.final_place: int | None = None
        self.step = -inf
        self.earlier: sqlite3.Connection | None = None

    def close(self) -> None:
        if self.earlier:
            self.earlier.close()

    def starts(self, table: Table, steps: Steps) -> np.ndarray:
        """Whether each row is the first of its episode."""
        if self.is_labelled is None:
            self.is_labelled = "episode" in table
        nothing = [None] * len(table)
        labels = table.labels("episode") if self.is_labelled else nothing
        counts = table.labels("step") if "step" in table else nothing
        is_marked = (table.flags("episode_start") == 1).tolist()
        is_final = steps.is_final.tolist()
        is_done = (steps.endings >= Ending.DONE).tolist()
        starts = np.zeros(len(table), np.bool_)
        for row, label in enumerate(labels):
            if self._is_new(table, row, label, is_marked[row] or (self.is_done and not is_final[row])):
                self._begin(table, row, is_final[row])
                starts[row] = True
            elif self.final_place is not None:
                raise Fault(table.source, self.final_place, NO_ACTION)
            elif self.is_done and not is_final[row]:
                raise table.fault(row, f"episode {self.label} goes on, although the row before has ended it")
            if counts[row] is not None:
                self._count(table, row, counts[row])
            if is_final[row]:
                self.final_place = int(table.places[row])
            self.is_done |= is_done[row]
        return starts

    def _is_new(self, table: Table, row: int, label: object, is_flagged: bool) -> bool:
        if not self.is_labelled:
            return is_flagged or not self.has_begun
        text = str(label).strip()
        if text == self.label:
            return False
        if is_blank(label):
            raise table.fault(row, "`episode` lacks a value")
        self.label = text
        self._require_unseen(table, row)
        return True

    def _require_unseen(self, table: Table, row: int) -> None:
        if not self.earlier:
            self.earlier = sqlite3.connect("")  # it moves to a temporary file as it grows, which a set would not
            self.earlier.execute("CREATE TABLE starts (label TEXT PRIMARY KEY, place INTEGER) WITHOUT ROWID")
        key = ascii(self.label)
        try:
            self.earlier.execute("INSERT INTO starts VALUES (?, ?)", (key, int(table.places[row])))
        except sqlite3.IntegrityError:
            (place,) = self.earlier.execute("SELECT place FROM starts WHERE label = ?", (key,)).fetchone()
            unit = table.source.rpartition(" ")[2]
            raise table.fault(
                row,
                f"episode {self.label} began at {unit} {place}, and others have come between; "
                "sort the log by episode and step, and give each episode its own label",
            ) from None

    def _begin(self, table: Table, row: int, is_final: bool) -> None:
        if is_final:
            raise table.fault(row, NO_ACTION)
        self.has_begun = True
        self.is_done = False
        self.final_place = None
        self.step = -inf

    def _count(self, table: Table, row: int, value: Any) -> None:
        """A spreadsheet that was sorted by another column has its steps out of order."""
        if is_blank(value):
            return
        try:
            step = table.notation.number(value) if isinstance(value, str) else value
        except ValueError as error:
            raise table.fault(row, f"`step` holds {brief(value)}, {error}") from None
        if step < self.step:
            raise table.fault(row, f"step {step:g} follows step {self.step:g}; sort the log by episode and step")
        self.step = step
