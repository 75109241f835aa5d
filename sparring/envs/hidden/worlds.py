"""A world is one way that an episode may have gone: its luck and its moves, in an array that can be played again."""

from typing import Any, NamedTuple

import numpy as np

from sparring.envs.core.contract import State
from sparring.envs.core.dice import TAPE, TAPE_VALUES, Dice, make_dice, roll, seed_dice
from sparring.envs.core.jit.compiling import builtin_rule, template
from sparring.envs.core.kernels import begin_episode, list_legal
from sparring.envs.core.payoffs import step_each
from sparring.envs.core.rules import Encoder
from sparring.envs.core.side import Side
from sparring.envs.hidden.sight import Sight

MOST_DRAWS = 512  # that can be changed one by one. Later ones follow from the seed
MOST_MOVES = 400
# The parts of a world: a seed, the top bits of each draw, and each move as 1 + its action.
SEED = 0
DRAWS = 1
MOVES = 1 + MOST_DRAWS
ANY_MOVE = 0


def world_size(side: Side) -> int:
    return MOVES + min(side.max_steps, MOST_MOVES)


class Stage(NamedTuple):
    """The room in which worlds are played."""

    sight: Sight
    sketch: np.ndarray
    actions: np.ndarray
    payoffs: np.ndarray  # of the last step
    dice: np.ndarray  # [1]: the world's
    drawn: np.ndarray  # [1]: how many of its draws have been made

    @classmethod
    def of(cls, side: Side, encoder: Encoder) -> "Stage":
        sight = Sight.of(encoder, len(side.actions))
        return cls(
            sight=sight,
            sketch=np.zeros(sight.buckets, np.uint16),
            actions=np.zeros(len(side.actions), np.int64),
            payoffs=side.blank_payoffs(),
            dice=make_dice(1),
            drawn=np.zeros(1, np.int64),
        )


@builtin_rule
def draw_luck(world: np.ndarray, draws: int, dice: Dice) -> None:
    """A new seed, and that many new draws."""
    world[SEED] = roll(dice, 2**31)
    for place in range(DRAWS, DRAWS + draws):
        world[place] = roll(dice, TAPE_VALUES)


@builtin_rule
def wind(stage: Stage, world: np.ndarray) -> int:
    """Puts the world's next draws on the tape of its dice. Returns how many."""
    dice = stage.dice[0]
    first = DRAWS + stage.drawn[0]
    count = min(TAPE, MOVES - first)
    for index in range(count):
        dice.tape[count - 1 - index] = world[first + index]
    dice.taped = count
    return count


@template
def begin_world(state: State, data: Any, stage: Stage, world: np.ndarray) -> None:
    seed_dice(stage.dice[0], np.uint64(world[SEED]), 0)
    stage.drawn[0] = 0
    count = wind(stage, world)
    begin_episode(state, data, stage.dice[0])
    stage.drawn[0] += count - stage.dice[0].taped


@template
def step_world(state: State, data: Any, stage: Stage, world: np.ndarray, action: int) -> int:
    count = wind(stage, world)
    result = step_each(state, data, action, stage.dice[0], stage.payoffs)
    stage.drawn[0] += count - stage.dice[0].taped
    return result


@template
def move_of(state: State, data: Any, stage: Stage, world: np.ndarray, number: int, dice: Dice) -> int:
    """The action of that move. If the world has no legal one, it gets one at random."""
    count = list_legal(state, data, stage.sight.mask, stage.actions)
    for index in range(count):
        if 1 + stage.actions[index] == world[MOVES + number]:
            return stage.actions[index]
    action = stage.actions[roll(dice, count)]
    world[MOVES + number] = 1 + action
    return action
