"""Search that assumes the worst of the opponents' choices, and averages over true chance."""

from typing import Any

import numpy as np

from sparring.agents.search.expectimax import Search, SearchStack
from sparring.envs.core.contract import PLAYING, copy_state, heuristic, legal
from sparring.envs.core.dice import NOBODY, Dice, first_outcome, next_outcome
from sparring.envs.core.jit.compiling import builtin_rule, template
from sparring.envs.core.kernels import CHECKED, STUCK, own_step
from sparring.errors import UserError

PRUNE = False  # bound by each agent


@template
def worst_value(stack: SearchStack, data: Any, depth: int, action: int, alpha: float, beta: float) -> float:
    """The value of `action` from `stack.states[depth]`. One outside (alpha, beta) may be only a bound."""
    after, dice, partial = stack.states[depth - 1], stack.dice[depth], stack.partial[depth]
    for choice in range(len(partial)):
        partial[choice] = np.nan
    first_outcome(dice)
    while True:
        copy_state(stack.states[depth], after)
        reward, result = own_step(after, data, action, dice)
        stack.nodes[0] += 1
        # An average needs exact values, so bounds pass only through steps in which chance plays no part.
        bounded = PRUNE and is_all_min_nodes(dice)
        future = 0.0
        if result == PLAYING and depth == 1:
            future = heuristic(after, data)
        elif result == PLAYING:
            low = (alpha - reward) / stack.discount if bounded else -np.inf
            high = (least_so_far(dice, partial, beta) - reward) / stack.discount if bounded else np.inf
            future = -np.inf
            for reply in range(stack.actions):
                if future < high and legal(after, data, reply):
                    floor = max(low, future) if PRUNE else low
                    future = max(future, worst_value(stack, data, depth - 1, reply, floor, high))
            if CHECKED and future == -np.inf:
                raise UserError(STUCK)
        value = reward + stack.discount * future
        if bounded and value <= alpha:
            return value
        value = fold(dice, partial, value)
        if not next_outcome(dice) or stack.nodes[0] >= stack.nodes[1]:
            return value


@builtin_rule
def is_all_min_nodes(dice: Dice) -> bool:
    all_min = True
    for choice in range(dice.made):
        all_min &= (dice.opponent_node[choice] == 1) | (dice.chances[choice] == 1)
    return all_min


@builtin_rule
def least_so_far(dice: Dice, partial: np.ndarray, least: float) -> float:
    for choice in range(dice.made):
        if partial[choice] < least:
            least = partial[choice]
    return least


@builtin_rule
def fold(dice: Dice, partial: np.ndarray, value: float) -> float:
    """Carries an outcome's value up through the step's choices, as far as it completes them."""
    for choice in range(dice.made - 1, -1, -1):
        is_first = np.isnan(partial[choice])
        if dice.opponent_node[choice]:
            value = value if is_first else min(value, partial[choice])
        else:
            value = dice.chances[choice] * value + (0.0 if is_first else partial[choice])
        if dice.next_picks[choice] != NOBODY:
            partial[choice] = value
            break
        partial[choice] = np.nan
    return value


@template
def exact_worst_value(stack: SearchStack, data: Any, depth: int, action: int) -> float:
    return worst_value(stack, data, depth, action, -np.inf, np.inf)


class Minimax(Search):
    """Looks a few steps ahead, and assumes that the opponents do their worst."""

    name = "minimax"
    bindings = {"action_value": exact_worst_value, "PRUNE": False}


class AlphaBeta(Search):
    """Minimax's values, from fewer nodes."""

    name = "alphabeta"
    bindings = {"action_value": exact_worst_value, "PRUNE": True}
