"""Depth-limited search, for any game whose outcomes can be listed."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import numpy as np
from pydantic import Field

from sparring.baselines.agent import Turn, ValueAgent
from sparring.configs.options import Options
from sparring.envs.compiling import template
from sparring.envs.contract import PLAYING, copy_state, heuristic, legal, no_heuristic, step
from sparring.envs.dice import first_outcome, make_dice, next_outcome
from sparring.envs.game import with_rules
from sparring.envs.playable import Playable
from sparring.threads import run_split

MAX_DEPTH = 12


class SearchOptions(Options):
    depth: int = Field(2, ge=1, le=MAX_DEPTH)
    """Whole steps to look ahead."""
    evaluation: Literal["heuristic", "score"] = "heuristic"
    """How leaves are judged: by the score alone, or by the score plus the game's heuristic."""


class Path(NamedTuple):
    """The line of play being searched: a state and listing dice for each number of steps left."""

    states: np.ndarray
    dice: np.ndarray
    actions: int
    discount: float


@template
def expected_value(path: Path, data: Any, depth: int, action: int) -> float:
    """The expected return over `depth` steps from `path.states[depth]`, the first being `action`."""
    after, dice = path.states[depth - 1], path.dice[depth]
    total, more = 0.0, True
    first_outcome(dice)
    while more:
        copy_state(path.states[depth], after)
        reward, result = step(after, data, action, dice)
        future = 0.0
        if result == PLAYING and depth == 1:
            future = heuristic(after, data)
        elif result == PLAYING:
            future = -np.inf
            for reply in range(path.actions):
                if legal(after, data, reply):
                    future = max(future, expected_value(path, data, depth - 1, reply))
        total += dice.probability * (reward + path.discount * future)
        more = next_outcome(dice)
    return total


@template
def expectimax(states: np.ndarray, masks: np.ndarray, path: Path, data: Any, values: np.ndarray) -> None:
    depth = len(path.states) - 1
    for row in range(len(states)):
        copy_state(states[row], path.states[depth])
        for action in range(path.actions):
            if masks[row, action]:
                values[row, action] = expected_value(path, data, depth, action)


class Expectimax(ValueAgent):
    """Looks a few steps ahead, averaging over chance and the opponents' scripted choices."""

    name = "expectimax"
    Options = SearchOptions
    search: Callable[..., None] = staticmethod(expectimax)

    def __init__(self, game: Playable, options: SearchOptions, threads: int = 1) -> None:
        super().__init__(game, options, threads)
        self.ruled, self.depth = with_rules(game, self.name), options.depth
        leaves = self.ruled.rules.heuristic if options.evaluation == "heuristic" else no_heuristic
        self._search = self.ruled.compile(self.search, heuristic=leaves)

    def values(self, turn: Turn) -> np.ndarray:
        values = np.zeros(turn.masks.shape)
        run_split(self._search_rows, len(values), self.threads, turn, values)
        return values

    def _search_rows(self, start: int, stop: int, turn: Turn, values: np.ndarray) -> None:
        game, rows = self.ruled, slice(start, stop)
        states = np.zeros((self.depth + 1, game.state_size), game.state_dtype)
        path = Path(states, make_dice(self.depth + 1), len(game.actions), float(game.discount))
        self._search(turn.positions["states"][rows], turn.masks[rows], path, game.data, values[rows])
        game.require_listed(path.dice)
