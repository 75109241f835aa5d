"""Has each version of a user's game pass the contract test once, in a process that it may crash."""

from collections.abc import Callable
from contextlib import closing
from copy import copy
from typing import TypeVar

from pydantic import BaseModel

from sparring.envs.core.dice import TURN_BASED
from sparring.envs.core.game import Game
from sparring.envs.core.interface.env import Env
from sparring.envs.core.side import Side
from sparring.envs.custom.checking import Faults, faults, sides_of
from sparring.envs.custom.loading import class_recipe
from sparring.errors import UserError
from sparring.system.cache import cache_key, recall, remember
from sparring.system.processes.child import Child, ChildDied, ChildFailed
from sparring.system.watchdog import watch_for_hangs

P = TypeVar("P", bound=Env)

TIMEOUT_SECONDS = 600  # compiling included


class CheckResult(BaseModel):
    """What is remembered of a game that has passed."""

    unplayable_seats: str = ""  # why no agent may take a seat, in a game whose first side is sound


_verdicts: dict[str, CheckResult] = {}  # for where no folder is writable


def validated(game: P) -> P:
    """The game, unless its rules would give wrong results."""
    if isinstance(game, Side) and (definition := game.definition).is_checked:
        watch_for_hangs()
        definition.verdict = definition.verdict or _verdict(definition)
        if definition.verdict.unplayable_seats and game.side in definition.seats:
            raise UserError(definition.verdict.unplayable_seats)
    return game


def _verdict(game: Game) -> CheckResult:
    key = cache_key("contract", _fingerprint(game))
    verdict = _verdicts.get(key) or recall(key, CheckResult)
    if not verdict:
        found = [fault for fault in examine(game, thorough=False).values() if fault]
        if mistakes := [fault for fault in found if TURN_BASED not in fault]:
            raise UserError(mistakes[0])
        verdict = CheckResult(unplayable_seats=found[0] if found else "")
        remember(key, verdict)
    _verdicts[key] = verdict
    return verdict


def _fingerprint(game: Game) -> str:
    """The same whichever side is played."""
    game = copy(game)
    game.options = game.options.model_copy(update={"side": None})
    return "".join(side.fingerprint() for side in sides_of(game))


def examine(game: Game, thorough: bool) -> Faults:
    """Runs the contract test in a child, whose machine code this process then finds in Numba's cache."""
    try:
        with closing(Child()) as child:
            found = child.call(
                _examine_again, class_recipe(game), _fingerprint(game), thorough, seconds=TIMEOUT_SECONDS
            )
    except ChildDied as error:
        raise UserError(
            f"{game.name} failed in random play: {error}. Look for endless recursion or an endless loop; "
            "with NUMBA_DISABLE_JIT=1, a traceback gives the line"
        ) from None
    except ChildFailed:
        found = None
    # An object in a script may be more than its class and its options, and then only this process has it.
    return found or faults(game, thorough)


def _examine_again(make: Callable[[], Game], fingerprint: str, thorough: bool) -> Faults | None:
    try:
        game = make()
    except UserError:
        return None
    return faults(game, thorough) if _fingerprint(game) == fingerprint else None
