"""Write a game's rules once; get fast environments, classic opponents, deep learners, a fair comparison."""

from typing import TYPE_CHECKING

import gymnasium

from sparring.envs import BUILT_IN_GAMES
from sparring.system.lazy import lazy_attributes

if TYPE_CHECKING:
    from sparring.agents.exact.solving import solve
    from sparring.agents.registry import load_policy, make_agent, with_opponent
    from sparring.envs.core.canvas import Canvas, Spot
    from sparring.envs.core.contract import DRAW, LOSS, PLAYING, WIN, Rules
    from sparring.envs.core.dice import choose, decide, roll, uniform
    from sparring.envs.core.game import Game, GameOptions, Seat
    from sparring.envs.core.jit.compiling import rule
    from sparring.envs.core.rules import Encoder, Symmetries
    from sparring.envs.core.styles import Statistic
    from sparring.envs.core.tactics import Tactics
    from sparring.envs.external.objects.python_game import PythonGame
    from sparring.envs.registry import check, make_game
    from sparring.errors import UserError

__all__ = [
    "DRAW", "LOSS", "PLAYING", "WIN", "Canvas", "Encoder", "Game", "GameOptions", "PythonGame", "Rules", "Seat",
    "Spot", "Statistic", "Symmetries", "Tactics", "UserError", "check", "choose", "decide", "load_policy", "make_agent",
    "make_game", "roll", "rule", "solve", "uniform", "with_opponent",
]  # fmt: skip

if not TYPE_CHECKING:  # or a misspelt name would pass
    __getattr__, __dir__ = lazy_attributes(__name__)

__version__ = "0.3.0"

for _game in BUILT_IN_GAMES:
    gymnasium.register(
        f"sparring/{_game.capitalize()}-v0",
        entry_point="sparring.envs.gymnasium_env:GameEnv",
        vector_entry_point="sparring.envs.gymnasium_env:GymnasiumVectorEnv",
        kwargs={"game": _game},
    )
