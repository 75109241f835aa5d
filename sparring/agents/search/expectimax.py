"""Search that averages over chance and over the opponents' scripted choices."""

from pydantic import Field

from sparring.agents.search.depth_limited import MAX_DEPTH, Search, SearchOptions
from sparring.envs.core.interface.env import Env


class ExpectimaxOptions(SearchOptions):
    guide: str | None = None
    """A checkpoint or run whose value judges the leaves instead, with the reward and discount that it learnt."""
    prior: float = Field(0.02, ge=0)
    """With a guide, this times its log-probability of a move is added to the move's value, in the guide's units."""


class Expectimax(Search):
    """Looks a few steps ahead, averaging over chance and the opponents' scripted choices. Each player does its best."""

    name = "expectimax"
    Options = ExpectimaxOptions

    @classmethod
    def _ladder(cls, game: Env) -> list[str]:
        if game.players and not game.has_general_payoffs:  # alphabeta finds the same values sooner
            return []
        return [f"{cls.name}:depth={depth}" for depth in range(1, MAX_DEPTH + 1)]
