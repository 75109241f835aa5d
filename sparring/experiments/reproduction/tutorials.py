"""The claims of the tutorials behind the battle (github.com/nanoseeing/DQ_Q-learning) and the chase (2005)."""

from tempfile import TemporaryDirectory

import numpy as np
from scipy.special import softmax

from sparring.agents.registry import build_agent
from sparring.envs.registry import make_game
from sparring.evaluate import statistics
from sparring.evaluate.formatting import show
from sparring.evaluate.matches.episodes import Episodes
from sparring.evaluate.statistics import Estimate
from sparring.experiments.reproduction.lab import Experiment, percent, turns_of_wins, wins
from sparring.train.pipeline.runner import train
from sparring.train.q_learning.tabular import TabularOptions

FIGHTS = 1000  # behind each published figure


def check(lab: Experiment) -> None:
    battle(lab)
    chase(lab)


def battle(lab: Experiment) -> None:
    lab.study("battle")
    game = make_game("battle", hp="binned")

    def compare(agent: str, share: Estimate, episodes: Episodes, published: float, turns: float) -> None:
        # The published share has an error of its own, so the two intervals need only overlap.
        low, high = statistics.rate(np.arange(FIGHTS) < published * FIGHTS).interval or (0, 1)
        our_low, our_high = share.interval or (share.value, share.value)
        ours = turns_of_wins(episodes, lab.seeds)
        agrees = our_low <= high and low <= our_high and ours and abs(ours.value - turns) <= 0.05 * turns
        lab.find(f"{agent} wins {published:.1%}, in {turns} turns", f"{percent(share)}, in {show(ours, '.1f')}", agrees)

    random = lab.play(game, "random", games=20 * FIGHTS)
    compare("random play", wins(random), random, 0.009, 64.89)
    points = [10, 50, 150, 500, 1500, 5000]
    curve, tests, _ = lab.learn(game, "tabular", TabularOptions(learning_rate=0.1, exploration=0.2), 0.9, points)
    for fights, published, turns in ((50, 0.426, 56.19), (500, 1, 55), (5000, 1, 54)):
        compare(f"Q-learning after {fights:,} fights", curve.at(fights), tests[points.index(fights)], published, turns)
    best = lab.play(game, "optimal")
    compare("the fastest policy that never loses", wins(best), best, 1, 52)


def chase(lab: Experiment) -> None:
    lab.study("chase")
    game = make_game("chase", chasers=3)
    surrounded = game.from_dict({"prey": [3, 3], "chasers": [[2, 2], [3, 2], [2, 3]]})
    errors = []
    escapes = []
    for seed in range(lab.seeds):
        with TemporaryDirectory() as folder:
            agent = build_agent(
                train("chase-lesson", f"seed={seed}", "device=cpu", "threads=1", out=folder, quiet=True).last, game
            )
        policies = [
            (softmax(list(agent.action_values(state).values())), label) for state, label in game.definition.lesson()
        ]
        errors.append(np.mean([np.sum((policy - np.eye(9)[label]) ** 2) for policy, label in policies]))
        escapes.append(int(np.argmax(list(agent.action_values(surrounded).values()))))
    claim = "a 9-50-9 network learns the nine examples to an error under 1e-4"
    lab.find(claim, f"a squared error of at most {max(errors):.0e}", max(errors) < 1e-4)
    away = statistics.rate(np.isin(escapes, (5, 7, 8)))
    to_corner = statistics.rate(np.equal(escapes, 8))
    lab.find("it copes with chasers at 0, 1 and 3", f"{percent(away)} of seeds flee to 5, 7 or 8", away.value == 1)
    lab.find("it flees from them to 8", f"{percent(to_corner)} of seeds", to_corner.value >= 2 / 3)
