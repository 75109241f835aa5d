"""A run's guided search against OpenSpiel's own MCTS bot, with random rollouts, and with each colour in turn.

python -m benchmarks.against_openspiel openspiel:breakthrough,rows=6,columns=6 runs/alphazero
"""

import argparse
import random

import numpy as np
import pyspiel

from sparring import make_agent
from sparring.envs.external.objects.open_spiel import described
from sparring.evaluate import statistics


def our_return(agent, spiel, simulations, number):
    bot = pyspiel.MCTSBot(spiel, pyspiel.RandomRolloutEvaluator(1, number), 2.0, simulations, 1000, True, number, False)
    dice = random.Random(number)
    game = described(spiel, image=False)()
    game.reset(dice)
    ours = number % 2
    while not game.state.is_terminal():
        game.step(int(agent.act(game)) if game.to_move() == ours else bot.step(game.state), dice)
    return game.state.player_return(ours)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("game")
    parser.add_argument("run")
    parser.add_argument("--games", type=int, default=60)
    parser.add_argument("--ours", type=int, default=100, help="simulations")
    parser.add_argument("--theirs", type=int, default=10_000, help="simulations")
    asked = parser.parse_args()
    name, _, parameters = asked.game.removeprefix("openspiel:").partition(",")
    spiel = pyspiel.load_game(f"{name}({parameters})")
    agent = make_agent("mcts", asked.game, simulations=asked.ours, guide=asked.run)
    returns = np.array([our_return(agent, spiel, asked.theirs, number) for number in range(asked.games)])
    wins = statistics.rate(returns > 0)
    print(f"Wins {wins.value:.0%} [{wins.interval[0]:.0%}, {wins.interval[1]:.0%}] of {asked.games} games")


if __name__ == "__main__":
    main()
