"""A game enumerated in full: every reachable state, and where each action leads."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array, dok_array

from sparring.envs.core.contract import LOSS, PLAYING, WIN, State, copy_state, step, to_move, turn_sign
from sparring.envs.core.dice import first_outcome, make_dice, next_outcome
from sparring.envs.core.game import MANY_OUTCOMES, SAMPLE_INSTEAD
from sparring.envs.core.interface.transitions import TransitionTable
from sparring.envs.core.jit.compiling import template
from sparring.envs.core.kernels import begin_episode, require_action, write_mask
from sparring.envs.core.side import Side
from sparring.errors import UserError
from sparring.models.index import ABSENT, Index, add, add_each
from sparring.system.memory import process_memory

MAX_STATES = 2_500_000
MAX_STATE_BYTES = 2**31
MAX_TRANSITIONS = 100_000_000
TRANSITION_BYTES = 12
MEMORY_SHARE = 0.25  # for the states, and as much for the transitions. Solving needs the rest


@dataclass(frozen=True)
class MDP:
    """Tables shaped [state, action]. A finished game is not a state."""

    index: Index
    start: np.ndarray  # the chance of beginning in each state
    signs: np.ndarray  # for each state: 1 if the first player is to move, and otherwise -1
    legal: np.ndarray
    rewards: np.ndarray  # expected, and the mover's
    ends: np.ndarray  # the chance that this step ends the game
    wins: np.ndarray  # and that the first player then has won
    transitions: csr_array  # [state * actions + action, next state]
    has_opponent_nodes: bool  # some step calls `decide`

    def expected_next(self, values: np.ndarray) -> np.ndarray:
        """The expected value of the next state, for each state and action."""
        return (self.transitions @ values).reshape(self.legal.shape)

    def expected_next_for_mover(self, values: np.ndarray) -> np.ndarray:
        """The same for values that belong to whoever is to move."""
        expected_next = self.expected_next(self.signs * values)
        return np.multiply(expected_next, self.signs[:, None], out=expected_next)

    def policy_transitions(self, policy: np.ndarray) -> csr_array:
        """The chances of going from state to state under a policy."""
        return self.transitions[np.arange(len(policy)) * self.legal.shape[1] + policy]


class Enumeration(NamedTuple):
    start: np.ndarray
    signs: np.ndarray
    legal: np.ndarray
    rewards: np.ndarray
    ends: np.ndarray
    wins: np.ndarray
    row_ends: np.ndarray  # how many transitions there are up to each state and action
    successors: np.ndarray
    chances: np.ndarray
    has_opponent_nodes: np.ndarray  # [1]


@template
def list_starts(index: Index, tables: Enumeration, data: Any, state: State, dice: np.ndarray) -> bool:
    first_outcome(dice[0])
    while True:
        begin_episode(state, data, dice[0])
        number = add(index, state)
        if number == ABSENT:
            return False
        tables.start[number] += dice[0].probability
        if not next_outcome(dice[0]):
            return True


@template
def list_states(index: Index, tables: Enumeration, data: Any, after: State, dice: np.ndarray) -> bool:
    """Visits the states in the order in which they are found. False if they don't fit."""
    state, listed, actions = 0, 0, tables.legal.shape[1]
    while state < index.size[0] and not dice[0].unlistable:
        write_mask(index.keys[state], data, tables.legal[state])
        require_action(tables.legal[state])
        sign = tables.signs[state] = turn_sign(0, to_move(index.keys[state], data))
        for action in range(actions):
            more = tables.legal[state, action]
            first_outcome(dice[0])
            while more:
                copy_state(index.keys[state], after)
                reward, result = step(after, data, action, dice[0])
                chance = dice[0].probability
                tables.rewards[state, action] += chance * reward
                tables.ends[state, action] += chance * (result != PLAYING)
                tables.wins[state, action] += chance * (result == (WIN if sign > 0 else LOSS))
                for choice in range(dice[0].made):
                    tables.has_opponent_nodes[0] |= dice[0].opponent_node[choice]
                if result == PLAYING:
                    successor = add(index, after)
                    if successor == ABSENT or listed == len(tables.chances):
                        return False
                    tables.successors[listed], tables.chances[listed] = successor, chance
                    listed += 1
                more = next_outcome(dice[0])
            tables.row_ends[state * actions + action + 1] = listed
        state += 1
    return True


@lru_cache(maxsize=1)
def enumerate_mdp(game: Side, origin: bytes | None) -> MDP:
    """The states that can be reached from the game's start, or from the state whose bytes are `origin`."""
    scratch, dice, actions = np.zeros(game.state_size, game.state_dtype), make_dice(1), game.action_space.size
    room = int(MEMORY_SHARE * process_memory())
    limit = max(1, min(MAX_STATES, min(MAX_STATE_BYTES, room) // (scratch.nbytes + 32 * actions)))
    most_transitions = min(MAX_TRANSITIONS, room // TRANSITION_BYTES)
    index = Index.empty(limit, game.state_size, game.state_dtype)
    tables = Enumeration(
        np.zeros(limit),
        np.zeros(limit),
        np.zeros((limit, actions), np.bool_),
        np.zeros((limit, actions)),
        np.zeros((limit, actions)),
        np.zeros((limit, actions)),
        np.zeros(limit * actions + 1, np.int32),
        np.zeros(most_transitions, np.int32),
        np.zeros(most_transitions),
        np.zeros(1, np.uint8),
    )
    arguments = (index, tables, game.data, scratch, dice)
    if origin:
        tables.start[add_each(index, np.frombuffer(origin, game.state_dtype)[None].copy())] = 1
    fits = (origin or game.compile(list_starts)(*arguments)) and game.compile(list_states)(*arguments)
    game.definition.require_listed(dice)
    if not fits and (outcomes := int(dice["listed"][0])) >= MANY_OUTCOMES:
        raise UserError(
            f"this {game.name} is too large to solve: one step has too many outcomes, {outcomes:,} or more. "
            f"{SAMPLE_INSTEAD}"
        )
    if not fits:
        excess = f"{limit:,} states" if index.size[0] == limit else f"{most_transitions:,} transitions"
        raise UserError(f"this {game.name} is too large to solve: it has over {excess}. Try a smaller one, or a search")
    states = int(index.size[0])
    row_ends = tables.row_ends[: states * actions + 1]
    entries = (tables.chances[: row_ends[-1]], tables.successors[: row_ends[-1]], row_ends)
    start, signs, masks, rewards, ends, wins = (table[:states] for table in tables[:6])
    transitions = csr_array(entries, shape=(states * actions, states))
    return MDP(index, start, signs, masks, rewards, ends, wins, transitions, bool(tables.has_opponent_nodes[0]))


def tabulated_mdp(table: TransitionTable, actions: int) -> MDP:
    """A state's key is its number in the table. Nothing there tells a win from a loss."""
    numbers = {state: number for number, state in enumerate(table.outcomes)}
    shape = (len(numbers), actions)
    legal = np.zeros(shape, np.bool_)
    rewards = np.zeros(shape)
    ends = np.zeros(shape)
    transitions = dok_array((legal.size, len(numbers)))
    for state, number in numbers.items():
        for action, outcomes in table.outcomes[state].items():
            legal[number, action] = True
            for (after, reward), chance in outcomes.items():
                rewards[number, action] += chance * reward
                if after is None:
                    ends[number, action] += chance
                else:
                    transitions[number * actions + action, numbers[after]] += chance
    return MDP(
        index=Index.of(np.array([[state] for state in numbers], np.int64)),
        start=np.array([table.starts.get(state, 0.0) for state in numbers]),
        signs=np.ones(len(numbers)),
        legal=legal,
        rewards=rewards,
        ends=ends,
        wins=np.zeros(shape),
        transitions=transitions.tocsr(),
        has_opponent_nodes=False,
    )
