"""Exact answers, by value or policy iteration. In a turn-based game, each player plays best."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache, reduce
from itertools import count
from typing import Any, Literal

import numpy as np
from pydantic import Field
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from sparring.agents.agent import Agent, Decision, ValueAgent, only_first
from sparring.agents.exact import cfr, max_n
from sparring.agents.exact.equilibrium import USUAL_METHOD, EquilibriumPlayer, needs_equilibrium
from sparring.agents.exact.mdp import MDP, enumerate_mdp, tabulated_mdp
from sparring.configs.options import Options
from sparring.envs.core.contract import State
from sparring.envs.core.interface.env import Env
from sparring.envs.core.interface.needs import require, solvable
from sparring.envs.registry import GameLike, make_game
from sparring.errors import UserError
from sparring.models.index import ABSENT, find_each

# Relative to the largest value.
CONVERGENCE_TOLERANCE = 1e-13
TIE_TOLERANCE = 1e-10
MAX_SWEEPS = 200_000


class SolveOptions(Options):
    method: Literal["value", "policy", "cfr", "cfr+", "dcfr", "pcfr+"] | None = None
    """Value or policy iteration, or one of the CFR family, which finds an equilibrium where something is hidden or two
    sides choose at once. By default value, or dcfr in a game with hidden information."""
    sweeps: int | None = Field(None, ge=0, le=MAX_SWEEPS)
    """Stop after this many sweeps, or improvements of the policy. By default, at convergence."""

    def cfr_method(self, game: Env) -> str | None:
        """The one of that family to use, if any."""
        if self.method:
            return self.method if self.method in cfr.METHODS else None
        return USUAL_METHOD if needs_equilibrium(game) else None


@dataclass(frozen=True, repr=False)
class Solution:
    """The mover's values after some sweeps. Q-values and the policy look one step ahead onto them."""

    game: Env
    mdp: MDP
    values: np.ndarray
    sweeps: int

    @cached_property
    def q(self) -> np.ndarray:
        return _q_values(self.mdp, self.game.discount, self.values)

    @cached_property
    def choices(self) -> np.ndarray:
        """Marks, of the best actions, those that end the game soonest: stalling can tie with winning.

        Of two players, the one who is behind holds out longest, and in an even position any best action will do.
        """
        best, wants_end = self._best_actions()
        if np.count_nonzero(best[wants_end != 0]) == np.count_nonzero(wants_end):
            return best
        barred = np.where(best, 0.0, -np.inf)
        steps = np.zeros(len(best))  # expected, until the end
        for _ in range(max(self.game.max_steps, 1000)):
            merits = barred - wants_end[:, None] * (1 + self.game.discount * self.mdp.expected_next(steps))
            before = steps
            steps = -wants_end * _best(merits)
            if np.abs(steps - before).max() < 1e-9:
                break
        return merits == _best(merits)[:, None]

    def _best_actions(self) -> tuple[np.ndarray, np.ndarray]:
        """Marks them, and says for each state whether its mover wants the end soon (1), late (-1) or neither (0)."""
        tied = TIE_TOLERANCE * _max_abs(self.values)
        best = self.q >= _best(self.q)[:, None] - tied
        wants_end = np.sign(self.values) * (np.abs(self.values) > tied) if self.game.players else np.ones(len(best))
        return best, wants_end

    @cached_property
    def policy(self) -> np.ndarray:
        return self.choices.argmax(axis=1)

    @property
    def start_values(self) -> list[float]:
        """Each player's."""
        value = float(self.mdp.start @ (self.mdp.signs * self.values)) + 0.0
        return [value, 0.0 - value] if self.game.players else [value]

    @property
    def value(self) -> float:
        """The first player's."""
        return self.start_values[0]

    @cached_property
    def value_within_limit(self) -> float | None:
        """In a game with a table and a step limit, that of a player who counts the steps."""
        table = self.game.transition_table
        if not table or not table.step_limit or table.step_limit > MAX_SWEEPS:
            return None
        values, _ = _value_iteration(self.mdp, self.game.discount, table.step_limit)
        return float(self.mdp.start @ values)

    @cached_property
    def win_rate(self) -> float | None:
        """The first player's."""
        return self._win_rate(0)

    @cached_property
    def win_rates(self) -> list[float | None]:
        return [self.win_rate, *map(self._win_rate, range(1, len(self.game.players)))]

    def _win_rate(self, player: int) -> float | None:
        if not (self.game.has_wins and self.mdp.tells_wins):
            return None
        return min(1.0, round(self._chance_to_win(player), 10))

    def _chance_to_win(self, player: int) -> float:
        chances = _evaluate(self.mdp, self.policy, self.mdp.wins[..., player], 1.0, np.zeros(len(self.values)))
        return float(self.mdp.start @ chances)

    @property
    def opponent(self) -> str | None:
        """Whom the values are against. Unless the players take turns, it is the game's own script."""
        if self.game.players:
            return "the other player, playing best"
        if self.game.transition_table:
            return None
        game = self.game.exact_model.definition
        if game.scripted_opponent:
            return game.scripted_opponent
        sides = " and ".join(side for side, seat in game.seats.items() if seat.opposes and seat.units)
        if self.mdp.has_opponent_nodes:
            return f"{sides or 'the other side'}, choosing at random by the weights in the game's rules"
        return f"{sides}, as scripted in the game's rules" if sides else None

    def numbers(self, states: np.ndarray) -> np.ndarray:
        return find_each(self.mdp.index, states)

    def states_at(self, turn: Decision) -> np.ndarray:
        if table := self.game.transition_table:
            return table.states(turn.positions)[:, None].copy()
        if turn.instances is None:
            return turn.positions["states"]
        return self.game.exact_model.states_of(turn.instances)

    def numbers_at(self, turn: Decision) -> np.ndarray:
        numbers = self.numbers(self.states_at(turn))
        if self.game.transition_table and (numbers == ABSENT).any():
            raise UserError(f"{self.game.name} has reached a state to which its table P never leads")
        return numbers

    def __repr__(self) -> str:
        whose = [f" for {player}" for player in self.game.players] or [""]
        lines = [f"{len(self.values):,} states, {self.sweeps:,} sweeps, discount {self.game.discount:g}"]
        if self.opponent:
            lines.append(f"Opponent: {self.opponent}")
        for player, value in zip(whose, self.start_values, strict=True):
            lines.append(f"Value of the start{player}: {value:.9g}")
        if self.value_within_limit is not None:
            lines.append(f"Within the limit of {self.game.max_steps:,} steps: {self.value_within_limit:.9g}")
        for player, rate in zip(whose, self.win_rates, strict=True):
            if rate is not None:
                lines.append(f"Wins{player}: {rate:.4%}")
        return "\n".join(lines)

    def to_dict(self) -> dict[str, Any]:
        results = {name: getattr(self, name) for name in ("value", "win_rate", "sweeps", "opponent")}
        results |= {"values": self.start_values, "win_rates": self.win_rates}
        if self.value_within_limit is not None:
            results["value_within_limit"] = self.value_within_limit
        return {"states": len(self.values), **results}

    def is_earned(self) -> bool:
        """Whether the policy earns its values. If play can be endless, sweeps may settle on some that no play earns."""
        mdp = self.mdp
        values = self.mdp.signs * self.values
        if not _trapped(mdp, self.policy).any():
            return True
        earned = _evaluate(mdp, self.policy, mdp.signs[:, None] * mdp.rewards, 1.0, np.zeros(len(values)))
        return np.allclose(earned, values, atol=1e-6 * _max_abs(values))


@dataclass(frozen=True, repr=False)
class MaxNSolution(Solution):
    """Of a game with general payoffs. It is one equilibrium: another rule for ties might give other values."""

    groups: max_n.Groups
    found: max_n.Values

    @classmethod
    def of(cls, game: Env, mdp: MDP, sweeps: int | None) -> "MaxNSolution":
        groups = max_n.groups_of(mdp)
        found = max_n.iterate(mdp, groups, mdp.legal, mdp.payoffs, game.discount, sweeps)
        return cls(game, mdp, found.values[np.arange(len(mdp.start)), mdp.movers], found.sweeps, groups, found)

    def _q_of(self, player: int) -> np.ndarray:
        return self.mdp.payoffs[..., player] + self.game.discount * self.mdp.expected_next(self.found.values[:, player])

    @cached_property
    def q(self) -> np.ndarray:
        q = np.full(self.mdp.legal.shape, -np.inf)
        for player in range(len(self.game.players)):
            np.copyto(q, self._q_of(player), where=self.mdp.legal & (self.mdp.movers == player)[:, None])
        return q

    def _best_actions(self) -> tuple[np.ndarray, np.ndarray]:
        """The lowest of the mover's best, and any that give every player the same."""
        tied = max_n.tie_tolerance(self.mdp.payoffs)
        best = self.q >= _best(self.q)[:, None] - tied
        lowest = best.argmax(axis=1)[:, None]
        for q in map(self._q_of, range(len(self.game.players))):
            best &= np.abs(q - np.take_along_axis(q, lowest, axis=1)) <= tied
        return best, np.ones(len(best))

    @property
    def start_values(self) -> list[float]:
        return (self.mdp.start @ self.found.values + 0.0).tolist()

    def _earned(self, payoffs: np.ndarray) -> np.ndarray:
        """What the policy gets each player from each state, with no discount."""
        played = self.policy[:, None] == np.arange(self.mdp.legal.shape[1])
        return max_n.iterate(self.mdp, self.groups, played, payoffs, 1.0).values

    @cached_property
    def _wins(self) -> np.ndarray:
        return self.mdp.start @ self._earned(self.mdp.wins)

    def _chance_to_win(self, player: int) -> float:
        return float(self._wins[player])

    def is_earned(self) -> bool:
        values = self.found.values
        if self.found.unsettled:  # which it says itself
            return True
        return np.allclose(self._earned(self.mdp.payoffs), values, atol=1e-6 * _max_abs(values))

    @property
    def opponent(self) -> str:
        return "the others, each playing best for itself"

    def __repr__(self) -> str:
        if not self.found.unsettled:
            return super().__repr__()
        return (
            f"{super().__repr__()}\nNot settled: after {self.sweeps:,} sweeps, the values of {self.found.unsettled:,} "
            f"states still move by up to {self.found.residual:.2g}, so these figures are not exact"
        )

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"unsettled_states": self.found.unsettled, "residual": self.found.residual}


def solve(game: GameLike, method: str | None = None, sweeps: int | None = None) -> Solution:
    """The optimal values under the game's discount, with no step limit."""
    options = SolveOptions.parse({"method": method, "sweeps": sweeps}, "solve")
    side = make_game(game)
    if needs_equilibrium(side):
        raise UserError(
            f"{side.name} hides something, so a position has no value of its own. `solve` finds an equilibrium with "
            "the CFR family, and `evaluate --exploitability` measures how far an agent is from one"
        )
    require(side, "solving", solvable)
    if side.players and options.method == "policy":
        raise UserError("policy iteration can go round in circles when players take turns; use the method value")
    return _solve(side.alone, options, None)


@lru_cache(maxsize=2)
def _solve(game: Env, options: SolveOptions, origin: bytes | None) -> Solution:
    table = game.transition_table
    mdp = tabulated_mdp(table, game.action_space.size) if table else enumerate_mdp(game.exact_model, origin)
    # Between players, play that goes on for ever is a draw.
    must_end = game.discount == 1 and not game.players and (options.sweeps is None or options.method == "policy")
    if must_end and np.isinf(_steps_to_end(mdp)).any():
        raise _endless("from some states no play ends it")
    iterate = _policy_iteration if options.method == "policy" else _value_iteration
    solution: Solution
    if game.has_general_payoffs:
        solution = MaxNSolution.of(game, mdp, options.sweeps)
    else:
        solution = Solution(game, mdp, *iterate(mdp, game.discount, options.sweeps))
    if must_end and _trapped(mdp, solution.policy)[mdp.start > 0].any():
        raise _endless("the best play stalls for ever")
    if game.discount == 1 and game.players and options.sweeps is None and not solution.is_earned():
        raise _endless("a player stalls for ever, waiting for a gain that only a last move could keep")
    return solution


def _value_iteration(mdp: MDP, discount: float, sweeps: int | None) -> tuple[np.ndarray, int]:
    def sweep(values: np.ndarray, number: int) -> np.ndarray:
        q = _q_values(mdp, discount, values)
        better = _best(q)
        if discount == 1 and sweeps is None and number.bit_count() == 1 and mdp.signs.min() > 0:
            _refuse_endless_gain(mdp, q.argmax(axis=1), better > values + TIE_TOLERANCE * _max_abs(values))
        return better

    return _iterate(sweep, np.zeros(len(mdp.start)), sweeps)


def _policy_iteration(mdp: MDP, discount: float, sweeps: int | None) -> tuple[np.ndarray, int]:
    states = np.arange(len(mdp.start))
    values = np.zeros(len(mdp.start))
    # Undiscounted, only a policy that ends the game has values, so the first one heads for the nearest end.
    steps = np.nan_to_num(_steps_to_end(mdp), posinf=len(states))
    rows, successors = mdp.transitions.nonzero()
    approaches = np.bincount(rows, steps[successors] < steps[rows // mdp.legal.shape[1]], mdp.legal.size) > 0
    heads_for_end = mdp.legal & (approaches.reshape(mdp.legal.shape) | (mdp.ends > 0))
    policy = np.where(heads_for_end.any(axis=1), heads_for_end.argmax(axis=1), mdp.legal.argmax(axis=1))
    for improvements in count():
        values = _evaluate(mdp, policy, mdp.rewards, discount, values)
        q = _q_values(mdp, discount, values)
        improves = _best(q) > q[states, policy] + TIE_TOLERANCE * _max_abs(values)
        if improvements == sweeps or not improves.any():
            break
        policy = np.where(improves, q.argmax(axis=1), policy)
        if discount == 1:
            _refuse_endless_gain(mdp, policy, np.ones_like(improves))
    return values, improvements


def _evaluate(mdp: MDP, policy: np.ndarray, rewards: np.ndarray, discount: float, guess: np.ndarray) -> np.ndarray:
    chain = mdp.policy_transitions(policy)
    earned = rewards[np.arange(len(policy)), policy]
    return _iterate(lambda values, _: earned + discount * (chain @ values), guess, None)[0]


def _iterate(
    sweep: Callable[[np.ndarray, int], np.ndarray], values: np.ndarray, sweeps: int | None
) -> tuple[np.ndarray, int]:
    cycle_start = values
    for number in range(1, 1 + (MAX_SWEEPS if sweeps is None else sweeps)):
        before = values
        values = sweep(values, number)
        if sweeps is None and np.abs(values - before).max() <= CONVERGENCE_TOLERANCE * _max_abs(values):
            return values, number
        if sweeps is None and np.array_equal(values, cycle_start):  # they go round in a circle (Brent, 1980)
            break
        if number.bit_count() == 1:
            cycle_start = values
    if sweeps is None:
        raise UserError(f"the values have not settled in {number:,} sweeps; give the game a lower discount")
    return values, sweeps


def _q_values(mdp: MDP, discount: float, values: np.ndarray) -> np.ndarray:
    return np.where(mdp.legal, mdp.rewards + discount * mdp.expected_next_for_mover(values), -np.inf)


def _best(table: np.ndarray) -> np.ndarray:
    return reduce(np.maximum, table.T)  # several times faster than `max` along a short axis


def _max_abs(values: np.ndarray) -> float:
    return float(np.abs(values).max())


def _distances(graph: csr_array, goals: np.ndarray) -> np.ndarray:
    """The fewest steps from each state to one of the goals, or infinity."""
    if not goals.any():
        return np.full(len(goals), np.inf)
    return dijkstra(graph.T, indices=np.flatnonzero(goals), unweighted=True, min_only=True)


def _steps_to_end(mdp: MDP) -> np.ndarray:
    moves = mdp.transitions
    states = len(mdp.start)
    any_action = csr_array(
        (moves.data, moves.indices, moves.indptr[:: mdp.legal.shape[1]]), (states, states), copy=True
    )
    return _distances(any_action, mdp.ends.sum(axis=1) > 0)


def _trapped(mdp: MDP, policy: np.ndarray, exits: Any = False) -> np.ndarray:
    """The states from which the policy reaches neither an end nor one of `exits`."""
    ends = mdp.ends[np.arange(len(policy)), policy] > 0
    return np.isinf(_distances(mdp.policy_transitions(policy), np.logical_or(ends, exits)))


def _refuse_endless_gain(mdp: MDP, policy: np.ndarray, rising: np.ndarray) -> None:
    """If the policy can stay for ever among states whose values all rise, they rise without bound."""
    if _trapped(mdp, policy, ~rising).any():
        raise _endless("playing on for ever earns without bound")


def _endless(reason: str) -> UserError:
    advice = "Give it a discount below 1, as in GAME:discount=0.99, or look only some steps ahead, with `sweeps`"
    return UserError(f"this game never ends: {reason}. {advice}")


class Optimal(ValueAgent):
    """Plays the exact solution of a small game or, where something is hidden, an equilibrium."""

    name = "optimal"
    value_scale = 1.0
    Options = SolveOptions
    needs = (solvable,)

    def __init__(self, game: Env, options: SolveOptions, threads: int = 1) -> None:
        super().__init__(game, options, threads)
        self.solution = solve(game, options.method, options.sweeps)
        self.options = options

    @classmethod
    def variant(cls, game: Env, options: SolveOptions) -> type[Agent]:
        return EquilibriumPlayer if options.cfr_method(game) else cls

    @classmethod
    def incompatibility(cls, game: Env) -> str | None:
        return EquilibriumPlayer.incompatibility(game) if needs_equilibrium(game) else super().incompatibility(game)

    def solution_with(self, state: State) -> tuple[Solution, int]:
        """A solution that covers the state, even one that play never reaches, and the state's number in it."""
        game = self.solution.game
        state = game.exact_model.checked(state)
        number = int(self.solution.numbers(state[None])[0])
        return (self.solution, number) if number != ABSENT else (_solve(game, self.options, state.tobytes()), 0)

    def _solution_at(self, turn: Decision) -> tuple[Solution, int]:
        return self.solution_with(self.solution.states_at(turn)[0])

    def _played(self, solution: Solution, numbers: np.ndarray) -> np.ndarray:
        """Marks the actions that it draws from. A lone player takes the first of its best."""
        choices = solution.choices[numbers]
        return choices if self.game.players else only_first(choices)

    def act(self, state: State | Mapping[str, Any]) -> str:
        turn = self._turn_at(state)
        solution, number = self._solution_at(turn)
        return self.game.actions[turn.choose(self._played(solution, np.array([number])))[0]]

    def action_probabilities(self, state: State | Mapping[str, Any], samples: int = 100) -> dict[str, float]:
        turn = self._turn_at(state)
        solution, number = self._solution_at(turn)
        (played,) = self._played(solution, np.array([number]))
        chances = played / played.sum()
        return {self.game.actions[action]: float(chances[action]) for action in np.flatnonzero(turn.masks)}

    def action_values(self, state: State | Mapping[str, Any]) -> dict[str, float]:
        solution, number = self._solution_at(self._turn_at(state))
        return {name: float(q) for name, q in zip(self.game.actions, solution.q[number], strict=True) if q > -np.inf}

    def values(self, turn: Decision) -> np.ndarray:
        return self.solution.q[self.solution.numbers_at(turn)]

    def pick(self, turn: Decision, values: np.ndarray) -> np.ndarray:
        favourites = self.favourites(turn, values)
        return turn.choose(favourites) if self.game.players else favourites.argmax(axis=1)

    def favourites(self, turn: Decision, values: np.ndarray) -> np.ndarray:
        return self._played(self.solution, self.solution.numbers_at(turn))
