"""Leduc's options, and its parts put together."""

from pydantic import Field

from sparring.envs.core.contract import Rules, State
from sparring.envs.core.game import Game, GameOptions
from sparring.envs.core.rules import Encoder
from sparring.envs.games.leduc import rules
from sparring.envs.games.leduc.rules import CARD, HAS_FOLDED, MOVER, NO_CARD, SEAT_SIZE, SEATS, STAKE, TABLE

PLAYERS = ("first", "second", "third")
RANKS = "JQKA"
SUITS = "sh"


class LeducOptions(GameOptions):
    players: int = Field(2, ge=2, le=3)
    """How many play."""


def _card(number: int) -> str:
    return "--" if number == NO_CARD else RANKS[number // 2] + SUITS[number % 2]


class Leduc(Game):
    """Poker with one hidden card each, one card on the table and two rounds of betting. The score is in chips."""

    name = "leduc"
    actions = ("fold", "call", "raise")
    hidden = True
    fallback = rules.CALL
    state_dtype = "int8"
    Options = LeducOptions

    def setup(self) -> None:
        self.data = count = self.options.players
        self.players = PLAYERS[:count]
        self.pays_each = count > 2
        step = rules.step_of_three if self.pays_each else rules.step_of_two
        self.rules = Rules(rules.reset, step, rules.legal, to_move=rules.to_move, redeal=rules.redeal)
        self.max_steps = 2 * (count + rules.MOST_RAISES * (count - 1))
        self.state_size = SEATS + SEAT_SIZE * count + self.max_steps
        size = count + 2 * (count + 1) + len(self.actions) * self.max_steps
        self.encoders = {
            "features": Encoder(rules.features, (size,), "uint8"),
            "suits": Encoder(rules.with_suits, (size + 2,), "uint8"),
        }

    def text(self, state: State) -> str:
        """Only the mover's card is face up, until the showdown."""
        seats = state[SEATS : SEATS + SEAT_SIZE * self.data].reshape(-1, SEAT_SIZE)
        is_showdown = state[rules.TO_ACT] == 0 and sum(seats[:, HAS_FOLDED] == 0) > 1
        is_over = is_showdown or sum(seats[:, HAS_FOLDED] == 0) == 1
        lines = [f"table   {_card(state[TABLE])}  pot {seats[:, STAKE].sum()}"]
        for player, (name, seat) in enumerate(zip(self.players, seats, strict=True)):
            is_shown = is_showdown and not seat[HAS_FOLDED] if is_over else player == state[MOVER]
            standing = "folded" if seat[HAS_FOLDED] else f"in for {seat[STAKE]}"
            lines.append(f"{name:<7} {_card(seat[CARD]) if is_shown else '??'}  {standing}")
        return "\n".join(lines)

    def narrate(self, before: State, action: int, after: State) -> str:
        verbs = ("folds", "calls", "raises") if before[rules.RAISES] else ("folds", "checks", "bets")
        return f"{self.players[before[MOVER]]} {verbs[action]}."
