"""The ghosts as a seat. A ghost's view is the state, before Pac-Man's move, and then its own number."""

import numpy as np

from sparring.envs.core.contract import State, copy_state
from sparring.envs.core.dice import Dice, choose
from sparring.envs.core.game import ScriptedPolicy, Seat
from sparring.envs.core.jit.compiling import builtin_rule
from sparring.envs.core.rules import Encoder
from sparring.envs.games.pacman.maze import (
    CAPSULE,
    DIRECTIONS,
    DOT,
    DOTS_LEFT,
    MAZE,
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
    state_size,
)
from sparring.envs.games.pacman.observations.features import LAST_MOMENTS, nearness
from sparring.envs.games.pacman.players import nearest
from sparring.envs.games.pacman.rules import SCARED_STEPS, aimed, ghost_moves

# For each direction that the ghost may take, from the cell that it leads to:
(
    OPEN,
    NEARNESS,  # of Pac-Man, on foot
    CLOSER,
    CLOSER_AS_THE_CROW_FLIES,
    ROOM,  # how many cells Pac-Man would still reach before any ghost
    WIDE_ROOM,
    ESCAPES,  # and how many junctions
    LEAST_ROOM,  # no other move leaves him less
    FOLLOWING,  # the nearest other ghost is on the way to him
    FLANKING,  # he is on the way to that ghost
    TO_HIS_DOT,  # it is nearer to the dot nearest to him
) = range(11)
PER_WAY = 11
SCARED, FRIGHT, PACMAN_NEAR, OTHER_NEAR, CAPSULE_NEAR, DOTS_SHARE, LAST_DOTS = range(STOP * PER_WAY, STOP * PER_WAY + 7)
SIZE = LAST_DOTS + 1


@builtin_rule
def perceive(state: State, mazes: Maze, unit: int, view: State) -> bool:
    copy_state(state, view)
    view[-1] = unit
    return unit < mazes.ghosts[state[MAZE]]


@builtin_rule
def legal(view: State, mazes: Maze, action: int) -> bool:
    maze = maze_of(view, mazes)
    return ghost_moves(view[ghost_span(maze, view[-1])], maze)[action] > 0


@builtin_rule
def features(view: State, mazes: Maze, out: np.ndarray) -> None:
    maze = maze_of(view, mazes)
    pacman = view[PACMAN]
    if pacman == WALL:  # out of play
        return
    ghost = view[ghost_span(maze, view[-1])]
    items = view[item_span(maze)]
    his = maze.distances[pacman]
    cell = ghost_cell(ghost, maze)
    moves = ghost_moves(ghost, maze)
    first = second = dot = WALL
    for index in range(maze.ghosts):
        other = view[ghost_span(maze, index)]
        at = ghost_cell(other, maze) if index != view[-1] and other[TIMER] <= LAST_MOMENTS else WALL
        if his[at] < his[first]:
            first, second = at, first
        elif his[at] < his[second]:
            second = at
    to_dot = nearest(DOT, items, his)
    while dot + 1 < len(items) and not (items[dot] == DOT and his[dot] == to_dot):
        dot += 1
    least = 1.0
    for direction in range(STOP):
        if moves[direction] > 0:
            to = maze.neighbours[cell, direction]
            way = out[direction * PER_WAY :]
            mine = maze.distances[to]
            corner(his, mine, maze.distances[first], maze.distances[second], maze.junctions, way)
            way[OPEN] = 1
            way[NEARNESS] = nearness(his[to])
            way[CLOSER] = his[to] < his[cell]
            way[CLOSER_AS_THE_CROW_FLIES] = crow(maze, to, pacman) < crow(maze, cell, pacman)
            way[FOLLOWING] = mine[first] + his[first] == his[to]
            way[FLANKING] = mine[first] == his[to] + his[first]
            way[TO_HIS_DOT] = mine[dot] < maze.distances[cell, dot]
            least = min(least, way[WIDE_ROOM])
    for direction in range(STOP):
        out[direction * PER_WAY + LEAST_ROOM] = moves[direction] * (out[direction * PER_WAY + WIDE_ROOM] <= least)
    out[SCARED] = ghost[TIMER] > LAST_MOMENTS
    out[FRIGHT] = ghost[TIMER] / SCARED_STEPS
    out[PACMAN_NEAR] = nearness(his[cell])
    out[OTHER_NEAR] = nearness(his[first])
    out[CAPSULE_NEAR] = nearness(nearest(CAPSULE, items, his))
    out[DOTS_SHARE] = min(1.0, view[DOTS_LEFT] / maze.dots)
    out[LAST_DOTS] = nearness(view[DOTS_LEFT])


@builtin_rule
def corner(
    his: np.ndarray, mine: np.ndarray, first: np.ndarray, second: np.ndarray, junctions: np.ndarray, way: np.ndarray
) -> None:
    room = escapes = np.int16(0)
    for cell in range(len(his)):
        is_his = his[cell] < min(mine[cell], min(first[cell], second[cell]))
        room = np.int16(room + is_his)
        escapes = np.int16(escapes + (is_his & (junctions[cell] != 0)))
    way[ROOM] = min(1.0, room / 15)
    way[WIDE_ROOM] = 1 - 30 / (30 + room)
    way[ESCAPES] = 1 - nearness(int(escapes))


@builtin_rule
def crow(maze: Maze, cell: int, other: int) -> int:
    return abs(maze.places[cell, X] - maze.places[other, X]) + abs(maze.places[cell, Y] - maze.places[other, Y])


@builtin_rule
def directional(view: State, mazes: Maze, weights: np.ndarray, dice: Dice, order: np.ndarray, odds: np.ndarray) -> int:
    """Mostly heads straight for Pac-Man, and away when scared."""
    maze = maze_of(view, mazes)
    ghost = view[ghost_span(maze, view[-1])]
    chances = aimed(ghost_moves(ghost, maze), ghost, maze.places[view[PACMAN]])
    for direction in range(STOP):
        odds[direction] = chances[direction]
    return choose(dice, chances)


def ghost_seat(mazes: Maze) -> Seat:
    return Seat(
        actions=DIRECTIONS[:STOP],
        units=mazes.homes.shape[1],
        view_size=state_size(mazes) + 1,
        perceive=perceive,
        legal=legal,
        encoders={"features": Encoder(features, (SIZE,))},
        scripts={"directional": ScriptedPolicy(directional, scored=DIRECTIONS[:STOP])},
    )
