"""Twins are two positions that the player to move can't tell apart, by anything that it has seen or done."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from sparring.envs.core.contract import PLAYING, State, copy_state, to_move
from sparring.envs.core.contract import no_redeal as redeal
from sparring.envs.core.dice import TAPE_VALUES, make_dice, seed_dice
from sparring.envs.core.jit.compiling import template
from sparring.envs.core.side import Side
from sparring.envs.hidden.sight import look, write_sketch
from sparring.envs.hidden.worlds import (
    ANY_MOVE,
    DRAWS,
    MOST_DRAWS,
    MOVES,
    SEED,
    Stage,
    begin_world,
    move_of,
    step_world,
    world_size,
)

LONGEST = 80  # steps of an episode that are looked at
CHANGES = 8  # of each episode


class Course(NamedTuple):
    """A row for each step of a game."""

    movers: np.ndarray
    views: np.ndarray
    sketches: np.ndarray
    draws: np.ndarray  # made before it
    actions: np.ndarray
    payoffs: np.ndarray

    def turns_of(self, player: int) -> np.ndarray:
        return np.flatnonzero(self.movers == player)


@template
def follow(
    source: State, state: State, data: Any, stage: Stage, world: np.ndarray, dice: np.ndarray, course: Course
) -> int:
    """Plays a world from its start or, given a source, from a redeal of that. Returns the number of steps."""
    if len(source):
        stage.drawn[0] = stage.dice[0].taped = 0
        seed_dice(stage.dice[0], np.uint64(world[SEED]), 0)
        copy_state(source, state)
        redeal(state, data, stage.dice[0])
    else:
        begin_world(state, data, stage, world)
    for number in range(len(course.views)):
        course.movers[number] = to_move(state, data)
        course.views[number] = look(state, data, stage.sight)
        write_sketch(stage.sight, course.sketches[number])
        course.draws[number] = stage.drawn[0]
        course.actions[number] = move_of(state, data, stage, world, number, dice[0])
        result = step_world(state, data, stage, world, course.actions[number])
        copy_state(stage.payoffs, course.payoffs[number])
        if result != PLAYING:
            return number + 1
    return len(course.views)


class Watcher:
    """Plays worlds, and notes what one encoder shows of them."""

    def __init__(self, side: Side, encoder: str) -> None:
        self.side = side
        self.name = encoder
        self.stage = Stage.of(side, side.encoders[encoder])
        self.dice = make_dice(1)
        self.state = np.zeros(side.state_size, side.state_dtype)
        self._follow = side.compile(follow, encode=side.encoders[encoder].encode)

    def course(self, world: np.ndarray, steps: int, source: State | None = None, state: State | None = None) -> Course:
        """The world gets the moves that it lacks. `state` is left as it is after those steps."""
        course = Course(
            movers=np.zeros(steps, np.int64),
            views=np.zeros(steps, np.uint64),
            sketches=np.zeros((steps, len(self.stage.sketch)), np.uint16),
            draws=np.zeros(steps, np.int64),
            actions=np.zeros(steps, np.int64),
            payoffs=self.side.blank_payoffs(steps),
        )
        source = self.state[:0] if source is None else source
        state = self.state if state is None else state
        played = self._follow(source, state, self.side.data, self.stage, world, self.dice, course)
        return Course(*(column[:played] for column in course))


class Twins(NamedTuple):
    worlds: tuple[np.ndarray, np.ndarray]
    steps: tuple[int, int]  # that lead to each
    part_ways: bool  # with the same moves and luck from here on, someone sees or gets something else

    def place(self, watcher: Watcher, states: np.ndarray) -> None:
        """Writes the two positions."""
        for world, steps, state in zip(self.worlds, self.steps, states, strict=True):
            watcher.course(world, steps, state=state)


def random_world(side: Side, random: np.random.Generator) -> np.ndarray:
    world = np.full(world_size(side), ANY_MOVE, np.int32)
    world[SEED] = random.integers(2**31)
    world[DRAWS:MOVES] = random.integers(TAPE_VALUES, size=MOST_DRAWS)
    return world


def _changed(world: np.ndarray, course: Course, step: int, random: np.random.Generator) -> np.ndarray:
    """With other luck, or another move of another player's, before that step."""
    world = world.copy()
    draws = DRAWS + np.arange(course.draws[step])
    moves = MOVES + np.flatnonzero(course.movers[:step] != course.movers[step])
    if len(moves) and (not len(draws) or random.random() < 0.4):
        world[random.choice(moves)] = ANY_MOVE
    elif len(draws) > 1 and random.random() < 0.5:
        pair = random.choice(draws, 2, replace=False)
        world[pair] = world[pair[::-1]]
    elif len(draws):
        world[random.choice(draws)] = random.integers(TAPE_VALUES)
    return world


def _alike(one: Course, other: Course, step: int) -> int | None:
    """The step of the other course at which the mover of this one has seen and done just the same."""
    own = one.turns_of(one.movers[step])
    own = own[own <= step]
    theirs = other.turns_of(one.movers[step])[: len(own)]
    is_alike = np.array_equal(one.views[own], other.views[theirs])
    is_alike = is_alike and np.array_equal(one.actions[own[:-1]], other.actions[theirs[:-1]])
    return int(theirs[-1]) if is_alike else None


def _part_ways(one: Course, step: int, other: Course, other_step: int) -> bool:
    goes_alike = np.array_equal(one.views[step:], other.views[other_step:])
    return not (goes_alike and np.array_equal(one.payoffs[step:], other.payoffs[other_step:]))


def find_twins(watchers: Sequence[Watcher], episodes: int) -> Iterator[Twins]:
    """Positions that all these encoders show alike, from changes to that many random episodes."""
    side = watchers[0].side
    random = np.random.default_rng(0)
    length = min(side.max_steps, LONGEST)
    for _ in range(episodes):
        world = random_world(side, random)
        courses = [watcher.course(world, length) for watcher in watchers]
        for _ in range(CHANGES):
            step = int(len(courses[0].views) * random.random() ** 2)  # less has been seen early on
            twin = _changed(world, courses[0], step, random)
            others = [watcher.course(twin, length) for watcher in watchers]
            pairs = list(zip(courses, others, strict=True))
            steps = [_alike(one, other, step) for one, other in pairs]
            if steps[0] is not None and None not in steps and not np.array_equal(world, twin):
                part_ways = any(_part_ways(one, step, other, steps[0]) for one, other in pairs)
                yield Twins((world, twin), (step, steps[0]), part_ways)
