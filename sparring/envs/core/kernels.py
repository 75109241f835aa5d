"""Templates that play and observe a batch of games."""

from typing import Any, NamedTuple

import numpy as np

from sparring.envs.core.contract import (
    PLAYING,
    TIMEOUT,
    State,
    copy_state,
    encode,
    heuristic,
    legal,
    legal_action,
    rate,
    reset,
    step,
    to_move,
    transform,
    turn_sign,
)
from sparring.envs.core.contract import no_mask as mask
from sparring.envs.core.dice import Dice, first_outcome, next_outcome, seed_dice
from sparring.envs.core.jit.compiling import counting_references, template
from sparring.envs.core.payoffs import GENERAL, step_each
from sparring.errors import UserError

# Placeholders: whether the game has a rule `mask`, whether a user wrote what is legal, and what to say of a dead end.
HAS_MASK = False
CHECKED = False
STUCK = ""


class Games(NamedTuple):
    """A row for each game."""

    states: np.ndarray
    dice: np.ndarray
    keys: np.ndarray
    episodes: np.ndarray
    steps: np.ndarray
    scores: np.ndarray
    rewards: np.ndarray
    results: np.ndarray
    masks: np.ndarray
    movers: np.ndarray  # who is to move or, once the rules have ended the game, who moved last
    payoffs: np.ndarray  # [game, player]: the last step's rewards, where payoffs are general
    totals: np.ndarray  # and the scores so far


@template
def write_mask(state: State, data: Any, out: np.ndarray) -> None:
    for action in range(len(out)):
        out[action] = not HAS_MASK and legal(state, data, action)
    mask(state, data, out)


@template
def require_action(legal_now: np.ndarray) -> None:
    if CHECKED and not legal_now[legal_action(legal_now, 0, 0)]:
        raise UserError(STUCK)


@template
def list_legal(state: State, data: Any, scratch: np.ndarray, actions: np.ndarray) -> int:
    """Writes the legal actions at the front of `actions`, and returns how many they are. `scratch` is a mask."""
    if HAS_MASK:
        write_mask(state, data, scratch)
    count = 0
    for action in range(len(scratch)):
        actions[count] = action
        count += 1 if (scratch[action] if HAS_MASK else legal(state, data, action)) else 0
    if CHECKED and count == 0:
        raise UserError(STUCK)
    return count


@template
def begin_episode(state: State, data: Any, dice: Dice) -> None:
    for index in range(len(state)):
        state[index] = 0
    reset(state, data, dice)


@template
@counting_references
def tries_payoffs(state: State, data: Any, dice: np.ndarray, mask: np.ndarray) -> bool:
    """Whether `step` gives a reward for each player. Any move tells, since all return the same types."""
    begin_episode(state, data, dice[0])
    write_mask(state, data, mask)
    require_action(mask)
    reward, _ = step(state, data, legal_action(mask, 0, 0), dice[0])
    if isinstance(reward, tuple):
        return True
    else:
        return np.asarray(reward).ndim > 0


@template
def restart_one(row: int, games: Games, data: Any) -> None:
    games.episodes[row] += len(games.episodes)
    seed_dice(games.dice[row], games.keys[row], games.episodes[row])
    begin_episode(games.states[row], data, games.dice[row])
    write_mask(games.states[row], data, games.masks[row])
    require_action(games.masks[row])
    games.movers[row] = to_move(games.states[row], data)
    games.steps[row] = 0
    games.scores[row] = games.rewards[row] = 0.0
    games.results[row] = PLAYING
    if GENERAL:
        games.payoffs[row] = games.totals[row] = 0.0


@template
def play_one(row: int, games: Games, data: Any, action: int) -> int:
    """Plays a move and counts its rewards. Returns the result."""
    if GENERAL:
        result = step_each(games.states[row], data, action, games.dice[row], games.payoffs[row])
        for player in range(games.totals.shape[1]):
            games.totals[row, player] += games.payoffs[row, player]
        games.scores[row] = games.totals[row, 0]
        games.rewards[row] = games.payoffs[row, games.movers[row]]
        return result
    reward, result = step(games.states[row], data, action, games.dice[row])
    games.scores[row] += turn_sign(0, games.movers[row]) * reward
    games.rewards[row] = reward
    return result


@template
def step_one(
    row: int, games: Games, data: Any, actions: np.ndarray, fallback: int, max_steps: int, restart: bool
) -> None:
    if games.results[row] != PLAYING:
        games.rewards[row] = 0.0
        if GENERAL:
            games.payoffs[row] = 0.0
        if restart:
            restart_one(row, games, data)
        return
    result = play_one(row, games, data, legal_action(games.masks[row], actions[row], fallback))
    write_mask(games.states[row], data, games.masks[row])
    games.steps[row] += 1
    games.results[row] = TIMEOUT if result == PLAYING and games.steps[row] >= max_steps else result
    if result == PLAYING:
        require_action(games.masks[row])
        games.movers[row] = to_move(games.states[row], data)


@template
def step_games(
    start: int, stop: int, games: Games, data: Any, actions: np.ndarray, fallback: int, max_steps: int, restart: bool
) -> None:
    for row in range(start, stop):
        step_one(row, games, data, actions, fallback, max_steps, restart)


@template
def step_rows(rows: np.ndarray, games: Games, data: Any, actions: np.ndarray, fallback: int, max_steps: int) -> None:
    for row in rows:
        step_one(row, games, data, actions, fallback, max_steps, False)


@template
def restart_rows(rows: np.ndarray, games: Games, data: Any) -> None:
    for row in rows:
        restart_one(row, games, data)


@template
def observe_one(state: State, data: Any, out: np.ndarray) -> None:
    cells = out.flat
    for index in range(out.size):
        cells[index] = 0
    encode(state, data, out)


@template
def observe_states(start: int, stop: int, states: np.ndarray, data: Any, out: np.ndarray) -> None:
    for row in range(start, stop):
        observe_one(states[row], data, out[row])


@template
def rate_actions(states: np.ndarray, data: Any, masks: np.ndarray, scratch: np.ndarray, values: np.ndarray) -> None:
    for row in range(len(states)):
        for action in range(masks.shape[1]):
            if masks[row, action]:
                copy_state(states[row], scratch)
                values[row, action] = rate(scratch, data, action)


@template
def transform_states(states: np.ndarray, data: Any, symmetries: np.ndarray, out: np.ndarray) -> None:
    """`out` is a copy of `states`. Symmetry 0 leaves a state as it is, and the game's own follow."""
    for row in range(len(states)):
        if symmetries[row]:
            transform(states[row], data, symmetries[row] - 1, out[row])


@template
def find_mover(state: State, data: Any) -> int:
    return int(to_move(state, data))


@template
def judge(state: State, data: Any) -> float:
    return 1.0 * heuristic(state, data)


@template
def play_outcome(state: State, data: Any, action: int, dice: np.ndarray, payoffs: Any) -> tuple[float, int, bool]:
    """Plays the outcome that `dice[0]` is at: its probability and result, and whether more follow."""
    if not dice[0].enumerating:
        first_outcome(dice[0])
    result = step_each(state, data, action, dice[0], payoffs)
    return dice[0].probability, result, next_outcome(dice[0])


@template
def play_all_outcomes(state: State, after: State, data: Any, action: int, dice: np.ndarray, payoffs: Any) -> None:
    """Keeps none of them. The dice then tell whether they can be listed."""
    first_outcome(dice[0])
    more = True
    while more:
        copy_state(state, after)
        step_each(after, data, action, dice[0], payoffs)
        more = next_outcome(dice[0])
