"""The gridworld claims of Bložoňová's thesis (2016)."""

from itertools import product
from typing import Any

import numpy as np

from sparring.agents.agent import ValueAgent
from sparring.agents.exact.solver import solve
from sparring.agents.registry import build_agent
from sparring.envs.core.side import Side
from sparring.envs.registry import make_game
from sparring.evaluate.matches.episodes import play
from sparring.experiments.reproduction.lab import GAMES, Experiment, percent
from sparring.experiments.reproduction.pacman import SUCCESS, is_about
from sparring.train.q_learning.tabular import TabularOptions

FAR_EXIT = 10


def route(game: Side, agent: ValueAgent) -> tuple[list[tuple[int, int]], float | None]:
    """Where the agent goes if it never slips, and what its exit pays, if it takes one."""
    state = game.initial_state()
    places = []
    for _ in range(len(game.definition.cells())):
        places.append(tuple(game.to_dict(state)["at"]))
        values = agent.action_values(state)
        outcome = max(game.outcomes(state, max(values, key=values.__getitem__)), key=lambda each: each.probability)
        if outcome.result:
            return places, outcome.reward
        state = outcome.state
    return places, None


def best_route(grid: str, **options: Any) -> tuple[list[tuple[int, int]], float | None]:
    game = make_game("gridworld", grid=grid, **options)
    return route(game, build_agent("optimal", game))


def check(lab: Experiment) -> None:
    book(lab)
    bridge(lab)
    discounts(lab)


def book(lab: Experiment) -> None:
    lab.study("BookGrid")
    game = make_game("gridworld", grid="bookgrid")
    five, six = (solve(game, sweeps=sweeps) for sweeps in (5, 6))
    ours = f"start value {five.value:.4f} after 5 and {six.value:.4f} after 6, when it wins {six.win_rate:.1%}"
    lab.find("6 sweeps of value iteration give a working policy", ours, six.value > 0 and (six.win_rate or 0) > SUCCESS)


def bridge(lab: Experiment) -> None:
    lab.study("BridgeGrid")
    settings = list(product((0, 0.01, 0.02, 0.2), (0.5, 0.7, 0.8, 0.9), (-1, -0.5, -0.2, 0)))
    crossed = [
        (noise, discount, living)
        for noise, discount, living in settings
        if best_route("bridgegrid", noise=noise, discount=discount, living_reward=living)[1] == FAR_EXIT
    ]
    noises, rates, livings = zip(*crossed, strict=True)
    extent = f"in {len(crossed)} of {len(settings)} settings"
    lab.find("crossed only with noise <= 0.01", f"at noise up to {max(noises)}, {extent}", max(noises) <= 0.01)
    lab.find("crossed only with discount >= 0.8", f"at a discount down to {min(rates)}", min(rates) >= 0.8)
    lab.find(
        "crossed only with living reward >= -0.2", f"at a living reward down to {min(livings)}", min(livings) >= -0.2
    )

    game = make_game("gridworld", grid="bridgegrid", noise=0)

    def crossings(agent: ValueAgent, seed: int) -> float:
        return float(np.mean(play(game, agent, GAMES, seed).scores == FAR_EXIT))

    options = TabularOptions(learning_rate=0.5, exploration=0.9)
    points = [100, 300, 500, 1000, 2000, 3000, 5000, 10_000]
    curve, *_ = lab.learn(game, "tabular, no noise", options, game.discount, points, ("crossings", crossings))
    needed = curve.first_reaching(SUCCESS)
    ours = f"{needed}; {percent(curve.at(1000))} crossings at 1,000"
    lab.find("Q-learning needs about 1,000 episodes at exploration 0.9", ours, is_about(needed, 1000))


def discounts(lab: Experiment) -> None:
    lab.study("DiscountGrid")

    def way(**options: Any) -> str:
        places, payoff = best_route("discountgrid", **options)
        path = "safe" if any(y == 0 for _, y in places) else "cliff"
        return "no exit" if payoff is None else f"the {path} path to {payoff:g}"

    hurried, idle = way(living_reward=-1), way(living_reward=0.5)
    ours = f"{hurried} at -1, {idle} at +0.5"
    claim = "a negative living reward picks the cliff path, a positive one the safe path"
    lab.find(claim, ours, "cliff" in hurried and "safe" in idle)
    myopic, patient = way(discount=0.3), way(discount=0.9)
    ours = f"{myopic} at 0.3, {patient} at 0.9"
    lab.find("a higher discount picks the far exit", ours, myopic.endswith(" 1") and patient.endswith(" 10"))
