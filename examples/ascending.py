from sparring import LOSS, PLAYING, WIN, PythonGame


class Ascending(PythonGame):
    """Numbers come up one by one. Put each in a free slot, and keep the row in order, for a point."""

    actions = tuple("abcdefghij")

    def reset(self, dice):
        self.row = [0] * 10
        self.number = dice.randint(1, 30)

    def legal(self, slot):
        fits_left = all(other <= self.number for other in self.row[:slot])
        fits_right = all(other >= self.number for other in self.row[slot:] if other)
        return not self.row[slot] and fits_left and fits_right

    def step(self, slot, dice):
        self.row[slot] = self.number
        self.number = dice.randint(1, 30)
        if all(self.row):
            return 1, WIN
        return 1, PLAYING if self.legal_actions() else LOSS

    def observe(self):
        return [self.number, *self.row]
