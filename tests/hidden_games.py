"""Tiny games of hidden information and of co-operation, whose values are known."""

from sparring import DRAW, LOSS, PLAYING, WIN, PythonGame


class Coin(PythonGame):
    """Only the first player sees the coin. After a bet the second must wait, and heads wins 1 and tails loses 1."""

    players = ("first", "second")
    actions = ("fold", "bet")
    hidden = True

    def reset(self, dice):
        self.heads = dice.randrange(2)
        self.mover = 0

    def to_move(self):
        return self.mover

    def legal(self, action):
        return self.mover == 0 or action == 1

    def step(self, action, dice):
        if self.mover:
            return (-1, LOSS) if self.heads else (1, WIN)
        self.mover = 1
        return 0, PLAYING if action else DRAW

    def observe(self):
        return [(2 if self.mover else self.heads) == number for number in range(3)]


class Relay(PythonGame):
    """Helping costs the mover, and pays the player before it 2. With `chair`, a moves only once."""

    players = ("a", "b", "c")
    actions = ("rest", "help")

    def __init__(self, cost=1, length=6, chair=False):
        self.cost = cost
        self.length = length
        self.chair = chair

    def reset(self, dice):
        self.moves = 0

    def to_move(self):
        return 1 + self.moves % 2 if self.chair and self.moves else self.moves % 3

    def step(self, action, dice):
        rewards = [0, 0, 0]
        rewards[self.to_move()] = -self.cost * action
        rewards[self.to_move() - 1] = 2 * action
        self.moves += 1
        return rewards, DRAW if self.moves == self.length else PLAYING

    def observe(self):
        return [self.moves == number for number in range(6)]


class Peek(PythonGame):
    """The first player sees a coin, and then each guesses it for a point, with nothing more to see."""

    players = ("first", "second")
    actions = ("heads", "tails")
    hidden = True

    def reset(self, dice):
        self.coin = dice.randrange(2)
        self.moves = 0

    def to_move(self):
        return self.moves % 2

    def legal(self, action):
        return self.moves > 0 or action == 0

    def step(self, action, dice):
        rewards = [0, 0]
        rewards[self.to_move()] = int(self.moves > 0 and action == self.coin)
        self.moves += 1
        return rewards, DRAW if self.moves == 3 else PLAYING

    def observe(self):
        return [self.moves == 0 and self.coin == side for side in range(2)] + [self.moves == n for n in range(3)]
