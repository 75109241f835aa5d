"""A shop's stock, in ordinary Python: a game of managing resources."""

from sparring import DRAW, PLAYING, PythonGame

DAYS, SHELF = 28, 20
ORDERS = (0, 3, 6, 9, 12)
HIGHEST_DEMAND = (3, 3, 3, 4, 6, 9, 1)  # on each day of the week
PRICE, COST, DELIVERY, STORAGE = 5, 2, 6, 0.25


class Shop(PythonGame):
    """An order arrives a day later. What doesn't fit on the shelf is lost, and so are customers who find it empty."""

    actions = tuple(f"order {size}" for size in ORDERS)
    has_wins = False

    def reset(self, dice):
        self.day = 0
        self.stock = dice.randint(0, 6)

    def step(self, action, dice):
        order = ORDERS[action]
        sold = min(self.stock, dice.randint(0, HIGHEST_DEMAND[self.day % 7]))
        self.stock = min(SHELF, self.stock - sold + order)
        self.day += 1
        costs = COST * order + DELIVERY * (order > 0) + STORAGE * self.stock
        return PRICE * sold - costs, DRAW if self.day == DAYS else PLAYING

    def observe(self):
        return [self.stock, self.day, *(self.day % 7 == weekday for weekday in range(7))]
