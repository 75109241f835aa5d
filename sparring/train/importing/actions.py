"""Reads a log's actions and masks, and checks them against each other."""

from typing import Any

import numpy as np

from sparring.envs.core.interface.env import Env
from sparring.envs.external.spaces import brief
from sparring.errors import unknown
from sparring.train.importing.reading.names import listed, places_by_name
from sparring.train.importing.reading.notation import whole_word
from sparring.train.importing.reading.table import Table

NAMES, NUMBERS = READINGS = ("names", "numbers")
SLACK = 1e-4  # of a continuous action's half range, for a log that has rounded it


class Actions:
    """`reading` says what a digit is in a game such as Connect Four, whose action number 0 has the name 1."""

    def __init__(self, game: Env, reading: str | None) -> None:
        if reading and reading.lower() not in READINGS:
            raise unknown("value of --actions", reading, READINGS)
        self.game = game
        self.space: Any = game.action_space
        self.reading = reading and reading.lower()
        self.is_told = bool(reading)
        self.by_number = {str(self.space.first + action): action for action in range(self.space.size)}
        self.by_name = places_by_name(game.actions)
        self.clashes = {name for name, action in self.by_name.items() if self.by_number.get(name, action) != action}

    def begin_log(self) -> None:
        """Another file may come from another program."""
        if not self.is_told:
            self.reading = None

    def read(self, table: Table) -> np.ndarray:
        if self.space.is_discrete:
            return self._discrete(table)
        numbers = table.numbers("action", self.space.for_gymnasium().shape).reshape(len(table), -1)
        if self.space.kind == "continuous":
            slack = SLACK * self.space.half_range
            actions = numbers.clip(self.space.low, self.space.high)
            is_wrong = np.abs(actions - numbers) > slack
        else:
            actions = numbers - self.space.firsts
            is_wrong = (actions < 0) | (actions >= self.space.counts) | (actions % 1 != 0)
        table.refuse_numbers("action", numbers, is_wrong, f"which is not in {self.space.for_gymnasium()}")
        return actions

    def _discrete(self, table: Table) -> np.ndarray:
        parts = table.parts("action")
        values = table.labels(parts[0] if len(parts) == 1 else "action")
        if self.clashes and table.is_csv and not self.reading:
            self.reading = self._find_reading(table, values)
        found = {value: self._action(value, table.is_csv) for value in set(values)}
        actions = np.array([found[value] for value in values])
        table.refuse(actions < 0, lambda row: self.no_action(values[row]))
        return actions

    def _find_reading(self, table: Table, values: list[Any]) -> str | None:
        """The first action that is only a name, or only a number, tells which they all are."""
        words = [str(value).strip() for value in values]
        for word in words:
            if word.isdecimal() and (word in self.by_name) != (word in self.by_number):
                return NAMES if word in self.by_name else NUMBERS
        table.refuse(
            np.array([word in self.clashes for word in words]),
            lambda row: (
                f"{words[row]} is the name of one action of {self.game.name} and the number of another; "
                f"say which with --actions {NAMES} or --actions {NUMBERS}"
            ),
        )
        return None

    def _action(self, value: Any, is_csv: bool) -> int:
        """Or -1. A format with types writes a name as text."""
        word = whole_word(value)
        reading = self.reading
        if not (is_csv or self.is_told):
            reading = NAMES if isinstance(value, str) else NUMBERS
        named = self.by_name.get(word, self.by_name.get(word.lower(), -1))
        numbered = self.by_number.get(word, -1)
        if self.clashes and word.isdecimal():
            return named if reading == NAMES else numbered
        return numbered if named < 0 else named

    def no_action(self, value: Any) -> str:
        names = self.game.actions
        first = self.space.first
        choices = f"numbered {first} to {first + len(names) - 1}"
        if names != self.space.names:
            choices = f"{listed(names)}, or {choices}"
        advice = f". With --actions {NAMES}, digits are names" if self.clashes and not self.is_told else ""
        return f"{brief(value)} is not an action of {self.game.name}, whose actions are {choices}{advice}"

    def masks(self, table: Table) -> np.ndarray:
        """Without a column for them, all is legal."""
        name = mask_name(table)
        if not name or self.space.kind == "continuous":
            return np.ones((len(table), self.space.size), np.bool_)
        numbers = table.numbers(name, (self.space.size,))
        table.refuse_numbers(name, numbers, (numbers != 0) & (numbers != 1), "and must be 0 or 1 for each action")
        return numbers.astype(np.bool_)

    def require_legal(self, table: Table, actions: np.ndarray, masks: np.ndarray) -> None:
        if self.space.kind == "continuous":
            return
        counts = [self.space.size] if self.space.is_discrete else self.space.counts
        places = actions.reshape(len(table), -1).astype(np.int64) + np.cumsum(counts) - counts
        is_illegal = ~np.take_along_axis(masks, places, axis=1)

        def problem(row: int) -> str:
            return f"the action {self.game.actions[places[row][is_illegal[row]][0]]!r} is illegal by this row's mask"

        table.refuse(is_illegal, problem)


def mask_name(table: Table) -> str | None:
    return next((name for name in ("mask", "observation_action_mask") if name in table), None)
