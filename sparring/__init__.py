"""Write a game's rules once; get fast environments, classic opponents, deep learners, a fair comparison."""

from importlib import import_module
from typing import Any

import gymnasium

from sparring.envs import BUILT_IN_GAMES
from sparring.errors import UserError

__version__ = "0.1.0"
__all__ = ["UserError", "make_agent", "make_game", "solve"]

# Loaded on first use, so that `sparring --help` waits for neither Numba nor torch.
_HOMES = {
    "make_game": "sparring.envs.registry",
    "make_agent": "sparring.evaluate.agents",
    "solve": "sparring.baselines.solver",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'sparring' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


for _game in BUILT_IN_GAMES:
    gymnasium.register(
        f"sparring/{_game.capitalize()}-v0",
        entry_point="sparring.envs.gymnasium_env:GameEnv",
        vector_entry_point="sparring.envs.gymnasium_env:GameVectorEnv",
        kwargs={"game": _game},
    )
