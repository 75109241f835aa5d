"""Whist without trumps or teams, in ordinary Python. It has no `redeal`, so a search must work out the hands itself."""

import numpy as np

from sparring import DRAW, PLAYING, PythonGame


class Whist(PythonGame):
    """Follow suit if you can. The highest card of the suit that was led takes the trick, which is worth a point."""

    players = ("north", "east", "south", "west")
    hidden = True

    def __init__(self, ranks=6):
        self.ranks = ranks
        self.actions = tuple(f"{rank + 1}{suit}" for suit in "cdhs" for rank in range(ranks))
        self.max_steps = 4 * ranks

    def reset(self, dice):
        deck = list(range(4 * self.ranks))
        dice.shuffle(deck)
        self.hands = [sorted(deck[player::4]) for player in range(4)]
        self.played = []  # each card, with its player
        self.trick = []
        self.leader = 0

    def to_move(self):
        return (self.leader + len(self.trick)) % 4

    def legal_actions(self):
        hand = self.hands[self.to_move()]
        following = self.trick and [card for card in hand if card // self.ranks == self.trick[0] // self.ranks]
        return following or hand

    def step(self, action, dice):
        player = self.to_move()
        self.hands[player].remove(action)
        self.played.append((player, action))
        self.trick.append(action)
        points = [0, 0, 0, 0]
        if len(self.trick) == 4:
            best = max(card for card in self.trick if card // self.ranks == self.trick[0] // self.ranks)
            self.leader = (self.leader + self.trick.index(best)) % 4
            self.trick = []
            points[self.leader] = 1
        return points, PLAYING if any(self.hands) else DRAW

    def observe(self):
        """The mover's hand, the trick, and the cards that each player has played, counted from the mover."""
        mover = self.to_move()
        seen = np.zeros((6, 4 * self.ranks), np.float32)
        seen[0, self.hands[mover]] = 1
        seen[1, self.trick] = 1
        for player, card in self.played:
            seen[2 + (player - mover) % 4, card] = 1
        return seen.ravel()

    def copy(self):
        other = object.__new__(type(self))
        other.__dict__ = self.__dict__ | {
            "hands": [hand.copy() for hand in self.hands],
            "played": self.played.copy(),
            "trick": self.trick.copy(),
        }
        return other
