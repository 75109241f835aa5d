"""What can be found wrong with a game without playing it."""

import dis
import inspect
from collections import Counter
from collections.abc import Collection, Iterator
from itertools import chain
from numbers import Integral
from types import FunctionType
from typing import Any
from weakref import WeakKeyDictionary

import numba
import numpy as np

from sparring.envs.core.contract import Rules, always_legal, no_mask, no_redeal, one_player, through_dice
from sparring.envs.core.jit.compiling import code_digest, reads, users_rules
from sparring.envs.core.jit.guards import Rule, is_unchecked, place
from sparring.envs.core.payoffs import BAD_PLAYERS, MOST_PLAYERS
from sparring.envs.core.rules import Symmetries
from sparring.errors import UserError

MAX_STEPS = 10**9
FROZEN = "Rules keep the value that a global had when they were compiled, so put what varies in `self.data`"

_first_seen: WeakKeyDictionary[FunctionType, dict[str, str]] = WeakKeyDictionary()


def require_well_formed(game: Any) -> None:
    required = ("actions", "rules", "state_size", "encoders" if game.side else "seats")
    if missing := [name for name in required if not getattr(game, name, None)]:
        names = " and ".join(missing).replace("state_size", "state_size or state_fields")
        raise UserError(f"{game.name} must set {names}")
    if mistake := next(chain(_bad_attributes(game), _bad_players(game), _bad_symmetries(game)), None):
        raise UserError(f"{game.name}: {mistake}")
    if mistake := next(_changing_globals(game), None):
        raise UserError(f"{mistake}. {FROZEN}")


def rules_of(game: Any) -> Iterator[Any]:
    """Every rule that the game names, on any side."""
    yield from game.rules
    if game.statistic:
        yield game.statistic.note
    if game.symmetries:
        yield game.symmetries.transform
    for seat in game.seats.values():
        yield from (seat.perceive, seat.legal, seat.command, seat.earned)
    for side in _sides(game):
        yield from (getattr(script, "rule", script) for script in side.scripts.values())
        yield from (encoder.encode for encoder in side.encoders.values())


def place_of(function: Any) -> str:
    """Where a rule begins."""
    return place(function.__code__.co_filename, function.__code__.co_firstlineno)


def _sides(game: Any) -> tuple[Any, ...]:
    return game, *game.seats.values()


def _bad_attributes(game: Any) -> Iterator[str]:
    if not isinstance(game.rules, Rules):
        yield "`rules` must be Rules(reset, step, ...)"
    if not isinstance(game.symmetries, Symmetries | None):
        yield "`symmetries` must be Symmetries(transform, actions)"
    yield from _bad_views(game)
    for function in () if numba.config.DISABLE_JIT else rules_of(game):
        if not hasattr(function, "py_func") or is_unchecked(function):
            yield f"{getattr(function, '__name__', function)} needs the decorator @rule"
    yield from _bad_names(game)
    yield from _bad_numbers(game)
    yield from _bad_seats(game)


def _bad_names(game: Any) -> Iterator[str]:
    for side in _sides(game):
        names = side.actions if isinstance(side.actions, Collection) and not isinstance(side.actions, str) else ()
        if not names or not all(isinstance(name, str) for name in names):
            yield f'`actions` must be a tuple of names, as in ("go",), not {side.actions!r:.60}'
        if twice := [name for name, count in Counter(names).items() if count > 1]:
            yield f"two actions are called {twice[0]!r}"
        if len({name.lower() for name in side.encoders}) < len(side.encoders):
            yield "the names of two encoders differ only in case"


def _bad_numbers(game: Any) -> Iterator[str]:
    ranges = {"state_size": (1, 2**31), "max_steps": (1, MAX_STEPS), "fallback": (0, len(game.actions) - 1)}
    for name, (low, high) in ranges.items():
        if not (isinstance(value := getattr(game, name), Integral) and low <= int(value) <= high):
            yield f"`{name}` must be a whole number from {low} to {high:,}, not {value!r}"
    if not 0 < game.discount <= 1:
        yield f"`discount` must be above 0 and at most 1, not {game.discount!r}"
    if np.dtype(game.state_dtype).kind not in "biuf":
        yield f"`state_dtype` must be a type of number, not {game.state_dtype!r}"


def _bad_views(game: Any) -> Iterator[str]:
    for name, seat in game.seats.items():
        if not seat.perceive:
            yield f"the seat {name!r} needs `perceive`"
        if game.state_fields and not seat.view_fields:
            yield f"the state has fields, so the seat {name!r} needs `view_fields` in place of `view_size`"


def _bad_seats(game: Any) -> Iterator[str]:
    deciding = [name for name, seat in game.seats.items() if seat.command is through_dice]
    if len(deciding) > 1 and not game.side:
        yield "`decide` serves one seat, so the others each need a rule `command`"
    if deciding and isinstance(game.rules.step, Rule) and not _calls_decide(game.rules.step):
        yield f"{place_of(game.rules.step)}: `step` never calls `decide`, so the actions of the {deciding[0]} are lost"


def _bad_players(game: Any) -> Iterator[str]:
    players = game.players
    rules = game.rules
    if rules.mask is not no_mask and rules.legal is not always_legal:
        yield "the rule `mask` takes the place of `legal`, so give only one of them"
    if rules.redeal is not no_redeal and not game.hidden:
        yield "the rule `redeal` is for a game with `hidden = True`"
    if not players:
        if rules.to_move is not one_player:
            yield 'a game with the rule `to_move` needs `players`, as in ("first", "second")'
        return
    names = {name.lower() for name in players if isinstance(name, str)} if isinstance(players, tuple | list) else set()
    if not 2 <= len(names) <= MOST_PLAYERS or len(names - {"", game.side}) != len(players):
        yield f"{BAD_PLAYERS}, not {players!r:.60}"
    if rules.to_move is one_player:
        yield "a game with `players` needs a rule that says whose turn it is: Rules(..., to_move=to_move)"
    if game.seats or (isinstance(rules.step, Rule) and _calls_decide(rules.step)):
        yield "`players` take turns, and each makes its moves with `step`, so the game can't use `seats` or `decide`"


def _bad_symmetries(game: Any) -> Iterator[str]:
    if not game.symmetries:
        return
    everyone = list(range(len(game.actions)))
    for number, actions in enumerate(game.symmetries.actions):
        if np.ndim(actions) != 1 or sorted(actions) != everyone:
            yield f"symmetry {number} must list each action's number, from 0 to {everyone[-1]}, exactly once"


def _calls_decide(function: Any) -> bool:
    reached = [getattr(function, "py_func", function)]
    for caller in reached:
        callees = (value.py_func for value in reads(caller).values() if hasattr(value, "py_func"))
        reached += [callee for callee in callees if callee not in reached]
    return any("decide" in (caller.__name__, *caller.__code__.co_names) for caller in reached)


def _changing_globals(game: Any) -> Iterator[str]:
    members = (value for kind in type(game).__mro__ for value in vars(kind).values())
    methods = [inspect.unwrap(value) for value in members if isinstance(value, FunctionType)]
    for function in users_rules(rules_of(game)):
        constants = {name: value for name, value in reads(function).items() if not isinstance(value, Rule)}
        for method in (method for method in methods if method.__globals__ is function.__globals__):
            for op in dis.get_instructions(method):
                if op.opname == "STORE_GLOBAL" and op.argval in constants and op.positions:
                    where = place(method.__code__.co_filename, op.positions.lineno or 0)
                    yield f"{where}: `{method.__name__}` sets the global {op.argval}, which `{function.__name__}` reads"
        now = {name: code_digest(value) for name, value in constants.items()}
        for name, digest in _first_seen.setdefault(function, now).items():
            if now.get(name) != digest:
                yield f"{place_of(function)}: the global {name}, which `{function.__name__}` reads, has changed"
