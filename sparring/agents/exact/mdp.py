"""A game enumerated in full: every reachable state, and where each action leads."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array, dok_array

from sparring.envs.core.contract import LOSS, PLAYING, WIN, State, copy_state, step, to_move
from sparring.envs.core.dice import Dice, first_outcome, make_dice, next_outcome
from sparring.envs.core.game import MANY_OUTCOMES, SAMPLE_INSTEAD
from sparring.envs.core.interface.transitions import TransitionTable
from sparring.envs.core.jit.compiling import builtin_rule, template
from sparring.envs.core.kernels import begin_episode, require_action, write_mask
from sparring.envs.core.payoffs import GENERAL, LEVEL, PAYS_EACH, add_scaled, step_each
from sparring.envs.core.side import Side
from sparring.errors import UserError
from sparring.models.index import ABSENT, Index, add, add_each
from sparring.system.memory import process_memory

MAX_STATES = 2_500_000
MAX_GENERAL_STATES = 12_000_000  # max-n sweeps a few states at a time, so it can afford more
MAX_STATE_BYTES = 2**31
MAX_TRANSITIONS = 100_000_000
TRANSITION_BYTES = 12
MEMORY_SHARE = 0.25  # for the states, and as much for the transitions. Solving needs the rest


@dataclass(frozen=True)
class MDP:
    """Tables shaped [state, action]. A finished game is not a state."""

    index: Index
    start: np.ndarray  # the chance of beginning in each state
    movers: np.ndarray  # for each state
    legal: np.ndarray
    rewards: np.ndarray  # expected, and the mover's
    ends: np.ndarray  # the chance that this step ends the game
    wins: np.ndarray  # [state, action, player]: and that the player then has won
    payoffs: np.ndarray  # [state, action, player]: the expected rewards, if they are general
    transitions: csr_array  # [state * actions + action, next state]
    has_opponent_nodes: bool  # some step calls `decide`
    tells_wins: bool  # a last step tells who has won. Totals that players gather on the way are in no state

    @cached_property
    def signs(self) -> np.ndarray:
        """For each state: 1 if the first player is to move, and otherwise -1."""
        return np.where(self.movers == 0, 1.0, -1.0)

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
    movers: np.ndarray
    legal: np.ndarray
    rewards: np.ndarray
    ends: np.ndarray
    wins: np.ndarray
    payoffs: np.ndarray
    row_ends: np.ndarray  # how many transitions there are up to each state and action
    successors: np.ndarray
    chances: np.ndarray
    has_opponent_nodes: np.ndarray  # [1]
    pays_on_the_way: np.ndarray  # [1]: some players get more than others before the end
    paid: np.ndarray  # room for a step's rewards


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


@builtin_rule
def leading_payoff(paid: np.ndarray) -> float:
    """The greatest, or minus infinity if all are level."""
    least = greatest = paid[0]
    for payoff in paid:
        least = min(least, payoff)
        greatest = max(greatest, payoff)
    return greatest if greatest - least > LEVEL else -np.inf


@template
def add_wins(wins: np.ndarray, chance: float, result: int, mover: int, paid: np.ndarray) -> None:
    """As `results_by_player` has it, for a last step."""
    leading = leading_payoff(paid) if PAYS_EACH else -np.inf
    for player in range(len(wins)):
        if leading > -np.inf:
            wins[player] += chance * (paid[player] >= leading - LEVEL)
        else:
            wins[player] += chance * (result == (WIN if PAYS_EACH or player == mover else LOSS))


@template
def list_outcome(tables: Enumeration, state: int, action: int, after: State, data: Any, dice: Dice) -> int:
    """Plays one outcome of the action on `after`, adds it to the state's expectations, and returns its result."""
    mover = tables.movers[state]
    paid = tables.paid
    if GENERAL:
        result = step_each(after, data, action, dice, paid)
        reward = paid[mover]
        add_scaled(tables.payoffs[state, action], dice.probability, paid)
        tables.pays_on_the_way[0] |= PAYS_EACH and result == PLAYING and leading_payoff(paid) > -np.inf
    else:
        reward, result = step(after, data, action, dice)
    tables.rewards[state, action] += dice.probability * reward
    if result != PLAYING:
        tables.ends[state, action] += dice.probability
        add_wins(tables.wins[state, action], dice.probability, result, mover, paid)
    for choice in range(dice.made):
        tables.has_opponent_nodes[0] |= dice.opponent_node[choice]
    return result


@template
def list_states(index: Index, tables: Enumeration, data: Any, after: State, dice: np.ndarray) -> bool:
    """Visits the states in the order in which they are found. False if they don't fit."""
    state = 0
    listed = 0
    actions = tables.legal.shape[1]
    while state < index.size[0] and not dice[0].unlistable:
        write_mask(index.keys[state], data, tables.legal[state])
        require_action(tables.legal[state])
        tables.movers[state] = to_move(index.keys[state], data)
        for action in range(actions):
            more = tables.legal[state, action]
            first_outcome(dice[0])
            while more:
                copy_state(index.keys[state], after)
                if list_outcome(tables, state, action, after, data, dice[0]) == PLAYING:
                    successor = add(index, after)
                    if successor == ABSENT or listed == len(tables.chances):
                        return False
                    tables.successors[listed] = successor
                    tables.chances[listed] = dice[0].probability
                    listed += 1
                more = next_outcome(dice[0])
            tables.row_ends[state * actions + action + 1] = listed
        state += 1
    return True


@lru_cache(maxsize=1)
def enumerate_mdp(game: Side, origin: bytes | None) -> MDP:
    """The states that can be reached from the game's start, or from the state whose bytes are `origin`."""
    scratch = np.zeros(game.state_size, game.state_dtype)
    dice = make_dice(1)
    actions = game.action_space.size
    room = int(MEMORY_SHARE * process_memory())
    players = max(1, len(game.players))
    paid_apart = players if game.has_general_payoffs else 0
    state_bytes = scratch.nbytes + actions * (32 + 12 * paid_apart)
    most_states = MAX_GENERAL_STATES if game.has_general_payoffs else MAX_STATES
    limit = max(1, min(most_states, min(MAX_STATE_BYTES, room) // state_bytes))
    most_transitions = min(MAX_TRANSITIONS, room // TRANSITION_BYTES)
    index = Index.empty(limit, game.state_size, game.state_dtype)
    tables = Enumeration(
        start=np.zeros(limit),
        movers=np.zeros(limit, np.int8),
        legal=np.zeros((limit, actions), np.bool_),
        rewards=np.zeros((limit, actions)),
        ends=np.zeros((limit, actions)),
        wins=np.zeros((limit, actions, players)),
        payoffs=np.zeros((limit, actions, paid_apart)),
        row_ends=np.zeros(limit * actions + 1, np.int32),
        successors=np.zeros(most_transitions, np.int32),
        chances=np.zeros(most_transitions),
        has_opponent_nodes=np.zeros(1, np.uint8),
        pays_on_the_way=np.zeros(1, np.bool_),
        paid=np.zeros(players),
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
    return MDP(
        index=index,
        start=tables.start[:states],
        movers=tables.movers[:states],
        legal=tables.legal[:states],
        rewards=tables.rewards[:states],
        ends=tables.ends[:states],
        wins=tables.wins[:states],
        payoffs=tables.payoffs[:states],
        transitions=csr_array(entries, shape=(states * actions, states)),
        has_opponent_nodes=bool(tables.has_opponent_nodes[0]),
        tells_wins=not tables.pays_on_the_way[0],
    )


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
        movers=np.zeros(len(numbers), np.int8),
        legal=legal,
        rewards=rewards,
        ends=ends,
        wins=np.zeros((*shape, 1)),
        payoffs=np.zeros((*shape, 0)),
        transitions=transitions.tocsr(),
        has_opponent_nodes=False,
        tells_wins=False,
    )
