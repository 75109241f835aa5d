"""The rules of Pac-Man."""

import numpy as np

from sparring.envs.core.contract import LOSS, PLAYING, WIN, State, copy_state
from sparring.envs.core.dice import Dice, decide, roll
from sparring.envs.core.jit.compiling import builtin_rule
from sparring.envs.games.pacman.maze import (
    CAPSULE,
    DOT,
    DOTS_LEFT,
    DX,
    DY,
    EAST,
    EMPTY,
    HEADING,
    ITEMS,
    MAZE,
    NORTH,
    OPPOSITE,
    PACMAN,
    SOUTH,
    STOP,
    TIMER,
    WALL,
    WEST,
    Maze,
    X,
    Y,
    ghost_cell,
    ghost_span,
    item_span,
    maze_of,
)

MOVE_POINTS = -1.0
DOT_POINTS = 10.0
GHOST_POINTS = 200.0
WIN_POINTS = 500.0
DEATH_POINTS = -500.0
SCARED_STEPS = 40
AIM = 0.8  # the share of a directional ghost's choice that goes to its best moves


@builtin_rule
def reset(state: State, mazes: Maze, dice: Dice) -> None:
    state[MAZE] = roll(dice, len(mazes.start))
    maze = maze_of(state, mazes)
    state[PACMAN] = maze.start
    state[DOTS_LEFT] = maze.dots
    copy_state(maze.items, state[item_span(maze)])
    for index in range(maze.ghosts):
        send_home(state[ghost_span(maze, index)], maze, index)


@builtin_rule
def legal(state: State, mazes: Maze, action: int) -> bool:
    return mazes.neighbours[state[MAZE], state[PACMAN], action] != WALL


@builtin_rule
def step(state: State, mazes: Maze, action: int, dice: Dice) -> tuple[float, int]:
    maze = maze_of(state, mazes)
    reward, result = move_pacman(state, maze, action)
    for index in range(maze.ghosts):
        if result != PLAYING:
            break
        move_ghost(state, maze, index, dice)
        points, result = meet(state, maze, index, result)
        reward += points
    return reward, result


@builtin_rule
def move_pacman(state: State, maze: Maze, action: int) -> tuple[float, int]:
    cell = maze.neighbours[state[PACMAN], action]
    state[PACMAN] = cell
    reward = MOVE_POINTS
    result = PLAYING
    if state[ITEMS + cell] == DOT:
        reward += DOT_POINTS
        state[DOTS_LEFT] -= 1
        if state[DOTS_LEFT] == 0:
            reward = reward + WIN_POINTS
            result = WIN
    elif state[ITEMS + cell] == CAPSULE:
        for index in range(maze.ghosts):
            state[ghost_span(maze, index)][TIMER] = SCARED_STEPS
    state[ITEMS + cell] = EMPTY
    for index in range(maze.ghosts):
        points, result = meet(state, maze, index, result)
        reward += points
    return reward, result


@builtin_rule
def move_ghost(state: State, maze: Maze, index: int, dice: Dice) -> None:
    ghost = state[ghost_span(maze, index)]
    weights = ghost_moves(ghost, maze)
    if maze.directional:
        weights = aimed(weights, ghost, maze.places[state[PACMAN]])
    heading = decide(dice, index, weights)
    ghost[HEADING] = heading
    ghost[X] += DX[heading] * stride(ghost)
    ghost[Y] += DY[heading] * stride(ghost)
    if ghost[TIMER] == 1:  # the fright ends on a whole cell, to the east or north
        ghost[X] += ghost[X] & 1
        ghost[Y] -= ghost[Y] & 1
    if ghost[TIMER] > 0:
        ghost[TIMER] -= 1


@builtin_rule
def stride(ghost: np.ndarray) -> int:
    """How many half cells a ghost moves."""
    return 1 if ghost[TIMER] > 0 else 2


@builtin_rule
def ghost_moves(ghost: np.ndarray, maze: Maze) -> tuple[float, float, float, float]:
    """1 for each direction that the ghost may take, and 0 for the others."""
    if (ghost[X] | ghost[Y]) & 1:
        return only(ghost[HEADING])
    exits = maze.neighbours[ghost_cell(ghost, maze)]
    back = OPPOSITE[ghost[HEADING]]
    north, south = is_onward(exits, NORTH, back), is_onward(exits, SOUTH, back)
    east, west = is_onward(exits, EAST, back), is_onward(exits, WEST, back)
    return (north, south, east, west) if north + south + east + west > 0 else only(back)


@builtin_rule
def is_onward(exits: np.ndarray, direction: int, back: int) -> float:
    return 1.0 if (exits[direction] != WALL) & (direction != back) else 0.0


@builtin_rule
def only(direction: int) -> tuple[float, float, float, float]:
    return (
        1.0 * (direction == NORTH),
        1.0 * (direction == SOUTH),
        1.0 * (direction == EAST),
        1.0 * (direction == WEST),
    )


@builtin_rule
def aimed(moves: tuple[float, ...], ghost: np.ndarray, pacman: np.ndarray) -> tuple[float, float, float, float]:
    """The chances of a directional ghost's moves."""
    north, south = appeal(moves, NORTH, ghost, pacman), appeal(moves, SOUTH, ghost, pacman)
    east, west = appeal(moves, EAST, ghost, pacman), appeal(moves, WEST, ghost, pacman)
    best = max(max(north, south), max(east, west))
    to_best = AIM / (1.0 * (north == best) + (south == best) + (east == best) + (west == best))
    to_any = (1 - AIM) / (moves[NORTH] + moves[SOUTH] + moves[EAST] + moves[WEST])
    return (
        moves[NORTH] * to_any + (north == best) * to_best,
        moves[SOUTH] * to_any + (south == best) * to_best,
        moves[EAST] * to_any + (east == best) * to_best,
        moves[WEST] * to_any + (west == best) * to_best,
    )


@builtin_rule
def appeal(moves: tuple[float, ...], direction: int, ghost: np.ndarray, pacman: np.ndarray) -> float:
    """How much a directional ghost likes a move: nearer to Pac-Man is better, unless it is scared."""
    if moves[direction] == 0:
        return -np.inf
    x, y = ghost[X] + DX[direction] * stride(ghost), ghost[Y] + DY[direction] * stride(ghost)
    gap = half_cells_apart(x, y, pacman)
    return 1.0 * gap if ghost[TIMER] > 0 else -1.0 * gap


@builtin_rule
def half_cells_apart(x: int, y: int, pacman: np.ndarray) -> int:
    return abs(x - 2 * pacman[X]) + abs(y - 2 * pacman[Y])


@builtin_rule
def meet(state: State, maze: Maze, index: int, result: int) -> tuple[float, int]:
    """Settles any contact between Pac-Man and one ghost: the points, and the result from then on."""
    ghost = state[ghost_span(maze, index)]
    if half_cells_apart(ghost[X], ghost[Y], maze.places[state[PACMAN]]) > 1:
        return 0.0, result
    if ghost[TIMER] > 0:
        send_home(ghost, maze, index)
        return GHOST_POINTS, result
    if result == WIN:
        return 0.0, result
    return DEATH_POINTS, LOSS


@builtin_rule
def send_home(ghost: np.ndarray, maze: Maze, index: int) -> None:
    home = maze.places[maze.homes[index]]
    ghost[X], ghost[Y] = 2 * home[X], 2 * home[Y]
    ghost[HEADING] = STOP
    ghost[TIMER] = 0
