"""A game whose observations and rewards come in any units."""

import numpy as np

from sparring import DRAW, PLAYING, Encoder, Game, GameOptions, Rules, roll, rule

CUE, ROUND = range(2)


@rule
def deal(state, data, dice):
    state[CUE] = roll(dice, 3)


@rule
def answer(state, data, action, dice):
    reward = data[2] * (action == state[CUE])
    state[ROUND] += 1
    deal(state, data, dice)
    return reward, DRAW if state[ROUND] == 10 else PLAYING


@rule
def show(state, data, out):
    for cue in range(3):
        out[cue] = data[1] + data[0] * (cue == state[CUE])
    out[3], out[4] = 1e6, 1000 * state[ROUND]


class Cues(Game):
    """Ten rounds, in each of which the action that matches the cue is paid."""

    class Options(GameOptions):
        size: float = 1
        offset: float = 0
        pay: float = 1

    actions, state_size, has_wins = ("a", "b", "c"), 2, False
    rules = Rules(deal, answer)
    encoders = {"features": Encoder(show, (5,), low=-np.inf, high=np.inf)}

    def setup(self):
        self.data = np.array([self.options.size, self.options.offset, self.options.pay])
