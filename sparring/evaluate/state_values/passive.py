"""Passive learning: the values of a fixed policy, from watching it play."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from pydantic import Field

from sparring.agents.registry import make_agent
from sparring.configs.options import Options
from sparring.envs.core.contract import PLAYING, TIMEOUT
from sparring.envs.core.dice import MAX_SEED
from sparring.envs.core.jit.compiling import cached_jit
from sparring.envs.core.side import require_searchable
from sparring.envs.registry import GameLike, make_game
from sparring.envs.returns import discounted_returns
from sparring.errors import UserError
from sparring.evaluate.matches.match_options import MAX_EPISODES
from sparring.evaluate.recording import episodes_per_shard, play_shard
from sparring.models.index import ABSENT, Index, add_each, find_each

MAX_TABLE_BYTES = 2**28


class PassiveOptions(Options):
    method: Literal["monte-carlo", "td"]
    episodes: int = Field(ge=1, le=MAX_EPISODES)
    seed: int = Field(ge=0, le=MAX_SEED)


@dataclass(frozen=True)
class PolicyValues:
    index: Index
    values: np.ndarray
    visits: np.ndarray
    start_value: float

    def of(self, state: np.ndarray) -> float | None:
        """None for a state that gave nothing to learn from."""
        number = find_each(self.index, state[None])[0]
        return float(self.values[number]) if number != ABSENT and self.visits[number] else None


def evaluate_policy(
    game: GameLike, agent: Any, method: str = "monte-carlo", episodes: int = 1000, seed: int = 0
) -> PolicyValues:
    """Estimates the agent's value in each state that it visits, under the game's discount. It plays both colours."""
    options = PassiveOptions.parse({"method": method, "episodes": episodes, "seed": seed}, "values")
    side = require_searchable(make_game(game), "passive learning")
    if side.has_general_payoffs:
        raise UserError(f"passive learning keeps one value for a state, and {side.name} needs one for each player")
    player = make_agent(agent, side)
    size = episodes_per_shard(side)
    rows = MAX_TABLE_BYTES // (side.initial_state().nbytes + 40)
    index = Index.empty(rows, side.state_size, side.state_dtype)
    values = np.zeros(rows)
    visits = np.zeros(rows, np.int64)
    starts = np.zeros(rows)
    for first in range(0, options.episodes, size):
        shard = play_shard(side, player, options.seed, 0.0, range(first, min(first + size, options.episodes)))
        states = add_each(index, shard.positions["states"])
        if (states == ABSENT).any():
            raise UserError(f"these episodes visit over {rows:,} states; ask for fewer")
        np.add.at(starts, states[np.roll(shard.results != PLAYING, 1)], 1 / options.episodes)
        if options.method == "td":
            _temporal_difference(states, shard.rewards, shard.results, shard.signs, side.discount, values, visits)
        else:
            returns = discounted_returns(shard.rewards, shard.results, shard.signs, side.discount)
            _monte_carlo(states, np.where(shard.results == PLAYING, returns, np.nan), values, visits)
    if not visits.any():
        raise UserError("every episode timed out, so no return is known; use the method td")
    return PolicyValues(index, values, visits, float(starts @ values))


@cached_jit
def _monte_carlo(states: np.ndarray, returns: np.ndarray, values: np.ndarray, visits: np.ndarray) -> None:
    """Each state's value is the mean of the returns that followed every visit to it."""
    for row, state in enumerate(states):
        if not np.isnan(returns[row]):
            visits[state] += 1
            values[state] += (returns[row] - values[state]) / visits[state]


@cached_jit
def _temporal_difference(
    states: np.ndarray,
    rewards: np.ndarray,
    results: np.ndarray,
    signs: np.ndarray,
    discount: float,
    values: np.ndarray,
    visits: np.ndarray,
) -> None:
    """TD(0). The rate falls more slowly than 1/n, because early targets rest on values that are still wrong."""
    for row, state in enumerate(states):
        if results[row] == PLAYING:
            future = values[states[row + 1]] if results[row + 1] in (PLAYING, TIMEOUT) else 0.0
            future *= signs[row] * signs[row + 1]
            visits[state] += 1
            values[state] += (rewards[row + 1] + discount * future - values[state]) / visits[state] ** 0.7
