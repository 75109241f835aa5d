"""Shows a game's own rules the fields of the flat arrays that templates pass them.

A record in compiled code is only an address, so this costs nothing, on a CPU or a GPU.
"""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numba
from numba import types
from numba.extending import intrinsic

from sparring.envs.core.jit.compiling import builtin_rule
from sparring.envs.core.jit.fields import Layout
from sparring.errors import UserError

# The roles whose first argument is a whole state, and those in which it is what a unit knows.
STATE_ROLES = (
    "reset", "step", "heuristic", "to_move", "mask", "redeal", "command", "earned", "perceive", "transform", "note",
)  # fmt: skip
VIEW_ROLES = ("legal", "encode", "rate", "think")

_SOURCE = hashlib.sha256(Path(__file__).read_bytes()).hexdigest()


@dataclass(frozen=True)
class Naming:
    """The fields of a state and of a side's view. A lone player's view is the state."""

    state: Layout | None = None
    view: Layout | None = None
    rules: frozenset[Any] = frozenset()  # the game's own; one that an agent brings goes on seeing flat arrays

    @cached_property
    def salt(self) -> str:
        """What this adds to the machine code."""
        return f"{self.state}{self.view}{_SOURCE}" if self.state or self.view else ""

    def __call__(self, role: str, rule: Any, compiled: Any) -> Any:
        """What a template calls in place of `compiled`, which is `rule` with the checks of that role."""
        if not self.salt or role not in STATE_ROLES + VIEW_ROLES or rule not in self.rules:
            return compiled
        first = self.state if role in STATE_ROLES else self.view
        return _with_fields(compiled, role, first, self.view if role == "perceive" else self.state)


@cache
def _with_fields(rule: Any, role: str, first_layout: Layout | None, second_layout: Layout | None) -> Any:
    first, second = _namer(first_layout), _namer(second_layout)

    def named_first(state: Any, *rest: Any) -> Any:
        return rule(first(state), *rest)

    def named_first_two(before: Any, after: Any, data: Any, out: Any) -> Any:
        return rule(first(before), second(after), data, out)

    def named_first_and_last(state: Any, data: Any, number: int, out: Any) -> Any:
        return rule(first(state), data, number, second(out))

    with_two = {"note": named_first_two, "perceive": named_first_and_last, "transform": named_first_and_last}
    return builtin_rule(with_two.get(role, named_first))


@builtin_rule
def _unnamed(flat: Any) -> Any:
    return flat


@cache
def _namer(layout: Layout | None) -> Callable[[Any], Any]:
    """A rule that gives the fields of a flat array."""
    if layout is None:
        return _unnamed
    if numba.config.DISABLE_JIT:
        return layout.named
    size = layout.size
    as_record = _cast_to(layout)
    mistake = f"a state has {size} numbers"

    @builtin_rule
    def named(flat: Any) -> Any:
        if len(flat) != size:
            raise UserError(mistake)
        return as_record(flat)

    return named


def _cast_to(layout: Layout) -> Any:
    record = numba.from_dtype(layout.record)
    number = getattr(types, layout.dtype)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        flat = context.make_array(signature.args[0])(context, builder, arguments[0])
        return builder.bitcast(flat.data, context.get_value_type(record))

    @intrinsic
    def as_record(typing_context: Any, flat: Any) -> Any:
        return (record(flat), generate) if (flat.dtype, flat.ndim, flat.layout) == (number, 1, "C") else None

    return as_record
