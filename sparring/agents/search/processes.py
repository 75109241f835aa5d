"""Shares the searches of a game in Python out among processes. Each move is the one that a single process finds."""

import time
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np

from sparring.agents.agent import Agent, Decision, Reasons, ValueAgent
from sparring.envs.core.contract import State
from sparring.envs.core.interface.env import Env
from sparring.envs.registry import recipe_for
from sparring.errors import UserError
from sparring.system.processes.child import Child, ChildFailed
from sparring.system.processes.pool import ProcessPool, close_all

STARTING_SECONDS = 3.0  # a process takes about this long to start, so a shorter job gets none
SHARING_SECONDS = 0.02  # the least work in a turn that pays for sending games away

_held: list[Agent] = []  # in a worker


def _hold_agent(make_game: Callable[[], Env], make_agent: Callable[[Env], Agent]) -> None:
    _held.append(make_agent(make_game()))


def _choose(states: list[Any], masks: np.ndarray, dice: np.ndarray, memory: dict[str, np.ndarray]) -> tuple[Any, ...]:
    """The actions, and where the dice and the memory then stand."""
    (agent,) = _held
    agent.memory = memory
    instances = np.array([agent.game.situation(state)[2] for state in states])[:, 0]
    turn = Decision({}, masks, np.arange(len(states)), dice.view((np.record, dice.dtype)), instances=instances)
    return agent.choose_actions(turn), dice["stream"], memory


class SearchInProcesses(ValueAgent):
    value_scale = 1.0

    def __init__(self, game: Env, make: Callable[[Env], Any], processes: int) -> None:
        super().__init__(game, threads=processes)
        self._search = make(game)
        self.name = self.search.name
        self.options = self.search.options
        self.temperature = self.search.temperature
        self.policy_samples = self.search.policy_samples
        self.pool = ProcessPool(partial(_hold_agent, recipe_for(game), make))
        self.seconds = 0.0  # of searching so far
        self.seconds_each = 0.0  # for a game, in the last turn

    @property
    def search(self) -> Any:
        """Copies of this agent share it, and each has a memory of its own."""
        self._search.memory = self.memory
        return self._search

    def begin(self, rows: int) -> None:
        self._search.begin(rows)
        self.memory = self._search.memory

    def note_played(self, rows: np.ndarray, actions: np.ndarray) -> None:
        self.search.note_played(rows, actions)

    def remarks(self) -> Iterator[str]:
        return self.search.remarks()

    def _turn_at(self, state: State | Mapping[str, Any]) -> Decision:
        return self.search._turn_at(state)

    @property
    def family(self) -> str:
        return self.search.family

    def values(self, turn: Decision) -> np.ndarray:
        return self.search.values(turn)

    def probabilities(self, turn: Decision) -> np.ndarray:
        return self.search.probabilities(turn)

    def reasons(self, index: int) -> Reasons:
        """A viewer shows one game, which is never sent away."""
        return self.search.reasons(index)

    def choose_actions(self, turn: Decision) -> np.ndarray:
        games = len(turn.rows)
        pays = self.seconds >= STARTING_SECONDS and games * self.seconds_each >= SHARING_SECONDS
        if pays and (others := min(self.threads, games) - 1):
            try:
                return self._shared(turn, self.pool.borrow(others))
            except (ChildFailed, UserError):  # this process can play any game, and shows any error in full
                self.threads = 1
        return self._own(turn)

    def _own(self, turn: Decision) -> np.ndarray:
        began = time.perf_counter()
        actions = self.search.choose_actions(turn)
        seconds = time.perf_counter() - began
        self.seconds += seconds
        self.seconds_each = seconds / len(turn.rows)
        return actions

    def _memory_of(self, rows: np.ndarray) -> dict[str, np.ndarray]:
        return {name: column[rows] for name, column in self.memory.items()}

    def _store(self, rows: np.ndarray, memory: dict[str, np.ndarray]) -> None:
        for name, column in memory.items():
            self.memory[name][rows] = column

    def _shared(self, turn: Decision, children: list[Child]) -> np.ndarray:
        own, *parts = map(turn.part, np.array_split(np.arange(len(turn.rows)), 1 + len(children)))
        streams = turn.dice["stream"].copy()
        before = self._memory_of(turn.rows)
        try:
            for child, part in zip(children, parts, strict=True):
                games = self.search.side.originals(part.instances)
                child.send(_choose, games, part.masks, turn.dice[part.rows], self._memory_of(part.rows))
            actions = [self._own(own)]
            for child, part in zip(children, parts, strict=True):
                chosen, turn.dice["stream"][part.rows], memory = child.receive()
                self._store(part.rows, memory)
                self.search.count_moves(part.rows)
                actions.append(chosen)
        except BaseException:  # the others' answers are still on their way
            turn.dice["stream"] = streams
            self._store(turn.rows, before)
            close_all(children)
            raise
        self.pool.give_back(children)
        return np.concatenate(actions)
