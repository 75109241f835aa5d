"""Features of the routes that start each way: how far Pac-Man would stay ahead of the ghosts, and what he would eat.

A route is one, two or three corridors, each ending at a junction. His *lead* on it assumes the worst of every ghost,
short of turning round in a corridor. His *clearance* assumes that each makes a directional ghost's likeliest moves.
"""

from typing import NamedTuple, TypeAlias

import numpy as np

from sparring.envs.core.contract import State
from sparring.envs.core.jit.compiling import builtin_rule
from sparring.envs.games.pacman.maze import (
    CAPSULE,
    DOT,
    DOTS_LEFT,
    FAR,
    HEADING,
    ITEMS,
    OPPOSITE,
    PACMAN,
    STOP,
    TIMER,
    WALL,
    Maze,
    X,
    Y,
    ghost_cell,
    ghost_span,
    item_span,
    maze_of,
)
from sparring.envs.games.pacman.observations.features import LAST_MOMENTS, nearness, raise_to
from sparring.envs.games.pacman.players import nearest

# For each length of route: the best lead and clearance, and how many routes keep them above 0.
LEAD, CLEARANCE, SAFE_ROUTES, CLEAR_ROUTES = range(4)
PER_LENGTH = 4
# Then the first corridor, and the most that a route offers which is safe, or at least clear.
CORRIDOR, CORRIDOR_DOTS, SAFE_DOTS, CLEAR_DOTS, SAFE_SHELTER, CLEAR_SHELTER = range(3 * PER_LENGTH, 3 * PER_LENGTH + 6)
PER_WAY = CLEAR_SHELTER + 1
# The last two rise in a straight line. `nearness` hardly changes far away, where a value must still show progress.
DIRECTIONAL, DOT_DISTANCE, DOTS = range(STOP * PER_WAY, STOP * PER_WAY + 3)
SIZE = DOTS + 1

LONGEST = 12  # steps: a corridor that goes on is cut here
AMPLE = 6  # a greater lead or clearance makes no difference
RANGE = 24  # ghosts that are further away are left out

Walker: TypeAlias = tuple[int, int]  # a cell, which is WALL for a missing ghost, and a heading
Threat: TypeAlias = tuple[int, int, int]  # a ghost's cell, the first cell where it has a choice, and the steps to there


class Route(NamedTuple):
    cell: int
    heading: int
    steps: int
    lead: int
    clearance: int
    dots: int
    is_sheltered: bool  # it has reached a capsule, or the last dot
    ghosts: tuple[Walker, Walker, Walker, Walker]


@builtin_rule
def widened(number: int) -> int:
    """As 64 bits. The tables hold 16, and a tuple must have one type throughout."""
    return int(number) + 0


@builtin_rule
def routes(state: State, mazes: Maze, out: np.ndarray) -> None:
    maze = maze_of(state, mazes)
    ghosts = nearest_ghosts(state, maze)
    threats = (threat(ghosts[0], maze), threat(ghosts[1], maze), threat(ghosts[2], maze), threat(ghosts[3], maze))
    start = Route(widened(state[PACMAN]), STOP, 0, AMPLE, AMPLE, 0, False, ghosts)
    for direction in range(STOP):
        if not is_onward(start.cell, STOP, direction, maze):
            continue
        way = out[direction * PER_WAY : (direction + 1) * PER_WAY]
        one = extended(start, direction, threats, state, maze)
        way[CORRIDOR] = one.steps / LONGEST
        way[CORRIDOR_DOTS] = 1 - nearness(one.dots)
        note(one, 0, way)
        for second in range(STOP):
            if is_onward(one.cell, one.heading, second, maze):
                two = extended(one, second, threats, state, maze)
                note(two, 1, way)
                for third in range(STOP):
                    if is_onward(two.cell, two.heading, third, maze):
                        note(extended(two, third, threats, state, maze), 2, way)
    to_dot = nearest(DOT, state[item_span(maze)], maze.distances[start.cell])
    out[DIRECTIONAL] = maze.directional
    out[DOTS] = min(1.0, state[DOTS_LEFT] / 300)
    out[DOT_DISTANCE] = min(1.0, to_dot / 100) if to_dot <= maze.sight else 1.0


@builtin_rule
def note(route: Route, junctions: int, way: np.ndarray) -> None:
    """Counts in a route that has passed so many junctions."""
    first = junctions * PER_LENGTH
    is_safe = route.lead > 0
    is_clear = route.clearance > 0
    raise_to(way, first + LEAD, is_safe * (0.5 + route.lead / (2 * AMPLE)))
    raise_to(way, first + CLEARANCE, is_clear * (0.5 + route.clearance / (2 * AMPLE)))
    way[first + SAFE_ROUTES] += is_safe * (1 - way[first + SAFE_ROUTES]) / 3
    way[first + CLEAR_ROUTES] += is_clear * (1 - way[first + CLEAR_ROUTES]) / 3
    dots = 1 - nearness(route.dots)
    shelter = route.is_sheltered * (0.5 + nearness(route.steps) / 2)
    raise_to(way, SAFE_DOTS, is_safe * dots)
    raise_to(way, CLEAR_DOTS, is_clear * dots)
    raise_to(way, SAFE_SHELTER, is_safe * shelter)
    raise_to(way, CLEAR_SHELTER, is_clear * shelter)


@builtin_rule
def extended(route: Route, direction: int, threats: tuple[Threat, ...], state: State, maze: Maze) -> Route:
    """The route, one corridor longer. At a dead end he turns back."""
    cell, heading, steps, lead, clearance, dots, is_sheltered, ghosts = route
    here = maze.distances[state[PACMAN]]
    for _ in range(LONGEST):
        if is_sheltered or (lead <= 0 and clearance == 0):
            break
        cell = widened(maze.neighbours[cell, direction])
        heading = direction
        steps = steps + 1
        if here[cell] == steps and steps <= maze.sight:  # he has not been here before
            dots += state[ITEMS + cell] == DOT
            is_sheltered = state[ITEMS + cell] == CAPSULE or dots == state[DOTS_LEFT]
        distances = maze.distances[cell]
        for ghost in threats:  # they move after him, and so too late for a shelter
            lead = min(lead, arrival(ghost, distances) - steps + is_sheltered)
        ghosts = (
            chased(ghosts[0], cell, maze),
            chased(ghosts[1], cell, maze),
            chased(ghosts[2], cell, maze),
            chased(ghosts[3], cell, maze),
        )
        for walker in ghosts:
            clearance = min(clearance, distances[walker[0]] + is_sheltered)
        if maze.junctions[cell]:
            break
        direction = onward(cell, heading, maze)
    return Route(cell, heading, steps, lead, clearance, dots, is_sheltered, ghosts)


@builtin_rule
def is_onward(cell: int, heading: int, direction: int, maze: Maze) -> bool:
    """Whether a ghost could take that direction."""
    if direction == OPPOSITE[heading]:
        return onward(cell, heading, maze) == direction
    return maze.neighbours[cell, direction] != WALL


@builtin_rule
def onward(cell: int, heading: int, maze: Maze) -> int:
    """Where a corridor goes on: back only from a dead end."""
    back = chosen = OPPOSITE[heading]
    for direction in range(STOP):
        chosen = direction if (maze.neighbours[cell, direction] != WALL) & (direction != back) else chosen
    return chosen


@builtin_rule
def chased(ghost: Walker, target: int, maze: Maze) -> Walker:
    """A directional ghost after its likeliest move, or of two such the one that is worse for Pac-Man."""
    cell, heading = ghost
    if cell in (WALL, target):
        return ghost
    chosen = onward(cell, heading, maze)
    if maze.junctions[cell] or heading == STOP:
        least = np.inf
        aim = maze.places[target]
        for direction in range(STOP):
            step = maze.neighbours[cell, direction]
            gap = abs(maze.places[step, X] - aim[X]) + abs(maze.places[step, Y] - aim[Y])
            gap += maze.distances[target, step] / FAR
            if (step != WALL) & (direction != OPPOSITE[heading]) & (gap < least):
                chosen = direction
                least = gap
    return widened(maze.neighbours[cell, chosen]), chosen


@builtin_rule
def threat(ghost: Walker, maze: Maze) -> Threat:
    cell, heading = ghost
    steps = 0
    while cell != WALL and heading != STOP and not maze.junctions[cell] and steps < RANGE:
        direction = onward(cell, heading, maze)
        if direction == OPPOSITE[heading]:
            break
        cell = widened(maze.neighbours[cell, direction])
        heading = direction
        steps = steps + 1
    return ghost[0], cell, steps


@builtin_rule
def arrival(ghost: Threat, distances: np.ndarray) -> int:
    """At least how many moves the ghost needs to the cell whose distances these are."""
    cell, choice, steps = ghost
    is_on_its_way = widened(distances[cell]) + distances[choice] <= steps
    return widened(distances[cell]) if is_on_its_way else steps + distances[choice]


@builtin_rule
def nearest_ghosts(state: State, maze: Maze) -> tuple[Walker, Walker, Walker, Walker]:
    """The four nearest that are dangerous."""
    here = maze.distances[state[PACMAN]]
    first = second = third = fourth = (widened(WALL), widened(STOP))
    for index in range(maze.ghosts):
        ghost = state[ghost_span(maze, index)]
        # As its fright ends, a ghost is moved to a whole cell and may turn there.
        new = (widened(ghost_cell(ghost, maze)), widened(STOP if ghost[TIMER] else ghost[HEADING]))
        if ghost[TIMER] <= LAST_MOMENTS and here[new[0]] <= min(RANGE, maze.sight):
            fourth = new if here[new[0]] < here[fourth[0]] else fourth
            third, fourth = (fourth, third) if here[fourth[0]] < here[third[0]] else (third, fourth)
            second, third = (third, second) if here[third[0]] < here[second[0]] else (second, third)
            first, second = (second, first) if here[second[0]] < here[first[0]] else (first, second)
    return first, second, third, fourth
