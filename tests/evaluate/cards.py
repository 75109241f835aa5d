"""Small turn-based games with deals, secrets and stakes, and players for them."""

import random

import numpy as np
from gymnasium import spaces
from pettingzoo import AECEnv

from sparring import LOSS, PLAYING, WIN, Encoder, Game, Rules, roll, rule

TURNS, BETS = 2, 3  # places in the state, after the two cards


@rule
def deal(state, data, dice):
    state[0] = roll(dice, 3)
    state[1] = roll(dice, 2)
    state[1] += state[1] >= state[0]


@rule
def whose_turn(state, data):
    return state[TURNS] % 2


@rule
def check_or_bet(state, data, action, dice):
    mover = state[TURNS] % 2
    state[TURNS] += 1
    if state[BETS] == 1 and action == 0:
        return -1.0, LOSS
    state[BETS] += action
    if state[BETS] == 1 or state[TURNS] == 1:
        return 0.0, PLAYING
    stake = 2.0 if state[BETS] else 1.0
    return (stake, WIN) if state[mover] > state[1 - mover] else (-stake, LOSS)


@rule
def own_hand(state, data, out):
    out[0] = state[state[TURNS] % 2]
    out[1] = state[TURNS]
    out[2] = state[BETS]


class Kuhn(Game):
    players = ("first", "second")
    actions = ("check", "bet")
    hidden = True
    state_size = 4
    rules = Rules(deal, check_or_bet, to_move=whose_turn)
    encoders = {"features": Encoder(own_hand, (3,), high=3)}


def equilibrium(observation):
    """It takes 1/9 a hand from `always_bet`, and 1/6 from random play as second and 1/18 as first."""
    card, turns, bets = observation.astype(int)
    if turns == 0:
        return 0
    chances = (0, 1 / 3, 1) if bets else (1 / 3, 0, 1)
    return int(random.random() < chances[card])


def always_bet(observation):
    return 1


class Pennies(AECEnv):
    """The first hides a coin, and wins unless the second calls it. With `toss`, chance turns it over half the time."""

    metadata = {"name": "pennies", "render_modes": []}
    possible_agents = ["hider", "caller"]
    render_mode = None
    seen = spaces.Box(0, 1, (1,), np.float32)
    sides = spaces.Discrete(2)

    def __init__(self, toss=False):
        super().__init__()
        self.toss = toss

    def observation_space(self, agent):
        return self.seen

    def action_space(self, agent):
        return self.sides

    def observe(self, agent):
        return np.zeros(1, np.float32)

    def reset(self, seed=None, options=None):
        self.random = np.random.default_rng(seed)
        self.agents = list(self.possible_agents)
        self.agent_selection = "hider"
        self.rewards = dict.fromkeys(self.agents, 0.0)
        self._cumulative_rewards = dict.fromkeys(self.agents, 0.0)
        self.terminations = dict.fromkeys(self.agents, False)
        self.truncations = dict.fromkeys(self.agents, False)
        self.infos = {agent: {} for agent in self.agents}

    def step(self, action):
        if self.terminations[self.agent_selection]:
            self._was_dead_step(action)
        elif self.agent_selection == "hider":
            self.coin = self.random.integers(2) if self.toss else action
            self.agent_selection = "caller"
        else:
            gain = -1.0 if action == self.coin else 1.0
            self.rewards = {"hider": gain, "caller": -gain}
            self.terminations = dict.fromkeys(self.agents, True)
            self.agent_selection = "hider"
            self._accumulate_rewards()

    def close(self):
        pass
