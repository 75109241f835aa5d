"""Who holds each player's place in a game."""

from dataclasses import dataclass
from typing import Any, TypeVar

Episodes = TypeVar("Episodes", bound=Any)  # a number, or an array or a tensor of them

SELF = None  # among the others: the agent holds that place too


@dataclass(frozen=True)
class Lineup:
    """The agent that learns or is judged has one place. Each of the `others` is an `Opponent`, or the agent itself.

    A lone player has no others, and neither has a side whose opponent the rules play.
    """

    others: tuple[Any, ...] = ()
    place: int | None = 0  # the agent's own, among the game's `players`. With None, it takes each in turn

    @property
    def is_self_play(self) -> bool:
        return bool(self.others) and all(other is SELF for other in self.others)

    @property
    def opponent(self) -> Any:
        """The first of the others that is not the agent itself, if there is one."""
        return next((other for other in self.others if other is not SELF), None)

    @property
    def opponent_name(self) -> str | None:
        return self.opponent.name if self.opponent else None

    @property
    def opponent_digest(self) -> str:
        """Of what the opponent has learnt."""
        return self.opponent.digest if self.opponent else ""

    @property
    def rotation(self) -> int:
        """How many episodes in a row share their luck, with the agent in another place in each."""
        return 1 + len(self.others) if self.opponent and self.place is None else 1

    def places(self, episodes: Episodes) -> Episodes:
        """The agent's place in each of these episodes."""
        return episodes % self.rotation + (self.place or 0)

    def against(self, opponent: Any) -> "Lineup":
        """With that opponent in every other place."""
        return Lineup((opponent,) * max(1, len(self.others)), self.place)
