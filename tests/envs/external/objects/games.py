"""Small games in ordinary Python, whose answers are known."""

from dataclasses import dataclass

from sparring import DRAW, LOSS, PLAYING, WIN, PythonGame


class Nim(PythonGame):
    """Whoever faces a multiple of three loses."""

    players = ("first", "second")
    actions = ("one", "two")

    def __init__(self, least=8, most=10):
        self.piles = (least, most)

    def reset(self, dice):
        self.pile = dice.randint(*self.piles)
        self.mover = 0

    def to_move(self):
        return self.mover

    def legal(self, action):
        return action < self.pile

    def step(self, action, dice):
        self.pile -= 1 + action
        self.mover = 1 - self.mover
        return (1, WIN) if self.pile == 0 else (0, PLAYING)

    def observe(self):
        return [self.pile == size for size in range(11)]


@dataclass
class Hand:
    banked: int = 0
    at_stake: int = 0


class Pig(PythonGame):
    """The same rules as the built-in game, and it keeps its dice."""

    players = ("first", "second")
    actions = ("roll", "hold")

    def __init__(self, goal=10):
        self.goal = goal

    def reset(self, dice):
        self.dice = dice
        self.hands = [Hand(), Hand()]
        self.mover = 0

    def to_move(self):
        return self.mover

    def legal(self, action):
        hand = self.hands[self.mover]
        return action == 1 or hand.banked + hand.at_stake < self.goal

    def step(self, action, dice):
        hand = self.hands[self.mover]
        if action == 0 and (pips := self.dice.randint(1, 6)) > 1:
            hand.at_stake += pips
            return 0, PLAYING
        hand.banked += action * hand.at_stake
        hand.at_stake = 0
        self.mover = 1 - self.mover
        return (1, WIN) if hand.banked >= self.goal else (0, PLAYING)

    def observe(self):
        own, other = self.hands[self.mover], self.hands[1 - self.mover]
        return [own.banked, own.at_stake, other.banked]


class Guess(PythonGame):
    """One guess of a coin."""

    actions = ("heads", "tails")

    def reset(self, dice):
        pass

    def step(self, action, dice):
        return (1, WIN) if dice.randrange(2) == action else (0, LOSS)

    def observe(self):
        return [0]


def paying(draw):
    """A game of one step, whose reward is `draw(dice)`."""

    class Lottery(Guess):
        def step(self, action, dice):
            return draw(dice), DRAW

    return Lottery
