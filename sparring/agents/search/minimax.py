"""Search that assumes the worst of the opponents' choices, and averages over true chance."""

from threading import Timer
from typing import Literal

import numpy as np
from pydantic import Field

from sparring.agents.agent import Decision, Reasons, Temperature
from sparring.agents.search.depth_limited import Search, SearchResult
from sparring.agents.search.negamax import MAX_NODES, SearchLimits, SearchStack
from sparring.configs.options import Options
from sparring.envs.core.interface.env import Env

DEEPEST = 1000
UNLIMITED = 10**12
POSITIONS_PER_MS = 2000  # that the table should have room for


class AlphaBetaOptions(Options):
    depth: int | None = Field(None, ge=1, le=DEEPEST)
    """Steps to look ahead, each player's move being one. By default 2, or as many as a budget allows."""
    nodes: int | None = Field(None, ge=1, le=UNLIMITED)
    """A budget of steps played for a move. The deepest search that ends within it counts."""
    ms: float | None = Field(None, gt=0, le=600_000)
    """A budget of milliseconds. Unlike the others, it makes results depend on the machine."""
    evaluation: Literal["heuristic", "score"] = "heuristic"
    """How leaves are judged: by the score alone, or by the score plus the game's heuristic."""
    temperature: Temperature = 0.0
    """Draw from the softmax of the moves' values, in points, over this. Higher is weaker; 0 plays its best."""


class Minimax(Search):
    """Looks a few steps ahead, and assumes that the opponents do their worst."""

    name = "minimax"
    bindings = {"MINIMISES": True}

    @classmethod
    def _ladder(cls, game: Env) -> list[str]:
        return []  # alphabeta finds the same values sooner


class AlphaBeta(Search):
    """Minimax's values from far fewer nodes, by pruning, deepening step by step and remembering positions."""

    name = "alphabeta"
    Options = AlphaBetaOptions
    bindings = {"MINIMISES": True, "PRUNES": True}

    def __init__(self, game: Env, options: AlphaBetaOptions, threads: int = 1) -> None:
        super().__init__(game, options, threads)
        self._idle: list[SearchStack] = []  # kept, because a new table costs more than a short search

    @classmethod
    def _ladder(cls, game: Env) -> list[str]:
        if not game.players or game.pays_each:  # it would take a partner for an enemy
            return []
        return [f"{cls.name}:depth={depth}" for depth in (1, 2, 3, *range(4, 41, 2))]

    def make_limits(self) -> SearchLimits:
        options = self.options
        takes_turns = bool(self.game.players)
        nodes = options.nodes or (UNLIMITED if options.ms else 0)
        depth = options.depth or (min(DEEPEST, self.game.max_steps) if nodes else 2)
        return SearchLimits(1 if nodes or takes_turns else depth, depth, nodes, True, takes_turns)

    def choose_actions(self, turn: Decision) -> np.ndarray:
        self._turn = turn
        self.found = self.search(turn, self.limits._replace(values_all=bool(self.temperature)))
        return self.pick(turn, np.where(turn.masks, self.found.values, -np.inf))

    def reasons(self, index: int) -> Reasons:
        """A move needs only bounds on the worse ones, so their values take another search to the same depth."""
        turn = self._turn.part(slice(index, index + 1))
        limits = self.limits
        found = SearchResult.blank(turn)
        depth = int(self.found.depths[index]) if limits.nodes else limits.last_depth
        stack = self._take_stack()
        states = self.imagined(turn).positions["states"]
        self.run(states, stack, limits._replace(last_depth=depth, nodes=MAX_NODES), found)
        self._idle.append(stack)
        return {self.game.actions[action]: float(found.values[0, action]) for action in np.flatnonzero(turn.masks)}

    def search_rows(self, states: np.ndarray, limits: SearchLimits, found: SearchResult) -> int:
        stack = self._take_stack()
        if self.options.ms:
            rows = (slice(row, row + 1) for row in range(len(states)))
            nodes = sum(self._run_in_time(states[row], stack, limits, found.part(row)) for row in rows)
        else:
            nodes = self.run(states, stack, limits, found)
        self._idle.append(stack)
        return nodes

    def _run_in_time(self, states: np.ndarray, stack: SearchStack, limits: SearchLimits, found: SearchResult) -> int:
        """Compiled code has no clock, so another thread tells it when to stop."""
        timer = Timer(self.options.ms / 1000, stack.counters["is_late"].fill, [True])
        timer.start()
        try:
            return self.run(states, stack, limits, found)
        finally:
            timer.cancel()
            timer.join()
            stack.counters["is_late"] = False

    def _take_stack(self) -> SearchStack:
        try:
            return self._idle.pop()
        except IndexError:
            ms = self.options.ms or np.inf
            limits = self.limits
            positions = min(POSITIONS_PER_MS * ms, (limits.nodes or MAX_NODES) / 2, 4.0 ** min(limits.last_depth, 11))
            return self.new_stack(table_size=positions)
