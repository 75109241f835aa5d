"""Tabular Q-learning: a number for each state and action met."""

from math import prod
from typing import Any, NamedTuple

import numpy as np
from pydantic import Field

from sparring.checkpoints.files import Arrays
from sparring.envs.core.contract import State, copy_state
from sparring.envs.core.interface.env import Env
from sparring.envs.core.jit.compiling import builtin_rule, template
from sparring.envs.core.kernels import observe_one
from sparring.errors import UserError
from sparring.models.index import ABSENT, SLOT_BYTES, Index, add, add_each, find
from sparring.system.memory import require_memory
from sparring.system.progress import console
from sparring.train.learner import Config
from sparring.train.q_learning.learner import FALLING, QLearner, QOptions


class TabularOptions(QOptions):
    bonus: float = Field(0.0, ge=0)
    """When choosing, an action tried n times in a state counts as bonus / sqrt(1 + n) better."""
    max_megabytes: float = Field(256.0, gt=0)
    """The cap on the table. Once it is full, new states keep the value 0."""


class Table(NamedTuple):
    rows: Index
    q: np.ndarray  # [state, action]
    visits: np.ndarray
    key: np.ndarray  # room for one
    bonus: float


@template
def q_values(table: Table, state: State, data: Any, q: np.ndarray) -> None:
    observe_one(state, data, table.key)
    row = find(table.rows, table.key)
    for action in range(len(q)):
        q[action] = 0.0 if row == ABSENT else table.q[row, action]


@template
def exploration_bonus(table: Table, state: State, data: Any, q: np.ndarray) -> None:
    observe_one(state, data, table.key)
    row = find(table.rows, table.key)
    for action in range(len(q)):
        q[action] += table.bonus / np.sqrt(1 + (0 if row == ABSENT else table.visits[row, action]))


@template
def update_q(table: Table, state: State, data: Any, action: int, change: float) -> None:
    observe_one(state, data, table.key)
    row = add(table.rows, table.key)
    if row != ABSENT:
        table.q[row, action] += change
        table.visits[row, action] += 1


@builtin_rule
def whole_state(state: State, data: Any, out: np.ndarray) -> None:
    copy_state(state, out)


def _fair_keys(game: Env) -> str | None:
    if game.hidden and "table" not in game.observations:
        return f"would cheat at {game.name} with a table of whole states; give it an encoder called `table`"
    return None


class TabularQ(QLearner):
    """Keyed by the game's observation called `table` if it has one, and otherwise by its whole state."""

    name = "tabular"
    summary = "tabular Q-learning."
    title = "Tabular Q"
    Options = TabularOptions
    needs = (*QLearner.needs, _fair_keys)
    model_kind = "table"
    options: TabularOptions
    _has_said_full = False

    @classmethod
    def preset(cls) -> Config:
        return {cls.name: FALLING | {"learning_rate": 0.3, "exploration": 0.3, "max_megabytes": 64}}

    def build(self) -> None:
        game, options, actions = self.game, self.options, self.game.action_space.size
        self.spec = game.observations.get("table", game.state_spec)
        key, limit = np.zeros(prod(self.spec.shape), self.spec.dtype), int(options.max_megabytes * 1e6)
        require_memory(limit, "tabular.max_megabytes")
        rows = min(2**30, max(1, limit // (key.nbytes + SLOT_BYTES + 16 * actions)))
        index = Index.empty(rows, len(key), key.dtype)
        self.model = Table(index, np.zeros((rows, actions)), np.zeros((rows, actions), np.int64), key, options.bonus)
        encode = game.encoders["table"].encode if "table" in game.encoders else whole_state
        self.bindings = {"encode": encode, "q_values": q_values, "update_q": update_q}
        if options.bonus:
            self.bindings["exploration_bonus"] = exploration_bonus

    def learnt(self) -> Arrays:
        """Views, which change as it learns on: a copy would double the memory."""
        keys = self.model.rows.known
        return {"keys": keys, "q": self.model.q[: len(keys)], "visits": self.model.visits[: len(keys)]}

    def load(self, arrays: Arrays) -> None:
        if len(arrays["keys"]) > len(self.model.q):
            raise UserError("the stored table is larger than tabular.max_megabytes")
        rows = add_each(self.model.rows, arrays["keys"])
        self.model.q[rows], self.model.visits[rows] = arrays["q"], arrays["visits"]

    def model_metrics(self) -> dict[str, float]:
        states = int(self.model.rows.size[0])
        if states == len(self.model.q) and not self._has_said_full:
            console.print(f"The table is full at {states:,} states (tabular.max_megabytes); new ones are not learnt")
            self._has_said_full = True
        return {"train/states": states}
