"""Tiny games for three or four, with teams, partners and secrets, and players for them."""

import numpy as np

from sparring import DRAW, LOSS, PLAYING, WIN, PythonGame


class Bids(PythonGame):
    """Each player says a number once, and a die is added to it. The highest sum wins 1, and the earliest of equals."""

    players = ("north", "east", "south")
    actions = ("zero", "one", "two")
    hidden = False  # a player may know every die
    faces = 6

    def reset(self, dice):
        self.dice = [dice.randrange(self.faces) for _ in self.players]
        self.said = []

    def to_move(self):
        return len(self.said) % len(self.players)

    def step(self, action, dice):
        self.said.append(action)
        return (0, PLAYING) if len(self.said) < len(self.players) else self.ending()

    def ending(self):
        winner = np.argmax(np.add(self.dice, self.said))
        return [int(place == winner) for place in range(len(self.players))], DRAW

    def observe(self):
        return [len(self.said), self.dice[self.to_move()]]


class Teams(Bids):
    """Those who sit opposite each other are partners."""

    players = ("north", "east", "south", "west")

    def ending(self):
        sums = np.add(self.dice, self.said)
        lead = int(np.sign(sums[::2].sum() - sums[1::2].sum()))
        return (lead, -lead, lead, -lead), DRAW


class Together(Bids):
    """All score the sum of what was said, and win if it is 4 or more."""

    faces = 1

    def ending(self):
        return np.full(len(self.players), sum(self.said)), WIN if sum(self.said) >= 4 else LOSS


class Takes(Bids):
    """Each takes what it says from the others, and the last wins by saying anything."""

    faces = 1

    def step(self, action, dice):
        self.said.append(action)
        return action, PLAYING if len(self.said) < len(self.players) else WIN if action else LOSS


class Secrets(Bids):
    """Nobody sees another's die or number."""

    hidden = True

    def text(self):
        return f"{self.players[self.to_move()]} holds {self.dice[self.to_move()]}" if len(self.said) < 3 else "over"


def says_two(observation):
    return 2


def says_zero(observation):
    return 0
