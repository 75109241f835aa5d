"""Lists what can follow the histories of a game, many at a time. Sides that choose at once are taken in turn."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from sparring.envs.core.contract import PLAYING, REVERSED, command, copy_state, earned, perceive, step, to_move
from sparring.envs.core.dice import NOBODY, first_outcome, make_dice, next_outcome
from sparring.envs.core.interface.env import Env, Positions
from sparring.envs.core.jit.compiling import template
from sparring.envs.core.kernels import begin_episode, require_action, write_mask
from sparring.envs.core.payoffs import results_by_player, step_each

DEAL = -1  # in place of an action: the start of a game
MOST_CHILDREN = 4096  # that are listed at a time
CHILDREN_BYTES = 2**22  # the most that their states may take
MOVE, IS_BEGUN, CHANCE_NODES = range(3)  # the places of a cursor


class Moves(NamedTuple):
    """Each is an action in one of some states."""

    parents: np.ndarray
    actions: np.ndarray
    earlier: np.ndarray  # the action before it


class Children(NamedTuple):
    """A row for each outcome of some moves."""

    moves: np.ndarray
    states: np.ndarray
    chances: np.ndarray
    payoffs: np.ndarray  # [outcome, player]
    results: np.ndarray


class Sight(NamedTuple):
    """What the movers see, a row for each history."""

    game: Env
    movers: np.ndarray
    masks: np.ndarray
    positions: Positions


@template
def play_move(state: np.ndarray, data: Any, moves: Moves, move: int, dice: Any, payoffs: np.ndarray, own: Any) -> int:
    return step_each(state, data, moves.actions[move], dice, payoffs)


@template
def play_both(state: np.ndarray, data: Any, moves: Moves, move: int, dice: Any, payoffs: np.ndarray, own: Any) -> int:
    """The seat's action is the second of the two."""
    order, sign = own
    command(state, data, dice, 0, moves.actions[move], order)
    reward, result = step(state, data, moves.earlier[move], dice)
    dice.opponent_actions[0] = NOBODY
    payoffs[0] = reward
    payoffs[1] = earned(state, data, 0, sign * reward)
    return result


@template
def list_children(states: Any, data: Any, moves: Moves, own: Any, cursor: Any, dice: Any, out: Children) -> int:
    """Goes on from the cursor until `out` is full. Returns how many it has written."""
    count = 0
    while cursor[MOVE] < len(moves.parents) and count < len(out.moves):
        move = cursor[MOVE]
        if not cursor[IS_BEGUN]:
            first_outcome(dice[0])
        if moves.actions[move] == DEAL:
            begin_episode(out.states[count], data, dice[0])
        else:
            copy_state(states[moves.parents[move]], out.states[count])
            out.results[count] = play_move(out.states[count], data, moves, move, dice[0], out.payoffs[count], own)
        out.moves[count] = move
        out.chances[count] = dice[0].probability
        cursor[CHANCE_NODES] += dice[0].made - dice[0].scripted
        cursor[IS_BEGUN] = next_outcome(dice[0])
        cursor[MOVE] += 1 - cursor[IS_BEGUN]
        count += 1
    return count


@template
def list_turns(states: np.ndarray, data: Any, movers: np.ndarray, masks: np.ndarray) -> None:
    for row in range(len(states)):
        movers[row] = to_move(states[row], data)
        write_mask(states[row], data, masks[row])
        require_action(masks[row])


@template
def list_views(states: np.ndarray, data: Any, views: np.ndarray, masks: np.ndarray) -> None:
    """A unit that is out of play has one move, which does nothing."""
    for row in range(len(states)):
        if perceive(states[row], data, 0, views[row]):
            write_mask(views[row], data, masks[row])
        else:
            masks[row, 0] = True


class InTurns:
    """A game of one player, or of several who take turns."""

    moves_a_step = 1

    def __init__(self, game: Env) -> None:
        self.game = game
        self.model = game.tree_model()
        self.players = game.players or ("player",)
        self.sides = [game] * len(self.players)  # what each player plays
        self.chance_nodes = 0  # that it has met
        self._list = self.model.compile(list_children)
        self._own: Any = 0

    def sight(self, states: np.ndarray, depth: int) -> Sight:
        movers = np.zeros(len(states), np.int8)
        masks = np.zeros((len(states), len(self.game.actions)), np.bool_)
        self.model.compile(list_turns)(states, self.model.data, movers, masks)
        return Sight(self.game, movers, masks, self.model.positions_of(states))

    def starts(self) -> Iterator[Children]:
        blank = np.zeros((1, self.model.state_size), self.model.state_dtype)
        return self._outcomes(blank, Moves(*np.array([[0], [DEAL], [DEAL]])))

    def children(self, states: np.ndarray, moves: Moves, depth: int) -> Iterator[Children]:
        return self._outcomes(states, moves)

    def _outcomes(self, states: np.ndarray, moves: Moves) -> Iterator[Children]:
        """The states of a game in Python are good until the next are asked for."""
        cursor = np.zeros(3, np.int64)
        dice = make_dice(1)
        size = min(MOST_CHILDREN, 1 + CHILDREN_BYTES // states[0].nbytes)
        while cursor[MOVE] < len(moves.parents):
            out = self._blank(np.zeros((size, states.shape[1]), states.dtype))
            count = self._list(states, self.model.data, moves, self._own, cursor, dice, out)
            self.model.definition.require_listed(dice)
            yield Children(*(column[:count] for column in out))
        self.chance_nodes += int(cursor[CHANCE_NODES])

    def _blank(self, states: np.ndarray) -> Children:
        size = len(states)
        payoffs = np.zeros((size, len(self.players)))
        return Children(np.arange(size), states, np.ones(size), payoffs, np.full(size, PLAYING, np.int8))

    def results(self, results: np.ndarray, movers: np.ndarray, totals: np.ndarray) -> np.ndarray:
        """Each player's, from those of the last movers."""
        return results_by_player(results, movers, totals, self.game.pays_each)


class AtOnce(InTurns):
    """A game's own side and a seat of one unit, which doesn't see what the first has just chosen."""

    moves_a_step = 2

    def __init__(self, game: Env) -> None:
        own = game.on_side(game.simulator.definition.side)
        super().__init__(own)
        self.seated = own.other_side().simulator
        seat = self.seated.seat
        self.sides = [own, self.seated]
        self.players = (own.simulator.side, self.seated.side)
        self._list = self.model.compile(list_children, play_move=play_both, command=seat.command, earned=seat.earned)
        self._own = (np.full(seat.order_size, np.nan), -1.0 if seat.opposes else 1.0)

    def sight(self, states: np.ndarray, depth: int) -> Sight:
        if depth % 2 == 0:
            return super().sight(states, depth)
        seated = self.seated
        views = np.zeros((len(states), seated.state_size), seated.state_dtype)
        masks = np.zeros((len(states), len(seated.actions)), np.bool_)
        seated.compile(list_views)(states, seated.data, views, masks)
        return Sight(seated, np.ones(len(states), np.int8), masks, {"states": views})

    def children(self, states: np.ndarray, moves: Moves, depth: int) -> Iterator[Children]:
        return self._outcomes(states, moves) if depth % 2 else iter([self._blank(states[moves.parents])])

    def results(self, results: np.ndarray, movers: np.ndarray, totals: np.ndarray) -> np.ndarray:
        return np.column_stack([results, REVERSED[results] if self.seated.seat.opposes else results])


def has_two_sides(game: Env) -> bool:
    return bool(game.simulator and game.simulator.definition.seats)


def listable(game: Env) -> str | None:
    """A need: each player is one unit, whose choices can be tried in imagination."""
    if not has_two_sides(game):
        return game.imagining_fault
    definition = game.simulator.definition
    if definition.side and [seat.units for seat in definition.seats.values()] == [1]:
        return None
    return f"needs two sides of one unit each, and {game.name} has more"


def histories_of(game: Env) -> InTurns:
    return AtOnce(game) if has_two_sides(game) else InTurns(game)
