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
)
from sparring.envs.core.dice import Dice, first_outcome, next_outcome, seed_dice
from sparring.envs.core.jit.compiling import template
from sparring.errors import UserError

# Placeholders. Where a user wrote `legal`, `reset` and `step` are bound to versions that look for a dead end, and STUCK
# is what to say of one. A template that goes through the legal actions anyway saves that time with `own_step`.
own_reset, own_step = reset, step
CHECKED, ACTIONS, STUCK = False, 0, ""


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


@template
def require_action(state: State, data: Any) -> None:
    for action in range(ACTIONS):
        if legal(state, data, action):
            return
    raise UserError(STUCK)


@template
def checked_reset(state: State, data: Any, dice: Dice) -> None:
    own_reset(state, data, dice)
    require_action(state, data)


@template
def checked_step(state: State, data: Any, action: int, dice: Dice) -> tuple[float, int]:
    reward, result = own_step(state, data, action, dice)
    if result == PLAYING:
        require_action(state, data)
    return reward, result


@template
def write_mask(state: State, data: Any, mask: np.ndarray) -> None:
    for action in range(len(mask)):
        mask[action] = legal(state, data, action)


@template
def begin_episode(state: State, data: Any, dice: Dice) -> None:
    for index in range(len(state)):
        state[index] = 0
    reset(state, data, dice)


@template
def restart_one(row: int, games: Games, data: Any) -> None:
    games.episodes[row] += len(games.episodes)
    seed_dice(games.dice[row], games.keys[row], games.episodes[row])
    begin_episode(games.states[row], data, games.dice[row])
    write_mask(games.states[row], data, games.masks[row])
    games.steps[row] = 0
    games.scores[row] = games.rewards[row] = 0.0
    games.results[row] = PLAYING


@template
def step_one(
    row: int, games: Games, data: Any, actions: np.ndarray, fallback: int, max_steps: int, restart: bool
) -> None:
    if games.results[row] != PLAYING:
        games.rewards[row] = 0.0
        if restart:
            restart_one(row, games, data)
        return
    action = legal_action(games.masks[row], actions[row], fallback)
    reward, result = own_step(games.states[row], data, action, games.dice[row])
    write_mask(games.states[row], data, games.masks[row])
    games.steps[row] += 1
    games.scores[row] += reward
    games.rewards[row] = reward
    games.results[row] = TIMEOUT if result == PLAYING and games.steps[row] >= max_steps else result
    if CHECKED and result == PLAYING and not games.masks[row, legal_action(games.masks[row], 0, 0)]:
        raise UserError(STUCK)


@template
def step_games(
    start: int, stop: int, games: Games, data: Any, actions: np.ndarray, fallback: int, max_steps: int, restart: bool
) -> None:
    for row in range(start, stop):
        step_one(row, games, data, actions, fallback, max_steps, restart)


@template
def restart_games(games: Games, data: Any) -> None:
    for row in range(len(games.results)):
        if games.results[row] != PLAYING:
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
def judge(state: State, data: Any) -> float:
    return 1.0 * heuristic(state, data)


@template
def play_outcome(state: State, data: Any, action: int, dice: np.ndarray) -> tuple[float, float, int, bool]:
    """Plays the outcome that `dice[0]` is at: its probability, reward and result, and whether more follow."""
    if not dice[0].enumerating:
        first_outcome(dice[0])
    reward, result = step(state, data, action, dice[0])
    return dice[0].probability, reward, result, next_outcome(dice[0])
