"""Tiny games with general payoffs, whose values can be worked out by hand."""

from sparring import DRAW, PLAYING, PythonGame


class Fork(PythonGame):
    """Ann chooses whether Bob or Cat chooses the payoffs. Max-n goes left, for 5, and paranoid right, for 2."""

    players = ("ann", "bob", "cat")
    actions = ("left", "right")
    leaves = {(0, 0): (5, 4, 0), (0, 1): (0, 3, 6), (1, 0): (3, 2, 4), (1, 1): (2, 6, 1)}

    def reset(self, dice):
        self.path = ()

    def to_move(self):
        return 1 + self.path[0] if self.path else 0

    def step(self, action, dice):
        self.path += (action,)
        if self.path in self.leaves:
            return self.leaves[self.path], DRAW
        return (0,) * len(self.players), PLAYING

    def observe(self):
        return [self.path == path for path in ((), (0,), (1,))]


class Handshake(Fork):
    """Both get 1 for playing safe. If Ann dares, both get 3 if Bob does too, and otherwise lose 2."""

    players = ("ann", "bob")
    actions = ("safe", "dare")
    leaves = {(0, 0): (1, 1), (0, 1): (1, 1), (1, 0): (-2, -2), (1, 1): (3, 3)}

    def to_move(self):
        return min(1, len(self.path))

    def heuristic(self):
        return 100.0 * (self.path == (1,))  # if Ann shared its negative, she would never dare
