"""What stored files and caches say of a side of a game with rules."""

import sys
from typing import Any

from sparring.envs import BUILT_IN_GAMES
from sparring.envs.core.declarations import rules_of
from sparring.envs.core.interface.record import GameRecord
from sparring.envs.core.interface.users_modules import module_digests
from sparring.envs.core.jit.compiling import code_digest
from sparring.envs.core.jit.source import rules_digest, source_digest

DATA = "data."  # in a record, before the name of each of its fields, or alone if it has none


def record_of(side: Any) -> GameRecord:
    game = side.definition
    is_built_in = f"{game.defined_in}:{type(game).__name__}" in BUILT_IN_GAMES.values()
    return GameRecord(
        name=game.name,
        origin="built-in" if is_built_in else "file",
        version=game.version,
        digest=getattr(sys.modules.get(game.defined_in), "RULES_DIGEST", ""),
        options=game.options.model_dump(mode="json"),
        files=game.files,
        actions=side.actions,
        seat="" if side.is_lone_player else side.side,
        modules=module_digests(kind.__module__ for kind in type(game).__mro__),
        encoders=_encoder_digests(side),
    )


def observers(side: Any, name: str) -> list[Any]:
    """The rules that make an observation. In a seat, its encoder reads what `perceive` has made."""
    return [side.encoders[name].encode, *filter(None, [side.seat.perceive])]


def _encoder_digests(side: Any) -> dict[str, str]:
    """A hash of each encoder that a user wrote, and of the `data` that they get. Ours have versions instead."""
    digests = {name: digest for name in side.encoders if (digest := rules_digest(*observers(side, name)))}
    fields = side.data._asdict() if hasattr(side.data, "_asdict") else {"": side.data}
    return digests and digests | {DATA + field: source_digest(value) for field, value in fields.items()}


def code_of(side: Any) -> str:
    """A hash of all the code and constants that its compiled kernels depend on."""
    encoders = tuple((name, *vars(encoder).values()) for name, encoder in side.encoders.items())
    sizes = (side.state_size, side.state_dtype, side.units, side.max_steps)
    return code_digest((*rules_of(side.definition), encoders, sizes, side.data))
