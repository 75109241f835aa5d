"""What expectimax, minimax and alphabeta share: a search to a fixed depth, in a game whose outcomes can be listed."""

from typing import Any, Literal, NamedTuple

import numpy as np
from pydantic import Field

from sparring.agents.agent import Decision, Temperature
from sparring.agents.search.lookahead import Lookahead
from sparring.agents.search.negamax import COUNTERS, MAX_NODES, SearchLimits, SearchStack, search
from sparring.agents.search.transpositions import empty_table
from sparring.configs.options import Options
from sparring.envs.core.dice import MAX_CHOICES, make_dice
from sparring.envs.core.game import MANY_OUTCOMES, SAMPLE_INSTEAD, TooManyOutcomes
from sparring.envs.core.interface.env import Env
from sparring.envs.rewards import Reward
from sparring.errors import UserError
from sparring.system.threads import run_split

MAX_DEPTH = 12


class SearchOptions(Options):
    depth: int = Field(2, ge=1, le=MAX_DEPTH)
    """Steps to look ahead. In a turn-based game, each player's move is one."""
    evaluation: Literal["heuristic", "score"] = "heuristic"
    """How leaves are judged: by the score alone, or by the score plus the game's heuristic."""
    temperature: Temperature = 0.0
    """Draw from the softmax of the moves' values, in points, over this. Higher is weaker; 0 plays its best."""


class SearchResult(NamedTuple):
    """A row for each position."""

    values: np.ndarray
    best: np.ndarray  # marks the actions to choose from
    depths: np.ndarray

    @classmethod
    def blank(cls, turn: Decision) -> "SearchResult":
        return cls(np.zeros(turn.masks.shape), np.zeros_like(turn.masks), np.zeros(len(turn.masks), np.int64))

    def part(self, rows: slice) -> "SearchResult":
        return SearchResult(*(column[rows] for column in self))


class Search(Lookahead):
    Options: type[Options] = SearchOptions
    bindings: dict[str, Any] = {}

    def __init__(self, game: Env, options: Any, threads: int = 1) -> None:
        super().__init__(game, options, threads)
        self._search = self.side.compile(search, heuristic=self.heuristic, **self.bindings)
        self.reward = Reward(discount=game.discount)
        self.limits = self.make_limits()
        self.nodes = 0  # steps played for the last turn

    def make_limits(self) -> SearchLimits:
        depth = self.options.depth
        takes_turns = bool(self.game.players)
        return SearchLimits(1 if takes_turns else depth, depth, 0, True, takes_turns)

    def values(self, turn: Decision) -> np.ndarray:
        self.found = self.search(turn, self.limits)
        return self.found.values

    def favourites(self, turn: Decision, values: np.ndarray) -> np.ndarray:
        return self.found.best

    def search(self, turn: Decision, limits: SearchLimits) -> SearchResult:
        found = SearchResult.blank(turn)
        nodes = np.zeros(len(turn.rows), np.int64)
        states = self.imagined(turn).positions["states"]

        def search_part(start: int, stop: int) -> None:
            rows = slice(start, stop)
            nodes[start] = self.search_rows(states[rows], limits, found.part(rows))

        run_split(search_part, len(nodes), self.threads)
        self.nodes = int(nodes.sum())
        return found

    def search_rows(self, states: np.ndarray, limits: SearchLimits, found: SearchResult) -> int:
        """On one thread. Returns the steps played."""
        return self.run(states, self.new_stack(), limits, found)

    def run(self, states: np.ndarray, stack: SearchStack, limits: SearchLimits, found: SearchResult) -> int:
        stack.counters["nodes"] = stack.counters["leaves"] = 0
        is_complete = self._search(states, stack, self.side.data, limits, *found)
        self.side.definition.require_listed(stack.dice)
        if not is_complete:
            raise self.too_large(f"a move takes over {MAX_NODES:,} nodes", stack, limits)
        return int(stack.counters["nodes"][0])

    def too_large(self, excess: str, stack: SearchStack, limits: SearchLimits) -> UserError:
        """The refusal of a search that has stopped with this stack."""
        outcomes = int(stack.dice["listed"].max())
        if limits.last_depth == 1 or limits.nodes:  # a budget fails only at the first depth
            return TooManyOutcomes(
                f"{self.name}: one step has too many outcomes: {excess} at depth 1. {SAMPLE_INSTEAD}"
            )
        advice = "lower the depth, or give alphabeta a budget of nodes or ms"
        if outcomes >= MANY_OUTCOMES:
            advice = f"lower the depth, since one step has {outcomes:,} outcomes or more. {SAMPLE_INSTEAD}"
        return UserError(f"{self.name}: {excess} at depth {limits.last_depth}; {advice}")

    def new_stack(self, leaves: int = 0, table_size: float = 0) -> SearchStack:
        game = self.side
        levels = self.limits.last_depth + 1
        actions = self.side.action_space.size
        return SearchStack(
            states=np.zeros((levels, game.state_size), game.state_dtype),
            dice=make_dice(levels),
            partial=np.zeros((levels, MAX_CHOICES)),
            moves=np.zeros((levels, actions + 1), np.int64),
            move_scores=np.zeros((levels, actions)),
            vectors=np.zeros((levels, 3, len(game.players))) if game.has_general_payoffs else None,
            mask=np.zeros(actions, np.bool_),
            table=empty_table(table_size),
            counters=np.zeros(1, (np.record, COUNTERS)),
            leaves=np.empty((leaves, game.state_size), game.state_dtype),
            leaf_values=np.zeros((leaves, *game.value_shape)),
            **self.reward.model_dump(exclude={"scale"}),
        )
