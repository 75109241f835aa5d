"""What stored files and caches say of a side of a game with rules."""

from typing import Any

from sparring.envs import BUILT_IN_GAMES
from sparring.envs.core.declarations import rules_of
from sparring.envs.core.description.encoders import encoder_digests
from sparring.envs.core.interface.record import GameRecord
from sparring.envs.core.interface.users_modules import file_digest, module_digests
from sparring.envs.core.jit.compiling import code_digest


def record_of(side: Any) -> GameRecord:
    game = side.definition
    is_built_in = f"{game.defined_in}:{type(game).__name__}" in BUILT_IN_GAMES.values()
    return GameRecord(
        name=game.name,
        origin="built-in" if is_built_in else "file",
        version=game.version,
        digest=file_digest(game.defined_in),
        options=game.options.model_dump(mode="json"),
        files=game.files,
        actions=side.actions,
        seat="" if side.is_lone_player else side.side,
        modules=module_digests(kind.__module__ for kind in type(game).__mro__),
        encoders=encoder_digests(side),
    )


def code_of(side: Any) -> str:
    """A hash of all the code and constants that its compiled kernels depend on."""
    encoders = tuple((name, *vars(encoder).values()) for name, encoder in side.encoders.items())
    sizes = (side.state_size, side.state_dtype, side.units, side.max_steps, side.naming.salt)
    return code_digest((*rules_of(side.definition), encoders, sizes, side.data))
