"""Best responses, and counterfactual regret minimisation (Zinkevich et al., 2007), in sequence form.

A policy has a chance for each sequence's move. A plan has the product of a player's own chances up to that move.
"""

from typing import Any, NamedTuple

import numpy as np

from sparring.agents.exact.game_tree import SequenceForm
from sparring.envs.core.jit.compiling import builtin_rule, cached_jit

METHODS = ("cfr", "cfr+", "dcfr", "pcfr+")  # Tammelin (2014); Brown and Sandholm (2019); Farina et al. (2021)
CFR, CFR_PLUS, DISCOUNTED, PREDICTIVE = range(4)
AVERAGING_POWERS = (0, 1, 2, 2)  # of an iteration's number, for its weight in the average


class Regrets(NamedTuple):
    """Each has a number for every sequence."""

    regrets: np.ndarray
    policy: np.ndarray
    plan: np.ndarray
    totals: np.ndarray  # of the plans so far, weighted

    @classmethod
    def fresh(cls, form: SequenceForm) -> "Regrets":
        zeros = np.zeros(form.firsts[-1])
        policy = normalised(form, zeros)
        return cls(zeros, policy, plan_of(form, policy), zeros.copy())


@builtin_rule
def _match(form: SequenceForm, state: int, weights: np.ndarray, policy: np.ndarray) -> None:
    """Regret matching: in proportion to the positive weights, or uniform if there are none."""
    first, last = form.firsts[state], form.firsts[state + 1]
    total = 0.0
    for sequence in range(first, last):
        total += max(weights[sequence], 0.0)
    for sequence in range(first, last):
        policy[sequence] = max(weights[sequence], 0.0) / total if total > 0 else 1 / (last - first)


@builtin_rule
def _extend_plan(form: SequenceForm, state: int, policy: np.ndarray, plan: np.ndarray) -> None:
    reach = plan[form.parents[state]]
    for sequence in range(form.firsts[state], form.firsts[state + 1]):
        plan[sequence] = reach * policy[sequence]


@builtin_rule
def _add_gradient(leaves: np.ndarray, payoffs: np.ndarray, player: int, plan: np.ndarray, out: np.ndarray) -> None:
    own = leaves[player]
    if len(leaves) == 2:  # the usual case is twice as fast without the inner loop
        others = leaves[1 - player]
        for leaf in range(len(own)):
            out[own[leaf]] += payoffs[leaf] * plan[others[leaf]]
        return
    for leaf in range(len(own)):
        weight = payoffs[leaf]
        for other in range(len(leaves)):
            weight *= 1.0 if other == player else plan[leaves[other, leaf]]
        out[own[leaf]] += weight


@cached_jit
def normalised(form: SequenceForm, weights: np.ndarray) -> np.ndarray:
    """The policy that plays in proportion to the weights."""
    policy = np.ones(len(weights))
    for state in range(len(form.movers)):
        _match(form, state, weights, policy)
    return policy


@cached_jit
def plan_of(form: SequenceForm, policy: np.ndarray) -> np.ndarray:
    plan = np.ones(len(policy))
    for state in range(len(form.movers)):
        _extend_plan(form, state, policy, plan)
    return plan


@cached_jit
def gradient(form: SequenceForm, plan: np.ndarray) -> np.ndarray:
    """For each sequence, what the leaves that follow it at once are worth to its player, against the others' plans."""
    out = np.zeros(len(plan))
    for player in range(len(form.leaves)):
        _add_gradient(form.leaves, form.payoffs[player], player, plan, out)
    return out


@cached_jit
def best_response_values(form: SequenceForm, plan: np.ndarray) -> np.ndarray:
    """What each player could get by changing its own policy alone."""
    values = gradient(form, plan)
    for state in range(len(form.movers) - 1, -1, -1):
        values[form.parents[state]] += values[form.firsts[state] : form.firsts[state + 1]].max()
    return values[: len(form.leaves)].copy()


def expected(form: SequenceForm, plan: np.ndarray, payoffs: np.ndarray) -> np.ndarray:
    """Each player's mean of these."""
    return payoffs @ plan[form.leaves].prod(axis=0)


def exploitability_of(form: SequenceForm, policy: np.ndarray) -> float:
    """NashConv over the number of players: what a player gains, on average, by a best response."""
    plan = plan_of(form, policy)
    return max(0.0, float(np.mean(best_response_values(form, plan) - expected(form, plan, form.payoffs))))


@builtin_rule
def _update(form: SequenceForm, state: int, found: Regrets, values: np.ndarray, method: int, kept: float) -> None:
    """Passes the state's value up, and renews its regrets and its policy. `values` then holds what it matches."""
    first, last = form.firsts[state], form.firsts[state + 1]
    value = 0.0
    for sequence in range(first, last):
        value += found.policy[sequence] * values[sequence]
    values[form.parents[state]] += value
    for sequence in range(first, last):
        gain = values[sequence] - value
        regret = found.regrets[sequence] + gain
        if method == DISCOUNTED:
            regret *= kept if regret >= 0 else 0.5
        elif method != CFR:
            regret = max(regret, 0.0)
        found.regrets[sequence] = regret
        values[sequence] = regret + gain if method == PREDICTIVE else regret
    _match(form, state, values, found.policy)


@cached_jit
def iterate(form: SequenceForm, found: Regrets, method: int, done: int, until: int) -> None:
    """The players take turns, and each meets the others' newest policies."""
    states: list[Any] = [np.flatnonzero(form.movers == player) for player in range(len(form.leaves))]
    values = np.zeros(len(found.plan))
    for iteration in range(done + 1, until + 1):
        weight = float(iteration) ** AVERAGING_POWERS[method]
        kept = iteration**1.5 / (iteration**1.5 + 1)
        values[:] = 0.0
        for player in range(len(form.leaves)):
            _add_gradient(form.leaves, form.payoffs[player], player, found.plan, values)
            for state in states[player][::-1]:
                _update(form, state, found, values, method, kept)
            for state in states[player]:
                for sequence in range(form.firsts[state], form.firsts[state + 1]):
                    found.totals[sequence] += weight * found.plan[sequence]
                _extend_plan(form, state, found.policy, found.plan)
