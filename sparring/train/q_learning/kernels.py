"""Q-learning's compiled loops. A learner binds its own `q_values` and `update_q` into them."""

from typing import Any, NamedTuple

import numpy as np

from sparring.envs.core.contract import NO_BEST, PLAYING, TIMEOUT, State, copy_state, keep_best, to_move, turn_sign
from sparring.envs.core.dice import Dice, uniform
from sparring.envs.core.jit.compiling import builtin_rule, template
from sparring.envs.core.kernels import Games, restart_one, step_one
from sparring.envs.rewards import with_bonus
from sparring.train.rollouts.episode_stats import episode_terms

BY_PLAYER = False  # a placeholder: whether a step's `payoffs` are filled


class Schedule(NamedTuple):
    rate: tuple[float, float]  # at the start and at the end
    exploration: tuple[float, float]
    steps: int
    episodes: int
    max_steps: int
    discount: float
    scale: float
    win: float
    loss: float


class Waiting(NamedTuple):
    """Shaped [game, player]: the last move, until its player moves again, and what has come of it so far."""

    states: np.ndarray
    actions: np.ndarray
    earned: np.ndarray
    discounts: np.ndarray  # 0 if no move waits


class Steps(NamedTuple):
    """The last step of each game. The arrays of where it led are the batch's own."""

    before: np.ndarray
    actions: np.ndarray
    after: np.ndarray
    masks: np.ndarray
    rewards: np.ndarray
    results: np.ndarray
    sums: np.ndarray  # of `episode_terms`
    payoffs: np.ndarray
    waiting: Waiting


def q_values(model: Any, state: State, data: Any, q: np.ndarray) -> None:
    """A placeholder: writes Q(state, action) for each action into `q`."""
    raise NotImplementedError


@template
def exploration_bonus(model: Any, state: State, data: Any, q: np.ndarray) -> None:
    """Adds any bonus for trying each action to `q`. A learner that has one binds its own."""


def update_q(model: Any, state: State, data: Any, action: int, change: float) -> None:
    """A placeholder: moves Q(state, action) by `change`, the error times the learning rate."""
    raise NotImplementedError


@builtin_rule
def pick(q: np.ndarray, mask: np.ndarray, explores: bool, dice: Dice) -> int:
    """Any legal action when exploring, and otherwise any of the best."""
    best = NO_BEST
    for action in range(len(q)):
        if mask[action]:
            best = keep_best(best, action, 0.0 if explores else q[action], dice)
    return best[0]


@builtin_rule
def between(ends: tuple[float, float], progress: float) -> float:
    return ends[0] + progress * (ends[1] - ends[0])


@template
def choose_action(model: Any, state: State, data: Any, mask: np.ndarray, chance: float, dice: Dice, q: Any) -> int:
    """Epsilon-greedy, with that chance of exploring."""
    q_values(model, state, data, q)
    exploration_bonus(model, state, data, q)
    return pick(q, mask, uniform(dice) < chance, dice)


@template
def move_q(
    model: Any, state: State, data: Any, action: int, target: float, schedule: Schedule, progress: float, q: Any
) -> None:
    q_values(model, state, data, q)
    update_q(model, state, data, action, between(schedule.rate, progress) * (target - q[action]))


@template
def learn_step(
    model: Any, steps: Steps, row: int, data: Any, schedule: Schedule, progress: float, dice: Dice, q: np.ndarray
) -> None:
    before = steps.before[row]
    after = steps.after[row]
    action = steps.actions[row]
    result = steps.results[row]
    target = schedule.scale * with_bonus(steps.rewards[row], result, schedule.win, schedule.loss)
    if result in (PLAYING, TIMEOUT):  # the step limit is no real ending
        q_values(model, after, data, q)
        discount = schedule.discount * turn_sign(to_move(before, data), to_move(after, data))
        target += discount * q[pick(q, steps.masks[row], False, dice)]
    move_q(model, before, data, action, target, schedule, progress, q)


@template
def learn_from_own_turn(
    model: Any, steps: Steps, row: int, data: Any, schedule: Schedule, progress: float, dice: Dice, q: np.ndarray
) -> None:
    """`learn_step` where the next player's value doesn't tell the mover's. A move waits for its player's next turn."""
    waiting = steps.waiting
    result = steps.results[row]
    mover = to_move(steps.before[row], data)
    next_mover = to_move(steps.after[row], data)
    copy_state(steps.before[row], waiting.states[row, mover])
    waiting.actions[row, mover] = steps.actions[row]
    waiting.earned[row, mover] = 0.0
    waiting.discounts[row, mover] = 1.0
    for player in range(waiting.actions.shape[1]):
        reward = turn_sign(mover, player) * with_bonus(steps.rewards[row], result, schedule.win, schedule.loss)
        reward = steps.payoffs[row, player] if BY_PLAYER else reward
        waiting.earned[row, player] += waiting.discounts[row, player] * schedule.scale * reward
        waiting.discounts[row, player] *= schedule.discount
        has_future = result in (PLAYING, TIMEOUT) and player == next_mover
        if waiting.discounts[row, player] and (has_future or result != PLAYING):
            target = waiting.earned[row, player]
            if has_future:
                q_values(model, steps.after[row], data, q)
                target += waiting.discounts[row, player] * q[pick(q, steps.masks[row], False, dice)]
            move_q(
                model, waiting.states[row, player], data, waiting.actions[row, player], target, schedule, progress, q
            )
        if result != PLAYING:
            waiting.discounts[row, player] = 0.0


@template
def learn_alone(
    first: int, last: int, model: Any, steps: Steps, data: Any, schedule: Schedule, dice: Dice, q: Any, games: Games
) -> int:
    """Plays and learns from step `first` to `last`, or to the plan's last episode. Returns the step reached."""
    for now in range(first, last):
        if games.episodes[0] >= schedule.episodes:
            return now
        progress = max(now / schedule.steps, games.episodes[0] / schedule.episodes)
        chance = between(schedule.exploration, progress)
        copy_state(steps.after[0], steps.before[0])
        steps.actions[0] = choose_action(model, steps.before[0], data, steps.masks[0], chance, dice, q)
        step_one(0, games, data, steps.actions, 0, schedule.max_steps, False)
        learn_step(model, steps, 0, data, schedule, progress, dice, q)
        if games.results[0] != PLAYING:
            for index, term in enumerate(episode_terms(games.results[0], games.scores[0], games.steps[0])):
                steps.sums[index] += term
            restart_one(0, games, data)
    return last


@template
def choose_actions(model: Any, steps: Steps, data: Any, rows: np.ndarray, chance: float, dice: Dice, q: Any) -> None:
    for row in rows:
        copy_state(steps.after[row], steps.before[row])
        steps.actions[row] = choose_action(model, steps.before[row], data, steps.masks[row], chance, dice, q)


@template
def learn_steps(
    model: Any, steps: Steps, data: Any, rows: np.ndarray, schedule: Schedule, progress: float, dice: Dice, q: Any
) -> None:
    for row in rows:
        learn_step(model, steps, row, data, schedule, progress, dice, q)
