"""An equilibrium of a game with hidden information or simultaneous moves, and the agent that plays it."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from sparring.agents.agent import Agent, Decision, Reasons
from sparring.agents.exact import cfr
from sparring.agents.exact.game_tree import GameTree, digests_of, game_tree, keys_of
from sparring.agents.exact.histories import listable
from sparring.envs.core.interface.env import Env
from sparring.envs.core.interface.needs import discrete_actions
from sparring.errors import UserError

USUAL_METHOD = "dcfr"
TOLERANCE = 1e-6  # of exploitability, as a share of the largest payoff
MOST_WORK = 4e9  # iterations times leaves times players: some tens of seconds
FEWEST_ITERATIONS = 100
MOST_ITERATIONS = 200_000
WORK_AT_ONCE = 1e8  # between two chances for Ctrl-C
MOST_ACTIONS = 2**31


@dataclass(frozen=True, repr=False)
class Equilibrium:
    """CFR's average policy. With three players, or general payoffs, other equilibria may have other values."""

    game: Env
    tree: GameTree
    policy: np.ndarray  # the chance of each sequence's move
    method: str
    sweeps: int
    exploitability: float

    @cached_property
    def _plan(self) -> np.ndarray:
        return cfr.plan_of(self.tree.form, self.policy)

    @property
    def values(self) -> list[float]:
        """Each player's."""
        return cfr.expected(self.tree.form, self._plan, self.tree.form.payoffs).tolist()

    @property
    def value(self) -> float:
        """The first player's."""
        return self.values[0]

    @property
    def win_rates(self) -> list[float] | None:
        return cfr.expected(self.tree.form, self._plan, self.tree.wins).tolist() if self.game.has_wins else None

    @property
    def win_rate(self) -> float | None:
        return self.win_rates[0] if self.win_rates else None

    def __repr__(self) -> str:
        tree = self.tree
        size = f"{sum(tree.information_states):,} information states in {sum(tree.sizes.values()):,} histories"
        lines = [f"{size}, {self.sweeps:,} iterations of {self.method.upper()}"]
        for player, (name, value) in enumerate(zip(tree.players, self.values, strict=True)):
            wins = f", wins {self.win_rates[player]:.4%}" if self.win_rates else ""
            lines.append(f"Value for {name}: {value:z.6g}{wins}")
        lines.append(f"Exploitability: {self.exploitability:.2g} points a game (NashConv / players)")
        return "\n".join(lines)

    def to_dict(self) -> dict[str, Any]:
        names = ("value", "win_rate", "values", "win_rates", "exploitability", "method", "sweeps")
        states = self.tree.information_states
        sizes = {"states": sum(states), "information_states": states, "histories": sum(self.tree.sizes.values())}
        return sizes | self.tree.sizes | {name: getattr(self, name) for name in names}


def needs_equilibrium(game: Env) -> bool:
    """Whether it hides something, and has no table that solves it as it is seen."""
    return game.hidden and bool(game.players or game.simulator or game.is_python_game)


@lru_cache(maxsize=2)
def equilibrium(game: Env, method: str, sweeps: int | None) -> Equilibrium:
    """After that many iterations, or by default once it is within the tolerance or has done the most work."""
    tree = game_tree(game)
    form = tree.form
    found = cfr.Regrets.fresh(form)
    work = form.leaves.size + len(found.plan)
    most = int(np.clip(MOST_WORK / work, FEWEST_ITERATIONS, MOST_ITERATIONS)) if sweeps is None else sweeps
    done = 0
    while True:
        policy = cfr.normalised(form, found.totals)
        exploitability = cfr.exploitability_of(form, policy)
        if done == most or (sweeps is None and exploitability <= TOLERANCE * tree.stakes):
            return Equilibrium(game, tree, policy, method, done, exploitability)
        until = min(most, done + 20 + min(done // 2, int(WORK_AT_ONCE / work)))
        cfr.iterate(form, found, cfr.METHODS.index(method), done, until)
        done = until


class EquilibriumPlayer(Agent):
    """Remembers its own last sequence, and draws its move from the equilibrium's policy."""

    name = "optimal"
    needs = (discrete_actions, listable)
    policy_samples = 0

    def __init__(self, game: Env, options: Any, threads: int = 1) -> None:
        super().__init__(game, options, threads)
        self.options = options
        self.solution = equilibrium(game.alone, options.method or USUAL_METHOD, options.sweeps)
        self.tree = self.solution.tree
        self._sequence_keys = self.tree.owners * MOST_ACTIONS + self.tree.actions  # they rise
        self.place = int(bool(game.simulator) and not game.is_lone_player)  # a seat is the second player

    def begin(self, rows: int) -> None:
        self.memory = {name: np.zeros(rows, np.int64) for name in ("state", "sequence")}

    def probabilities(self, turn: Decision) -> np.ndarray:
        states = self.memory["state"][turn.rows] = self._states_at(turn)
        self._chances = np.zeros(turn.masks.shape)
        self._chances[turn.masks] = self.solution.policy[self.tree.sequences_at(states, turn.masks)]
        return self._chances

    def _states_at(self, turn: Decision) -> np.ndarray:
        digests = digests_of(self.game, turn.positions, turn.masks)
        states: list[Any]
        if turn.movers is None:  # a position without its past: the first information state that looks like it
            states = [next(iter(np.flatnonzero(self.tree.digests == digest)), None) for digest in digests]
        else:
            earlier = self.memory["sequence"][turn.rows]
            keys = keys_of(digests, np.where(earlier > 0, earlier, turn.movers + self.place))
            states = list(map(self.tree.numbers.get, keys.tolist()))
        if None in states:
            raise UserError(f"{self.game.name} has come to a position to which its rules and dice can't lead")
        return np.array(states)

    def choose_actions(self, turn: Decision) -> np.ndarray:
        actions = turn.choose(self.probabilities(turn))
        self.note_played(turn.rows, actions)
        return actions

    def note_played(self, rows: np.ndarray, actions: np.ndarray) -> None:
        keys = self.memory["state"][rows] * MOST_ACTIONS + actions
        self.memory["sequence"][rows] = np.searchsorted(self._sequence_keys, keys)

    def reasons(self, index: int) -> Reasons:
        chances = zip(self.game.actions, self._chances[index].tolist(), strict=True)
        return {action: chance for action, chance in chances if chance}
