"""Max-n value iteration: a state has a value for each player, and all are those of the move that is best for the mover.

Of equally good moves the lowest is played, since a tie changes the others' values. Unlike a duel's, the values may
never settle.
"""

from typing import NamedTuple

import numpy as np

from sparring.agents.exact.mdp import MDP
from sparring.envs.core.jit.compiling import builtin_rule, cached_jit

MOST_SWEEPS = 5000  # of one group of states
# Relative to the largest reward.
CONVERGENCE_TOLERANCE = 1e-13
TIE_TOLERANCE = 1e-10


class Groups(NamedTuple):
    """The sets of states that can all lead to each other. Each comes after those that it can lead to."""

    states: np.ndarray
    bounds: np.ndarray  # where each begins, and where the last ends


class Values(NamedTuple):
    values: np.ndarray  # [state, player]
    sweeps: int  # of the group that took the most
    unsettled: int  # the states of the groups that reached the cap
    residual: float  # the most that a value of theirs moved in its last sweep


class _Model(NamedTuple):
    movers: np.ndarray
    legal: np.ndarray
    payoffs: np.ndarray
    row_starts: np.ndarray
    successors: np.ndarray
    chances: np.ndarray
    discount: float
    tie: float
    scratch: np.ndarray  # [2, player]


def groups_of(mdp: MDP) -> Groups:
    moves = mdp.transitions
    return Groups(*_strong_components(moves.indptr[:: mdp.legal.shape[1]].copy(), moves.indices))


def tie_tolerance(payoffs: np.ndarray) -> float:
    return TIE_TOLERANCE * max(payoffs.max(), -payoffs.min())


def iterate(
    mdp: MDP, groups: Groups, legal: np.ndarray, payoffs: np.ndarray, discount: float, sweeps: int | None = None
) -> Values:
    """The values of those `payoffs` when only the `legal` moves are played. With `sweeps`, for that many steps."""
    moves = mdp.transitions
    players = payoffs.shape[2]
    tie = tie_tolerance(payoffs)
    scratch = np.zeros((2, players))
    model = _Model(mdp.movers, legal, payoffs, moves.indptr, moves.indices, moves.data, float(discount), tie, scratch)
    values = np.zeros((len(legal), players))
    if sweeps is None:
        return Values(values, *_settle(model, groups, values, tie * CONVERGENCE_TOLERANCE / TIE_TOLERANCE))
    for _ in range(sweeps):
        _sweep(model, groups.states, values.copy(), values)
    return Values(values, sweeps, 0, 0.0)


@cached_jit
def _strong_components(starts: np.ndarray, successors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Tarjan's algorithm (1972). Within a group too, a state tends to come after those that it leads to."""
    count = len(starts) - 1
    numbers, lowest, path, waiting, states = np.zeros((5, count), np.int32)
    bounds = np.zeros(count + 1, np.int32)
    next_edges = starts.copy()
    met = waits = groups = 0
    for root in range(count):
        path[0] = root
        depth = int(numbers[root] == 0)
        while depth:
            state = path[depth - 1]
            if not numbers[state]:
                met += 1
                numbers[state] = lowest[state] = met
            if next_edges[state] < starts[state + 1]:
                successor = successors[next_edges[state]]
                if numbers[successor]:
                    lowest[state] = min(lowest[state], lowest[successor])
                    next_edges[state] += 1
                else:  # this edge is taken again on the way back
                    path[depth] = successor
                    depth += 1
                continue
            depth -= 1
            waiting[waits] = state
            waits += 1
            if lowest[state] == numbers[state]:
                last = waits
                while waits and numbers[waiting[waits - 1]] >= numbers[state]:
                    waits -= 1
                for place in range(last - waits):
                    states[bounds[groups] + place] = member = waiting[waits + place]
                    lowest[member] = count + 1
                bounds[groups + 1] = bounds[groups] + last - waits
                groups += 1
    return states.copy(), bounds[: groups + 1].copy()


@builtin_rule
def _best_values(model: _Model, state: int, values: np.ndarray) -> None:
    """Leaves them in the scratch's last row."""
    own = model.scratch[0]
    best = model.scratch[1]
    mover = model.movers[state]
    actions = model.legal.shape[1]
    best[mover] = -np.inf
    for action in range(actions):
        if not model.legal[state, action]:
            continue
        row = state * actions + action
        for player in range(len(own)):
            expected = 0.0
            for edge in range(model.row_starts[row], model.row_starts[row + 1]):
                expected += model.chances[edge] * values[model.successors[edge], player]
            own[player] = model.payoffs[state, action, player] + model.discount * expected
        if own[mover] > best[mover] + model.tie:
            for player in range(len(own)):
                best[player] = own[player]


@cached_jit
def _sweep(model: _Model, states: np.ndarray, values: np.ndarray, out: np.ndarray) -> float:
    """Returns the greatest change. `out` may be `values`."""
    change = 0.0
    for state in states:
        _best_values(model, state, values)
        for player in range(values.shape[1]):
            change = max(change, abs(model.scratch[1, player] - values[state, player]))
            out[state, player] = model.scratch[1, player]
    return change


@cached_jit
def _settle(model: _Model, groups: Groups, values: np.ndarray, tolerance: float) -> tuple[int, int, float]:
    most_sweeps = 0
    unsettled = 0
    residual = 0.0
    for group in range(len(groups.bounds) - 1):
        states = groups.states[groups.bounds[group] : groups.bounds[group + 1]]
        sweeps = 0
        change = np.inf
        while change > tolerance and sweeps < MOST_SWEEPS:
            change = _sweep(model, states, values, values)
            sweeps += 1
        most_sweeps = max(most_sweeps, sweeps)
        if change > tolerance:
            unsettled += len(states)
            residual = max(residual, change)
    return most_sweeps, unsettled, residual
