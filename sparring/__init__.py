"""Write a game's rules once; get fast environments, classic opponents, deep learners, a fair comparison."""

from importlib import import_module
from typing import Any

import gymnasium

from sparring.envs import BUILT_IN_GAMES

__version__ = "0.1.0"

# Loaded on first use, so that `sparring --help` waits for neither Numba nor torch.
_MODULES = {
    "errors": "UserError",
    "envs.registry": "make_game check",
    "evaluate.agents": "make_agent",
    "baselines.solver": "solve",
    # What a game's author needs:
    "envs.game": "Game GameOptions",
    "envs.compiled": "Encoder",
    "envs.canvas": "Canvas Spot",
    "envs.seats": "Seat",
    "envs.styles": "Statistic",
    "envs.tactics": "Tactics",
    "envs.contract": "Rules PLAYING WIN LOSS DRAW",
    "envs.compiling": "rule",
    "envs.dice": "roll choose decide uniform",
}
_HOMES = {name: f"sparring.{module}" for module, names in _MODULES.items() for name in names.split()}
__all__ = list(_HOMES)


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
