"""Compiled rules that call back into Python for everything. All games in Python share their machine code.

A state names the slot that holds its object. Each array that a search steps has a slot of its own, by its address, and
the first step copies the object there. So copying a state costs nothing, and memory doesn't grow with the search.
"""

from typing import Any, NamedTuple

import numpy as np

from sparring.envs.core.contract import Rules, State, copy_state
from sparring.envs.core.dice import Dice, seed_dice
from sparring.envs.core.game import Game
from sparring.envs.core.jit.compiling import builtin_rule
from sparring.envs.core.rules import Encoder
from sparring.envs.external.simulation.dice import ADDRESS, PLAYED, WAYS

SLOT, MOVER, LUCK = range(3)  # of a state. Its luck seeds the outcomes that are sampled in place of a list
STATE_SIZE = 3
# A step's answer has the new slot, then seven bits for the mover, and two for the result.
SLOT_SHIFT = 9
MOVER_SHIFT = 2
# The places of `listing`. A callback is dear, so a step that follows a mask lists the next legal actions unasked.
WAS_ASKED, LISTED_SLOT = range(2)


class CallbackFailed(Exception):
    """A callback can't raise, so it leaves its error with the bridge."""


class Callbacks(NamedTuple):
    """The rules' `data`. Each function ends by setting `number`, which is NaN until then."""

    reset: Any
    step: Any
    list_legal: Any
    heuristic: Any
    number_of: Any  # the same for equal states
    keep: Any
    observe: Any
    redeal: Any
    number: np.ndarray  # [1]
    payoffs: np.ndarray  # of the last step, in a game that pays each player
    seen: np.ndarray  # all the parts of an observation, in a row
    legal: np.ndarray  # a count, and room for that many actions
    listing: np.ndarray
    notes: np.ndarray  # for `SearchDice`
    sampler: np.ndarray  # [1] its other dice


@builtin_rule
def _answered(data: Callbacks) -> float:
    number = data.number[0]
    data.number[0] = np.nan
    if np.isnan(number):
        raise CallbackFailed
    return number


@builtin_rule
def _lend_dice(state: State, data: Callbacks, dice: Dice) -> None:
    data.notes[ADDRESS] = dice.picks.ctypes.data
    data.notes[WAYS] = 1 if dice.enumerating else PLAYED
    if dice.enumerating and state[LUCK]:
        seed_dice(data.sampler[0], np.uint64(state[LUCK]), dice.listed)
        state[LUCK] = np.int64(data.sampler[0].stream >> np.uint64(1))


@builtin_rule
def _take_answer(state: State, answer: int) -> int:
    state[SLOT] = answer >> SLOT_SHIFT
    state[MOVER] = (answer % (1 << SLOT_SHIFT)) >> MOVER_SHIFT
    return answer % (1 << MOVER_SHIFT)


@builtin_rule
def reset(state: State, data: Callbacks, dice: Dice) -> None:
    _lend_dice(state, data, dice)
    data.listing[LISTED_SLOT] = 0
    _take_answer(state, data.reset(np.int64(state.ctypes.data)))
    _answered(data)


@builtin_rule
def step(state: State, data: Callbacks, action: int, dice: Dice) -> tuple[float, int]:
    _lend_dice(state, data, dice)
    lists = data.listing[WAS_ASKED]
    result = _take_answer(state, data.step(state[SLOT], np.int64(state.ctypes.data), np.int64(action), lists))
    data.listing[WAS_ASKED] = False
    data.listing[LISTED_SLOT] = state[SLOT] if lists else 0
    return _answered(data), result


@builtin_rule
def step_paying_each(state: State, data: Callbacks, action: int, dice: Dice) -> tuple[np.ndarray, int]:
    _, result = step(state, data, action, dice)
    return data.payoffs, result


@builtin_rule
def mask(state: State, data: Callbacks, out: np.ndarray) -> None:
    data.listing[WAS_ASKED] = True
    if data.listing[LISTED_SLOT] != state[SLOT]:
        data.listing[LISTED_SLOT] = 0
        data.list_legal(state[SLOT])
        _answered(data)
    for action in data.legal[1 : 1 + data.legal[0]]:
        if 0 <= action < len(out):
            out[action] = True


@builtin_rule
def to_move(state: State, data: Callbacks) -> int:
    return state[MOVER]


@builtin_rule
def heuristic(state: State, data: Callbacks) -> float:
    data.heuristic(state[SLOT])
    return _answered(data)


@builtin_rule
def state_digest(state: State, data: Callbacks) -> np.uint64:
    number = data.number_of(state[SLOT])
    _answered(data)
    return np.uint64(number) * np.uint64(0x9E3779B97F4A7C15)  # Fibonacci hashing


@builtin_rule
def keep_state(source: State, target: State, data: Callbacks) -> None:
    copy_state(source, target)
    target[SLOT] = target.ctypes.data
    data.listing[LISTED_SLOT] = 0
    data.keep(source[SLOT], target[SLOT])
    _answered(data)


@builtin_rule
def encode(state: State, data: Callbacks, out: np.ndarray) -> None:
    """For telling views apart. What a network sees, the bridge observes in Python."""
    data.observe(state[SLOT])
    _answered(data)
    copy_state(data.seen, out)


@builtin_rule
def redeal(state: State, data: Callbacks, dice: Dice) -> None:
    _lend_dice(state, data, dice)
    data.listing[LISTED_SLOT] = 0
    _take_answer(state, data.redeal(state[SLOT], np.int64(state.ctypes.data)))
    _answered(data)


class CallbackGame(Game):
    state_size = STATE_SIZE
    state_dtype = "int64"

    def __init__(self, game: Any, data: Callbacks, has_heuristic: bool, has_redeal: bool) -> None:
        self.actions = game.actions
        self.players = game.players
        self.max_steps = game.max_steps
        self.discount = game.discount
        self.has_wins = game.has_wins
        self.data = data
        self.encoders = {"seen": Encoder(encode, data.seen.shape)}
        self.pays_each = game.pays_each
        self.rules = Rules(reset, step_paying_each if game.pays_each else step, mask=mask)
        if game.players:
            self.rules = self.rules._replace(to_move=to_move)
        if has_heuristic:
            self.rules = self.rules._replace(heuristic=heuristic)
        if has_redeal:
            self.hidden = True
            self.rules = self.rules._replace(redeal=redeal)
        super().__init__()
        self.name = game.name
        stuck = "no action is legal in a game that goes on; end it in `step`, or add a pass action"
        own = {"to_move": to_move, "state_digest": state_digest, "keep_state": keep_state}
        self.bindings |= own | {"CALLS_PYTHON": True, "CHEAP_STEPS": False, "CHECKED": True, "STUCK": stuck}
        del self.bindings["PLAYERS"]  # only a user's rule is checked against it, and it would part the machine code
