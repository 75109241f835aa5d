"""Tabular Q-learning: a number for each state and action met."""

from math import prod
from typing import Any, NamedTuple

import numpy as np
from pydantic import Field

from sparring.checkpoints.files import Arrays
from sparring.envs.core.contract import State, copy_state
from sparring.envs.core.interface.env import Env, ObservationSpec
from sparring.envs.core.jit.compiling import builtin_rule, template
from sparring.envs.core.kernels import observe_one
from sparring.errors import UserError
from sparring.models.index import ABSENT, SLOT_BYTES, Index, add, add_each, find
from sparring.models.tiling import Tiling, bin_widths
from sparring.system.memory import require_memory
from sparring.system.progress import console
from sparring.train.learner import Config
from sparring.train.q_learning.learner import QLearner, QOptions


class TabularOptions(QOptions):
    bonus: float = Field(0.0, ge=0)
    """When choosing, an action tried n times in a state counts as bonus / sqrt(1 + n) better."""
    max_megabytes: float = Field(256.0, gt=0)
    """The cap on the table. Once it is full, new states keep the value 0."""
    bins: int = Field(10, ge=1, le=10_000)
    """In a table of observations, how many bins cover a real number's range in random play. More lie beyond it."""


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


class TabularQ(QLearner):
    """Keyed by the game's observation called `table`, or else by its whole state, or else by what a network sees."""

    name = "tabular"
    summary = "tabular Q-learning."
    title = "Tabular Q"
    Options = TabularOptions
    model_kind = "table"
    options: TabularOptions
    _has_said_full = False

    @classmethod
    def reads_states(cls, game: Env) -> bool:
        """A table of whole states would cheat at a game that hides some."""
        return super().reads_states(game) and (not game.hidden or "table" in game.observations)

    @classmethod
    def defaults(cls, game: Env, steps: int, options: TabularOptions) -> Config:
        """The usual discount makes hasty play best. With a higher one, values lie close, and need a lower rate."""
        if cls.reads_states(game) or game.players or game.discount < 1:
            return {}
        return {"reward": {"discount": 0.998}, cls.name: {"learning_rate": 0.1}}

    @classmethod
    def variants(cls, game: Env, options: TabularOptions) -> list[Config]:
        own: list[Config] = [{"learning_rate": 0.5 if options.learning_rate < 0.4 else 0.1}, {"exploration": 1.0}]
        if not cls.reads_states(game) and any(spec.dtype == "float32" for spec in game.select(())):
            own.insert(0, {"bins": max(2, options.bins // 2)})
        return [{cls.name: each} for each in own]

    def observations(self) -> tuple[ObservationSpec, ...]:
        game = self.game
        if "table" in game.observations and not game.parts:  # in an outside environment, it may be one for cards
            return game.select(("table",))
        return (game.simulator.state_spec,) if self.reads_states(game) else game.select(())

    def build_for_states(self) -> None:
        (spec,) = self.specs
        encoders = self.game.simulator.encoders
        self._build(np.zeros(prod(spec.shape), spec.dtype))
        self.bindings["encode"] = encoders["table"].encode if "table" in encoders else whole_state

    def build_for_observations(self, sample: np.ndarray) -> None:
        self.tiling = Tiling.bins(bin_widths(sample, self.options.bins))
        self._build(np.zeros(1, np.int64))

    def _build(self, key: np.ndarray) -> None:
        options = self.options
        actions = self.game.action_space.size
        limit = int(options.max_megabytes * 1e6)
        require_memory(limit, "tabular.max_megabytes")
        rows = min(2**30, max(1, limit // (key.nbytes + SLOT_BYTES + 16 * actions)))
        index = Index.empty(rows, len(key), key.dtype)
        self.model = Table(index, np.zeros((rows, actions)), np.zeros((rows, actions), np.int64), key, options.bonus)
        self.bindings = {"q_values": q_values, "update_q": update_q}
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
        self.model.q[rows] = arrays["q"]
        self.model.visits[rows] = arrays["visits"]

    def model_metrics(self) -> dict[str, float]:
        states = int(self.model.rows.size[0])
        if states == len(self.model.q) and not self._has_said_full:
            console.print(f"The table is full at {states:,} states (tabular.max_megabytes); new ones are not learnt")
            self._has_said_full = True
        return {"train/states": states}
