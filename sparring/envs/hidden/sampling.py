"""Draws worlds that agree with all that a player has seen and done, from that alone.

A Markov chain changes a little of a world's luck, or of the other players' moves, and plays it again. First it climbs
until the player would have seen the same at every turn. Then it walks among such worlds, by changes that are as likely
as their reverses, so that each world counts by its chance. The others' moves are taken to say nothing of their cards.
"""

from typing import Any, NamedTuple

import numpy as np

from sparring.envs.core.contract import PLAYING, State, copy_state, to_move
from sparring.envs.core.dice import TAPE_VALUES, Dice, roll, uniform
from sparring.envs.core.jit.compiling import builtin_rule, template
from sparring.envs.hidden.sight import BUCKETS, look, write_sketch
from sparring.envs.hidden.worlds import (
    ANY_MOVE,
    DRAWS,
    MOST_DRAWS,
    MOVES,
    Stage,
    begin_world,
    draw_luck,
    move_of,
    step_world,
)

NEVER = BUCKETS + 2  # the distance of a turn that doesn't come
PATIENCE = 60  # changes without progress, for each draw and move of a world, before the chain starts afresh
ANOTHER_CHANGE = 0.2  # the chance that one more is made at once
ALL_NEW_LUCK = 0.04


class History(NamedTuple):
    """One player's turns so far. It has yet to move in the last."""

    player: int
    views: np.ndarray
    sketches: np.ndarray
    actions: np.ndarray


class Fit(NamedTuple):
    """How far a world agrees with a history."""

    turn: int  # the first that differs, or the last
    distance: int  # there
    draws: int  # made until then
    moves: int  # by the others
    settled_draws: int  # the same two, until the turn before
    settled_moves: int


@builtin_rule
def _distance(stage: Stage, sketch: np.ndarray) -> int:
    write_sketch(stage.sight, stage.sketch)
    distance = 1
    for bucket in range(len(sketch)):
        distance += sketch[bucket] != stage.sketch[bucket]
    return distance


@template
def replay(state: State, data: Any, stage: Stage, world: np.ndarray, history: History, dice: Dice) -> Fit:
    """Plays the world until it parts from the history, or comes to its last turn."""
    begin_world(state, data, stage, world)
    turn = moves = settled_draws = settled_moves = 0
    distance = NEVER
    result = PLAYING
    while result == PLAYING and MOVES + moves < len(world):
        if to_move(state, data) != history.player:
            action = move_of(state, data, stage, world, moves, dice)
            moves += 1
        elif look(state, data, stage.sight) != history.views[turn]:
            distance = _distance(stage, history.sketches[turn])
            break
        elif turn == len(history.views) - 1:
            distance = 0
            break
        else:
            action = history.actions[turn]
            turn += 1
            settled_draws = stage.drawn[0]
            settled_moves = moves
        result = step_world(state, data, stage, world, action)
    return Fit(turn, distance, stage.drawn[0], moves, settled_draws, settled_moves)


@builtin_rule
def _change_one(world: np.ndarray, first: int, count: int, settled: int, value: int, dice: Dice) -> None:
    """Gives one of those places the value, or swaps two. A shuffle's draws, if swapped, swap two cards."""
    if settled < count and uniform(dice) < 0.75:
        world[first + settled + roll(dice, count - settled)] = value
        return
    one = first + roll(dice, count)
    if count > 1 and uniform(dice) < 0.7:
        other = first + (one - first + 1 + roll(dice, count - 1)) % count
        value = world[other]
        world[other] = world[one]
    world[one] = value


@builtin_rule
def change(world: np.ndarray, fit: Fit, dice: Dice) -> None:
    """While the world doesn't fit, this favours what has happened since the last turn that does."""
    if uniform(dice) < ALL_NEW_LUCK:
        draw_luck(world, fit.draws, dice)
        return
    settled_draws = fit.settled_draws if fit.distance and fit.turn else fit.draws
    settled_moves = fit.settled_moves if fit.distance else fit.moves
    goes_on = True
    while goes_on:
        if fit.moves and (not fit.draws or uniform(dice) < (0.4 if fit.distance else 0.25)):
            _change_one(world, MOVES, fit.moves, settled_moves, ANY_MOVE, dice)
        elif fit.draws:
            _change_one(world, DRAWS, fit.draws, settled_draws, roll(dice, TAPE_VALUES), dice)
        goes_on = uniform(dice) < ANOTHER_CHANGE


@builtin_rule
def start_afresh(world: np.ndarray, dice: Dice) -> None:
    draw_luck(world, MOST_DRAWS, dice)
    for place in range(MOVES, len(world)):
        world[place] = ANY_MOVE


@builtin_rule
def _misfit(fit: Fit) -> int:
    return fit.distance - (NEVER + 1) * fit.turn


@template
def draw_worlds(
    states: np.ndarray,
    data: Any,
    stage: Stage,
    world: np.ndarray,
    trial: np.ndarray,
    history: History,
    dice: np.ndarray,
    budget: int,
    stride: int,
) -> bool:
    """Fills `states` from worlds that are `stride` changes apart, unless `budget` changes find none that fits.

    `world` is where the chain stands, or zeros, and `trial` is room for another.
    """
    fit = Fit(0, NEVER + 1, 0, 0, 0, 0)
    found = idle = 0
    is_kept = world[DRAWS] != 0 or world[DRAWS + 1] != 0
    is_fresh = not is_kept
    while found < len(states) and (budget > 0 or fit.distance == 0):
        is_due = fit.distance == 0 and idle >= stride
        copy_state(world, trial)
        if is_fresh:
            start_afresh(trial, dice[0])
        elif not (is_kept or is_due):
            change(trial, fit, dice[0])
        tried = replay(states[found], data, stage, trial, history, dice[0])
        found += is_due and tried.distance == 0
        idle = 0 if is_fresh or is_due or _misfit(tried) < _misfit(fit) else idle + 1
        if is_fresh or is_due or _misfit(tried) <= _misfit(fit):
            copy_state(trial, world)
            fit = tried
        budget -= fit.distance > 0
        is_kept = False
        is_fresh = fit.distance > 0 and idle > PATIENCE * (fit.draws + fit.moves)
    return found == len(states)
