"""Depth-limited search, for any game whose outcomes can be listed."""

from typing import Any, Literal, NamedTuple

import numpy as np
from pydantic import Field

from sparring.agents.agent import Turn, ValueAgent
from sparring.configs.options import Options
from sparring.envs.core.contract import PLAYING, State, copy_state, heuristic, legal, no_heuristic
from sparring.envs.core.dice import MAX_CHOICES, first_outcome, make_dice, next_outcome
from sparring.envs.core.env import Env
from sparring.envs.core.jit.compiling import template
from sparring.envs.core.kernels import CHECKED, STUCK, own_step
from sparring.envs.core.side import require_searchable
from sparring.envs.rewards import Reward, with_bonus
from sparring.errors import UserError
from sparring.system.threads import run_split

MAX_DEPTH = 12
MAX_NODES = 100_000_000  # for one move: about ten seconds


class SearchOptions(Options):
    depth: int = Field(2, ge=1, le=MAX_DEPTH)
    """Whole steps to look ahead."""
    evaluation: Literal["heuristic", "score"] = "heuristic"
    """How leaves are judged: by the score alone, or by the score plus the game's heuristic."""


class ExpectimaxOptions(SearchOptions):
    guide: str | None = None
    """A checkpoint or run whose value judges the leaves instead, with the reward and discount that it learnt."""
    prior: float = Field(0.02, ge=0)
    """With a guide, this times its log-probability of a move is added to the move's value, in the guide's units."""


class SearchStack(NamedTuple):
    """The line of play being searched: a state and enumerating dice for each number of steps left."""

    states: np.ndarray
    dice: np.ndarray
    partial: np.ndarray  # for minimax: the value so far of each choice within a step, or NaN
    nodes: np.ndarray  # [2]: steps played, and the count at which to give up
    leaves: np.ndarray  # for a guide: the leaves in the order met, their values, and [1] how many there were
    leaf_values: np.ndarray
    leaf_count: np.ndarray
    actions: int
    discount: float
    win: float  # extra points
    loss: float


@template
def leaf_value(stack: SearchStack, state: State, data: Any) -> float:
    """A placeholder too: a guided search binds its own."""
    return heuristic(state, data)


@template
def expected_value(stack: SearchStack, data: Any, depth: int, action: int) -> float:
    """The expected return over `depth` steps from `stack.states[depth]`, the first being `action`."""
    after, dice = stack.states[depth - 1], stack.dice[depth]
    total, more = 0.0, True
    first_outcome(dice)
    while more:
        copy_state(stack.states[depth], after)
        reward, result = own_step(after, data, action, dice)
        stack.nodes[0] += 1
        reward = with_bonus(reward, result, stack.win, stack.loss)
        future = 0.0
        if result == PLAYING and depth == 1:
            future = leaf_value(stack, after, data)
        elif result == PLAYING:
            future = -np.inf
            for reply in range(stack.actions):
                if legal(after, data, reply):
                    future = max(future, expected_value(stack, data, depth - 1, reply))
            if CHECKED and future == -np.inf:
                raise UserError(STUCK)
        total += dice.probability * (reward + stack.discount * future)
        more = next_outcome(dice) and stack.nodes[0] < stack.nodes[1]
    return total


action_value = expected_value  # a placeholder: each kind of search binds its own


@template
def search(states: np.ndarray, masks: np.ndarray, stack: SearchStack, data: Any, values: np.ndarray) -> None:
    depth = len(stack.states) - 1
    for row in range(len(states)):
        if stack.nodes[0] >= stack.nodes[1]:
            return
        stack.nodes[1] = stack.nodes[0] + MAX_NODES
        copy_state(states[row], stack.states[depth])
        for action in range(stack.actions):
            if masks[row, action]:
                values[row, action] = action_value(stack, data, depth, action)


class Search(ValueAgent):
    Options: type[SearchOptions] = SearchOptions
    value_scale = 1.0
    bindings: dict[str, Any]

    def __init__(self, game: Env, options: SearchOptions, threads: int = 1) -> None:
        super().__init__(game, options, threads)
        self.side, self.depth = require_searchable(game, self.name), options.depth
        leaves = self.side.rules.heuristic if options.evaluation == "heuristic" else no_heuristic
        self._search = self.side.compile(search, heuristic=leaves, **self.bindings)
        self.reward = Reward(discount=game.discount)
        self.nodes = 0  # steps played in the last call of `values`

    def values(self, turn: Turn) -> np.ndarray:
        values, nodes = np.zeros(turn.masks.shape), np.zeros(len(turn.rows), np.int64)
        run_split(self._search_rows, len(values), self.threads, turn, values, nodes)
        self.nodes = int(nodes.sum())
        return values

    def _search_rows(self, start: int, stop: int, turn: Turn, values: np.ndarray, nodes: np.ndarray) -> None:
        game, rows, stack = self.side, slice(start, stop), self.new_stack(0)
        self._search(turn.positions["states"][rows], turn.masks[rows], stack, game.data, values[rows])
        self.require_complete(stack)
        nodes[start] = stack.nodes[0]

    def require_complete(self, stack: SearchStack) -> None:
        self.side.require_listed(stack.dice)
        if stack.nodes[0] >= stack.nodes[1]:
            raise UserError(
                f"{self.name}: a move takes over {MAX_NODES:,} nodes at depth {self.depth}; lower the depth"
            )

    def new_stack(self, leaves: int) -> SearchStack:
        game, levels = self.side, self.depth + 1
        return SearchStack(
            states=np.zeros((levels, game.state_size), game.state_dtype),
            dice=make_dice(levels),
            partial=np.zeros((levels, MAX_CHOICES)),
            nodes=np.array([0, MAX_NODES]),
            leaves=np.empty((leaves, game.state_size), game.state_dtype),
            leaf_values=np.zeros(leaves),
            leaf_count=np.zeros(1, np.int64),
            actions=game.action_space.size,
            **self.reward.model_dump(exclude={"scale"}),
        )


class Expectimax(Search):
    """Looks a few steps ahead, averaging over chance and the opponents' scripted choices."""

    name = "expectimax"
    Options = ExpectimaxOptions
    bindings = {"action_value": expected_value}
