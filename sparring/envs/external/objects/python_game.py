"""A game as a class of ordinary objects."""

import random
from collections.abc import Hashable, Sequence
from contextlib import suppress
from copy import deepcopy
from typing import Any, Self

from sparring.envs.external.objects.keys import attributes_of, frozen


class PythonGame:
    """A game in ordinary Python. Its attributes are its state, and the keywords of `__init__` are its options.

    A subclass gives `actions`, `reset`, `step` and `observe`. `players`, `hidden`, `max_steps`, `discount` and
    `has_wins` mean what they do for a `Game`. Each episode gets a new object.
    """

    actions: Sequence[str] = ()
    players: Sequence[str] = ()
    hidden: bool | None = None  # a game that is seen to keep a secret has to say
    max_steps = 1000
    discount = 1.0
    has_wins = True
    pays_each: bool | None = None  # whether `step` may return a reward for each player. By default a few games tell

    def reset(self, dice: random.Random) -> None:
        """Sets up the start of an episode. All chance must come from `dice`."""
        raise NotImplementedError

    def step(self, action: int, dice: random.Random) -> tuple[Any, int]:
        """Plays a legal action, by its index. Returns the mover's reward, and PLAYING, WIN, LOSS or DRAW.

        In place of that reward it may give a list, with a reward for each of the `players`.
        """
        raise NotImplementedError

    def observe(self) -> Any:
        """What the player to move sees: numbers, planes shaped [channel, y, x], or a dict of those by name."""
        raise NotImplementedError

    def legal(self, action: int) -> bool:
        """Whether the action may be played. By default all may."""
        return True

    def legal_actions(self) -> Sequence[int]:
        """The indices of the legal actions. Write this in place of `legal` where it is faster."""
        return list(filter(self.legal, range(len(self.actions))))

    def to_move(self) -> int:
        """In a game with `players`, which of them is to move, counted from 0."""
        return 0

    def heuristic(self) -> float:
        """A guess at the mover's score still to come, for the leaves of a search."""
        return 0.0

    def redeal(self, dice: random.Random) -> None:
        """Draws anew all that the player to move can't see. It is optional, and makes a search faster."""
        raise NotImplementedError

    def text(self) -> str:
        """The state, drawn in characters. By default its attributes or, if some are hidden, what the mover observes."""
        if self.hidden:
            with suppress(Exception):  # no game owes an observation after its end
                return f"observation: {self.observe()}"
            return ""
        return "\n".join(f"{name}: {value!r}" for name, value in attributes_of(self).items())

    def final_text(self, player: int) -> str:
        """A finished game, for the person who was that player. By default `text`, unless that is another's view."""
        may_see = not self.hidden
        with suppress(Exception):  # no game owes a mover after its end
            may_see |= player == self.to_move()
        return self.text() if may_see else "The final position is secret."

    def narrate(self, before: Self, action: int, after: Self) -> str:
        """A move in words, for `watch` and `play`. Every player reads it, so it must tell no secret."""
        return ""

    def copy(self) -> Self:
        """A game that goes on from here without changing this one. Your own can make searches several times faster."""
        return deepcopy(self)

    def key(self) -> Hashable:
        """Equal for two games only if they will go on alike. By default it is made of all the attributes."""
        return frozen(attributes_of(self))


def overrides(game: PythonGame, method: str) -> bool:
    return getattr(type(game), method) is not getattr(PythonGame, method)
