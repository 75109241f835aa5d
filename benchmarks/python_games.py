"""MCTS over a game in ordinary Python, beside a UCT that is written for that game alone."""

import math
import random
import time
from statistics import median

import numpy as np

from benchmarks.timing import report
from sparring import DRAW, PLAYING, WIN, PythonGame, make_agent, make_game
from sparring.agents.agent import Decision
from sparring.envs.core.dice import episode_dice
from sparring.envs.core.interface.random_play import started_batch

SIMULATIONS = 1000
GAMES = 8
ROUNDS = 7
LINES = ((1, 0), (0, 1), (1, 1), (1, -1))


class ConnectFour(PythonGame):
    players = ("first", "second")
    actions = tuple("1234567")

    def reset(self, dice):
        self.columns = [[] for _ in range(7)]
        self.moves = 0

    def to_move(self):
        return self.moves % 2

    def legal_actions(self):
        return [x for x in range(7) if len(self.columns[x]) < 6]

    def step(self, action, dice):
        mover = self.moves % 2
        row = len(self.columns[action])
        self.columns[action].append(mover)
        self.moves += 1
        for dx, dy in LINES:
            if self.run(action, row, dx, dy, mover) + self.run(action, row, -dx, -dy, mover) >= 3:
                return 1, WIN
        return 0, DRAW if self.moves == 42 else PLAYING

    def run(self, x, y, dx, dy, mover):
        length = 0
        while 0 <= (x := x + dx) < 7 and 0 <= (y := y + dy) < len(self.columns[x]) and self.columns[x][y] == mover:
            length += 1
        return length

    def observe(self):
        return [[*column, *[-1] * (6 - len(column))] for column in self.columns]

    def copy(self):
        other = ConnectFour()
        other.columns = [column[:] for column in self.columns]
        other.moves = self.moves
        return other


class Node:
    __slots__ = ("children", "total", "untried", "visits")

    def __init__(self, untried):
        self.untried = untried
        self.children = {}
        self.visits = 0
        self.total = 0


def plain_uct(start):
    root = Node(start.legal_actions())
    for _ in range(SIMULATIONS):
        game = start.copy()
        path = [root]
        reward = result = PLAYING
        while not result and not path[-1].untried:
            children = path[-1].children
            bonus = 2 * math.log(path[-1].visits)
            action, node = max(children.items(), key=lambda c: c[1].total / c[1].visits + (bonus / c[1].visits) ** 0.5)
            reward, result = game.step(action, None)
            path.append(node)
        if not result:
            action = path[-1].untried.pop()
            reward, result = game.step(action, None)
            path.append(path[-1].children.setdefault(action, Node([] if result else game.legal_actions())))
        while not result:
            reward, result = game.step(random.choice(game.legal_actions()), None)
        for moves, node in enumerate(path):
            node.visits += 1
            node.total += reward if (game.moves - moves) % 2 == 0 else -reward


def run(_):
    game = make_game(ConnectFour)
    batch = started_batch(game, GAMES)
    rows = np.arange(GAMES)
    turn = Decision.of(batch, rows, episode_dice(np.uint64(0), rows))
    start = ConnectFour()
    start.reset(None)
    agents = [make_agent("mcts", game, simulations=SIMULATIONS, threads=threads) for threads in (1, 2)]
    work = {
        "a plain-Python UCT": lambda: [plain_uct(start) for _ in rows],
        "mcts, one core": lambda: agents[0].choose_actions(turn),
        "mcts, two cores": lambda: agents[1].choose_actions(turn),
    }
    while agents[1].seconds < 4:  # its second process starts once the search has run for a while
        agents[1].choose_actions(turn)
    rates = {name: [] for name in work}
    for _ in range(ROUNDS):
        for name, search in work.items():
            began = time.perf_counter()
            search()
            rates[name].append(GAMES * SIMULATIONS / (time.perf_counter() - began))
    plain = median(next(iter(rates.values())))
    for name, each in rates.items():
        report(f"Connect Four in Python: {name}", median(each), "sims/s", f"{median(each) / plain:.2f} times")
