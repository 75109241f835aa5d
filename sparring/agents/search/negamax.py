"""The depth-first search behind expectimax, minimax and alphabeta. Every value is that of the player to move.

With general payoffs, expectimax is max-n (Luckhardt and Irani, 1986): a value for each player passes up. The other two
are paranoid (Sturtevant and Korf, 2000): they see a duel for the root player's payoff, between it and all the others.
"""

from typing import Any, NamedTuple

import numpy as np

from sparring.agents.agent import TIE
from sparring.agents.search.transpositions import settles, slot_of, state_digest
from sparring.envs.core.contract import PLAYING, State, copy_state, heuristic, step, to_move, turn_sign
from sparring.envs.core.dice import NOBODY, Dice, first_outcome, next_outcome
from sparring.envs.core.jit.compiling import builtin_rule, template
from sparring.envs.core.kernels import list_legal
from sparring.envs.core.payoffs import GENERAL, add_scaled, share_out, step_each
from sparring.envs.rewards import with_bonus

MAX_NODES = 100_000_000  # for one move without a budget: about ten seconds
ANY: Any = np.int64(-1)  # a literal would compile `best_value` twice, which crashes when loaded from the cache
SORTED_FROM = 3  # nearer the leaves, judging every move first costs more than it saves
PAID, MEAN, BEST = range(3)  # a level's vectors: its last step's rewards, its move's value so far, and the best move's

# Placeholders: whether the choices made with `decide` are minimised or averaged over, and whether to prune.
MINIMISES = PRUNES = False

COUNTERS = np.dtype(
    [
        ("nodes", np.int64),  # steps played
        ("limit", np.int64),  # the count at which to give up
        ("leaves", np.int64),
        ("root_player", np.int64),
        ("salt", np.uint64),  # sets this move's entries in the table apart from those of earlier moves
        ("has_move", np.bool_),
        ("is_late", np.bool_),  # set by a timer
    ],
    align=True,
)


class SearchStack(NamedTuple):
    """The line of play being searched, with a row for each number of steps left. Row 0 of `moves` is the root's."""

    states: np.ndarray
    dice: np.ndarray
    partial: np.ndarray  # the value so far of each choice within a step, or NaN
    moves: np.ndarray  # the legal actions, and in a last column the one that last caused a cut-off
    move_scores: np.ndarray  # by which they are ordered
    vectors: Any  # [steps left, PAID or MEAN or BEST, player], or None in a duel, whose calls an array would slow
    mask: np.ndarray
    table: np.ndarray
    counters: np.ndarray  # [1]
    leaves: np.ndarray  # for a guide: the leaves in the order met, and their values
    leaf_values: np.ndarray
    discount: float
    win: float  # extra points
    loss: float


class SearchLimits(NamedTuple):
    """The depths to search to, one after another, within a budget of nodes for each position."""

    first_depth: int
    last_depth: int
    nodes: int
    values_all: bool  # or else a move that is not among the best may get only an upper bound
    favours_early: bool  # ties go to the move that was best at the depths before: the quickest win, the slowest loss


@template
def side_to_move(stack: SearchStack, state: State, data: Any) -> int:
    if GENERAL:
        return int(to_move(state, data) != stack.counters[0].root_player)
    return to_move(state, data)


@template
def for_side(stack: SearchStack, payoffs: np.ndarray, side: int) -> float:
    return turn_sign(0, side) * payoffs[stack.counters[0].root_player]


@template
def play(stack: SearchStack, depth: int, state: State, data: Any, action: int, dice: Dice) -> tuple[float, int]:
    """`step`, with the reward of the side that moves."""
    if GENERAL:
        side = side_to_move(stack, state, data)
        payoffs = stack.vectors[depth, PAID]
        result = step_each(state, data, action, dice, payoffs)
        return for_side(stack, payoffs, side), result
    return step(state, data, action, dice)


@template
def leaf_value(stack: SearchStack, state: State, data: Any) -> float:
    """A placeholder too: a guided search binds its own."""
    if GENERAL:
        share_out(heuristic(state, data), to_move(state, data), stack.vectors[0, BEST])
        return for_side(stack, stack.vectors[0, BEST], side_to_move(stack, state, data))
    return heuristic(state, data)


@builtin_rule
def out_of_budget(counters: Any) -> bool:
    return (counters.nodes >= counters.limit) | (counters.is_late & counters.has_move)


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
def for_mover(stack: SearchStack, depth: int, data: Any, outcome: float, result: int) -> float:
    """The mover's value of the outcome just searched. Max-n takes it from all the players', which it adds up too."""
    if GENERAL and not MINIMISES:
        values = stack.vectors[depth, PAID]
        if result == PLAYING:
            add_scaled(values, stack.discount, stack.vectors[depth - 1, BEST])
        add_scaled(stack.vectors[depth, MEAN], stack.dice[depth].probability, values)
        return values[to_move(stack.states[depth], data)]
    return outcome


@template
def end_move(stack: SearchStack, depth: int, value: float, best: float) -> bool:
    """Whether the move is the best so far. In max-n a tie matters to the others, so rounding must not decide it."""
    if GENERAL and not MINIMISES:
        is_best = value > best + TIE
        vectors = stack.vectors[depth]
        for player in range(vectors.shape[1]):
            if is_best:
                vectors[BEST, player] = vectors[MEAN, player]
            vectors[MEAN, player] = 0.0
        return is_best
    return value > best


@builtin_rule
def take_best(moves: np.ndarray, move_scores: np.ndarray, index: int, count: int) -> int:
    """A step of a selection sort, since a cut-off often leaves the rest unneeded."""
    best = index
    for other in range(index + 1, count):
        best = other if move_scores[other] > move_scores[best] else best
    moves[index], moves[best] = moves[best], moves[index]
    move_scores[index], move_scores[best] = move_scores[best], move_scores[index]
    return moves[index]


@template
def rank_moves(stack: SearchStack, data: Any, depth: int, count: int, first_move: int) -> None:
    """The table's move or the killer move comes first, and the others by how their first outcome looks."""
    if not PRUNES or count <= 1:
        return
    state = stack.states[depth]
    after = stack.states[depth - 1]
    dice = stack.dice[depth]
    for index in range(count):
        action = stack.moves[depth, index]
        score = 0.0
        if action == first_move:
            score = np.inf
        elif depth >= SORTED_FROM:
            copy_state(state, after)
            first_outcome(dice)
            score, result = play(stack, depth, after, data, action, dice)
            if result == PLAYING:
                sign = turn_sign(side_to_move(stack, state, data), side_to_move(stack, after, data))
                score += sign * leaf_value(stack, after, data)
        stack.move_scores[depth, index] = score


@builtin_rule
def window(dice: Dice, partial: np.ndarray, alpha: float, beta: float) -> tuple[float, float]:
    """The values of an outcome that matter. An average needs exact values, so no bound passes through chance."""
    if is_all_min_nodes(dice):
        return alpha, least_so_far(dice, partial, beta)
    return -np.inf, np.inf


@builtin_rule
def kept_outside(bound: float, floor: float, ceiling: float, is_upper: bool) -> float:
    """Rounding must not carry a bound into the window."""
    return min(bound, floor) if is_upper else max(bound, ceiling)


@template
def best_value(stack: SearchStack, data: Any, depth: int, only: int, alpha: float, beta: float) -> tuple[float, bool]:
    """The value of `stack.states[depth]`, or of `only` that move there, and whether finished games alone decide it.

    A value outside (alpha, beta) may be only a bound.
    """
    state = stack.states[depth]
    after = stack.states[depth - 1]
    dice = stack.dice[depth]
    partial = stack.partial[depth]
    moves = stack.moves[depth]
    counters = stack.counters[0]
    side = side_to_move(stack, state, data)
    if out_of_budget(counters):
        return 0.0, False
    uses_table = PRUNES and only == ANY and depth > 1
    key = state_digest(state, data) if uses_table else np.uint64(0)
    entry = stack.table[slot_of(stack.table, key)]
    is_known = uses_table and entry.key == key ^ counters.salt
    if is_known and settles(entry, depth, alpha, beta):
        return entry.value, entry.is_proven
    first_move = entry.action if is_known else moves[-1]
    moves[0] = only
    count = list_legal(state, data, stack.mask, moves) if only == ANY else 1
    rank_moves(stack, data, depth, count, first_move)

    best = -np.inf
    choice = 0
    are_proven = True
    for index in range(count):
        action = take_best(moves, stack.move_scores[depth], index, count) if PRUNES else moves[index]
        value = 0.0
        is_proven = True
        more = True
        first_outcome(dice)
        while more:
            copy_state(state, after)
            reward, result = play(stack, depth, after, data, action, dice)
            counters.nodes += 1
            outcome = with_bonus(reward, result, stack.win, stack.loss)
            floor, ceiling = window(dice, partial, max(alpha, best), beta) if PRUNES else (-np.inf, np.inf)
            if result == PLAYING:
                discount = stack.discount * turn_sign(side, side_to_move(stack, after, data))
                if depth == 1:
                    outcome += discount * leaf_value(stack, after, data)
                    is_proven = False
                else:
                    at_floor = (floor - outcome) / discount
                    at_ceiling = (ceiling - outcome) / discount
                    low = min(at_floor, at_ceiling)
                    high = max(at_floor, at_ceiling)
                    future, is_final = best_value(stack, data, depth - 1, ANY, low, high)
                    is_proven = is_proven and is_final
                    outcome += discount * future
                    is_bound = PRUNES and not low < future < high
                    is_upper = (future <= low) == (discount > 0)
                    outcome = kept_outside(outcome, floor, ceiling, is_upper) if is_bound else outcome
            if outcome <= floor:
                value = outcome
                partial[: dice.made] = np.nan
                break
            outcome = for_mover(stack, depth, data, outcome, result)
            value = fold(dice, partial, outcome) if MINIMISES else value + dice.probability * outcome
            more = next_outcome(dice) and not out_of_budget(counters)
        are_proven &= is_proven
        if end_move(stack, depth, value, best):
            best = value
            choice = action
        if best >= beta:
            moves[-1] = action
            are_proven = is_proven
        if best >= beta or out_of_budget(counters):
            break
    if uses_table and not out_of_budget(counters):
        entry.key = key ^ counters.salt
        entry.value = best
        entry.action = choice
        entry.depth = depth
        entry.bound = int(best >= beta) - int(best <= alpha)
        entry.is_proven = are_proven
    return best, are_proven


@template
def value_moves(stack: SearchStack, root: State, data: Any, depth: int, count: int, values_all: bool) -> bool:
    """Replaces the score of each of the root's moves by its value at this depth. Says whether all are proven."""
    moves = stack.moves[0]
    move_scores = stack.move_scores[0]
    alpha = -np.inf
    are_proven = True
    copy_state(root, stack.states[depth])
    for index in range(count):
        action = take_best(moves, move_scores, index, count) if PRUNES else moves[index]
        move_scores[index], is_proven = best_value(stack, data, depth, action, alpha, np.inf)
        are_proven &= is_proven
        if PRUNES and not values_all:  # a move that ties with the best must still get its exact value
            alpha = max(alpha, move_scores[index] - TIE * (2 + abs(move_scores[index])))
    return are_proven


@builtin_rule
def mark_best(values: np.ndarray, moves: np.ndarray, favours_marked: bool, marks: np.ndarray) -> None:
    best = -np.inf
    are_marked = False
    for action in moves:
        best = max(best, values[action])
    for action in moves:
        are_marked |= favours_marked and marks[action] and values[action] >= best - TIE
    for action in moves:
        marks[action] = values[action] >= best - TIE and (marks[action] or not are_marked)


@template
def search(
    states: np.ndarray,
    stack: SearchStack,
    data: Any,
    limits: SearchLimits,
    values: np.ndarray,
    best: np.ndarray,
    depths: Any,
) -> bool:
    """Writes each position's action values, its best actions and the depth reached. False if one took too long."""
    counters = stack.counters[0]
    moves = stack.moves[0]
    for row in range(len(states)):
        count = list_legal(states[row], data, stack.mask, moves)
        began = counters.nodes
        counters.limit = began + MAX_NODES
        counters.has_move = False
        counters.root_player = to_move(states[row], data)
        counters.salt += np.uint64(1)
        stack.move_scores[0, :count] = 0.0
        for depth in range(1, limits.last_depth + 1):
            stack.moves[depth, -1] = ANY
            stack.partial[depth] = np.nan
        for depth in range(limits.first_depth, limits.last_depth + 1):
            is_proven = value_moves(stack, states[row], data, depth, count, limits.values_all)
            if out_of_budget(counters):
                if limits.nodes == 0 or not counters.has_move:
                    return False
                break
            for index in range(count):
                values[row, moves[index]] = stack.move_scores[0, index]
            mark_best(values[row], moves[:count], limits.favours_early, best[row])
            counters.limit = began + (limits.nodes or MAX_NODES)
            counters.has_move = True
            depths[row] = depth
            if is_proven or (count == 1 and not limits.values_all):
                break
    return True
