"""The moves from which a random opening is drawn."""

from functools import lru_cache

import numpy as np

from sparring.agents.agent import Decision
from sparring.agents.search.minimax import AlphaBeta, AlphaBetaOptions
from sparring.envs.core.contract import best_actions
from sparring.envs.core.interface.env import Env
from sparring.envs.core.interface.needs import lookahead
from sparring.envs.core.side import Side
from sparring.envs.rewards import Reward

NODES = 30_000  # enough to see tic-tac-toe to its end
STAKES = 1e15  # a win's, beside which any score is lost in rounding


@lru_cache(maxsize=4)
def _referee(game: Side) -> tuple[AlphaBeta, dict[bytes, np.ndarray]]:
    """A search for wins and losses alone, and its verdicts so far."""
    search = AlphaBeta(game, AlphaBetaOptions(nodes=NODES, evaluation="score"))
    search.reward = Reward(discount=1, win=STAKES, loss=-STAKES)
    return search, {}


def opening_moves(game: Env, turn: Decision) -> np.ndarray:
    """The legal moves, less those that a short search shows to throw away a turn-based game's win or draw.

    In Python such a search would not be short. With general payoffs, the others need not be out to beat the mover.
    """
    if not (game.players and game.simulator) or lookahead(game) or game.has_chance:
        return turn.masks
    if game.has_general_payoffs:
        return turn.masks
    search, known = _referee(game.simulator)
    keys = list(map(bytes, turn.positions["states"]))
    if new := {key: index for index, key in enumerate(keys) if key not in known}:
        part = turn.part(np.array(list(new.values())))
        known |= zip(new, best_actions(np.round(search.values(part) / STAKES), part.masks), strict=True)
    return np.array([known[key] for key in keys])
